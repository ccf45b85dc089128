"""Each group's position, with its error and a verdict on how far to trust it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.geo.consensus import Consensus, find_consensus
from sightmark.geo.evidence import Evidence, weigh_evidence
from sightmark.geo.gazetteer import qualifier
from sightmark.geo.groups import Groups, numbers, points_of
from sightmark.geo.options import ConsensusOptions, LocateOptions
from sightmark.geo.paper import paper_positions
from sightmark.geo.ranging import FEWEST_VIEWS, range_landmark
from sightmark.geo.sphere import distance_m
from sightmark.geo.tables import Origin
from sightmark.geo.votes import Votes, cast_votes

# Beyond this, a gazetteer entry's photos may as well show a namesake that it does not list.
_OTHER_TOWN_M = 20_000.0


class Estimates(NamedTuple):
    """Arrays over the groups."""

    position: np.ndarray
    error_m: np.ndarray
    radius_m: np.ndarray
    runner_up: np.ndarray
    from_known_m: np.ndarray
    status: pa.Array
    reason: pa.Array


def estimate(groups: Groups, origin: Origin, options: LocateOptions) -> Estimates:
    settings = options.consensus
    rows, known = groups.geotagged, points_of(groups.entries)
    votes = cast_votes(groups, _telling_names(groups, origin, known), settings)
    voters, starts = groups.voter[rows], groups.starts(rows)
    found = find_consensus(
        groups.points[rows], votes.weight, votes.relevance, voters, starts, known, settings
    )
    evidence = weigh_evidence(groups, votes, found, settings)
    error_m, radius_m = evidence.error_m(), evidence.half_m.copy()
    if settings.use_scale:
        _refine_by_scale(groups, votes, found, error_m, radius_m)
    # A visual cluster shows one object, however far apart its cameras stood.
    is_area = evidence.is_area & (origin != "discovered")
    ambiguous = (found.rivalry >= settings.ambiguous_ratio) & ~is_area
    runner_up = np.where(ambiguous[:, None], found.runner_up, np.nan)
    error_m = np.where(ambiguous, error_m + distance_m(found.position, runner_up), error_m)
    error_m = np.where(is_area, evidence.area_m, error_m)
    position = found.position
    if options.method != "sightmark":
        position = paper_positions(groups, options.method, options.paper)
        error_m = error_m + distance_m(position, found.position)
    from_known_m = distance_m(position, known)
    status, reason = _verdicts(
        groups, evidence, is_area, ambiguous, error_m, from_known_m, settings
    )
    radius_m = np.where(is_area, evidence.area_m, radius_m)
    return Estimates(position, error_m, radius_m, runner_up, from_known_m, status, reason)


def _telling_names(groups: Groups, origin: Origin, known: np.ndarray) -> pa.Array:
    """The words that tell a group's own photos from those of its namesakes."""
    if origin == "column":
        return groups.ids
    # A gazetteer entry's photos all have its name; without a position, its qualifier has to do.
    qualifiers = qualifier(groups.entries["title"].combine_chunks())
    return pc.if_else(np.isnan(known[:, 0]), qualifiers, None)


def _refine_by_scale(
    groups: Groups, votes: Votes, found: Consensus, error_m: np.ndarray, radius_m: np.ndarray
) -> None:
    """Moves, in place, the landmarks whose apparent scales say where they stand."""
    rows = groups.geotagged
    scale, focal = groups.scale[rows], numbers(groups.photos, "focal_35mm")[rows]
    starts = groups.starts(rows)
    for g in np.flatnonzero(np.bincount(groups.group[rows], scale > 0) >= FEWEST_VIEWS):
        own = slice(starts[g], starts[g + 1])
        points = groups.points[rows[own]]
        ranged = range_landmark(found.position[g], points, scale[own], focal[own], votes.trust[own])
        if ranged is None:
            continue
        found.position[g], error_m[g], radius_m[g] = (
            ranged.position,
            ranged.error_m,
            ranged.radius_m,
        )
        # A rival within sight is only another viewpoint; one beyond it is a look-alike.
        beyond = distance_m(ranged.position, found.runner_up[g]) > ranged.sight_m
        if not beyond or found.rivalry[g] < ranged.rivalry:
            found.runner_up[g], found.rivalry[g] = ranged.mirror, ranged.rivalry


def _verdicts(
    groups: Groups,
    evidence: Evidence,
    is_area: np.ndarray,
    ambiguous: np.ndarray,
    error_m: np.ndarray,
    from_known_m: np.ndarray,
    options: ConsensusOptions,
) -> tuple[pa.Array, pa.Array]:
    """The status and the reason of the first rule that holds."""
    rules = [
        (np.diff(groups.starts()) == 0, "unlocated", "no photo mentions it"),
        (np.isnan(error_m), "unlocated", "none of its photos has a geotag"),
        (is_area, "area", "its photos are spread over a whole area"),
        (ambiguous, "ambiguous", "two distant places fit about equally well"),
        (
            evidence.users < options.min_users,
            "uncertain",
            f"fewer than {options.min_users} users geotagged it here",
        ),
        (error_m > options.max_error_m, "uncertain", "its geotags are scattered or coarse"),
        (from_known_m > _OTHER_TOWN_M, "uncertain", "its photos are far from the known position"),
        (np.ones(len(groups), bool), "located", None),
    ]
    holds, statuses, reasons = zip(*rules, strict=True)
    first = np.argmax(holds, axis=0)
    return pa.array(statuses).take(first), pa.array(reasons).take(first)
