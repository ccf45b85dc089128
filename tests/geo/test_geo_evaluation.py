"""`evaluate --truth` on a planted snapshot."""

import pyarrow as pa
import pytest

from sightmark.database import schemas
from sightmark.database.manifest import RunReport, StageRecord, Table
from sightmark.database.segments import write_segment
from sightmark.database.snapshots import Database
from sightmark.errors import InputError
from sightmark.evaluation.positions import compare_methods, evaluate_positions
from sightmark.geo.options import LocateOptions


@pytest.fixture
def snapshot(scene, tmp_path):
    """Three POIs, published 10, 30 and 200 m east of the truth."""
    pois = []
    for number, (name, off) in enumerate([("Café", 10), ("Gate", 30), ("Pier", 200)]):
        east = 5000 * number
        scene.crowd(9, east, spread=3, poi_id=f"id{number}", tags=["door"])
        scene.photo(east + 900, poi_id=f"id{number}", tags=["skyline"])
        row = {"poi_id": f"id{number}", "name": name, "origin": "column", "n_photos": 10}
        pois.append(row | {"error_m": 50.0, **scene.at(east + off, 0)})
    with Database(tmp_path / "db").begin() as transaction:
        stored = {}
        for name, rows in ("pois", pois), ("members", scene.rows), ("photos", scene.rows):
            table = pa.Table.from_pylist(rows, getattr(schemas, name.upper()))
            segment = write_segment(transaction.root, name, table.schema, table.to_batches())
            stored[name] = Table([segment], name)
        transaction.record("planted", StageRecord("planted", stored))
        return transaction.commit({}, RunReport())


@pytest.fixture
def truth(scene, tmp_path):
    lines = ["Name,Latitude,Longitude,radius"]
    for number, (name, radius) in enumerate(
        [("cafe", 20), ("Gate", 20), ("Pier", ""), ("Lost", 5)]
    ):
        lines.append("{},{lat},{lon},{}".format(name, radius, **scene.at(5000 * number, 0)))
    (tmp_path / "truth.csv").write_text("\n".join(lines))
    return str(tmp_path / "truth.csv")


def test_figures_count_a_missing_poi_against_the_result(snapshot, truth):
    assert evaluate_positions(snapshot, truth) == [
        {
            "scope": "all",
            "pois": 4,
            "located": 3,
            "mean_m": 80.0,
            "median_m": 115.0,
            "std_m": 104.4,
            "median_error_m": 50.0,
            "inside": 0.333,
            "within_100m": 0.5,
            "within_1km": 0.75,
            "coverage": 0.5,
        }
    ]


def test_table_one_is_recomputed_from_the_stored_photos(snapshot, truth):
    means = {
        row["method"]: row["mean_m"] for row in compare_methods(snapshot, truth, LocateOptions())
    }
    assert [means.pop("simple-avg"), means.pop("no-bulk")] == pytest.approx([90, 90], abs=3)
    assert list(means) == ["txt-close", "txt-close-iter", "density", "x-means", "sightmark"]
    assert max(means.values()) < 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,lat\nGate,1\n", "no column lon"),
        ("name,lat,lon\n", "no rows"),
        ("name,lat,lon\nGate,1,2\nPier,95,2\n", "Row 2"),
        ("name,lat,lon\nElsewhere,1,2\n", "No POI has"),
    ],
)
def test_a_wrong_truth_file_is_explained(snapshot, tmp_path, text, message):
    (tmp_path / "wrong.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        evaluate_positions(snapshot, str(tmp_path / "wrong.csv"))
