"""Whether a pair matches on a photo's subject, or on a neighbour elsewhere in its frame."""

import numpy as np

from sightmark.compiled import kernel, popcount

_APART = 0.2  # two regions are apart if they share at most this much of the smaller
_MAX_COMPARED = 128


@kernel
def focus_of(
    starts: np.ndarray, regions: np.ndarray, weights: np.ndarray, max_split: float
) -> np.ndarray:
    """For each pair of each photo: 1 if its inliers lie where that photo's usually do, 0 if apart.

    Photo i's pairs are starts[i] to starts[i + 1]; a region has a bit for each cell with inliers.
    A cell's heat is the weight of the pairs that use it. Focus is the mean heat of a pair's cells,
    over that of all the photo's pairs. A photo with two subjects has no focus at all.
    """
    focus, heat = np.zeros(len(regions), np.float32), np.empty(64, np.float64)
    for photo in range(len(starts) - 1):
        first, last = starts[photo], starts[photo + 1]
        if _split(regions[first:last], weights[first:last]) > max_split:
            continue
        heat[:] = 0
        for pair in range(first, last):
            for cell in range(64):
                heat[cell] += weights[pair] * (regions[pair] >> cell & 1)
        usual = (heat * heat).sum() / heat.sum()
        for pair in range(first, last):
            total = 0.0
            for cell in range(64):
                total += heat[cell] * (regions[pair] >> cell & 1)
            focus[pair] = total / popcount(regions[pair]) / usual
    return focus


@kernel
def _split(regions: np.ndarray, weights: np.ndarray) -> float:
    """The chance that two of a photo's pairs, drawn by weight, lie apart in its frame."""
    step = len(regions) // _MAX_COMPARED + 1
    apart = total = 0.0
    for i in range(0, len(regions), step):
        total += weights[i]
        for j in range(0, len(regions), step):
            smaller = min(popcount(regions[i]), popcount(regions[j]))
            apart += (
                weights[i] * weights[j] * (popcount(regions[i] & regions[j]) <= _APART * smaller)
            )
    return apart / total**2
