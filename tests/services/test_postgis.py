import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from tests.database.planted import night
from tests.services.servers import PASSWORD

from sightmark import storage
from sightmark.database.postgis import publish
from sightmark.database.snapshots import Database
from sightmark.errors import InputError, SightmarkError

pytestmark = pytest.mark.services

AWKWARD = 'L\'Église\t\\N "%s";\n東京'
EXTRA = {
    "tower": {"name": AWKWARD, "aliases": ["a,b", "{c}"], "lat": 48.858370123456, "lon": 2.29},
    "nowhere": {"lat": None, "lon": None},
    "home": {"hidden": "single_user"},
}


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "db")


def query(url, statement):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def counts(published):
    return published.added, published.updated, published.removed


def test_the_table_follows_the_snapshots(database, postgis):
    first = night(database, {"tower": ["a"], "nowhere": ["b"], "home": ["c"], "gate": ["d"]}, EXTRA)
    assert counts(publish(first, postgis)) == (3, 0, 0)
    assert query(
        postgis,
        "SELECT name, aliases, ST_Y(geom), ST_SRID(geom) FROM sightmark_pois "
        "WHERE geom && ST_MakeEnvelope(2, 48, 3, 49, 4326)",
    ) == [(AWKWARD, ["a,b", "{c}"], 48.858370123456, 4326)]
    assert query(postgis, "SELECT 1 FROM pg_indexes WHERE indexdef LIKE '%gist (geom)'") == [(1,)]

    row_versions = "SELECT poi_id, xmin::text FROM sightmark_pois ORDER BY 1"
    before = query(postgis, row_versions)
    assert counts(publish(first, postgis)) == (0, 0, 0)
    assert query(postgis, row_versions) == before

    query(postgis, "CREATE VIEW mine AS SELECT poi_id, ST_X(geom) FROM sightmark_pois ORDER BY 1")
    second = night(
        database,
        {"tower": ["a"], "nowhere": ["b"], "home": ["c"], "new": ["e"]},
        EXTRA | {"tower": {}},
    )
    assert counts(publish(second, postgis)) == (1, 1, 1)
    assert query(postgis, "TABLE mine") == [("new", -1), ("nowhere", None), ("tower", -1)]
    assert counts(publish(second, postgis, include_hidden=True)) == (1, 0, 0)
    assert counts(publish(night(database, {}), postgis)) == (0, 0, 4)


def test_a_failure_halfway_changes_nothing(database, postgis):
    publish(night(database, {"tower": ["a"]}), postgis)
    query(postgis, "ALTER TABLE sightmark_pois ADD CHECK (poi_id <> 'bridge')")
    second = night(database, {"bridge": ["b"]})
    with pytest.raises(SightmarkError, match="check constraint"):
        publish(second, postgis)
    storage.delete(second.files("pois")[0])
    with pytest.raises(SightmarkError, match="is missing"):
        publish(second, postgis)
    assert query(postgis, "SELECT poi_id FROM sightmark_pois") == [("tower",)]


def test_other_tables_are_left_alone_and_names_are_only_names(database, postgis):
    snapshot = night(database, {"tower": ["a"]})
    query(postgis, "CREATE TABLE sightmark_pois AS SELECT 'mine' AS poi_id; CREATE SCHEMA geo")
    with pytest.raises(InputError, match="did not create it"):
        publish(snapshot, postgis)
    with pytest.raises(InputError, match="no schema"):
        publish(snapshot, postgis, "absent.pois")
    assert publish(snapshot, postgis, 'geo.My "POIs"; 100%').added == 1
    assert query(postgis, 'SELECT poi_id FROM geo."My ""POIs""; 100%"') == [("tower",)]
    assert query(postgis, "TABLE sightmark_pois") == [("mine",)]


def test_two_at_once(database, postgis):
    snapshot = night(database, {"tower": ["a"]})
    with ThreadPoolExecutor(2) as pool:
        assert sorted(each.added for each in pool.map(publish, [snapshot] * 2, [postgis] * 2)) == [
            0,
            1,
        ]


def test_a_user_without_rights_is_told_what_to_ask_for(database, postgis):
    query(postgis, f"CREATE USER guest PASSWORD '{PASSWORD}'")
    snapshot, guest = night(database, {"tower": ["a"]}), postgis.replace("admin", "guest")
    with pytest.raises(InputError, match="CREATE EXTENSION postgis"):
        publish(snapshot, guest)
    query(postgis, "CREATE EXTENSION postgis")
    with pytest.raises(InputError, match="Ask for that right"):
        publish(snapshot, guest)


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "p@hunter2", "hunter2/x"])
def test_no_error_shows_the_password(database, postgis, password):
    with pytest.raises(InputError) as refusal:
        publish(night(database, {}), postgis.replace(PASSWORD, password))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
