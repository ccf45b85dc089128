import numpy as np
import pyarrow as pa
import pytest
from pyproj import Geod

from sightmark.geo.locate import locate_groups
from sightmark.geo.options import LocateOptions
from sightmark.geo.tables import GROUPS, SEPARATOR

SPHERE = Geod(a=6_371_008.8, f=0)


class Scene:
    """Photos placed in metres around a centre, with pyproj as the independent geodesy."""

    def __init__(self, lat=48.2, lon=16.37, seed=0):
        self.lat, self.lon, self.rows = lat, lon, []
        self.rng = np.random.default_rng(seed)

    def at(self, east, north):
        bearing, distance = np.degrees(np.arctan2(east, north)), np.hypot(east, north)
        lon, lat, _ = SPHERE.fwd(self.lon, self.lat, bearing, distance)
        return {"lat": lat, "lon": lon}

    def off(self, row, east=0, north=0, prefix=""):
        there = self.at(east, north)
        return SPHERE.inv(row[prefix + "lon"], row[prefix + "lat"], there["lon"], there["lat"])[2]

    def photo(self, east=None, north=0, **fields):
        number = len(self.rows)
        row = {"group_id": "poi", "photo_id": f"p{number:05}", "user_id": f"u{number}"}
        self.rows.append(row | ({} if east is None else self.at(east, north)) | fields)

    def crowd(self, count, east=0, north=0, spread=10, **fields):
        for x, y in self.rng.normal((east, north), spread, (count, 2)):
            self.photo(x, y, **fields)

    def table(self):
        rows = [row | {"tags": SEPARATOR.join(row.get("tags", []))} for row in self.rows]
        return pa.Table.from_pylist(rows, GROUPS)

    def pois(self, origin="column", **options):
        rows = locate_groups(self.table(), origin, LocateOptions(**options)).to_pylist()
        return {row["poi_id"]: row for row in rows}

    def poi(self, origin="column", **options):
        (row,) = self.pois(origin, **options).values()
        return row


@pytest.fixture
def scene_at():
    return Scene


@pytest.fixture
def scene():
    return Scene()
