import pytest

from sightmark.engine.session import borrowed, local_session


@pytest.fixture(scope="session")
def spark():
    with borrowed(local_session()) as session:
        yield session
