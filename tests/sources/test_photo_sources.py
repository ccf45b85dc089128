import io
import json
import os
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from sightmark import storage
from sightmark.errors import InputError
from sightmark.sources import matching
from sightmark.sources.columns import TableOptions
from sightmark.sources.files import read_entry, read_photos
from sightmark.sources.images import ImageOptions
from sightmark.sources.listing import find_source, list_photos, look_up
from sightmark.sources.photos import content_hash, load_photos
from sightmark.sources.tally import Tally

NAMES = ["_DSC0001.JPG", "a b, c: [1].jpeg", "東京/塔.heic", "a/x.jpg", "a/b/x.jpg", "50%20.png"]
OTHERS = [".DS_Store", "a/._x.jpg", "a/x.xmp", "clip.mov", ".thumbnails/x.jpg", "db/cover.jpg"]


def listed(location, tally=None, **arguments):
    entries = list_photos(find_source(location), tally or Tally(), **arguments)
    return sorted(entry.relative_path for entry in entries)


@pytest.fixture(params=["local", "remote"])
def folder(request, write, tmp_path, monkeypatch):
    for name in NAMES + OTHERS:
        write(f"trip [2020]/{name}", name)
    if request.param == "local":
        (tmp_path / "trip [2020]/a/up").symlink_to("..")
        return f"{tmp_path}/trip [2020]"
    bucket = fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())
    monkeypatch.setattr(storage, "filesystem", lambda uri: (bucket, uri.partition("://")[2]))
    return "s3a://trip [2020]"


def test_any_name_is_listed_once_and_sidecars_are_not(folder):
    tally = Tally()
    assert listed(folder, tally, skip=f"{folder}/db") == sorted(NAMES)
    assert tally.counts == {"other_files": 1, "hidden_folders": 1}
    shares = [listed(folder, skip=f"{folder}/db", share=(i, 3)) for i in range(3)]
    assert sorted(name for share in shares for name in share) == sorted(NAMES)


def test_globs_and_single_files(folder):
    assert listed(f"{folder}/a/**/x.jp*") == ["b/x.jpg", "x.jpg"]
    assert listed(f"{folder}/*/b") == ["a/b/x.jpg"]
    assert listed(f"{folder}/*.JPG") == ["_DSC0001.JPG"]
    assert listed(f"{folder}/a b, c: [1].jpeg") == ["a b, c: [1].jpeg"]
    with pytest.raises(InputError, match="does not exist"):
        find_source(f"{folder}/gone/*.jpg")
    with pytest.raises(InputError, match="No file matches"):
        find_source(f"{folder}/*.gif")


def test_odd_files_are_read_or_rejected_without_spark(write, tmp_path):
    write(os.fsdecode(b"caf\xe9.jpg"), b"latin")
    write("large.jpg", bytes(2000))
    (tmp_path / "link.jpg").symlink_to("nowhere")
    found = read_photos([tmp_path], ImageOptions(max_file_mb=0.001))
    assert [(path.rpartition("/")[2], getattr(data, "reason", data)) for path, data in found] == [
        ("caf\\xe9.jpg", b"latin"),
        ("large.jpg", "too_large"),
        ("link.jpg", "read_error"),
    ]


def rows_of(path):
    return read_entry(look_up(str(path), path.name), ImageOptions(), TableOptions())


def tar_of(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def test_a_shard_as_img2dataset_writes_it(jpeg, write):
    exif = {"GPS GPSLatitude": "[51, 30, 0]", "GPS GPSLongitude": "[7, 15, 0]"}
    sidecar = {"key": "000", "url": "https://example.org/a", "exif": json.dumps(exif)}
    photos = [jpeg(0), jpeg(1), jpeg(2, 1, 2)]
    members = {
        "000.jpg": photos[0], "000.json": json.dumps(sidecar).encode(), "000.txt": b"A bridge",
        "001.json": b'{"photo_id": 9007199254740993, "lat": 3, "lon": 4}', "001.jpg": photos[1],
        "002.jpg": photos[2], "002.json": b"{broken",
    }  # fmt: skip
    rows = rows_of(write("00000.tar", tar_of(members)))
    assert [(row["own_id"], row["lat"], row["lon"], row["flaws"]) for row in rows] == [
        ("000", 51.5, 7.25, []),
        ("9007199254740993", 3, 4, []),
        ("002", 1, 2, ["bad_sidecars"]),
    ]
    assert (rows[0]["title"], rows[0]["source_url"]) == ("A bridge", "https://example.org/a")
    assert list(load_photos((row["uri"], row["locator"]) for row in rows[::-1])) == photos[::-1]


@pytest.mark.parametrize("lost", [0, 100, 700])
def test_a_cut_shard_keeps_its_whole_photos_and_says_so(lost, jpeg, write):
    data = tar_of({"a.jpg": jpeg(0), "b.jpg": jpeg(1)})
    rows = rows_of(write("a.tar", data[: data.index(b"b.jpg") + lost]))
    assert [row.get("reason") for row in rows] == [None, "damaged_shard"]
    assert rows[0]["content_hash"] == content_hash(jpeg(0))


def test_failed_downloads_are_rejected_photos(tmp_path):
    log = {"key": ["0", "1"], "status": ["success", "failed"], "error_message": [None, "404"]}
    pq.write_table(pa.table(log), tmp_path / "00000.parquet")
    (row,) = rows_of(tmp_path / "00000.parquet")
    assert (row["own_id"], row["reason"]) == ("1", "download_failed")


@pytest.mark.parametrize("wrapped", [False, True])
def test_parquet_photos_load_in_any_order(wrapped, jpeg, tmp_path):
    photos = [jpeg(seed) for seed in range(40)]
    cells = [
        {"bytes": data, "path": f"{i}.jpg"} if wrapped else data for i, data in enumerate(photos)
    ]
    table = pa.table({"image": [*cells, None], "lat": [5.0] * 41, "lng": [6.0] * 41})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=18)
    *rows, blank = rows_of(tmp_path / "a.parquet")
    assert blank["reason"] == "empty"
    assert (rows[7]["relative_path"], rows[7]["lon"]) == ("7.jpg" if wrapped else "a.parquet/7", 6)
    order = [*range(0, 40, 3), *random.Random(0).choices(range(40), k=30)]
    refs = [(rows[i]["uri"], rows[i]["locator"]) for i in order]
    lost, *loaded = load_photos([(f"{tmp_path}/gone.jpg", ""), *refs])
    assert isinstance(lost, FileNotFoundError)
    assert loaded == [photos[i] for i in order]


@pytest.mark.parametrize(
    ("photos", "names", "expected", "ambiguous"),
    [
        (["a/x.jpg", "b/x.jpg"], ["a/x.jpg", "b\\x.jpg"], ["a/x.jpg", "b\\x.jpg"], []),
        (["a/x.jpg", "b/x.jpg"], ["x.jpg"], [None, None], ["x.jpg"]),
        (["x.jpg", "b/x.jpg"], ["x.jpg"], ["x.jpg", None], []),
        (["a/X.JPG"], ["x"], ["x"], []),
        (["x.jpg", "x.png"], ["x", "x.png"], [None, "x.png"], ["x"]),
        (["a/x.jpg", "b/x.jpg"], ["C:\\old\\b\\x.jpg"], [None, "C:\\old\\b\\x.jpg"], []),
        (["moved/x.jpg"], ["a/x.jpg"], ["a/x.jpg"], []),
        (["moved/x.jpg"], ["a/x.jpg", "b/x.jpg"], [None], ["a/x.jpg", "b/x.jpg"]),
        (["a/x.jpg"], ["a/x.jpg", "b/x.jpg"], ["a/x.jpg"], []),
        (["x.jpg"], ["photos/x.jpg"], ["photos/x.jpg"], []),
        (["cafe\u0301.jpg"], ["café.jpg"], ["café.jpg"], []),
        (["8062072145_c42205f77e_b.jpg"], ["8062072145"], ["8062072145"], []),
    ],
)
def test_rows_find_their_photo_and_never_guess(photos, names, expected, ambiguous):
    assert len(set(map(matching.key, photos + names))) == 1
    found = matching.match([matching.Photo(p, f"/data/photos/{p}") for p in photos], set(names))
    assert found == ([[name] if name else [] for name in expected], set(ambiguous))
