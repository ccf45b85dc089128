"""X-Means (Pelleg and Moore 2000): k-means that splits a cluster while the BIC improves."""

import numpy as np

from sightmark.compiled import kernel

# Identical geotags have no variance, and would make every split look infinitely good.
_LEAST_VARIANCE_M2 = 1.0


def x_means(points: np.ndarray, fewest: int, most: int) -> np.ndarray:
    """A label a point. The points are (n, 3), in metres, on a surface: they have two dimensions."""
    points = points - points[0]
    labels, centres, error = _k_means(points, _spread_out(points, fewest))
    best, best_score = labels, _bic(labels, error)
    while len(centres) < most:
        splits = [_split(points[labels == cluster]) for cluster in range(len(centres))]
        by_gain = sorted(range(len(splits)), key=lambda cluster: -splits[cluster][0])
        chosen = [cluster for cluster in by_gain if splits[cluster][0] > 0][: most - len(centres)]
        if not chosen:
            break
        grown = [np.delete(centres, chosen, 0), *(splits[cluster][1] for cluster in chosen)]
        labels, centres, error = _k_means(points, np.concatenate(grown))
        if (score := _bic(labels, error)) > best_score:
            best, best_score = labels, score
    return best


def _split(points: np.ndarray) -> tuple[float, np.ndarray]:
    """What two clusters gain over one, and their centres."""
    if len(points) < 3:
        return 0.0, points
    labels, centres, error = _k_means(points, _spread_out(points, 2))
    whole = _bic(np.zeros(len(points), np.int64), len(points) * points.var(0).sum())
    return _bic(labels, error) - whole, centres


def _bic(labels: np.ndarray, square_error: float) -> float:
    sizes = np.bincount(labels)
    sizes = sizes[sizes > 0]
    n, k = len(labels), len(sizes)
    variance = max(square_error / (2 * max(n - k, 1)), _LEAST_VARIANCE_M2)
    likelihood = sizes @ np.log(sizes / n) - n * np.log(2 * np.pi * variance) - (n - k)
    return float(likelihood - 3 * k / 2 * np.log(n))


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Starting centres without chance: at even quantiles along the widest axis."""
    order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    return points[order[((np.arange(count) + 0.5) * len(points) / count).astype(int)]]


@kernel
def _k_means(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    labels = np.full(len(points), -1)
    error = 0.0
    for _ in range(100):
        sums, sizes = np.zeros(centres.shape), np.zeros(len(centres))
        error, moved = 0.0, False
        for i in range(len(points)):
            nearest, least = 0, np.inf
            for c in range(len(centres)):
                square = 0.0
                for axis in range(3):
                    square += (points[i, axis] - centres[c, axis]) ** 2
                if square < least:
                    nearest, least = c, square
            moved |= labels[i] != nearest
            labels[i] = nearest
            error += least
            sizes[nearest] += 1
            for axis in range(3):
                sums[nearest, axis] += points[i, axis]
        if not moved:
            break
        for c in range(len(centres)):
            for axis in range(3):
                if sizes[c]:
                    centres[c, axis] = sums[c, axis] / sizes[c]
    return labels, centres, error
