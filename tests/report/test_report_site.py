"""What the report writes, checked on its files."""

import re
from pathlib import Path

import pytest
from PIL import Image

from sightmark.database.manifest import RunReport
from sightmark.database.visible import PUBLIC_TABLES
from sightmark.errors import InputError, SightmarkError
from sightmark.report.options import ReportOptions
from sightmark.report.pictures import thumbnail_path
from sightmark.report.site import write_report
from sightmark.report.wording import page_path

pytestmark = pytest.mark.usefixtures("inliers")


@pytest.fixture
def build(plant, tmp_path):
    def build(tables, report=None, **options):
        snapshot = plant(tmp_path / "db", tables, report)
        return write_report(snapshot, tmp_path / "site", ReportOptions(**options)).parent

    return build


def all_text(site):
    return "".join(path.read_text(encoding="utf-8") for path in site.rglob("*.html"))


def views(site, poi_id, start, end="</main>"):
    """The numbers of the photos that one part of a POI's page names."""
    page = (site / page_path(poi_id)).read_text(encoding="utf-8")
    return [int(n) for n in re.findall(r"view (\d+)", page.split(start)[1].split(end)[0])]


def strip(site, poi_id):
    return views(site, poi_id, '<ol class="photos')


def pair(site, poi_id):
    return views(site, poi_id, "pair-credits", "</section>")


def thumbnails(site):
    return {f"thumbnails/{path.name}" for path in (site / "thumbnails").iterdir()}


def thumbnails_of(town, keep):
    return {thumbnail_path(photo["content_hash"]) for photo in town["photos"][:-2] if keep(photo)}


def test_photos_run_evenly_from_close_to_far(build, town):
    assert strip(build(town, photos_per_poi=4), "tower") == [0, 13, 26, 39]
    site = build(town)
    assert len(strip(site, "tower")) == 24
    assert strip(site, "bridge") == [0, 1, 2]
    assert "Geotag 434 m away" in all_text(site)  # 39 steps of 0.0001° north


def test_many_pois_share_the_budget_of_photos(build, town):
    assert len(strip(build(town, max_photos=15), "tower")) == 5
    site = build(town, max_pois=1)
    assert [f"pois/{path.name}" for path in (site / "pois").iterdir()] == [page_path("tower")]
    assert "with the most users" in all_text(site)


def test_the_pair_is_the_strongest_that_is_no_copy_and_no_burst(build, town):
    site = build(town)
    assert pair(site, "tower") == [3, 9]
    assert "200 details match in two photos by different users" in all_text(site)
    # Two photos of 400 x 300 with a gap of 12: the first planted inlier, in both.
    assert "M100.0 30.0L612.0 60.0" in (site / page_path("tower")).read_text(encoding="utf-8")
    assert "pair-credits" not in (site / page_path("bridge")).read_text(encoding="utf-8")
    town["edges"] = town["edges"][:1]
    assert pair(build(town), "tower") == [0, 2]


def test_hidden_pois_leave_no_trace_unless_asked_for(build, town):
    house = thumbnails_of(town, lambda photo: photo["poi_id"] == "house")
    site = build(town, include_hidden=True)
    assert house <= thumbnails(site)
    assert "Grandma" in all_text(site)

    site = build(town)
    assert not house & thumbnails(site)
    assert not re.search(r"Grand[mp]a|house|13\.7777|50\.4321", all_text(site))
    assert "1 place withheld" in all_text(site)


def test_licences_limit_the_photos_the_cover_and_the_pair(build, town):
    site = build(town, licences=["cc by 2.0"])
    assert strip(site, "tower") == list(range(0, 40, 2))
    assert pair(site, "tower") == [6, 8]
    assert thumbnails(site) == thumbnails_of(
        town, lambda photo: photo["licence"] == "CC BY 2.0" and photo["poi_id"] != "house"
    )
    assert not re.search(r"Author \d*[13579]\b", all_text(site))

    town["photos"][5]["licence"] = None
    assert strip(build(town, licences=["unknown"]), "tower") == [5]


def test_thumbnails_carry_no_metadata_even_if_the_stored_one_does(build, town, jpeg):
    exif = Image.Exif()
    exif[0x013B] = "secret artist"
    town["thumbnails"][0]["jpeg"] = jpeg(0, exif=exif, comment=b"secret", xmp=b"<secret/>")
    path = build(town) / thumbnail_path(town["thumbnails"][0]["content_hash"])
    assert b"secret" not in path.read_bytes()
    assert Image.open(path).size == (64, 48)


def test_rewriting_drops_what_is_gone_and_keeps_the_users_files(build, town):
    site = build(town)
    gone = thumbnail_path(town["photos"][0]["content_hash"])
    assert gone in thumbnails(site)
    (site / "CNAME").write_text("mine")
    (site / ".sightmark-draft" / "new").mkdir(parents=True)  # as a killed run leaves it

    for table in ("photos", "members", "thumbnails", "features"):
        del town[table][0]
    del town["pois"][1]
    build(town)
    assert gone not in thumbnails(site)
    assert not (site / page_path("bridge")).exists()
    assert (site / "CNAME").read_text() == "mine"
    assert not (site / ".sightmark-draft").exists()


def test_only_a_report_is_overwritten(plant, town, tmp_path):
    snapshot = plant(tmp_path / "db", town)
    (tmp_path / "blog").mkdir()
    (tmp_path / "blog" / "index.html").write_text("mine")
    with pytest.raises(InputError, match="is not a report"):
        write_report(snapshot, tmp_path / "blog")
    with pytest.raises(InputError, match="Choose another folder"):
        write_report(snapshot, tmp_path / "blog" / "index.html")
    with pytest.raises(InputError, match="local folder"):
        write_report(snapshot, "s3a://bucket/report")
    assert [path.read_text() for path in (tmp_path / "blog").iterdir()] == ["mine"]


def contents(site):
    return {p.relative_to(site): p.read_bytes() for p in site.rglob("*") if p.is_file()}


def test_a_failure_leaves_the_earlier_report(plant, town, tmp_path):
    snapshot = plant(tmp_path / "db", town)
    before = contents(write_report(snapshot, tmp_path / "site").parent)
    Path(snapshot.files("features")[0]).unlink()
    with pytest.raises(SightmarkError, match="missing"):
        write_report(snapshot, tmp_path / "site")
    assert contents(tmp_path / "site") == before


def test_the_site_does_not_depend_on_the_order_of_rows(plant, town, tmp_path):
    backwards = {name: rows[::-1] for name, rows in town.items()}
    sites = []
    for name, tables, segments in [("a", town, 1), ("b", backwards, 3)]:
        snapshot = plant(tmp_path / name, tables, segments=segments)
        site = write_report(snapshot, tmp_path / f"{name}-site").parent
        sites.append({k: re.sub(rb"\d\d:\d\d UTC", b"", v) for k, v in contents(site).items()})
    assert sites[0] == sites[1]


def test_the_run_and_its_changes_are_told(build, town):
    report = RunReport(
        stage_seconds={"ingest": 2.5, "features": 125}, rejected={"bad_row": 7}, notes=["Retrained"]
    )
    site = build(town, report)

    def words(name):
        return " ".join(re.sub("<[^>]+>", " ", (site / name).read_text(encoding="utf-8")).split())

    for fact in ("Ingest 2.5 s", "Features 2 min 5 s", "Bad row 7", "Not an image 1"):
        assert fact in words("run.html")
    assert not re.search(r"Retrained|broken\.jpg", all_text(site))
    for fact in ("Tour Élevée by 42 m", "from Loschwitz Bridge", "Spire into Tour Élevée"):
        assert fact in words("changes.html")

    build(town, report, include_hidden=True)
    assert "Retrained" in words("run.html")
    assert "Such as broken.jpg" in words("run.html")


def test_the_manual_lists_every_column_and_setting():
    manual = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text(encoding="utf-8")

    def listed(heading):
        section = manual.split(f"\n### {heading}\n")[1].split("\n#")[0]
        return re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| ([^|]+)\|", section)))

    for table, schema in PUBLIC_TABLES.items():
        assert listed(f"`{table}`") == schema.names
    assert listed("Settings") == list(ReportOptions.model_fields)
