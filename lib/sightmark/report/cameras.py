"""Where a POI's cameras stood, measured from its estimate."""

from dataclasses import dataclass

import numpy as np
from pyproj import Geod

from sightmark.report.selection import Place, Row

_WGS84 = Geod(ellps="WGS84")
_SKETCH_DOTS, _SKETCH_RADIUS = 60, 50
_LEAST_REACH_M = 40.0


@dataclass(frozen=True)
class Surroundings:
    reach_m: float  # the radius that the map shows at first
    beyond: int  # positions outside it
    cameras: list[list[float]]  # lat, lon, number of photos, closeness
    sketch: list[int]  # for a card without a cover: the error's radius, then x, y of each dot


def distance_m(poi: Row, photo: Row) -> float | None:
    if poi["lat"] is None or photo["lat"] is None:
        return None
    return float(_WGS84.inv(poi["lon"], poi["lat"], photo["lon"], photo["lat"])[2])


def surroundings(place: Place) -> Surroundings | None:
    """Frame the error circle and the cameras nearby; a geotag on another continent stays out."""
    poi, n = place.poi, len(place.cameras)
    if poi["lat"] is None:
        return None
    lats, lons = ([camera[axis] for camera in place.cameras] for axis in ("lat", "lon"))
    azimuths, _, metres = map(np.array, _WGS84.inv([poi["lon"]] * n, [poi["lat"]] * n, lons, lats))
    error_m = poi["error_m"] or 0.0
    reach_m = max(_LEAST_REACH_M, 1.3 * error_m)
    if n:
        nearby = metres[metres <= 8 * max(np.quantile(metres, 0.25), reach_m)]
        reach_m = max(reach_m, 1.1 * float(np.quantile(nearby, 0.9)))

    inside = np.flatnonzero(metres <= reach_m)
    dots = inside[:_SKETCH_DOTS]
    angles, radii = np.radians(azimuths[dots]), metres[dots] / reach_m * _SKETCH_RADIUS
    xy = np.column_stack([radii * np.sin(angles), -radii * np.cos(angles)])
    sketch = [round(error_m / reach_m * _SKETCH_RADIUS), *xy.round().astype(int).ravel().tolist()]
    cameras = [
        [round(camera["lat"], 6), round(camera["lon"], 6), camera["n"], camera["closeness"]]
        for camera in place.cameras
    ]
    return Surroundings(reach_m, n - len(inside), cameras, sketch)
