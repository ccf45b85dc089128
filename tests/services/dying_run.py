"""The command line, which sends itself `kill -9` at a chosen moment.

python -m tests.services.dying_run MOMENT ARGUMENTS...; the stages that it computes go to stdout.
MOMENT is a stage, which gets to write its files but not to record them, or one of SWITCH.
"""

import os
import signal
import sys

from sightmark import storage
from sightmark.cli import main
from sightmark.database.transaction import Transaction

SWITCH = ("before the switch", "after the switch")


def die_if(condition):
    if condition:
        os.kill(os.getpid(), signal.SIGKILL)


def arm(moment):
    record, create, computed = Transaction.record, storage.create_if_absent, []

    def record_or_die(transaction, stage, finished):
        known = transaction.latest(stage)
        is_new = known is None or (known.tables, known.blobs) != (finished.tables, finished.blobs)
        if is_new and stage not in computed:
            print(stage, flush=True)
            die_if(moment == stage)
            computed.append(stage)
        record(transaction, stage, finished)

    def create_or_die(uri, data):
        die_if("/snapshots/" in uri and moment == SWITCH[0])
        created = create(uri, data)
        die_if("/snapshots/" in uri and moment == SWITCH[1])
        return created

    Transaction.record, storage.create_if_absent = record_or_die, create_or_die


if __name__ == "__main__":
    arm(sys.argv.pop(1))
    main()
