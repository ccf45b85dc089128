from pathlib import Path

import botocore.session
import pytest
from tests.services import servers

from sightmark.database.export import export
from sightmark.errors import SightmarkError
from sightmark.report.site import write_report

pytestmark = pytest.mark.services


@pytest.fixture
def client(tmp_path_factory, monkeypatch):
    with servers.s3_server(tmp_path_factory.mktemp("s3")) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        client = botocore.session.get_session().create_client("s3")
        client.create_bucket(Bucket="exports")
        yield client


@pytest.mark.usefixtures("inliers")
def test_exports_to_s3_are_whole_and_reports_read_from_it(client, plant, town, tmp_path):
    def stored(name):
        return client.get_object(Bucket="exports", Key=f"out/{name}")["Body"].read()

    snapshot = plant(tmp_path / "db", town)
    for name in ("a b.csv", "a.geojson", "a.parquet"):
        export(snapshot, "photos", to=f"s3a://exports/out/{name}")
        export(snapshot, "photos", to=tmp_path / name)
        assert stored(name) == (tmp_path / name).read_bytes()

    Path(snapshot.files("photos")[1]).unlink()
    with pytest.raises(SightmarkError, match="missing"):
        export(snapshot, "photos", to="s3a://exports/out/a b.csv")
    assert stored("a b.csv") == (tmp_path / "a b.csv").read_bytes()

    index = write_report(plant("s3a://exports/db", town), tmp_path / "site")
    assert "Blaues Wunder" in index.read_text(encoding="utf-8")
