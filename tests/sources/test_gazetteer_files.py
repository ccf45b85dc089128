import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from sightmark.errors import InputError
from sightmark.sources.gazetteers import read_gazetteer

PLACE = {
    "gazetteer_id": "17",
    "name": "Frauenkirche",
    "aliases": ["Our Lady", "Notre-Dame"],
    "lat": 51.5,
    "lon": 13.25,
}


def places(path):
    return [row for batch in read_gazetteer(path) for row in batch.to_pylist()]


@pytest.mark.parametrize("aliases", ["Our Lady;Notre-Dame", '"Our Lady,Notre-Dame"'])
def test_csv(aliases, write):
    text = f"id,name,aliases,lat,lon\n17,Frauenkirche,{aliases},51.5,13.25\n18,,,1,1\n"
    assert places(write("a.csv", text)) == [PLACE]


def test_namesakes_without_ids_stay_apart(write):
    text = 'name,alias,wkt\nDom,"Dom, Köln",POINT (6.9 50.9)\nDom,,POINT (13.4 52.5)\n'
    first, second = places(write("a.csv", text))
    assert (first["aliases"], first["lat"], second["lon"]) == (["Dom, Köln"], 50.9, 13.4)
    assert first["gazetteer_id"] != second["gazetteer_id"]


def test_geojson_points_and_outlines(write):
    properties = {"name": "Frauenkirche", "aliases": PLACE["aliases"], "x": 411000, "y": 5656000}
    shapes = [shapely.Point(13.25, 51.5, 110), shapely.box(13, 51, 13.5, 52), None]
    features = [
        {
            "type": "Feature",
            "id": 17,
            "properties": properties,
            "geometry": s and s.__geo_interface__,
        }
        for s in shapes
    ]
    path = write("a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    assert places(path) == [PLACE, PLACE, PLACE | {"lat": None, "lon": None}]


def test_overture_places(tmp_path):
    names = pa.struct(
        [
            ("primary", pa.string()),
            ("common", pa.map_(pa.string(), pa.string())),
            ("rules", pa.list_(pa.struct([("value", pa.string())]))),
        ]
    )
    common = [("en", "Our Lady"), ("fr", "Notre-Dame")]
    table = {
        "id": ["17", "18"],
        "geometry": [shapely.Point(13.25, 51.5).wkb] * 2,
        "names": pa.array([{"primary": "Frauenkirche", "common": common}, {"primary": "B"}], names),
        "categories": [{"primary": "church"}] * 2,
    }
    pq.write_table(pa.table(table), tmp_path / "part-0.zstd.parquet")
    assert places(tmp_path) == [PLACE, PLACE | {"gazetteer_id": "18", "name": "B", "aliases": None}]


def test_geonames_as_downloaded(tmp_path):
    line = "17|{}|x|Our Lady,Notre-Dame|51.5|13.25|S|CH|NA||13||||0||112|Europe/Berlin|2019-09-25\n"
    with zipfile.ZipFile(tmp_path / "DE.zip", "w") as archive:
        archive.writestr("readme.txt", "About these files")
        text = line.format('"The" Dome') + line.format("NA")
        archive.writestr("DE.txt", text.replace("|", "\t"))
    assert places(tmp_path / "DE.zip") == [PLACE | {"name": '"The" Dome'}, PLACE | {"name": "NA"}]


def test_a_gazetteer_needs_names(write):
    with pytest.raises(InputError, match=r"names.*id, lat, lon.*gazetteer_columns"):
        places(write("a.csv", "id,lat,lon\n1,2,3\n"))
