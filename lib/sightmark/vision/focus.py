"""Whether a pair matches on a photo's subject, or on a neighbour at the edge of its frame."""

import numpy as np

from sightmark.compiled import kernel


@kernel
def focus_of(starts: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """For each pair of each photo: 1 if its inliers lie where that photo's usually do, 0 if apart.

    Photo i's pairs are starts[i] to starts[i + 1]; a region has a bit for each cell with inliers.
    A cell's heat is the number of pairs that use it. Focus is the mean heat of a pair's cells,
    over that of all the photo's pairs.
    """
    focus, heat = np.empty(len(regions), np.float32), np.empty(64, np.int64)
    for photo in range(len(starts) - 1):
        heat[:] = 0
        for pair in range(starts[photo], starts[photo + 1]):
            for cell in range(64):
                heat[cell] += regions[pair] >> cell & 1
        usual = (heat * heat).sum() / heat.sum()
        for pair in range(starts[photo], starts[photo + 1]):
            total = cells = 0
            for cell in range(64):
                used = regions[pair] >> cell & 1
                total, cells = total + used * heat[cell], cells + used
            focus[pair] = total / cells / usual
    return focus
