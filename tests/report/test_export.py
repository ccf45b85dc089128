# ruff: noqa: C408  (rows read best with keywords)
import csv
import io
import json
import math
import os
import re
import subprocess
import sys
import threading
from datetime import datetime
from pathlib import Path

import duckdb
import geopandas
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightmark.database.export import export
from sightmark.database.visible import PUBLIC_TABLES
from sightmark.errors import InputError, SightmarkError

VISIBLE_ROWS = {"photos": 51, "members": 46, "pois": 3, "edges": 6, "changes": 3, "retired": 1}
EXPORT = """
import sys
from sightmark.database.export import export
from sightmark.database.snapshots import Database
snapshot = Database(sys.argv[1]).snapshot()
"""


@pytest.fixture
def snapshot(plant, town, tmp_path):
    return plant(tmp_path / "db", town)


def csv_rows(snapshot, table, folder, **options):
    export(snapshot, table, to=folder / "out.csv", **options)
    with (folder / "out.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("table", PUBLIC_TABLES)
def test_outside_readers_get_every_row_and_column(snapshot, table, tmp_path):
    for suffix in ("csv", "geojson", "parquet"):
        export(snapshot, table, to=tmp_path / f"out.{suffix}")
    names, n = PUBLIC_TABLES[table].names, VISIBLE_ROWS[table]
    for frame in (
        geopandas.read_parquet(tmp_path / "out.parquet"),
        geopandas.read_file(tmp_path / "out.geojson"),
    ):
        assert (list(frame.columns), len(frame)) == ([*names, "geometry"], n)
        assert frame.crs.equals("OGC:CRS84", ignore_axis_order=True)
    assert geopandas.read_file(tmp_path / "out.csv").shape == (n, len(names))
    assert duckdb.read_csv(tmp_path / "out.csv").shape == (n, len(names))
    assert duckdb.read_parquet(str(tmp_path / "out.parquet")).shape == (n, len(names) + 1)
    whole = f"read_text('{tmp_path}/out.geojson')"
    features = f"SELECT json_array_length(content, '$.features') FROM {whole}"
    assert duckdb.sql(features).fetchall() == [(n,)]


@pytest.mark.parametrize(
    ("suffix", "read"), [("geojson", geopandas.read_file), ("parquet", geopandas.read_parquet)]
)
def test_points_are_longitude_first_or_null(snapshot, tmp_path, suffix, read):
    def points(table):
        export(snapshot, table, to=tmp_path / f"{table}.{suffix}")
        frame = read(tmp_path / f"{table}.{suffix}")
        return {row.poi_id: row.geometry and row.geometry.coords[0] for row in frame.itertuples()}

    assert points("pois") == {"tower": (-13.74, 51.05), "bridge": (-13.735, 51.053), "statue": None}
    assert points("changes") == {"tower": (-13.74, 51.05), "spire": (-13.75, 51.06), "bridge": None}


def test_geoparquet_is_version_1_1_and_duckdb_sees_geometry(snapshot, tmp_path):
    export(snapshot, "pois", "geoparquet", tmp_path / "out.bin")
    assert json.loads(pq.read_metadata(tmp_path / "out.bin").metadata[b"geo"])["version"] == "1.1.0"
    query = (
        f"SELECT geometry::text, aliases FROM read_parquet('{tmp_path}/out.bin') WHERE lat<51.051"
    )
    assert duckdb.sql(query).fetchall() == [("POINT (-13.74 51.05)", ["old spire", "turm"])]


def test_values_survive(plant, tmp_path):
    photo = dict(
        photo_id="9007199254740993", content_hash=-(2**63) + 1, lat=-33.856784123456, lon=-0.1,
        title='Brühl, "東京"\nline', tags=["a b", "c"], taken=datetime(2001, 2, 3, 4, 5, 10),
        focal_35mm=0.1,
    )  # fmt: skip
    edge = dict(src="a", dst="b", transform=[-0.5, 0, 1, 0, 0.5, 0])
    snapshot = plant(tmp_path / "db", {"photos": [photo], "edges": [edge]})

    (row,) = csv_rows(snapshot, "photos", tmp_path)
    expected = {key: str(value) for key, value in photo.items()} | {"tags": "a b;c"}
    assert {key: value for key, value in row.items() if value} == expected
    assert csv_rows(snapshot, "edges", tmp_path)[0]["transform"] == "[-0.5;0;1;0;0.5;0]"

    export(snapshot, "photos", to=tmp_path / "out.json")
    (feature,) = json.loads((tmp_path / "out.json").read_bytes())["features"]
    given = {key: value for key, value in feature["properties"].items() if value is not None}
    assert given == photo | {"taken": "2001-02-03T04:05:10"}


def test_geojson_has_no_nan(plant, tmp_path):
    poi = dict(poi_id="a", lat=math.nan, lon=1.0, error_m=math.inf)
    export(plant(tmp_path / "db", {"pois": [poi]}), "pois", to=tmp_path / "out.geojson")
    (feature,) = json.loads((tmp_path / "out.geojson").read_bytes())["features"]
    assert feature["geometry"] is None
    assert feature["properties"]["lat"] is feature["properties"]["error_m"] is None


def test_formulas_stay_text_and_numbers_stay_numbers(plant, tmp_path):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t1", "\r=1", "-2\n=1", "'=1"]
    harmless = ["-12", "-1.5", "'s-Hertogenbosch", "a=b", "smile ;-)"]
    pois = [
        dict(poi_id=str(i), name=name, aliases=["=A1", "b", "@c"], lat=-1.5)
        for i, name in enumerate(formulas + harmless)
    ]
    rows = csv_rows(plant(tmp_path / "db", {"pois": pois}, segments=1), "pois", tmp_path)
    assert [row["name"] for row in rows] == [f"'{name}" for name in formulas] + harmless
    assert {(row["aliases"], row["lat"]) for row in rows} == {("'=A1;b;'@c", "-1.5")}


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.lists(st.text("'=+-@ \t\r\n\",1.é", max_size=5), min_size=100, max_size=100))
def test_the_documented_rule_undoes_the_escape(plant, tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("escape")
    snapshot = plant(folder / "db", {"pois": [dict(name=name) for name in names]}, segments=1)
    cells = [row["name"] for row in csv_rows(snapshot, "pois", folder)]
    assert [re.sub(r"^'(?='*(\s*[=+@-]|[\t\r]))", "", cell) for cell in cells] == names


@pytest.mark.parametrize("table", ["pois", "members", "changes"])
def test_hidden_pois_are_left_out_unless_asked_for(snapshot, town, tmp_path, table):
    shown = {row["poi_id"] for row in csv_rows(snapshot, table, tmp_path)}
    assert "tower" in shown
    assert not shown & {"house", "cabin"}
    assert len(csv_rows(snapshot, table, tmp_path, include_hidden=True)) == len(town[table])


def test_photos_of_hidden_pois_keep_their_rows(snapshot, tmp_path):
    assert [row["poi_id"] for row in csv_rows(snapshot, "photos", tmp_path)].count("house") == 3


def test_empty_tables_are_valid_files(plant, tmp_path):
    snapshot = plant(tmp_path / "db", {"pois": []})
    for suffix in ("csv", "geojson", "parquet"):
        export(snapshot, "members", to=tmp_path / f"out.{suffix}")
    assert (tmp_path / "out.csv").read_text() == "poi_id,photo_id,closeness,scale\n"
    assert geopandas.read_file(tmp_path / "out.geojson").empty
    assert geopandas.read_parquet(tmp_path / "out.parquet").empty


def test_a_failed_export_leaves_the_earlier_file(snapshot, tmp_path):
    target = tmp_path / "exports" / "photos.csv"
    export(snapshot, "photos", to=target)
    before = target.read_bytes()
    Path(snapshot.files("photos")[1]).unlink()
    with pytest.raises(SightmarkError, match="missing"):
        export(snapshot, "photos", to=target)
    assert target.read_bytes() == before
    assert list(target.parent.iterdir()) == [target]


def test_links_and_named_pipes_are_written_through(snapshot, tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    export(snapshot, "retired", to=tmp_path / "link.csv")
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=export, args=(snapshot, "retired", None, tmp_path / "pipe"))
    writer.start()
    assert (tmp_path / "pipe").read_text() == (tmp_path / "real.csv").read_text()
    writer.join()


@pytest.mark.parametrize(
    ("table", "format", "to", "message"),
    [
        ("features", None, "a.csv", "Choose from photos, members"),
        ("pois", "xlsx", "a.csv", "Choose from csv, geojson, geoparquet"),
        ("pois", None, "a.xlsx", "give --format"),
        ("pois", "csv", "db", "is a folder"),
        ("pois", "csv", "file/a.csv", "Choose another folder"),
    ],
)
def test_mistakes_name_their_remedy(snapshot, tmp_path, table, format, to, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        export(snapshot, table, format, tmp_path / to)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["db", "file"]


def test_standard_output_takes_any_format(snapshot, capsysbinary):
    export(snapshot, "retired")
    assert capsysbinary.readouterr().out == b'poi_id,successor_id,snapshot\n"spire","tower",1\n'
    export(snapshot, "pois", "geoparquet", "-")
    assert len(geopandas.read_parquet(io.BytesIO(capsysbinary.readouterr().out))) == 3


@pytest.mark.parametrize("format", ["csv", "geoparquet"])
def test_a_closed_pipe_is_quiet(plant, tmp_path, format):
    plant(tmp_path / "db", {"photos": [dict(photo_id=os.urandom(16).hex()) for _ in range(20_000)]})
    script = f"{EXPORT}export(snapshot, 'photos', '{format}')"
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path / "db"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout.read(4)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_export_imports_nothing_heavy(snapshot):
    script = f"""{EXPORT}
for table in {list(PUBLIC_TABLES)}:
    for format in ("csv", "geojson", "geoparquet"):
        export(snapshot, table, format)
sys.exit(" ".join({{"pandas", "pyspark", "duckdb", "numba"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script, snapshot.root], capture_output=True)
    assert (done.stderr, done.returncode) == (b"", 0)
