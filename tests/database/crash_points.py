"""Repeats a command on copies of a database, with `kill -9` before each of its writes in turn.

Run as: python -m tests.database.crash_points DATABASE COMMAND. The copies are DATABASE-0, -1, ...
"""

import itertools
import os
import shutil
import signal
import sys

import pyarrow as pa
import pyarrow.dataset  # imported once, before the forks
from tests.database.planted import night

from sightmark import storage
from sightmark.database.purge import purge
from sightmark.database.rollback import rollback
from sightmark.database.snapshots import Database

COMMANDS = {
    "run": lambda database: night(database, {"bridge": ["b"]}, keep_snapshots=1),
    "purge": lambda database: purge(database, ["secret"]),
    "rollback": rollback,
}


def die_at(point):
    steps = itertools.count()

    def guarded(function):
        def call(*arguments):
            if next(steps) == point:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return call

    storage.open_output, storage.delete = guarded(storage.open_output), guarded(storage.delete)
    os.link = guarded(os.link)


def main(root, command):
    pa.array([0])  # imports pandas
    for point in itertools.count():
        copy = shutil.copytree(root, f"{root}-{point}")
        if os.fork() == 0:
            die_at(point)
            COMMANDS[command](Database(copy))
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
