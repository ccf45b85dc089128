import pytest

from sightmark.database.snapshots import Database


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "a db%20é")
