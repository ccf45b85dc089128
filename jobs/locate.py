"""`spark-submit jobs/locate.py ...` takes the arguments of `sightmark locate`."""

import sys

from sightmark.cli import main

main(["locate", *sys.argv[1:]])
