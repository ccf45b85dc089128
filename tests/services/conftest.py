import uuid

import botocore.session
import psycopg
import pytest
from tests.services import servers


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
