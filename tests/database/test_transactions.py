import json
import threading
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from tests.database.planted import (
    column,
    data_files,
    named_files,
    night,
    on_disk,
    pixel_stage,
    poi_stage,
    stored,
)

from sightmark import storage
from sightmark.database import locks, retention
from sightmark.database.manifest import RunReport, StageRecord, now
from sightmark.database.reports import reporting_refusal
from sightmark.database.retention import DatabaseOptions
from sightmark.database.snapshots import Database
from sightmark.errors import InputError, SightmarkError


def reports(database):
    return [json.loads(p.read_bytes()) for p in sorted(Path(database.root, "reports").iterdir())]


def test_readers_keep_their_snapshot_and_see_the_next_only_whole(database):
    first = night(database, {"tower": ["a"]})
    with database.begin() as transaction:
        transaction.record("pois", poi_stage(database.root, {"bridge": ["b"]}))
        assert column(database.snapshot(), "pois", "poi_id") == ["tower"]
        transaction.commit({"k": 20})
    assert column(first, "pois", "poi_id") == ["tower"]
    latest = database.snapshot()
    assert (latest.number, latest.settings, list(latest.stages)) == (2, {"k": 20}, ["pois"])
    assert latest.table("thumbnails").schema.names == ["content_hash", "jpeg"]


@pytest.mark.parametrize("out", [".", "notes.txt"])
def test_what_is_not_ours_is_not_touched(tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a Sightmark database"):
        night(Database(tmp_path / out), {})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_reading_creates_nothing(database):
    assert database.latest() is None
    with pytest.raises(InputError, match="no finished Sightmark database"):
        database.snapshot()
    assert not Path(database.root).exists()


@pytest.mark.parametrize("file", ["sightmark-database.json", "snapshots/00000001.json"])
def test_a_newer_format_is_refused(database, file):
    night(database, {"tower": ["a"]})
    files = data_files(database)
    Path(database.root, file).write_text('{"format_version": 2, "stages": "unheard of"}')
    for attempt in (database.snapshot, lambda: night(database, {})):
        with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
            attempt()
    assert data_files(database) == files


def test_a_damaged_manifest_stops_a_run_before_it_deletes_anything(database):
    night(database, {"tower": ["a"]})
    files = data_files(database)
    Path(database.root, "snapshots/00000001.json").write_text('{"format_ver')
    with pytest.raises(SightmarkError, match="is damaged"):
        night(database, {})
    assert data_files(database) == files


def test_a_failed_run_is_reported_and_resumed_and_its_orphans_go(database):
    report = RunReport()
    with pytest.raises(KeyboardInterrupt), database.begin(report=report) as transaction:
        blobs = {"model": transaction.write_blob("model", b"words")}
        finished = replace(pixel_stage(database.root, ["a"]), blobs=blobs, facts={"n": [1]})
        transaction.record("pixels", finished)
        stored(database.root, "edges", [{"src": "orphan"}])
        report.counts["photos"] = 1
        raise KeyboardInterrupt
    assert database.latest() is None
    assert not on_disk(database, "orphan")
    failed = reports(database)[-1]
    assert (failed["status"], failed["error"]) == ("failed", "KeyboardInterrupt")
    assert failed["counts"] == {"photos": 1}
    with database.begin() as transaction:
        assert transaction.latest("pixels") == finished
        transaction.record("pixels", finished)
        assert transaction.commit({}).blob("model") == b"words"
    assert [each["status"] for each in reports(database)] == ["failed", "succeeded", "succeeded"]


def test_a_refusal_before_the_lock_is_reported_where_there_is_a_database(database):
    def refuse():
        with pytest.raises(InputError, match="mounted"), reporting_refusal(database.layout, "run"):
            raise InputError("not mounted")

    refuse()
    assert not Path(database.root).exists()
    night(database, {})
    refuse()
    assert (reports(database)[-1]["status"], reports(database)[-1]["error"]) == (
        "refused",
        "not mounted",
    )


def test_a_run_without_changes_shares_every_file(database):
    night(database, {"tower": ["a"]})
    files = data_files(database)
    with database.begin() as transaction:
        for stage in ("pixels", "pois"):
            transaction.record(stage, transaction.latest(stage))
        assert database.layout.journal() is None
        assert transaction.commit({}).manifest.files() == files == data_files(database)


def test_the_second_of_two_runs_stops(database):
    with database.begin() as transaction:
        unrecorded = poi_stage(database.root, {"tower": ["a"]})
        with pytest.raises(locks.Busy, match="Another run is writing"):
            night(database, {})
        assert [each["status"] for each in reports(database)] == ["refused", "running"]
        transaction.record("pois", unrecorded)
        transaction.commit({})
    assert column(database.snapshot(), "pois", "poi_id") == ["tower"]


def test_a_deleted_photo_leaves_the_disk_with_its_last_snapshot(database):
    night(database, {"tower": ["a", "gone"]})
    stranger = Path(database.root, "data", "my.parquet")
    stranger.touch()
    night(database, {"tower": ["a"]}, keep_snapshots=2)
    assert on_disk(database, "gone")
    night(database, {"tower": ["a"]}, keep_snapshots=2)
    assert not on_disk(database, "gone")
    assert [snapshot.number for snapshot in database.history()] == [2, 3]
    assert data_files(database) == named_files(database) | {"data/my.parquet"}


def test_age_counts_from_replacement(database, monkeypatch):
    for _ in range(2):
        night(database, {"tower": ["a"]})
    manifests = database.layout.manifests()
    manifests[0].report.finished -= timedelta(days=400)
    assert retention.expired(manifests, DatabaseOptions()) == []
    monkeypatch.setattr(retention, "now", lambda: now() + timedelta(days=31))
    assert retention.expired(manifests, DatabaseOptions()) == manifests[:1]


def test_a_full_disk_on_an_executor_is_one_message(database):
    with pytest.raises(SightmarkError, match="Free some space"), database.begin():
        raise RuntimeError("Traceback ... OSError: [Errno 28] No space left on device")


@pytest.fixture
def leased(database, monkeypatch):
    """A local database that is locked the way S3 and HDFS are."""
    monkeypatch.setattr(locks, "acquire", locks.Lease)
    return database


def stall(transaction):
    transaction._lock._ended.set()
    while any(thread.name == "sightmark-lease" for thread in threading.enumerate()):
        time.sleep(0.01)


def test_a_living_lease_refuses_and_a_released_one_admits(leased):
    with (
        leased.begin(DatabaseOptions(lease_s=5)),
        pytest.raises(locks.Busy, match=r"process \d+ on"),
    ):
        night(leased, {})
    assert night(leased, {"tower": ["a"]}).number == 1


@pytest.mark.parametrize("notices", [True, False])
def test_a_run_that_lost_its_lease_harms_nothing(leased, notices):
    night(leased, {"tower": ["a"]})
    with (
        pytest.raises(SightmarkError, match="took over"),
        leased.begin(DatabaseOptions(lease_s=1, keep_snapshots=1)) as stalled,
    ):
        stalled.record("pois", poi_stage(leased.root, {"stale": ["s"]}))
        stall(stalled)
        night(leased, {"bridge": ["b"]})
        if not notices:  # as if it had stalled just after each look at its lease
            stalled.check = lambda: None
        stalled.record("late", StageRecord("x"))
        stalled.commit({})
    assert column(leased.snapshot(), "pois", "poi_id") == ["bridge"]
    assert reports(leased)[-1]["status"] == "succeeded"
    with leased.begin() as transaction:
        assert transaction.latest("late") is None
    assert data_files(leased) == named_files(leased)


def test_a_server_that_ignores_conditions_is_refused(leased, monkeypatch):
    monkeypatch.setattr(storage, "create_if_absent", lambda *file: not storage.write_bytes(*file))
    with pytest.raises(InputError, match="ignores conditional writes"):
        night(leased, {})
