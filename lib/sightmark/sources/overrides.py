"""The operator's corrections to POIs: a small table of poi_id, name, lat, lon and suppress."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from sightmark.errors import InputError
from sightmark.sources.tables import read_table
from sightmark.sources.values import numbers

_COLUMNS = ("poi_id", "name", "lat", "lon", "suppress")
_ANSWERS = {"": None, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Override:
    """None leaves a value as it was computed."""

    name: str | None = None
    position: tuple[float, float] | None = None
    suppress: bool | None = None


def read_overrides(uri: str) -> dict[str, Override]:
    """By poi_id, in the file's order. Other columns, such as remarks, are ignored."""
    overrides: dict[str, Override] = {}
    for batch in read_table(uri, expected=("poi_id",)):
        present = set(batch.schema.names)
        if "poi_id" not in present or not present & set(_COLUMNS[1:]):
            raise InputError(
                f"{uri} has the columns {', '.join(batch.schema.names)}. An overrides file needs "
                "poi_id, and any of name, lat and lon, suppress."
            )
        for row in batch.to_pylist():
            poi_id, name, lat, lon, suppress = ((row.get(key) or "").strip() for key in _COLUMNS)
            if not any((poi_id, name, lat, lon, suppress)):
                continue
            if not poi_id or poi_id in overrides:
                problem = f"lists {poi_id} twice" if poi_id else "has a row without a poi_id"
                raise InputError(f"{uri} {problem}. Give each POI one row, with its poi_id.")
            where = f"{uri}, row {poi_id}"
            if suppress.lower() not in _ANSWERS:
                raise InputError(
                    f"{where}: suppress is '{suppress}'. Write true, false or nothing."
                )
            position = _position(lat, lon, where) if lat or lon else None
            overrides[poi_id] = Override(name or None, position, _ANSWERS[suppress.lower()])
    return overrides


def combine(overrides: Iterable[Override]) -> Override:
    """For POIs that have merged: of each field, the first value given."""
    given = list(overrides)
    return Override(
        next((each.name for each in given if each.name), None),
        next((each.position for each in given if each.position), None),
        next((each.suppress for each in given if each.suppress is not None), None),
    )


def _position(lat: str, lon: str, where: str) -> tuple[float, float]:
    north, east = numbers(pa.array([lat, lon]))[0].to_pylist()
    if None in (north, east) or north == east == 0 or abs(north) > 90 or abs(east) > 180:
        raise InputError(
            f"{where}: '{lat}', '{lon}' is no position. Give both lat (-90 to 90) and lon "
            "(-180 to 180), in degrees."
        )
    return north, east
