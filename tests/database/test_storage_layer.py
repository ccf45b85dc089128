import os
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from tests.database.planted import night

from sightmark import storage
from sightmark.database import schemas
from sightmark.database.segments import read_segment, write_segment
from sightmark.errors import InputError


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("/a/b c%20/", "/a/b c%20"),
        ("file:///a/b%20c", "/a/b c"),
        ("/a/x://y", "/a/x:/y"),
        ("s3a://bucket/a b/", "s3a://bucket/a b"),
        ("hdfs://name:8020/db", "hdfs://name:8020/db"),
    ],
)
def test_locations(given, expected):
    assert storage.absolute(given) == expected


@pytest.mark.parametrize("given", ["", "ftp://host/db", "s3://", "s3a://key:secret@bucket/db"])
def test_bad_locations_are_refused_without_repeating_secrets(given):
    with pytest.raises(InputError) as refusal:
        storage.absolute(given)
    assert "secret@" not in str(refusal.value)


def test_bytes_stay_bytes_whatever_the_suffix(tmp_path):
    storage.write_bytes(str(tmp_path / "new" / "a.gz"), b"plain")
    assert (tmp_path / "new" / "a.gz").read_bytes() == b"plain"
    assert storage.read_bytes(str(tmp_path / "new" / "a.gz")) == b"plain"


def test_one_of_many_creators_wins(tmp_path):
    uri = str(tmp_path / "first")
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: storage.create_if_absent(uri, b"%d" % n), range(16)))
    assert sum(won) == 1
    assert storage.read_bytes(uri) == b"%d" % won.index(True)
    assert [path.name for path in tmp_path.iterdir()] == ["first"]


def test_big_binaries_are_raw_and_in_small_row_groups(tmp_path):
    rows = [{"content_hash": n, "keypoints": os.urandom(45_000)} for n in range(500)]
    batch = pa.RecordBatch.from_pylist(rows, schemas.FEATURES)
    segment = write_segment(str(tmp_path), "features", schemas.FEATURES, [batch])
    path = tmp_path / segment.path
    assert (segment.rows, segment.bytes) == (500, path.stat().st_size)
    group = pq.read_metadata(path).row_group(0)
    raw = group.column(schemas.FEATURES.get_field_index("keypoints"))
    assert (raw.compression, raw.is_stats_set, raw.has_dictionary_page) == ("UNCOMPRESSED", 0, 0)
    assert group.column(0).compression == "ZSTD"
    batches = list(read_segment(str(tmp_path), segment))
    assert max(each.nbytes for each in batches) < 11 << 20
    assert pa.Table.from_batches(batches).equals(pa.Table.from_batches([batch]))
    (found,) = read_segment(str(tmp_path), segment, ["keypoints"], pc.field("content_hash") == 321)
    assert found.to_pylist() == [{"keypoints": rows[321]["keypoints"]}]


def test_no_rows_make_no_file(tmp_path):
    empty = pa.RecordBatch.from_pylist([], schemas.MEMBERS)
    assert write_segment(str(tmp_path), "members", schemas.MEMBERS, [empty]) is None
    assert not list(tmp_path.iterdir())


def test_other_tools_read_a_snapshot(database):
    snapshot = night(database, {"tower": ["a", "b"]})
    query = "SELECT name, n_photos FROM read_parquet(?)"
    assert duckdb.execute(query, [snapshot.files("pois")]).fetchall() == [("Tower", 2)]
