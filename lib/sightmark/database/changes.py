"""The rows of `changes`: what became of each POI between two snapshots."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pydantic import Field

from sightmark.database.schemas import CHANGES
from sightmark.geo.sphere import distance_m, to_points
from sightmark.options import Options

COMPARED = ("name", "lat", "lon", "hidden")
type Row = dict[str, Any]


class ChangeOptions(Options):
    moved_m: float = Field(default=25, ge=0)
    """A POI that lies farther than this from its place in the previous snapshot has `moved`."""


def describe_changes(fates: list[Row], options: ChangeOptions) -> pa.RecordBatch:
    """A fate has `poi_id`, `successor_id`, `split_from`, and `before` and `after`, which hold
    the COMPARED columns, or None where the POI does not exist.

    A row that tells of a hidden POI is itself marked `hidden`.
    """
    return pa.RecordBatch.from_pylist(
        [row for fate in fates for row in _changes(fate, options)], CHANGES
    )


def _changes(fate: Row, options: ChangeOptions) -> Iterator[Row]:
    poi_id, before, after = fate["poi_id"], fate["before"], fate["after"]
    if after is None:
        change = "merged" if fate["successor_id"] else "removed"
        yield _row(poi_id, change, before, None) | {"successor_id": fate["successor_id"]}
    elif before is None or (before["hidden"] and not after["hidden"]):
        yield _row(poi_id, "added", None, after)
        if fate["split_from"]:
            yield _row(fate["split_from"], "split", None, after) | {"successor_id": poi_id}
    elif after["hidden"] and not before["hidden"]:
        # Whoever holds the id must learn that it is gone, and nothing more.
        yield _row(poi_id, "removed", None, None)
    else:
        both = _row(poi_id, "renamed", before, after)
        if before["name"] != after["name"]:
            yield both
        if (before["lat"] is None) != (after["lat"] is None):
            yield both | {"change": "moved"}
        elif (before["lat"], before["lon"]) != (after["lat"], after["lon"]):
            moved_m = float(distance_m(*(to_points(s["lat"], s["lon"]) for s in (before, after))))
            if moved_m > options.moved_m:
                yield both | {"change": "moved", "moved_m": moved_m}


def _row(poi_id: str, change: str, before: Row | None, after: Row | None) -> Row:
    row = {"poi_id": poi_id, "change": change}
    for side, state in (("before", before), ("after", after)):
        if state:
            row |= {f"{column}_{side}": state[column] for column in ("name", "lat", "lon")}
            row["hidden"] = state["hidden"]
    return row
