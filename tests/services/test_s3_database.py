import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.database.planted import column, data_files, named_files, night, on_disk
from tests.services.servers import PROJECT, running, wait_for_line

from sightmark import storage
from sightmark.database.locks import Busy
from sightmark.database.purge import purge
from sightmark.database.rollback import rollback
from sightmark.database.snapshots import Database
from sightmark.errors import InputError

pytestmark = pytest.mark.services

# Finishes a stage, leaves an orphan, and commits when it is told to.
SLOW_RUN = """
import sys
from sightmark.database.retention import DatabaseOptions
from sightmark.database.snapshots import Database
from tests.database.planted import pixel_stage

with Database(sys.argv[1]).begin(DatabaseOptions(lease_s=5, keep_snapshots=1)) as run:
    run.record("slow", pixel_stage(run.root, ["finished"]))
    pixel_stage(run.root, ["orphan"])
    print("waiting", flush=True)
    sys.stdin.readline()
    run.commit({})
"""


def slow_run(database, log):
    return running([sys.executable, "-c", SLOW_RUN, database.root], log, cwd=PROJECT, stdin=-1)


def test_one_of_many_creators_wins(s3):
    with ThreadPoolExecutor(8) as pool:
        for uri in (f"{s3}/a b+é%20{attempt}" for attempt in range(10)):
            won = list(pool.map(storage.create_if_absent, [uri] * 8, (b"%d" % n for n in range(8))))
            assert sum(won) == 1
            assert storage.read_bytes(uri) == b"%d" % won.index(True)


def test_retention_purge_and_rollback(s3):
    database = Database(s3)
    for photos in (["a", "old"], ["a", "secret"], ["a", "b", "secret"]):
        night(database, {"tower": photos}, keep_snapshots=2)
    purge(database, ["secret"])
    assert column(rollback(database), "photos", "photo_id") == ["a"]
    assert not on_disk(database, "old") and not on_disk(database, "secret")
    assert data_files(database) == named_files(database)


def test_other_peoples_objects_and_missing_buckets_are_refused(s3):
    storage.write_bytes(f"{s3}/deep/photo.jpg", b"theirs")
    with pytest.raises(InputError, match="not a Sightmark database"):
        night(Database(s3), {})
    assert storage.list_names(s3, recursive=True) == ["deep/photo.jpg"]
    with pytest.raises(InputError, match="no finished Sightmark database"):
        Database("s3a://no-such-bucket/db").snapshot()


def test_a_living_run_blocks_and_a_dead_one_is_resumed(s3, tmp_path):
    database = Database(s3)
    with slow_run(database, tmp_path / "log") as other:
        wait_for_line(other, tmp_path / "log", "waiting")
        with pytest.raises(Busy, match=f"process {other.pid}"):
            night(database, {})
    with database.begin() as run:
        run.record("slow", run.latest("slow"))
        assert column(run.commit({}), "catalog", "photo_id") == ["finished"]
    assert not on_disk(database, "orphan")
    names = storage.list_names(f"{s3}/reports")
    statuses = [json.loads(storage.read_bytes(f"{s3}/reports/{name}"))["status"] for name in names]
    assert statuses == ["killed", "refused", "succeeded", "succeeded"]


def test_a_frozen_run_wakes_to_find_itself_replaced(s3, tmp_path):
    database = Database(s3)
    with slow_run(database, tmp_path / "log") as frozen:
        wait_for_line(frozen, tmp_path / "log", "waiting")
        frozen.send_signal(signal.SIGSTOP)
        night(database, {"tower": ["a"]})
        frozen.send_signal(signal.SIGCONT)
        frozen.communicate(b"\n")
        assert frozen.returncode == 1
    assert "Another run took over" in (tmp_path / "log").read_text()
    assert [column(each, "catalog", "photo_id") for each in database.history()] == [["a"]]
    assert night(database, {"tower": ["a", "b"]}).number == 2
