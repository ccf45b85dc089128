import csv
import io

import psycopg
import pytest
from tests.database.planted import data_files, named_files
from tests.services.city import inputs, latest_report, sightmark, tables
from tests.services.servers import PASSWORD

from sightmark import storage
from sightmark.database.snapshots import Database

pytestmark = pytest.mark.services


def exported(database, table):
    return list(csv.DictReader(io.StringIO(sightmark("export", database, table).stdout)))


@pytest.fixture
def remote_city(city, s3):
    for name in storage.list_names(str(city), recursive=True):
        storage.write_bytes(f"{s3}/city/{name}", (city / name).read_bytes())
    return f"{s3}/city"


def test_a_database_of_photos(remote_city, s3, local_tables, postgis, tmp_path):
    database = f"{s3}/db"
    sightmark("run", *inputs(remote_city), "--out", database)
    assert tables(database) == local_tables
    pois = exported(database, "pois")
    photos = {row["photo_id"]: row for row in exported(database, "photos")}
    cover = photos[pois[0]["cover_photo"]]

    sightmark("export", database, "pois", "--to", f"{s3}/pois.geojson")
    assert pois[0]["poi_id"].encode() in storage.read_bytes(f"{s3}/pois.geojson")
    assert (
        "f1"
        in sightmark("evaluate", database, "--labels", f"{remote_city}/labels.csv").stdout.lower()
    )
    assert cover["poi_id"] in sightmark("identify", database, cover["path"]).stdout
    sightmark("report", database, "--to", tmp_path / "report")
    assert (tmp_path / "report" / "index.html").exists()
    published = sightmark("publish", database, postgis)
    assert PASSWORD not in published.stdout + published.stderr
    with psycopg.connect(postgis) as connection:
        rows = connection.execute("SELECT poi_id FROM sightmark_pois").fetchall()
    assert sorted(rows) == sorted((poi["poi_id"],) for poi in pois)

    deleted = next(row for row in photos.values() if row is not cover)
    storage.delete(deleted["path"])
    sightmark("purge", database, cover["photo_id"])
    sightmark("run", *inputs(remote_city), "--out", database)

    def present():
        rows = exported(database, "photos")
        return {row["photo_id"] for row in rows if row["role"] != "rejected"}

    assert not {cover["photo_id"], deleted["photo_id"]} & present()
    assert {poi["poi_id"] for poi in exported(database, "pois")} == {p["poi_id"] for p in pois}
    sightmark("rollback", database)
    assert present() & {cover["photo_id"], deleted["photo_id"]} == {deleted["photo_id"]}
    history = sightmark("history", database).stdout
    assert "purge" in history and "rollback" in history
    assert latest_report(database)["snapshot"] == 4
    opened = Database(database)
    assert data_files(opened) == {path for path in named_files(opened) if path.startswith("data")}


def test_a_database_of_metadata(remote_city, s3):
    gazetteer = ["--gazetteer", f"{remote_city}/gazetteer.csv"]
    sightmark("locate", f"{remote_city}/metadata.csv", *gazetteer, "--out", f"{s3}/db")
    assert any(poi["lat"] for poi in exported(f"{s3}/db", "pois"))
    scores = sightmark("evaluate", f"{s3}/db", "--truth", f"{remote_city}/truth.csv")
    assert "median" in scores.stdout.lower()
