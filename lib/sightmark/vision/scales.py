"""How large a landmark appears in each photo of its cluster, from the pairs' scale ratios."""

import numpy as np

from sightmark.compiled import kernel

_REWEIGHTINGS, _OUTLIER_LOG = 4, 0.15
_MAX_STEPS = 300


def log_scales(
    count: int, src: np.ndarray, dst: np.ndarray, log_ratio: np.ndarray, strength: np.ndarray
) -> np.ndarray:
    """Robust least squares for `result[dst] - result[src] = log_ratio`, up to a constant."""
    scales, weights = np.zeros(count), np.sqrt(strength.astype(np.float64))
    trust = np.ones(len(src))
    for _ in range(_REWEIGHTINGS):
        _solve(src, dst, log_ratio.astype(np.float64), weights * trust, scales)
        trust = 1 / (1 + ((scales[dst] - scales[src] - log_ratio) / _OUTLIER_LOG) ** 2)
    return scales


@kernel
def _solve(
    src: np.ndarray, dst: np.ndarray, target: np.ndarray, weights: np.ndarray, scales: np.ndarray
) -> None:
    """Preconditioned conjugate gradients on the graph's Laplacian; a cluster has too few photos
    to repay a sparse matrix's set-up."""
    degree, residual = np.full(len(scales), 1e-9), np.zeros(len(scales))
    for k in range(len(src)):
        pull = weights[k] * (target[k] - scales[dst[k]] + scales[src[k]])
        for vertex, sign in ((dst[k], 1.0), (src[k], -1.0)):
            residual[vertex] += sign * pull
            degree[vertex] += weights[k]
    direction, image, size = np.zeros(len(scales)), np.zeros(len(scales)), 1.0
    for _ in range(_MAX_STEPS):
        before, size = size, 0.0
        for v in range(len(scales)):
            size += residual[v] * residual[v] / degree[v]
        if size < 1e-12:
            break
        for v in range(len(scales)):
            direction[v], image[v] = residual[v] / degree[v] + size / before * direction[v], 0.0
        curvature = 0.0
        for k in range(len(src)):
            stretch = direction[dst[k]] - direction[src[k]]
            image[dst[k]] += weights[k] * stretch
            image[src[k]] -= weights[k] * stretch
            curvature += weights[k] * stretch * stretch
        for v in range(len(scales)):
            scales[v] += size / curvature * direction[v]
            residual[v] -= size / curvature * image[v]
