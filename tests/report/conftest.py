"""Databases with planted contents, written through the snapshot API without Spark."""

# ruff: noqa: C408  (rows read best with keywords)
import io
import shutil
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from sightmark.database import schemas
from sightmark.database.manifest import RunReport, StageRecord, Table
from sightmark.database.segments import write_segment
from sightmark.database.snapshots import Database

IDENTITY, ZOOMED = [1, 0, 0, 0, 1, 0], [0.5, 0, 0.1, 0, 0.5, 0.1]


def _plant(root, tables, report=None, segments=2):
    with Database(root).begin() as transaction:
        stored = {}
        for name, rows in tables.items():
            schema = getattr(schemas, name.upper())
            parts = (pa.Table.from_pylist(rows[i::segments], schema) for i in range(segments))
            written = [write_segment(transaction.root, name, schema, p.to_batches()) for p in parts]
            stored[name] = Table([segment for segment in written if segment], name)
        transaction.record("publish", StageRecord("planted", stored))
        return transaction.commit({}, report or RunReport())


@pytest.fixture(scope="session")
def plant():
    return _plant


def _jpeg(shade, **metadata):
    data = io.BytesIO()
    Image.new("RGB", (64, 48), (shade % 256, 120, 160)).save(data, "JPEG", **metadata)
    return data.getvalue()


@pytest.fixture(scope="session")
def jpeg():
    return _jpeg


@pytest.fixture
def town():
    """A tower with 40 photos, a bridge with a namesake, a statue without geotags, and a house."""
    pois = [
        dict(poi_id="tower", name="Tour Élevée", aliases=["old spire", "turm"], status="located",
             lat=51.05, lon=-13.74, error_m=30.0, radius_m=60.0, n_photos=40, n_users=20),
        dict(poi_id="bridge", name="Blaues Wunder", status="ambiguous", lat=51.053, lon=-13.735,
             error_m=80.0, runner_up_lat=52.053, runner_up_lon=-13.735, n_photos=3, n_users=2),
        dict(poi_id="statue", status="unlocated", reason="no_geotags", n_photos=3, n_users=2),
        dict(poi_id="house", name="Grandma", status="located", lat=51.04, lon=-13.7777,
             error_m=5.0, n_photos=3, n_users=1, hidden="single_user"),
    ]  # fmt: skip
    photos, members = [], []
    for poi in pois:
        poi["cover_photo"] = f"{poi['poi_id']}-1"
        for i in range(poi["n_photos"]):
            photo = dict(
                photo_id=f"{poi['poi_id']}-{i}", path=f"/photos/{len(photos)}.jpg",
                content_hash=len(photos) - 20, user_id=f"user{i // 2}", role="core",
                poi_id=poi["poi_id"], title=f"{poi['poi_id']} view {i}", tags=["old town", "sky"],
                taken=datetime(2020, 5, 17, 9, 30, i), author=f"Author {i}",
                licence="CC BY 2.0" if i % 2 == 0 else "All rights reserved",
                source_url=f"https://photos.example/{i}",
            )  # fmt: skip
            if "lat" in poi:
                photo |= dict(lat=poi["lat"] + i * 1e-4, lon=poi["lon"])
            photos.append(photo)
            closeness = 1 - i / (poi["n_photos"] - 1)
            members.append(
                dict(poi_id=poi["poi_id"], photo_id=photo["photo_id"], closeness=closeness)
            )
    hashes = [photo["content_hash"] for photo in photos]
    photos.append(dict(photo_id="broken.jpg", role="rejected", reason="not_an_image"))
    photos.append(dict(photo_id="stray.jpg", role="outlier", lat=50.4321, lon=-13.1234))
    edges = [
        ("tower-0", "tower-2", 900, IDENTITY),  # a near-copy
        ("tower-4", "tower-5", 500, ZOOMED),  # one user's burst
        ("tower-3", "tower-9", 200, ZOOMED),
        ("tower-6", "tower-8", 50, ZOOMED),
        ("bridge-0", "tower-7", 800, ZOOMED),
        ("house-0", "house-2", 300, ZOOMED),
    ]
    changes = [
        dict(poi_id="tower", change="moved", moved_m=42.0, lat_before=51.0504, lon_before=-13.74,
             lat_after=51.05, lon_after=-13.74),
        dict(poi_id="bridge", change="renamed", name_before="Loschwitz Bridge",
             name_after="Blaues Wunder"),
        dict(poi_id="spire", change="merged", successor_id="tower", name_before="Spire",
             lat_before=51.06, lon_before=-13.75),
        dict(poi_id="house", change="added", name_after="Grandma", lat_after=51.04,
             lon_after=-13.7777, hidden="single_user"),
        dict(poi_id="cabin", change="removed", name_before="Grandpa", lat_before=51.03,
             lon_before=-13.7777, hidden="single_user"),
    ]  # fmt: skip
    return dict(
        pois=pois,
        photos=photos,
        members=members,
        changes=changes,
        retired=[dict(poi_id="spire", successor_id="tower", snapshot=1)],
        edges=[dict(zip(["src", "dst", "inliers", "transform"], e, strict=True)) for e in edges],
        thumbnails=[dict(content_hash=h, jpeg=_jpeg(5 * h)) for h in hashes],
        features=[dict(content_hash=h, width=800, height=600) for h in hashes],
    )


@pytest.fixture
def inliers(monkeypatch):
    """Planted inliers, as fractions of each photo, in place of matching real features."""
    points = np.array([[0.25, 0.1, 0.5, 0.2], [0.5, 0.5, 0.75, 0.6], [1.0, 0.9, 0.0, 1.0]])
    monkeypatch.setattr("sightmark.report.pictures.inlier_points", lambda a, b: points)
    return points


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    paths = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    executable = next(filter(None, paths), None)
    if executable is None:
        pytest.fail("No Chromium on PATH. Run scripts/install-browser.sh.")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails the test on any script error. `page.outside` lists the requests that were stopped."""
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    page, errors = context.new_page(), []
    page.outside = []

    def stop(route):
        page.outside.append(route.request.url)
        route.abort()

    def note(message):
        if message.type == "error" and not message.location["url"].startswith("http"):
            errors.append(message.text)

    context.route(lambda url: not url.startswith("file:"), stop)
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", note)
    yield page
    context.close()
    assert errors == []
