import uuid

import botocore.session
import psycopg
import pytest
from tests.services import servers
from tests.services.city import inputs, sightmark, tables

from sightmark.demo.city import CityOptions
from sightmark.demo.folder import write_city


@pytest.fixture(scope="session")
def s3_environment(tmp_path_factory):
    with (
        servers.s3_server(tmp_path_factory.mktemp("s3")) as variables,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        botocore.session.get_session().create_client("s3").create_bucket(Bucket="sightmark")
        yield variables


@pytest.fixture
def s3(s3_environment):
    """An empty place in a bucket."""
    return f"s3a://sightmark/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres_server() as url:
        yield url


@pytest.fixture
def postgis(postgres):
    """The URL of an empty database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres}/{name}"


@pytest.fixture(scope="session")
def city(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    write_city(folder, CityOptions(n_photos=60, n_landmarks=2, long_side_px=480))
    return folder


@pytest.fixture(scope="session")
def local_tables(city, tmp_path_factory):
    """What an undisturbed first build gives in local mode."""
    database = tmp_path_factory.mktemp("local")
    sightmark("run", *inputs(city), "--out", database)
    found = tables(database)
    assert len(found["photos"]) == 60 and len(found["pois"]) >= 2
    return found
