"""Splits a cluster whose geotags say that it is two landmarks which look alike."""

import numpy as np
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.spatial import KDTree

from sightmark.geo.sphere import to_points

_MIN_WITNESSES = 3
_CELLS_A_GAP = 4
_SPREADING_ROUNDS = 4


def far_places(
    lat: np.ndarray, lon: np.ndarray, users: np.ndarray, gap_m: float
) -> np.ndarray | None:
    """Each photo's place, or -1 for a missing or stray geotag; None if there is just one place.

    A place is a chain of geotags with no gap of `gap_m`, given by enough users at enough distinct
    spots that neither one careless user nor a point that many clicked on a map can make one.
    """
    tagged = np.flatnonzero(~np.isnan(lat))
    if len(tagged) < 2 * _MIN_WITNESSES:
        return None
    points = to_points(lat[tagged], lon[tagged])
    if np.linalg.norm(np.ptp(points, axis=0)) < gap_m:
        return None

    cells, cell = np.unique(np.rint(points * _CELLS_A_GAP / gap_m), axis=0, return_inverse=True)
    tree = KDTree(cells)
    chain = connected_components(tree.sparse_distance_matrix(tree, _CELLS_A_GAP))[1][cell]

    def distinct(values: np.ndarray) -> np.ndarray:
        return np.bincount(np.unique(np.column_stack([chain, values]), axis=0)[:, 0].astype(int))

    witnesses = distinct(points.round())
    if len(np.unique(users)) > 1:
        witnesses = np.minimum(witnesses, distinct(users[tagged]))
    is_place = witnesses >= max(_MIN_WITNESSES, np.sqrt(witnesses.max()) / 2)
    if is_place.sum() < 2:
        return None
    places = np.full(len(lat), -1)
    places[tagged] = np.where(is_place, np.cumsum(is_place) - 1, -1)[chain]
    return places


def spread_places(
    places: np.ndarray, src: np.ndarray, dst: np.ndarray, strength: np.ndarray
) -> np.ndarray:
    """Photos without a place take that of their strongest matches, else the largest."""
    places = places.copy()
    for _ in range(_SPREADING_ROUNDS):
        open_ = (places[src] < 0) & (places[dst] >= 0)
        votes = np.zeros((len(places), places.max() + 1))
        np.add.at(votes, (src[open_], places[dst[open_]]), strength[open_] ** 2)
        places = np.where(votes.any(axis=1), votes.argmax(axis=1), places)
    return np.where(places < 0, np.bincount(places[places >= 0]).argmax(), places)
