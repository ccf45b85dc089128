"""A compact descriptor of a whole photo, and the router that sends it to a few blocks.

The descriptor is a VLAD over the vocabulary's branches, each cut to its main axes and whitened.
"""

import numpy as np

from sightmark.vision.kmeans import closeness_to, k_means, sums
from sightmark.vision.vocabulary import Quantized, Vocabulary

_AXES = 16
_ITERATIONS = 12
_ROUTED_AT_ONCE = 512  # bounds the memory where there are very many cells


def train_route_axes(aligned: np.ndarray, branch: np.ndarray, branches: np.ndarray) -> np.ndarray:
    """(branches, 128, _AXES), from aligned descriptors and their branches."""
    axes = []
    for number, centre in enumerate(branches):
        residuals = aligned[branch == number] - centre
        variances, vectors = np.linalg.eigh(residuals.T @ residuals / (len(residuals) + 1))
        axes.append(vectors[:, -_AXES:] / np.sqrt(variances[-_AXES:] + 1))
    return np.array(axes, np.float32)


def route_of(quantized: Quantized, vocabulary: Vocabulary, axes: np.ndarray) -> np.ndarray:
    branches, fan, dimensions = vocabulary.leaves.shape
    branch = quantized.words // fan
    aligned = quantized.residuals + vocabulary.leaves.reshape(-1, dimensions)[quantized.words]
    totals = sums(aligned - vocabulary.branches[branch], branch, branches)
    vlad = (totals[:, None, :] @ axes)[:, 0]
    # Equal lengths, so that one repeated texture cannot speak for the whole photo.
    vlad /= np.linalg.norm(vlad, axis=1, keepdims=True) + 1e-6
    return as_route(vlad.ravel())


def as_route(vector: np.ndarray) -> np.ndarray:
    return np.rint(vector * (127 / (np.abs(vector).max() + 1e-9))).astype(np.int8)


def unit_routes(routes: list[bytes]) -> np.ndarray:
    vectors = np.frombuffer(b"".join(routes), np.int8).reshape(len(routes), -1).astype(np.float32)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)


def train_router(routes: np.ndarray, cells: int) -> np.ndarray:
    return k_means(routes, cells, _ITERATIONS, np.random.default_rng(0))[0]


def nearest_cells(routes: np.ndarray, router: np.ndarray, count: int) -> np.ndarray:
    """(photos, count), the nearest first; fewer if the router has fewer cells.

    Rounded, as the last bits of a matrix product depend on the batch that a row came in.
    """
    centres, nearest = (
        router.astype(np.float64),
        np.empty((len(routes), min(count, len(router))), int),
    )
    for start in range(0, len(routes), _ROUTED_AT_ONCE):
        some = slice(start, start + _ROUTED_AT_ONCE)
        closeness = closeness_to(routes[some].astype(np.float64), centres).round(9)
        for rank in range(nearest.shape[1]):
            nearest[some, rank] = closeness.argmax(axis=1)
            closeness[np.arange(len(closeness)), nearest[some, rank]] = -np.inf
    return nearest
