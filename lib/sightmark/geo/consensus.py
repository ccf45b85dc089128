"""The place on which most users agree, its rival, and the peak of the votes within it.

Distances are chords between points in space. The cost is linear in the photos of a POI.
"""

from typing import NamedTuple

import numpy as np

from sightmark.compiled import kernel
from sightmark.geo.options import ConsensusOptions
from sightmark.geo.sphere import EARTH_RADIUS_M

_SEEDS = 256
_PLACES = 6
# The most that a known position can favour one namesake over another.
_STRONGEST_HINT = 100.0


class Consensus(NamedTuple):
    """Arrays over the groups; NaN where there is no such place."""

    position: np.ndarray
    runner_up: np.ndarray
    rivalry: np.ndarray  # the runner-up's support over the winner's


def find_consensus(
    points: np.ndarray,
    weights: np.ndarray,
    relevance: np.ndarray,
    voters: np.ndarray,
    starts: np.ndarray,
    known: np.ndarray,
    options: ConsensusOptions,
) -> Consensus:
    """`known` has a point a group, or NaN. Like `relevance`, it chooses a place but moves none."""
    count = len(starts) - 1
    found = Consensus(np.full((count, 3), np.nan), np.full((count, 3), np.nan), np.zeros(count))
    x, y, z = (np.ascontiguousarray(points[:, axis]) for axis in range(3))
    widths = (options.viewpoint_m, options.peak_m, options.namesake_m)
    _find_all(x, y, z, weights, weights * relevance, voters, starts, known, *widths, *found)
    return found


@kernel
def _find_all(
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    weights: np.ndarray,
    relevant: np.ndarray,
    voters: np.ndarray,
    starts: np.ndarray,
    known: np.ndarray,
    viewpoint_m: float,
    peak_m: float,
    namesake_m: float,
    position: np.ndarray,
    runner_up: np.ndarray,
    rivalry: np.ndarray,
) -> None:
    for g in range(len(starts) - 1):
        a, b = starts[g], starts[g + 1]
        if a == b:
            continue
        x, y, z, w = xs[a:b], ys[a:b], zs[a:b], relevant[a:b]
        seeds = _seeds(w)
        support = np.empty(len(seeds))
        for s in range(len(seeds)):
            support[s] = _support(x, y, z, w, seeds[s], viewpoint_m, namesake_m)
        best = second = -1
        best_score = second_score = 0.0
        for _ in range(_PLACES):
            top = 0
            for s in range(len(seeds)):
                if support[s] > support[top]:
                    top = s
            if support[top] <= 0:
                break
            i = seeds[top]
            score = support[top] * _hint(x, y, z, voters[a:b], i, known[g], namesake_m)
            if score > best_score:
                best, second, best_score, second_score = i, best, score, best_score
            elif score > second_score:
                second, second_score = i, score
            for s in range(len(seeds)):
                if _square(x, y, z, seeds[s], x[i], y[i], z[i]) < namesake_m**2:
                    support[s] = 0
        _climb(x, y, z, weights[a:b], best, viewpoint_m, peak_m, position[g])
        if second >= 0:
            _climb(x, y, z, weights[a:b], second, viewpoint_m, peak_m, runner_up[g])
            rivalry[g] = second_score / best_score


@kernel
def _square(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, i: int, px: float, py: float, pz: float
) -> float:
    return (x[i] - px) ** 2 + (y[i] - py) ** 2 + (z[i] - pz) ** 2


@kernel
def _seeds(w: np.ndarray) -> np.ndarray:
    """Every photo of a small group; of a large one, photos at even steps of the total weight."""
    seeds = np.empty(min(len(w), _SEEDS), np.int64)
    total = 0.0
    for i in range(len(w)):
        total += w[i]
    i, reached = 0, w[0]
    for s in range(len(seeds)):
        while reached < total * (s + 0.5) / len(seeds) and i < len(w) - 1:
            i += 1
            reached += w[i]
        seeds[s] = i if len(w) > _SEEDS else s
    return seeds


@kernel
def _support(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, w: np.ndarray, seed: int, near: float, far: float
) -> float:
    """The votes at the seed, and a little of those in its neighbourhood."""
    px, py, pz = x[seed], y[seed], z[seed]
    total = 0.0
    for i in range(len(w)):
        square = _square(x, y, z, i, px, py, pz)
        tight, wide = 1 + square / (2 * near) ** 2, 1 + square / far**2
        total += w[i] * (1 / (tight * tight) + 0.2 / (wide * wide))
    return total


@kernel
def _hint(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    voters: np.ndarray,
    seed: int,
    known: np.ndarray,
    namesake_m: float,
) -> float:
    """How much the known position favours a place. It does nothing for one user's stray photos."""
    distance = np.sqrt(_square(x, y, z, seed, known[0], known[1], known[2]))
    if distance < _STRONGEST_HINT * namesake_m:
        for i in range(len(x)):
            near = _square(x, y, z, i, x[seed], y[seed], z[seed]) < namesake_m**2
            if near and voters[i] != voters[seed]:
                return _STRONGEST_HINT * namesake_m / max(distance, namesake_m)
    return 1.0


@kernel
def _climb(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    w: np.ndarray,
    seed: int,
    viewpoint_m: float,
    peak_m: float,
    result: np.ndarray,
) -> None:
    """Mean shift: to the middle of the crowd, then to the nearest sharp peak of the votes."""
    px, py, pz = x[seed], y[seed], z[seed]
    for step in range(48):
        total = dx = dy = dz = 0.0
        for i in range(len(w)):
            square = _square(x, y, z, i, px, py, pz)
            if square > (5 * viewpoint_m) ** 2:
                continue
            if step < 12:
                pull = w[i] * np.exp(-square / (2 * viewpoint_m**2))
            else:
                pull = w[i] / (1 + square / peak_m**2)
            total += pull
            dx += pull * (x[i] - px)
            dy += pull * (y[i] - py)
            dz += pull * (z[i] - pz)
        px, py, pz = px + dx / total, py + dy / total, pz + dz / total
    lift = EARTH_RADIUS_M / np.sqrt(px * px + py * py + pz * pz)
    result[0], result[1], result[2] = px * lift, py * lift, pz * lift
