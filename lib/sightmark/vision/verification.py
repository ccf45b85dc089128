"""Two-step geometric verification, without RANSAC.

Step one is a generalized Hough vote. A match fixes a whole transform (turn, scale, shape and
displacement), the strongest matches' transforms are the cells, and every match votes for the
cells that it agrees with. Step two keeps a match only if its neighbours are displaced as it is,
which lets a building bend away from one affine map while chance matches fall out.

Positions are in frame diagonals. A pair costs O(matches).
"""

import numpy as np

from sightmark.compiled import kernel

# The rows of a `matches` array, which has a column a match.
AX, AY, BX, BY, XX, XY, YX, YY, LOG_SCALE, TURN, WEIGHT = range(11)
MATCH_ROWS = 11

_CELLS = 16
_LOG_SCALE_TOLERANCE = 0.4
_SHAPE_ERROR = 0.3  # of one match's transform, as a share of the distance from that match
_CELL_RADII = (0.0045, 0.075)  # within which that error is held
_GLOBAL_TOLERANCE = 0.012
_BEND = 2.5  # how many global tolerances a locally consistent match may stray
_LOCAL_TOLERANCE, _LOCAL_STRAIN = 0.003, 0.06
_NEIGHBOURHOOD, _SUPPORTERS = 0.15, 2
_MAX_ELONGATION = 3.0


@kernel
def verify(matches: np.ndarray, count: int, inlier: np.ndarray, affine: np.ndarray) -> int:
    """Marks the inliers of the first `count` matches, fits `affine` (6,), and counts them."""
    cell = _vote(matches, count)
    affine[0], affine[1] = matches[XX, cell], matches[XY, cell]
    affine[3], affine[4] = matches[YX, cell], matches[YY, cell]
    if _voters(matches, count, cell, inlier) < 3:
        return 0
    turn = matches[TURN, cell]
    for slack in (2.0, 1.0, 1.0):
        _fit_affine(matches, count, inlier, affine)
        if _near(matches, count, affine, turn, slack * _GLOBAL_TOLERANCE, inlier) < 3:
            return 0
    area = affine[0] * affine[4] - affine[1] * affine[3]
    spread = affine[0] ** 2 + affine[1] ** 2 + affine[3] ** 2 + affine[4] ** 2
    if spread > area * (_MAX_ELONGATION + 1 / _MAX_ELONGATION):
        return 0
    _near(matches, count, affine, turn, _BEND * _GLOBAL_TOLERANCE, inlier)
    return _keep_locally_consistent(matches, count, affine, inlier)


@kernel
def _agrees(matches: np.ndarray, cell: int, k: int) -> bool:
    dx, dy = matches[AX, k] - matches[AX, cell], matches[AY, k] - matches[AY, cell]
    to_x = matches[XX, cell] * dx + matches[XY, cell] * dy
    to_y = matches[YX, cell] * dx + matches[YY, cell] * dy
    off_x = matches[BX, k] - matches[BX, cell] - to_x
    off_y = matches[BY, k] - matches[BY, cell] - to_y
    slack = np.float32(_SHAPE_ERROR**2) * (to_x * to_x + to_y * to_y)
    radius = np.float32(_CELL_RADII[0] ** 2) + min(slack, np.float32(_CELL_RADII[1] ** 2))
    return (
        (matches[TURN, k] == matches[TURN, cell])
        & (abs(matches[LOG_SCALE, k] - matches[LOG_SCALE, cell]) < np.float32(_LOG_SCALE_TOLERANCE))
        & (off_x * off_x + off_y * off_y < radius)
    )


@kernel
def _vote(matches: np.ndarray, count: int) -> int:
    """The match whose transform draws the most weight, of the strongest in each band of rows."""
    best, best_votes = 0, np.float32(0)
    parts = min(count, _CELLS)
    for part in range(parts):
        cell = part * count // parts
        for k in range(cell + 1, (part + 1) * count // parts):
            if matches[WEIGHT, k] > matches[WEIGHT, cell]:
                cell = k
        votes = np.float32(0)
        for k in range(count):
            votes += matches[WEIGHT, k] * np.float32(_agrees(matches, cell, k))
        if votes > best_votes:
            best, best_votes = cell, votes
    return best


@kernel
def _voters(matches: np.ndarray, count: int, cell: int, inlier: np.ndarray) -> int:
    total = 0
    for k in range(count):
        inlier[k] = _agrees(matches, cell, k)
        total += inlier[k]
    return total


@kernel
def _fit_affine(matches: np.ndarray, count: int, inlier: np.ndarray, affine: np.ndarray) -> None:
    """Weighted least squares. Where the inliers lie on a line, the linear part stays as given."""
    total = ax = ay = bx = by = aa_xx = aa_xy = aa_yy = ab_xx = ab_xy = ab_yx = ab_yy = 0.0
    for k in range(count):
        weight = np.float64(matches[WEIGHT, k] * inlier[k])
        x, y, to_x, to_y = matches[AX, k], matches[AY, k], matches[BX, k], matches[BY, k]
        total += weight
        ax += weight * x
        ay += weight * y
        bx += weight * to_x
        by += weight * to_y
        aa_xx += weight * x * x
        aa_xy += weight * x * y
        aa_yy += weight * y * y
        ab_xx += weight * x * to_x
        ab_xy += weight * y * to_x
        ab_yx += weight * x * to_y
        ab_yy += weight * y * to_y
    ax, ay, bx, by, prior = ax / total, ay / total, bx / total, by / total, 2e-5
    xx, yy = aa_xx / total - ax * ax + prior, aa_yy / total - ay * ay + prior
    xy = aa_xy / total - ax * ay
    determinant = xx * yy - xy * xy
    for row, mean, with_x, with_y in ((0, bx, ab_xx, ab_xy), (3, by, ab_yx, ab_yy)):
        along_x = with_x / total - ax * mean + prior * affine[row]
        along_y = with_y / total - ay * mean + prior * affine[row + 1]
        affine[row] = (along_x * yy - along_y * xy) / determinant
        affine[row + 1] = (along_y * xx - along_x * xy) / determinant
        affine[row + 2] = mean - affine[row] * ax - affine[row + 1] * ay


@kernel
def _residual(matches: np.ndarray, k: int | np.integer, affine: np.ndarray) -> tuple[float, float]:
    x, y = matches[AX, k], matches[AY, k]
    return (
        matches[BX, k] - affine[0] * x - affine[1] * y - affine[2],
        matches[BY, k] - affine[3] * x - affine[4] * y - affine[5],
    )


@kernel
def scale_of(affine: np.ndarray) -> float:
    return np.sqrt(max(affine[0] * affine[4] - affine[1] * affine[3], 1e-12))


@kernel
def _near(
    matches: np.ndarray,
    count: int,
    affine: np.ndarray,
    turn: float,
    tolerance: float,
    inlier: np.ndarray,
) -> int:
    """The tolerance holds at the scale midway between the photos, so their order is immaterial."""
    scale = scale_of(affine)
    log_scale, limit = np.float32(np.log(scale)), np.float32(tolerance * tolerance * scale)
    total = 0
    for k in range(count):
        off_x, off_y = _residual(matches, k, affine)
        inlier[k] = (
            (off_x * off_x + off_y * off_y < limit)
            & (abs(matches[LOG_SCALE, k] - log_scale) < np.float32(_LOG_SCALE_TOLERANCE))
            & (matches[TURN, k] == turn)
        )
        total += inlier[k]
    return total


@kernel
def _keep_locally_consistent(
    matches: np.ndarray, count: int, affine: np.ndarray, inlier: np.ndarray
) -> int:
    """Matches come in the order of the first photo's rows, so neighbours are sought outwards."""
    kept = np.flatnonzero(inlier[:count])
    scale = scale_of(affine)
    local = np.empty((len(kept), 4), np.float32)
    for i, k in enumerate(kept):
        off_x, off_y = _residual(matches, k, affine)
        local[i, 0], local[i, 1] = matches[AX, k] * scale, matches[AY, k] * scale
        local[i, 2], local[i, 3] = off_x, off_y
    near, reach = _LOCAL_TOLERANCE**2 * scale, _NEIGHBOURHOOD**2 * scale
    total = 0
    for i, k in enumerate(kept):
        supporters = 0
        for step in range(1, min(2 * len(kept), 64)):
            j = i + (step + 1) // 2 if step % 2 else i - step // 2
            if 0 <= j < len(kept):
                apart = (local[i, 0] - local[j, 0]) ** 2 + (local[i, 1] - local[j, 1]) ** 2
                strain = (local[i, 2] - local[j, 2]) ** 2 + (local[i, 3] - local[j, 3]) ** 2
                supporters += (near < apart < reach) and strain < near + _LOCAL_STRAIN**2 * apart
                if supporters == _SUPPORTERS:
                    break
        inlier[k] = supporters == _SUPPORTERS
        total += inlier[k]
    return total
