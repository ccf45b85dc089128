"""The report as users meet it: opened from disk in Chromium, with no network."""

# ruff: noqa: C408  (rows read best with keywords)
import numpy as np
import pytest
from playwright.sync_api import expect

from sightmark.database.manifest import RunReport
from sightmark.report.options import ReportOptions
from sightmark.report.site import write_report
from sightmark.report.wording import page_path

pytestmark = pytest.mark.usefixtures("inliers")

CIRCLE_RADII = """map => Object.values(map._layers)
    .filter(layer => layer instanceof L.Circle).map(circle => circle.getRadius())"""


@pytest.fixture
def visit(plant, page, tmp_path):
    """Opens the report of these tables, and returns a function that opens its other pages."""

    def visit(tables, report=None, **options):
        snapshot = plant(tmp_path / "db", tables, report)
        index = write_report(snapshot, tmp_path / "a site #1", ReportOptions(**options))
        page.goto(index.as_uri())
        return lambda path: page.goto((index.parent / path).as_uri())

    return visit


def names(page):
    return page.locator("#cards h2").all_text_contents()


def circle_radii(page, map_name):
    return sorted(page.evaluate_handle(map_name).evaluate(CIRCLE_RADII))


def test_from_the_map_to_the_evidence_without_a_network(visit, page, town):
    visit(town)
    assert names(page) == ["Tour Élevée", "Blaues Wunder", "Unnamed statue"]
    assert circle_radii(page, "atlas.map") == [30, 80]
    expect(page.locator(".leaflet-control-scale")).to_contain_text("m")
    painted = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert page.locator("canvas.backdrop").evaluate(painted)

    dot = page.evaluate("atlas.map.latLngToContainerPoint([51.053, -13.735])")
    page.locator("#map").click(position=dot)
    expect(page.locator(".leaflet-popup h2")).to_have_text("Blaues Wunder")
    page.locator(".label a", has_text="Tour Élevée").click()
    expect(page.locator("h1")).to_have_text("Tour Élevée")
    page.wait_for_load_state()
    assert circle_radii(page, "map") == [30, 60]
    assert page.evaluate("cameras.length") == 40
    assert page.locator(".pair .lines").get_attribute("d").count("L") == 3
    first = page.locator(".photos li").first
    first.scroll_into_view_if_needed()
    expect(first.locator("img")).to_have_js_property("naturalWidth", 64)
    assert first.locator(".credit > *").all_text_contents() == ["Author 0", "CC BY 2.0", "Source"]
    assert first.locator("a").get_attribute("href") == "https://photos.example/0"
    assert page.outside == []


def test_search_filters_and_the_way_back(visit, page, town):
    visit(town)
    for query, found in [
        ("ELEVEE", ["Tour Élevée"]),
        ("spire old", ["Tour Élevée"]),
        ("grandma", []),
        ("blaueswunder", ["Blaues Wunder"]),
    ]:
        page.fill("#search", query)
        assert names(page) == found
    assert circle_radii(page, "atlas.map") == [80]

    page.locator("#cards a").click()
    expect(page.locator(".where")).to_contain_text("The runner-up is 111 km away")
    page.wait_for_load_state()
    page.get_by_role("button", name="Runner-up").click()
    assert page.evaluate("map.getCenter().lat") == pytest.approx(52.053, abs=1e-3)
    page.go_back()
    expect(page.locator("#cards h2")).to_have_text(["Blaues Wunder"])

    page.fill("#search", "")
    page.select_option("#order", "name")
    assert names(page) == ["Blaues Wunder", "Tour Élevée", "Unnamed statue"]
    page.get_by_role("button", name="Unlocated").click()
    assert names(page) == ["Unnamed statue"]


def test_tiles_load_only_when_asked_for(visit, page, town, jpeg):
    url = "http://127.0.0.1:9/{z}/{x}/{y}.png"  # the test answers; no connection is made
    visit(town, tile_url=url, tile_attribution="<b>Tiles</b>")
    assert page.outside == []
    page.locator(".tile-switch").click()
    expect(page.locator(".tile-switch")).to_have_text("Street map unavailable")
    assert page.outside[0].startswith("http://127.0.0.1:9/")
    expect(page.locator(".leaflet-control-attribution")).to_have_text("<b>Tiles</b>")

    page.route("http://127.0.0.1:9/**", lambda route: route.fulfill(body=jpeg(0)))
    visit(town, tile_url=url, tiles_on=True)
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    visit(town, tile_url="")
    assert page.locator(".tile-switch").count() == 0


def test_users_text_stays_text(visit, page, town):
    markup = "</script><u>\"'{{ 7*7 }}&amp;</u><img src=x onerror=window.ran=1>"
    town["pois"][0] |= dict(name=markup, aliases=[markup], reason=markup, gazetteer_id=markup)
    town["pois"].append(dict(poi_id=f"../../{markup}", status="unlocated"))
    town["changes"][1]["name_before"] = markup
    town["photos"][-2] |= dict(photo_id=markup, reason=markup)
    links = [
        "javascript:window.ran=1",
        " JavaScript:1",
        "data:text/html,x",
        "file:///x",
        "//x.test",
    ]
    for i, photo in enumerate(town["photos"][:40]):
        photo |= dict(title=markup, tags=[markup], author=markup, licence=markup)
        photo["source_url"] = links[i % 5]
    open_page = visit(town, RunReport(notes=[markup]), title=markup, include_hidden=True)

    for path in ("index.html", "changes.html", "run.html", page_path("tower")):
        open_page(path)
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator("u, [onerror]").count() == 0
        assert page.evaluate("window.ran") is None
    assert page.locator(".credit a").count() == 0


def test_every_page_fits_a_phone(visit, page, town):
    town["pois"][0]["name"] = town["photos"][0]["title"] = "Llanfairpwllgwyngyll" * 8
    page.set_viewport_size({"width": 340, "height": 700})
    open_page = visit(town)
    for path in ["index.html", "changes.html", "run.html", *map(page_path, ["tower", "bridge"])]:
        open_page(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, path


def test_without_pixels_cards_sketch_the_cameras(visit, page, town):
    open_page = visit({name: town[name] for name in ("pois", "photos", "members")})
    assert page.locator("#cards img").count() == 0
    assert page.locator("#cards li").nth(1).locator(".sketch .camera").count() == 3
    open_page(page_path("bridge"))
    expect(page.locator(".photos .title")).to_have_text([f"bridge view {i}" for i in range(3)])


def test_without_positions_or_places_there_is_no_map(visit, page, town):
    visit(town | {"pois": town["pois"][2:3]})
    assert (names(page), page.locator("#map").count()) == (["Unnamed statue"], 0)
    visit({"photos": town["photos"]})
    expect(page.locator("main")).to_contain_text("no place to show")


@pytest.mark.parametrize(
    ("lat", "lon", "other_lon", "metres"), [(-17, 179.9995, -179.9995, 106), (89.999, 0, 180, 222)]
)
def test_neighbours_across_the_antimeridian_and_the_pole(visit, page, lat, lon, other_lon, metres):
    spots = {"a": lon, "b": other_lon}
    open_page = visit(
        {
            "pois": [dict(poi_id=k, status="located", lat=lat, lon=x) for k, x in spots.items()],
            "photos": [dict(photo_id=k, lat=lat, lon=x) for k, x in spots.items()],
            "members": [dict(poi_id="a", photo_id=k) for k in spots],
        }
    )
    if abs(lat) < 85:
        assert page.evaluate("atlas.map.getZoom()") > 15
    open_page(page_path("a"))
    assert page.evaluate("cameras.every(camera => map.getBounds().contains(camera.getLatLng()))")
    drawn = "Math.max(...cameras.map(camera => map.distance(estimate, camera.getLatLng())))"
    assert page.evaluate(drawn) == pytest.approx(metres, abs=1)


def test_ten_thousand_pois_keep_the_page_small(visit, page):
    spots = np.random.default_rng(0).normal([48, 11], 0.5, (10_000, 2)).tolist()
    pois = [
        dict(poi_id=f"p{i}", name=f"Chapel {i:05}", status="located", lat=lat, lon=lon,
             error_m=25.0, n_photos=1, n_users=10_000 - i)
        for i, (lat, lon) in enumerate(spots)
    ]  # fmt: skip
    photos = [dict(photo_id=poi["poi_id"], lat=poi["lat"], lon=poi["lon"]) for poi in pois]
    members = [dict(poi_id=poi["poi_id"], photo_id=poi["poi_id"]) for poi in pois]
    visit({"pois": pois, "photos": photos, "members": members})

    assert page.locator("*").count() < 2_000
    assert page.evaluate("Object.keys(atlas.map._layers).length") < 3_000
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#found")).to_have_text("49–96 of 10,000 places")
    page.fill("#search", "chapel 09999")
    assert circle_radii(page, "atlas.map") == [25]
    page.locator("#cards a").click()
    expect(page.locator("h1")).to_have_text("Chapel 09999")
