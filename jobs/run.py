"""`spark-submit jobs/run.py ...` takes the arguments of `sightmark run`."""

import sys

from sightmark.cli import main

main(["run", *sys.argv[1:]])
