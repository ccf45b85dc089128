import itertools
import os
import shutil
import signal
import subprocess
import sys

import pytest
from tests.database.planted import data_files, named_files
from tests.services.city import inputs, latest_report, sightmark, tables
from tests.services.dying_run import SWITCH
from tests.services.servers import PROJECT

from sightmark.database.snapshots import Database

pytestmark = pytest.mark.services

STAGES = ["files", "catalog", "vocabulary", "features", "edges", "clusters", "pois", "publish"]


@pytest.fixture(scope="module")
def last_night(city, tmp_path_factory):
    """A database of under half of the photos: the next run has work in every stage."""
    folder = tmp_path_factory.mktemp("last-night")
    shutil.copytree(city, folder / "city")
    for photo in sorted((folder / "city/photos").rglob("*.jpg"))[28:]:
        photo.unlink()
    sightmark("run", *inputs(folder / "city"), "--out", folder / "db")
    shutil.copytree(city, folder / "city", dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def undisturbed(last_night):
    database = shutil.copytree(last_night / "db", last_night / "undisturbed")
    sightmark("run", *inputs(last_night / "city"), "--out", database)
    return tables(database)


def has_no_orphans(database):
    opened = Database(database)
    return data_files(opened) == {path for path in named_files(opened) if path.startswith("data")}


def test_kill_9_in_every_stage_and_during_the_switch(last_night, undisturbed, tmp_path):
    database = shutil.copytree(last_night / "db", tmp_path / "db")
    before, run = tables(database), ["run", *inputs(last_night / "city"), "--out", str(database)]

    def killed_in(moment):
        """The stages that the run computed, the last of which it died in."""
        command = [sys.executable, "-m", "tests.services.dying_run", moment, *run]
        result = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
        assert result.returncode == -signal.SIGKILL, result.stderr
        return result.stdout.split()

    for finished, stage in itertools.pairwise([None, *STAGES]):
        assert killed_in(stage) == ([finished, stage] if finished else [stage])
        assert tables(database) == before
    assert killed_in(SWITCH[0]) == ["publish"]
    assert tables(database) == before
    assert set(killed_in(SWITCH[1])) <= {"publish"}
    assert tables(database) == undisturbed
    sightmark(*run)
    assert tables(database) == undisturbed | {"changes": []}
    assert has_no_orphans(database)


@pytest.fixture
def small_disk(tmp_path):
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    subprocess.run([*sudo, "mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run([*sudo, "umount", tmp_path], check=True)


def test_a_full_disk(last_night, undisturbed, small_disk):
    database = shutil.copytree(last_night / "db", small_disk / "db")
    before, run = tables(database), ["run", *inputs(last_night / "city"), "--out", database]
    ballast = small_disk / "ballast"
    ballast.touch()
    # Full from the start; then with room for the model, but not for the executors' features.
    model_bytes = len(Database(database).snapshot().blob("model"))
    for room in (0, model_bytes + (400 << 10)):
        ballast.write_bytes(b"")
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        failure = sightmark(*run, code=1).stderr
        assert "No space left on the disk" in failure and "Traceback" not in failure
        assert tables(database) == before
    assert latest_report(database)["status"] == "failed"
    ballast.unlink()
    sightmark(*run)
    assert tables(database) == undisturbed
    assert has_no_orphans(database)
