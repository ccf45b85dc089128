"""What the votes around a position say about its error, its extent and its kind."""

from typing import NamedTuple

import numpy as np

from sightmark.geo.consensus import Consensus
from sightmark.geo.groups import Groups, run_starts
from sightmark.geo.options import ConsensusOptions
from sightmark.geo.sphere import distance_m
from sightmark.geo.votes import Votes

# Farther photos belong to another city, not to this place's surroundings.
_REGION_M = 30_000.0
# Quantiles come from a histogram of log distances, which needs no sort.
_BINS = 64
_BIN_WIDTH = np.log1p(_REGION_M) / _BINS
# The share of scattered votes that makes an area, beyond what chance would give so few users.
_AREA_SHARE = 0.3


class Evidence(NamedTuple):
    """Arrays over the groups."""

    users: np.ndarray  # with a geotag at this place
    quarter_m: np.ndarray  # the radius that holds a quarter of the votes at this place
    half_m: np.ndarray  # and half of them
    coarseness_m: np.ndarray  # of the votes at this place
    is_area: np.ndarray
    area_m: np.ndarray  # the radius that holds 80% of the votes in this city

    def error_m(self) -> np.ndarray:
        """The radius that holds 90% of true positions, as docs/localization.md measures.

        Its terms: cameras stand off a landmark, more so where they are spread out; nobody may
        stand near it; few users agree by chance; and geotags are no better than they say.
        """
        standing_off = 20 * (self.half_m + 10) ** 0.3
        few_users = 300 / np.maximum(self.users, 1)
        squares = standing_off**2 + (self.quarter_m / 2) ** 2 + few_users**2
        return np.sqrt(squares + (2 * self.coarseness_m) ** 2)


def weigh_evidence(
    groups: Groups, votes: Votes, found: Consensus, options: ConsensusOptions
) -> Evidence:
    rows = groups.geotagged
    group, voter, points = groups.group[rows], groups.voter[rows], groups.points[rows]
    distance = distance_m(points, found.position[group])
    here, regional = distance < options.namesake_m, distance < _REGION_M
    scattered = distance > options.area_m
    to_runner_up = distance_m(points[scattered], found.runner_up[group[scattered]])
    scattered[scattered] = ~(to_runner_up <= options.area_m)
    occupied = run_starts(group)
    cell = (np.cumsum(occupied) - 1) * _BINS + (np.log1p(distance) / _BIN_WIDTH).astype(int)

    def users(among: np.ndarray) -> np.ndarray:
        return np.bincount(group[among][run_starts(voter[among])], minlength=len(groups))

    def mean(among: np.ndarray, values: np.ndarray) -> np.ndarray:
        owner, weight = group[among], votes.weight[among]
        total = np.maximum(np.bincount(owner, weight, len(groups)), 1e-300)
        return np.bincount(owner, weight * values[among], len(groups)) / total

    def quantiles(among: np.ndarray, *shares: float) -> np.ndarray:
        counts = np.bincount(cell[among], votes.weight[among], occupied.sum() * _BINS)
        result = np.full((len(shares), len(groups)), np.nan)
        result[:, group[occupied]] = [_quantile(counts.reshape(-1, _BINS), q) for q in shares]
        return result

    by_chance = 1.5 / np.sqrt(np.maximum(users(regional), 1))
    quarter_m, half_m = quantiles(here, 0.25, 0.5)
    return Evidence(
        users(here),
        quarter_m,
        half_m,
        mean(here, votes.coarseness_m),
        mean(regional, scattered) - by_chance > _AREA_SHARE,
        quantiles(regional, 0.8)[0],
    )


def _quantile(counts: np.ndarray, share: float) -> np.ndarray:
    cumulative = counts.cumsum(1)
    wanted = share * cumulative[:, -1]
    rows, at = np.arange(len(counts)), (cumulative < wanted[:, None]).sum(1)
    beyond = (cumulative[rows, at] - wanted) / np.maximum(counts[rows, at], 1e-300)
    return np.expm1((at + 1 - beyond) * _BIN_WIDTH)
