"""The tables of a synthetic city: what a user would have, and the truth behind it."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from pyproj import Geod

from sightmark.demo.camera import direction
from sightmark.demo.city import City, Photo
from sightmark.demo.landmarks import Landmark
from sightmark.demo.views import in_frame

_EARTH = Geod(ellps="WGS84")
_UNLISTED_EVERY = 4  # the gazetteer lacks every fourth landmark
_DISPLACEMENT_M = 60, 250

Row = Sequence[object]


def write_tables(folder: Path, city: City, photos: Sequence[Photo]) -> None:
    """Write the five tables, for all of the city's photos or for some."""
    shown = {photo.landmark for photo in photos}
    tables = {
        "metadata": (
            "photo_id path user_id lat lon accuracy taken title tags author licence",
            (_metadata_row(city, photo) for photo in photos),
        ),
        "gazetteer": ("id name aliases lat lon", _gazetteer_rows(city)),
        "labels": ("file landmark label", _label_rows(city, photos)),
        "truth": (
            "name lat lon radius_m scope kind",
            (_truth_row(city, landmark) for landmark in city.landmarks if landmark in shown),
        ),
        "views": (
            "photo_id file landmark view lat lon bearing_deg pitch_deg focal_35mm "
            "exif_focal_35mm cropped geotag series distance_m scale",
            (_view_row(city, photo) for photo in photos),
        ),
    }
    for name, (header, rows) in tables.items():
        _write_csv(folder / f"{name}.csv", header.split(), rows)


def _write_csv(path: Path, header: Row, rows: Iterable[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _lat_lon(city: City, point_m: Iterable[float]) -> tuple[float, float]:
    east, north, *_ = point_m
    bearing_deg = math.degrees(math.atan2(east, north))
    lon, lat, _ = _EARTH.fwd(
        city.options.lon, city.options.lat, bearing_deg, math.hypot(east, north)
    )
    return round(lat, 6), round(lon, 6)


def _metadata_row(city: City, photo: Photo) -> Row:
    position_m = photo.geotag.position_m
    return (
        photo.photo_id,
        photo.file_name,
        photo.user.user_id,
        *(_lat_lon(city, position_m) if position_m else (None, None)),
        photo.geotag.accuracy,
        photo.shot.taken,
        photo.title,
        " ".join(photo.tags),
        photo.user.author,
        photo.user.licence,
    )


def _gazetteer_rows(city: City) -> Iterator[Row]:
    rng = np.random.default_rng([city.options.seed, 1])
    for number, landmark in enumerate(city.landmarks, start=1):
        if landmark.kind != "house" and number % _UNLISTED_EVERY:
            offset = direction(rng.uniform(0, math.tau)) * rng.uniform(*_DISPLACEMENT_M)
            position = _lat_lon(city, landmark.building.centre + offset)
            yield f"g{number:04d}", landmark.name.english, landmark.name.local, *position


def _label_rows(city: City, photos: Sequence[Photo]) -> Iterator[Row]:
    """A photo is junk, neither right nor wrong, for a landmark that is not its sole subject."""
    names = {landmark.building: landmark.name.english for landmark in city.landmarks}
    for photo in photos:
        if landmark := photo.landmark:
            label = "junk" if photo.view == "together" else "good"
            yield photo.file_name, landmark.name.english, label
            if landmark.neighbour and in_frame(photo.shot.camera, landmark.neighbour):
                yield photo.file_name, names[landmark.neighbour], "junk"


def _truth_row(city: City, landmark: Landmark) -> Row:
    scope = "private" if landmark.kind == "house" else "local"
    position = _lat_lon(city, landmark.building.centre)
    return landmark.name.english, *position, round(landmark.radius_m, 1), scope, landmark.kind


def _view_row(city: City, photo: Photo) -> Row:
    camera, landmark = photo.shot.camera, photo.landmark
    distance_m = scale = None
    if landmark:
        distance_m = round(math.dist(camera.position[:2], landmark.building.centre[:2]), 2)
        height_px = landmark.building.massing.height_m * camera.focal_px / distance_m
        scale = round(height_px / camera.diagonal_px, 4)
    return (
        photo.photo_id,
        photo.file_name,
        landmark.name.english if landmark else None,
        photo.view,
        *_lat_lon(city, camera.position),
        round(math.degrees(camera.bearing_rad) % 360, 2),
        round(math.degrees(camera.pitch_rad), 2),
        round(camera.focal_35mm, 2),
        photo.shot.exif_focal_35mm,
        int(photo.cropped),
        photo.geotag.kind,
        photo.series,
        distance_m,
        scale,
    )
