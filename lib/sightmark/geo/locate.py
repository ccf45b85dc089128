"""From the photos of many groups to a row a POI. This is all that the Spark stage runs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.geo.estimates import Estimates, estimate
from sightmark.geo.groups import Groups, numbers, run_starts
from sightmark.geo.naming import candidate_terms
from sightmark.geo.options import LocateOptions
from sightmark.geo.paper import closeup_scores
from sightmark.geo.sphere import distance_m, to_degrees
from sightmark.geo.tables import LOCATED, SEPARATOR, Origin, with_schema

_HALF_CLOSE_M = 100.0


def locate_groups(table: pa.Table, origin: Origin, options: LocateOptions) -> pa.Table:
    """Rows of `GROUPS` in any order, to rows of `LOCATED`."""
    if not len(table):
        return LOCATED.empty_table()
    groups = Groups.of(table)
    found = estimate(groups, origin, options)
    closeness = _closeness(groups, found)
    starts = groups.starts()
    photo_ids = groups.photos["photo_id"].combine_chunks()
    columns = {
        "poi_id": groups.ids,
        "status": found.status,
        "reason": found.reason,
        "origin": pa.repeat(origin, len(groups)),
        "gazetteer_distance_m": _rounded(found.from_known_m, 1),
        "error_m": _rounded(found.error_m, 1),
        "radius_m": _rounded(found.radius_m, 1),
        "method": pa.repeat(options.method, len(groups)),
        "n_photos": pa.array(np.diff(starts)),
        "n_users": pa.array(groups.count_users()),
        "cover_photo": photo_ids.take(_covers(groups, closeness)),
        "photo_ids": pa.ListArray.from_arrays(starts, photo_ids),
        "closeness": pa.ListArray.from_arrays(starts, _rounded(closeness, 3).cast(pa.float32())),
        "scales": pa.ListArray.from_arrays(starts, groups.photos["scale"].combine_chunks()),
        **_names(groups, origin),
    }
    for prefix, points in ("", found.position), ("runner_up_", found.runner_up):
        lat, lon = to_degrees(points)
        columns |= {f"{prefix}lat": _rounded(lat, 7), f"{prefix}lon": _rounded(lon, 7)}
    return with_schema(columns, LOCATED)


def _rounded(values: np.ndarray, decimals: int) -> pa.Array:
    """With null for NaN. Rounding keeps the last bits of a sum from showing up as a change."""
    return pa.array(np.round(values, decimals), from_pandas=True)


def _names(groups: Groups, origin: Origin) -> dict[str, pa.Array]:
    if origin == "column":
        return {"name": groups.ids}
    if origin == "discovered":
        return {"terms": candidate_terms(groups)}
    aliases = groups.entries["tags"]
    return {
        "name": groups.entries["title"],
        "aliases": pc.split_pattern(pc.if_else(pc.equal(aliases, ""), None, aliases), SEPARATOR),
        "gazetteer_id": groups.ids,
    }


def _closeness(groups: Groups, found: Estimates) -> np.ndarray:
    """By the method's ranker, else by apparent scale, else by the distance of the geotag."""
    scores, _ = closeup_scores(groups)
    scale = groups.scale
    by_scale = scale / (1 + scale)  # the cover, a typical view, gets one half
    distance = distance_m(groups.points, found.position[groups.group])
    by_distance = 1 / (1 + distance / _HALF_CLOSE_M)
    return np.where(np.isnan(scores), np.where(scale > 0, by_scale, by_distance), scores)


def _covers(groups: Groups, closeness: np.ndarray) -> pa.Array:
    """The index of each group's most typical photo or, without pixels, of its closest."""
    covers = np.full(len(groups), -1)
    if len(closeness):
        typicality = numbers(groups.photos, "typicality")
        typical = np.bincount(groups.group, ~np.isnan(typicality))[groups.group] > 0
        merit = np.where(typical, typicality, closeness)
        merit = np.nan_to_num(merit, nan=-np.inf)
        first = run_starts(groups.group)
        highest = np.maximum.reduceat(merit, np.flatnonzero(first))[np.cumsum(first) - 1]
        best = np.flatnonzero(merit == highest)
        best = best[run_starts(groups.group[best])]
        covers[groups.group[best]] = best
    return pa.array(covers, mask=covers < 0)
