import json
import subprocess
import sys
from pathlib import Path

import pytest
from tests.database.planted import column, data_files, named_files, night, on_disk

from sightmark.database.snapshots import Database

BEFORE = ["a", "c", "secret"]
AFTER = {"run": ["b"], "purge": ["a", "c"], "rollback": ["a", "secret"]}


@pytest.mark.parametrize("command", AFTER)
def test_a_kill_at_any_write_leaves_the_old_state_or_the_new(tmp_path, command):
    original = Database(tmp_path / "db")
    night(original, {"tower": ["a", "secret"]})
    night(original, {"tower": BEFORE})
    script = [sys.executable, "-m", "tests.database.crash_points", original.root, command]
    subprocess.run(script, cwd=Path(__file__).parents[2], check=True)
    states = []
    for copy in tmp_path.glob("db-*"):
        database = Database(copy)
        states.append(column(database.snapshot(), "photos", "photo_id"))
        assert states[-1] in (BEFORE, AFTER[command])
        for snapshot in database.history():
            photos = column(snapshot, "photos", "photo_id")
            assert column(snapshot, "members", "photo_id") == photos
            assert snapshot.table("thumbnails").num_rows == len(photos)
            assert command != "purge" or ("secret" in photos) == ("secret" in states[-1])
        with database.begin() as transaction:
            for name in transaction.previous.stages:
                transaction.record(name, transaction.latest(name))
            transaction.commit({})
        assert data_files(database) == named_files(database)
        assert not list(copy.rglob(".sightmark-*"))
        if command == "purge":
            assert on_disk(database, "secret") == ("secret" in states[-1])
        statuses = {json.loads(path.read_bytes())["status"] for path in copy.glob("reports/*")}
        assert statuses <= {"succeeded", "killed"}
    assert states.count(BEFORE) > 3 and states.count(AFTER[command]) > 3
