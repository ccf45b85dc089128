"""Gives the discovered clusters of one region their names and their gazetteer entries."""

from typing import Any, NamedTuple

import pyarrow as pa

from sightmark.geo.gazetteer import NameIndex
from sightmark.geo.groups import points_of
from sightmark.geo.linking import link
from sightmark.geo.naming import Background, choose_names
from sightmark.geo.options import NamingOptions
from sightmark.geo.spelling import key_of
from sightmark.geo.tables import LOCATED

_NAMED = ["name", "aliases", "origin", "gazetteer_id", "gazetteer_distance_m"]


class Gazetteer(NamedTuple):
    names: NameIndex
    entries: pa.Table  # gazetteer_id and name


def name_region(
    clusters: pa.Table,
    around: pa.Table,
    everywhere: Background,
    gazetteer: Gazetteer | None,
    options: NamingOptions,
) -> pa.Table:
    """Rows of `LOCATED`. The photos `around` rule out the city; those `everywhere`, the camera."""
    if not len(clusters):
        return LOCATED.empty_table()
    backgrounds = [Background(around.sort_by("photo_id")), everywhere]
    rows = []
    described = clusters.select(["terms", "photo_ids", "error_m"]).to_pylist()
    for cluster, point in zip(described, points_of(clusters), strict=True):
        names = choose_names(cluster["terms"], cluster["photo_ids"], backgrounds, options)
        row: dict[str, Any] = {"origin": "discovered" if gazetteer is None else "new"}
        reach_m = options.link_m + (cluster["error_m"] or 0)
        if gazetteer is not None and (found := link(gazetteer.names, names, point, reach_m)):
            entry = gazetteer.entries.slice(found.entry, 1).to_pylist()[0]
            names = [entry["name"], *(n for n in names if key_of(n) != key_of(entry["name"]))]
            row = entry | {"origin": "linked", "gazetteer_distance_m": found.distance_m}
        rows.append(row | {"name": names[0] if names else None, "aliases": names[1:]})
    named = pa.Table.from_pylist(rows, pa.schema([LOCATED.field(name) for name in _NAMED]))
    columns = [(named if name in _NAMED else clusters)[name] for name in LOCATED.names]
    return pa.table(columns, schema=LOCATED)
