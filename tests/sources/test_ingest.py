import shutil

import pyarrow as pa
import pytest

from sightmark.database.schemas import CATALOG
from sightmark.errors import InputError
from sightmark.sources.columns import TableOptions
from sightmark.sources.images import ImageOptions
from sightmark.sources.photos import content_hash, load_photos
from sightmark.sources.tally import Tally
from sightmark.stages.ingest.catalog import build_catalog
from sightmark.stages.ingest.context import Ingest, fingerprint, open_gazetteer, open_metadata
from sightmark.stages.ingest.files import _Scan, described, find_photos, preview_files, scan_files
from sightmark.stages.ingest.records import read_places, read_records

OPTIONS = TableOptions()


@pytest.fixture
def job(spark, tmp_path):
    return Ingest(spark, str(tmp_path / "photos" / "db"))


def rows(job, result, *names):
    batches = job.stream(result.table, names)
    return sorted((tuple(row.values()) for batch in batches for row in batch.to_pylist()), key=str)


def test_every_photo_has_one_row_with_its_metadata(job, jpeg, write, tmp_path):
    for seed, name in enumerate(["a/x.jpg", "b/x.jpg", "gone.jpg", "db/ours.jpg"]):
        write(f"photos/{name}", jpeg(seed))
    write("photos/exif.jpg", jpeg(5, 10, 20))
    write("photos/both.jpg", jpeg(6, 10, 20))
    write("photos/zero.jpg", jpeg(7, 10, 20))
    write("photos/empty.jpg", b"")
    write("photos/page.jpg", "<html>")
    first = write(
        "1.csv",
        "photo_id,path,lat,lon\n1,a/x.jpg,,\n1,a/x.jpg,1,2\n2,both.jpg,3,4\n3,zero.jpg,0,0\n"
        "4,x.jpg,5,6\n5,other.jpg,7,8\n6,gone.jpg,1,1\n",
    )
    second = write("2.jsonl", '{"id": 1, "title": "One", "lat": 9, "lon": 9}\n{broken\n')
    photos = find_photos([tmp_path / "photos", tmp_path / "photos/a"])
    files = scan_files(job, photos, None)
    result = build_catalog(job, files.table, open_metadata([second, first], OPTIONS), None, {"6"})
    assert rows(job, result, "photo_id", "lat", "title", "reason") == [
        ("1", 1, "One", None),
        ("2", 3, None, None),
        ("3", 10, None, None),
        ("b/x.jpg", None, None, None),
        ("empty.jpg", None, None, "empty"),
        ("exif.jpg", 10, None, None),
        ("page.jpg", None, None, "unreadable"),
    ]
    assert next(job.stream(result.table, None)).schema == CATALOG
    assert result.counts == {"photos": 7, "geotags": 4}
    notes = "\n".join(result.notes)
    assert "match no photo: 1, such as 'other.jpg'" in notes
    assert "were not used: 1, such as 'x.jpg'" in notes
    assert "could not be read, and were left out: 1" in notes


def test_later_nights_read_only_what_changed(job, jpeg, write, tmp_path):
    names = ["same", "edited", "deleted", "failing", "purged"]
    paths = {name: write(f"photos/{name}.jpg", jpeg(seed)) for seed, name in enumerate(names)}
    photos = find_photos([tmp_path / "photos"])
    first = scan_files(job, photos, None)
    assert first.sources == {str(tmp_path / "photos"): 5}

    paths["edited"].write_bytes(jpeg(9, 1, 1))
    paths["deleted"].unlink()
    paths["failing"].unlink()
    paths["failing"].symlink_to(tmp_path / "unmounted.jpg")
    changes = {"read": 2, "unchanged": 2, "removed": 1}
    assert preview_files(job, photos, first.table) == changes
    second = scan_files(job, photos, first.table, {content_hash(jpeg(4))})
    assert second.counts == changes | {"photos": 3}
    assert rows(job, second, "relative_path", "content_hash", "reason") == [
        ("edited.jpg", content_hash(jpeg(9, 1, 1)), None),
        ("failing.jpg", content_hash(jpeg(3)), None),
        ("same.jpg", content_hash(jpeg(0)), None),
    ]
    assert "kept as last read: 1" in second.notes[0]

    write("unmounted.jpg", jpeg(10))
    third = scan_files(job, photos, second.table, {content_hash(jpeg(4))})
    assert ("failing.jpg", content_hash(jpeg(10))) in rows(
        job, third, "relative_path", "content_hash"
    )


def test_namesakes_get_ids_of_their_own_and_keep_them(job, jpeg, write, tmp_path):
    def night(sources, previous):
        files = scan_files(job, find_photos([tmp_path / name for name in sources]), None)
        result = build_catalog(job, files.table, [], previous)
        ids = {path.split("/")[-2]: name for name, path in rows(job, result, "photo_id", "path")}
        return result.table, ids

    for seed, name in enumerate("abc"):
        write(f"{name}/x.jpg", jpeg(seed))
    table, _ = night("a", None)
    table, ids = night("abc", table)
    assert ids["a"] == "x.jpg"
    assert len(set(ids.values())) == 3
    assert night("b", table)[1] == {"b": ids["b"]}


def test_wrong_metadata_is_refused_and_stale_paths_fall_back_on_ids(job, jpeg, write, tmp_path):
    write("photos/17.jpg", jpeg(0, 51, 13))
    files = scan_files(job, find_photos([tmp_path / "photos"]), None).table

    def build(text):
        return build_catalog(job, files, open_metadata([write("a.csv", text)], OPTIONS))

    assert rows(job, build("id,path,title\n17,IMG_1.jpg,T\n"), "photo_id", "title") == [("17", "T")]
    with pytest.raises(InputError, match=r"matches a photo.*'18'.*'17\.jpg'"):
        build("id,lat,lon\n18,51,13\n")
    with pytest.raises(InputError, match="swapped"):
        build("id,lat,lon\n17,13,51\n")


def test_mistakes_are_refused_before_spark_starts(write, tmp_path):
    table = write("a.csv", "title,tags\nx,y\n")
    mapped = TableOptions(columns={"path": "tags", "author": "who"})
    for call, cause in [
        (lambda: find_photos([tmp_path / "none"]), "does not exist"),
        (lambda: find_photos([table]), "--metadata"),
        (lambda: open_metadata([table], OPTIONS), "photo_id or path"),
        (lambda: open_metadata([table], OPTIONS, need_positions=True), "lat and lon"),
        (lambda: open_metadata([table], OPTIONS, by="city"), "'city'.*title, tags"),
        (lambda: open_metadata([table], mapped), "'who'"),
    ]:  # fmt: skip
        with pytest.raises(InputError, match=cause):
            call()


def test_the_fingerprint_follows_the_files(write):
    before = fingerprint(open_metadata([write("a.csv", "id\n1\n")], OPTIONS))
    assert fingerprint(open_metadata([write("a.csv", "id\n12\n")], OPTIONS)) != before


def test_an_inventory_stands_in_for_the_listing(job, jpeg, write, tmp_path):
    listed, _ = write("photos/a/x.jpg", jpeg(0)), write("photos/unlisted.jpg", jpeg(1))
    inventory = write("list.csv", f"uri,size,etag\n{listed},9,e1\n/elsewhere/y.jpg,9,e2\n")
    photos = find_photos([tmp_path / "photos"], inventory)
    first = scan_files(job, photos, None)
    assert rows(job, first, "relative_path", "content_hash") == [("a/x.jpg", content_hash(jpeg(0)))]
    shutil.rmtree(listed.parent)  # the same ETag, so storage is not asked
    assert scan_files(job, photos, first.table).table.digest == first.table.digest


def test_dataframes_of_paths_and_of_bytes(job, spark, jpeg, write):
    path = str(write("x.jpg", jpeg(0)))
    paths = spark.createDataFrame(pa.table({"file": [path], "lat": [1.0], "lng": [2.0]}))
    contents = spark.createDataFrame(pa.table({"id": [7], "content": [jpeg(1)], "title": ["T"]}))
    photos = find_photos([paths.coalesce(1), contents.coalesce(1)])
    files = scan_files(job, photos, None)
    result = build_catalog(job, files.table, open_metadata(described(photos), OPTIONS))
    found = rows(job, result, "photo_id", "path", "lon", "title", "uri", "locator")
    assert [row[:4] for row in found] == [(path, path, 2, None), ("7", "7", None, "T")]
    assert list(load_photos(row[4:] for row in found)) == [jpeg(0), jpeg(1)]


def test_records_keep_each_photo_once_a_place_in_any_order(job, write):
    lines = ["1,A,1,1", "1,B,1,1", "1,A,,", "2,,2,2", ",A,3,3", ",A,3,3", ",B,4,4"]

    def read(lines, purged=()):
        path = write("a.csv", "\n".join(["id,Site,lat,lon", *lines]))
        return read_records(job, open_metadata([path], OPTIONS, "site", True), purged)

    result = read(lines)
    assert rows(job, result, "place", "lat", "is_first") == [
        ("A", 1, True), ("A", 3, True), ("A", 3, True), ("B", 1, False), ("B", 4, True),
        (None, 2, True),
    ]  # fmt: skip
    assert len(set(rows(job, result, "photo_id"))) == result.counts["photos"] == 5
    assert read(lines[::-1]).table.digest == result.table.digest
    assert read(lines, purged={"1"}).counts == {"photos": 4, "geotags": 4}
    assert read([]).table.rows == 0


def test_a_fault_beyond_the_first_rows_reaches_the_driver(job, write):
    lines = ["id,lat,lon", *(f"{i},1,2" for i in range(6000)), "1.2E+15,1,2"]
    opened = open_metadata([write("a.csv", "\n".join(lines))], OPTIONS, need_positions=True)
    with pytest.raises(InputError, match=r"a\.csv.*lost digits"):
        read_records(job, opened)


def test_a_gazetteer_is_checked_against_the_photos(job, spark, write):
    frame = spark.createDataFrame(pa.table({"Latitude": [51.05], "long": [13.74]})).coalesce(1)
    photos = read_records(job, open_metadata([frame], OPTIONS, need_positions=True)).table

    def read(text):
        return read_places(job, open_gazetteer(write("g.csv", text), OPTIONS), photos)

    result = read("id,name,lat,lon\n1,A,,\n1,A,50.99,13.7\n")
    assert rows(job, result, "name", "lat") == [("A", 50.99)]
    with pytest.raises(InputError, match="swapped"):
        read("id,name,lat,lon\n1,A,13.7,51.05\n")


def test_a_photo_that_the_listing_missed_is_kept_unless_it_is_gone(jpeg, write, tmp_path):
    scan = _Scan(find_photos([tmp_path]), ImageOptions(), OPTIONS, frozenset(), reads=True)
    there, gone = (
        {"uri": str(path)} for path in (write("a/x.jpg", jpeg()), tmp_path / "a/gone.jpg")
    )
    assert scan.rows([there], Tally()) == [there]
    assert scan.rows([gone], Tally()) == []
