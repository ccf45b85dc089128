"""`format-1.tar.xz` holds two databases that Sightmark wrote on Python 3.11 and Spark 4.1, their
inputs, and what it exported from them. Never renew it: it stands for the databases of users.
"""

import tarfile
from pathlib import Path

import pytest

import sightmark

PUBLIC = ("pois", "photos", "members", "edges", "changes", "retired")


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def members(db):
    rows = sightmark.open(db).table("members", include_hidden=True).to_pylist()
    return {(row["poi_id"], row["photo_id"]) for row in rows}


@pytest.mark.parametrize("name", ["discovered", "located"])
def test_it_opens_whole(old, name):
    opened = sightmark.open(old / name)
    for table in PUBLIC:
        opened.export(table, old / "now.csv", include_hidden=True)
        assert (old / "now.csv").read_bytes() == (old / f"{name}-exports/{table}.csv").read_bytes()
    first = opened.table("pois")["name"][0].as_py()
    assert first in opened.report(old / "site").read_text(encoding="utf-8")


def test_its_model_identifies_photos(old):
    opened = sightmark.open(old / "discovered")
    core = next(row for row in opened.table("photos").to_pylist() if row["role"] == "core")
    (answer,) = opened.identify(old / "photos" / Path(core["path"]).name)
    assert answer.poi_id == core["poi_id"]


def test_a_refresh_reads_no_photo_again_and_keeps_the_ids(spark, old):
    db, before = old / "discovered", members(old / "discovered")
    report = sightmark.run(
        spark, old / "photos", db, metadata=old / "metadata.csv", config=old / "settings.toml"
    )
    assert (report.counts["extracted"], report.counts["searched"]) == (0, 0)
    assert members(db) == before != set()


def test_locating_the_same_rows_again_changes_nothing(spark, old):
    before = members(old / "located")
    report = sightmark.locate(spark, old / "rows.csv", old / "located", by="place")
    assert report.counts["changes"] == 0
    assert members(old / "located") == before != set()
