"""Tells pixels that were copied from a scene that was photographed twice.

Two photographs never line up to a pixel without a trace of roll or perspective. What does is
either the same picture, or something stamped on both: a watermark, date, caption or frame.
"""

import numpy as np

from sightmark.compiled import kernel
from sightmark.vision.keypoints import POSITION_UNIT, SKETCH_SIDE
from sightmark.vision.verification import AX, AY, BX, BY, TURN, scale_of

SCENE, COPY, OVERLAY = range(3)

_EXACT_PX = 0.45  # the median misfit of copied pixels
_ANCHORED_PX = 1.1  # the same, for what also keeps its place in the frame and may be translucent
_ANCHOR_TOLERANCE = 0.012
_SKETCH_AGREEMENT, _SKETCH_CONTRAST = 0.85, 3
_COPY_SHARE = 0.1
_MASK_GRID = 48  # cells a diagonal


@kernel
def classify(
    matches: np.ndarray,
    inliers: np.ndarray,
    affine: np.ndarray,
    frames: tuple[np.ndarray, np.ndarray],
    sketches: tuple[np.ndarray, np.ndarray],
    share: float,
) -> int:
    """SCENE, COPY or OVERLAY, for a pair whose `inliers` are this `share` of its features."""
    aligned, misfit = _fit_aligned(matches, inliers, scale_of(affine))
    # In the pixels of whichever photo shows the match smaller.
    misfit_px = misfit * min(frames[1][2], frames[0][2] / scale_of(aligned))
    if misfit_px > _ANCHORED_PX:
        return SCENE
    if share > _COPY_SHARE and _is_same_picture(aligned, frames, sketches):
        return COPY
    across, down = abs(aligned[0] + aligned[1]), abs(aligned[3] + aligned[4])
    if misfit_px < _EXACT_PX and abs(across - down) < 0.02 * across:
        return OVERLAY
    return OVERLAY if _is_anchored(aligned, matches, inliers, frames) else SCENE


@kernel
def _fit_aligned(
    matches: np.ndarray, inliers: np.ndarray, scale: float
) -> tuple[np.ndarray, float]:
    """The best map that only scales and shifts each axis, after the turn, and its median misfit."""
    turn = int(matches[TURN, inliers[0]])
    aligned, misfits = np.zeros(6, np.float32), np.zeros(len(inliers), np.float32)
    cutoff = np.float32(np.inf)
    for _ in range(3):  # each fit leaves out what the one before fitted worst
        kept = misfits <= cutoff
        misfits[:] = 0
        for axis, target in enumerate((BX, BY)):
            source = AX if (turn + axis) % 2 == 0 else AY
            slope = -scale if turn == 2 or turn == 1 + 2 * axis else scale
            n = a = b = aa = ab = 0.0
            for i, k in enumerate(inliers):
                if kept[i]:
                    n, a, b = n + 1, a + matches[source, k], b + matches[target, k]
                    aa += np.float64(matches[source, k]) ** 2
                    ab += np.float64(matches[source, k]) * matches[target, k]
            prior = 1e-5 * n  # a line of text says little about the scale across it
            slope = (ab - a * b / n + prior * slope) / (aa - a * a / n + prior)
            shift = (b - slope * a) / n
            aligned[3 * axis + source - AX], aligned[3 * axis + 2] = slope, shift
            for i, k in enumerate(inliers):
                misfits[i] += (matches[target, k] - slope * matches[source, k] - shift) ** 2
        median = np.sort(misfits)[len(misfits) // 2]
        cutoff = np.float32(2) * median
        if median > 0.004**2 * scale:
            break
    return aligned, np.sqrt(median)


@kernel
def _is_same_picture(
    aligned: np.ndarray,
    frames: tuple[np.ndarray, np.ndarray],
    sketches: tuple[np.ndarray, np.ndarray],
) -> bool:
    """Whether the sketches brighten and darken together, over a good part of one photo."""
    ours, theirs = frames
    seen = np.full((SKETCH_SIDE, SKETCH_SIDE), -1.0, np.float32)
    shared = 0
    for row in range(SKETCH_SIDE):
        for column in range(SKETCH_SIDE):
            x, y = (column + 0.5) * ours[0] / SKETCH_SIDE, (row + 0.5) * ours[1] / SKETCH_SIDE
            to_x = (aligned[0] * x + aligned[1] * y + aligned[2]) / theirs[0] * SKETCH_SIDE - 0.5
            to_y = (aligned[3] * x + aligned[4] * y + aligned[5]) / theirs[1] * SKETCH_SIDE - 0.5
            if min(to_x, to_y) > -0.25 and max(to_x, to_y) < SKETCH_SIDE - 0.75:
                i, j = min(int(to_y), SKETCH_SIDE - 2), min(int(to_x), SKETCH_SIDE - 2)
                u, w, grey = to_x - j, to_y - i, sketches[1]
                top = (1 - u) * grey[i, j] + u * grey[i, j + 1]
                seen[row, column] = top + w * (
                    (1 - u) * grey[i + 1, j] + u * grey[i + 1, j + 1] - top
                )
                shared += 1
    agree = compared = 0
    for row in range(SKETCH_SIDE - 1):
        for column in range(SKETCH_SIDE - 1):
            for i, j in ((row + 1, column), (row, column + 1)):
                if min(seen[row, column], seen[i, j]) >= 0:
                    rise = np.float32(sketches[0][i, j]) - np.float32(sketches[0][row, column])
                    other_rise = seen[i, j] - seen[row, column]
                    if max(abs(rise), abs(other_rise)) > _SKETCH_CONTRAST:
                        compared += 1
                        agree += rise * other_rise > 0
    ours_shared = shared / SKETCH_SIDE**2
    theirs_shared = ours_shared * scale_of(aligned) ** 2 * ours[0] * ours[1] / theirs[0] / theirs[1]
    return max(ours_shared, theirs_shared) > 0.5 and agree > _SKETCH_AGREEMENT * compared


@kernel
def _is_anchored(
    aligned: np.ndarray,
    matches: np.ndarray,
    inliers: np.ndarray,
    frames: tuple[np.ndarray, np.ndarray],
) -> bool:
    """Whether it hangs on the same side, centre or share of the frame, along both axes."""
    if matches[TURN, inliers[0]] != 0:
        return False
    for axis in range(2):
        slope, shift = aligned[4 * axis], aligned[3 * axis + 2]
        ours, theirs = frames[0][axis], frames[1][axis]
        own_place = matches[AX + axis, inliers[len(inliers) // 2]] / ours
        gap = np.inf
        for place in (0.0, 0.5, 1.0, np.float64(own_place)):
            gap = min(gap, abs(slope * place * ours + shift - place * theirs))
        if gap > _ANCHOR_TOLERANCE:
            return False
    return True


@kernel
def mask_around(keypoints: np.ndarray, stamped: np.ndarray, masked: np.ndarray) -> None:
    """Masks the keypoints at and beside those numbered in `stamped`."""
    covered = np.zeros((_MASK_GRID + 3, _MASK_GRID + 3), np.bool_)
    unit = POSITION_UNIT * _MASK_GRID
    for k in stamped:
        row, column = int(keypoints[k].y * unit), int(keypoints[k].x * unit)
        covered[row : row + 3, column : column + 3] = True
    for k in range(len(keypoints)):
        masked[k] |= covered[int(keypoints[k].y * unit) + 1, int(keypoints[k].x * unit) + 1]
