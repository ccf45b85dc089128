"""The steps of k-means, apart, since the vocabulary turns its points between them."""

import numpy as np
from scipy.sparse import csr_array

_CHUNK_ROWS = 4096


def k_means(
    points: np.ndarray, count: int, iterations: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each point's centre."""
    centres = seeds(points, count, random)
    for _ in range(iterations):
        chunks = np.array_split(points, len(points) // _CHUNK_ROWS + 1)
        labels = np.concatenate([closeness_to(chunk, centres).argmax(axis=1) for chunk in chunks])
        centres = means(points, labels, centres)
    return centres, labels


def closeness_to(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(points, centres): the higher, the nearer; comparable within a row."""
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    return closeness


def seeds(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return points[random.choice(len(points), count, replace=len(points) < count)]


def means(points: np.ndarray, labels: np.ndarray, before: np.ndarray) -> np.ndarray:
    """A centre with no points stays where it was."""
    counts = np.bincount(labels, minlength=len(before)).astype(np.float32)[:, None]
    return np.where(counts > 0, sums(points, labels, len(before)) / np.maximum(counts, 1), before)


def sums(points: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    member = csr_array(
        (np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)),
        shape=(len(labels), count),
    )
    return member.T @ points
