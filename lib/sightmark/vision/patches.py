"""Each blob's affine shape, and the RootSIFT descriptor of its rectified patch.

Patches keep the photo's vertical: buildings stand upright, and not estimating an angle makes a
descriptor more repeatable. Quarter turns are left to the vocabulary.
"""

import numpy as np

from sightmark.compiled import kernel
from sightmark.vision.pyramid import BASE_SIGMA, STEPS, Pyramid

CELLS, DIRECTIONS = 4, 8
DIMENSIONS = CELLS * CELLS * DIRECTIONS
_PATCH, _SHAPE_PATCH = 24, 16  # samples a side, with a rim for the gradients
_RADIUS, _SHAPE_RADIUS = 7.0, 5.0  # how far those patches reach, in the blob's sigmas
_SHAPE_ROUNDS = 2
_MAX_ELONGATION = 4.0
_BLUR = 0.65  # of the level that a patch is read from, in sample spacings


def _pooling() -> np.ndarray:
    """(CELLS, _PATCH): each sample's share in each cell, fading towards the rim."""
    position = (np.arange(_PATCH) - (_PATCH - 1) / 2) / (_PATCH - 2) * (CELLS + 0.5)
    centres = np.arange(CELLS) - (CELLS - 1) / 2
    share = np.maximum(0, 1 - np.abs(position - centres[:, None])) * np.exp(-(position**2) / 12)
    share[:, [0, -1]] = 0
    return share.astype(np.float32)


def _window() -> np.ndarray:
    bell = np.exp(-(np.linspace(-1.9, 1.9, _SHAPE_PATCH) ** 2) / 2)
    bell[[0, -1]] = 0
    return np.outer(bell, bell).astype(np.float32).ravel()


def _grid(side: int) -> np.ndarray:
    """(2, side * side): each sample's u and v, from the patch's centre."""
    v, u = np.divmod(np.arange(side * side), side)
    return np.array([u, v], np.float32) - np.float32((side - 1) / 2)


_POOLING, _WINDOW = _pooling(), _window()
_GRID, _SHAPE_GRID = _grid(_PATCH), _grid(_SHAPE_PATCH)
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)


def quarter_turn() -> np.ndarray:
    """`descriptor[quarter_turn()]` describes the same patch turned clockwise by 90 degrees."""
    grid = np.arange(DIMENSIONS).reshape(CELLS, CELLS, DIRECTIONS)
    return np.roll(np.rot90(grid, -1), DIRECTIONS // 4, axis=2).ravel()


@kernel
def describe(pyramid: Pyramid, blobs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Descriptors (n, 128) uint8 of length 512, and shapes (n, 2): stretch and shear.

    A patch's point (u, v) lies at (stretch * u, shear * u + v / stretch) from its blob.
    """
    descriptors = np.empty((len(blobs), DIMENSIONS), np.uint8)
    shapes = np.empty((len(blobs), 2), np.float32)
    patch = np.zeros(_PATCH * _PATCH, np.float32)
    scratch = np.zeros((4, _PATCH * _PATCH), np.float32)
    index = np.zeros(_PATCH * _PATCH, np.uint32)
    by_row = np.empty((CELLS, _PATCH), np.float32)
    histogram = np.empty(DIMENSIONS, np.float32)
    for i in range(len(blobs)):
        shape = (1.0, 0.0)
        for _ in range(_SHAPE_ROUNDS):
            _sample(pyramid, blobs[i], shape, _SHAPE_RADIUS, _SHAPE_GRID, patch, scratch, index)
            shape = _rounder(patch, shape[0], shape[1])
        _sample(pyramid, blobs[i], shape, _RADIUS, _GRID, patch, scratch, index)
        _histogram(patch, scratch, by_row, histogram)
        _root_normalize(histogram, descriptors[i])
        shapes[i, 0], shapes[i, 1] = shape
    return descriptors, shapes


@kernel
def _sample(
    pyramid: Pyramid,
    blob: np.ndarray,
    shape: tuple[float, float],
    radius: float,
    grid: np.ndarray,
    patch: np.ndarray,
    scratch: np.ndarray,
    index: np.ndarray,
) -> None:
    """Bilinear samples, from the level that is blurred to suit their spacing."""
    us, vs = grid[0], grid[1]
    step = 2 * radius * blob[2] / np.sqrt(len(us))
    level = max(0, round(STEPS * np.log2(_BLUR * step / BASE_SIGMA)))
    octave = min(level // STEPS, len(pyramid.layout) - 1)
    height, width = pyramid.layout[octave, 1], pyramid.layout[octave, 2]
    start = pyramid.layout[octave, 0] + min(level - octave * STEPS, STEPS) * height * width
    image, below = pyramid.pixels[start:], pyramid.pixels[start + width :]
    shrink, (stretch, shear) = 0.5**octave, shape
    step *= shrink
    x_u, y_u, y_v = np.float32(step * stretch), np.float32(step * shear), np.float32(step / stretch)
    x, y = np.float32(blob[0] * shrink), np.float32(blob[1] * shrink)
    right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
    across, down, stride = scratch[0], scratch[1], np.int32(width)
    for k in range(len(us)):
        at_x = min(max(x + x_u * us[k], zero), right)
        at_y = min(max(y + y_u * us[k] + y_v * vs[k], zero), bottom)
        column, row = np.int32(at_x), np.int32(at_y)
        across[k], down[k] = at_x - np.float32(column), at_y - np.float32(row)
        index[k] = row * stride + column
    for k in range(len(us)):
        at = index[k]
        beside = np.uint32(at + 1)
        top = image[at] + across[k] * (image[beside] - image[at])
        low = below[at] + across[k] * (below[beside] - below[at])
        patch[k] = top + down[k] * (low - top)


@kernel
def _rounder(patch: np.ndarray, stretch: float, shear: float) -> tuple[float, float]:
    """The shape under which the patch's gradients would be equally strong in all directions."""
    xx, xy, yy = np.float32(1e-3), np.float32(0), np.float32(1e-3)
    side = _SHAPE_PATCH
    for k in range(side * (side - 2)):
        dx, dy = patch[k + side + 1] - patch[k + side - 1], patch[k + 2 * side] - patch[k]
        weight = _WINDOW[k + side]
        xx += weight * dx * dx
        xy += weight * dx * dy
        yy += weight * dy * dy
    # The lower Cholesky factor of the moments' inverse, scaled to keep areas.
    root = np.sqrt(np.maximum(xx * yy - xy * xy, 1e-9))
    wider = np.sqrt(yy / root)
    new_stretch = stretch * wider
    new_shear = shear * wider - xy / (root * wider) / stretch
    if new_stretch**2 + new_shear**2 + new_stretch**-2 > _MAX_ELONGATION + 1 / _MAX_ELONGATION:
        return stretch, shear
    return new_stretch, new_shear


@kernel
def _histogram(patch: np.ndarray, scratch: np.ndarray, by_row: np.ndarray, out: np.ndarray) -> None:
    dx, dy, floor, energy = scratch[0], scratch[1], scratch[2], scratch[3]
    inner = _PATCH * (_PATCH - 2)
    for k in range(inner):
        dx[k], dy[k] = (
            patch[k + _PATCH + 1] - patch[k + _PATCH - 1],
            patch[k + 2 * _PATCH] - patch[k],
        )
        floor[k] = _COS[1] * np.sqrt(dx[k] * dx[k] + dy[k] * dy[k])
    for direction in range(DIRECTIONS):
        # A gradient counts for the directions within 45 degrees of it, with no arctangent.
        cos, sin = _COS[direction], _SIN[direction]
        for k in range(inner):
            energy[k] = max(dx[k] * cos + dy[k] * sin - floor[k], np.float32(0))
        for cell in range(CELLS):
            for u in range(_PATCH):
                total = np.float32(0)
                for v in range(_PATCH - 2):
                    total += _POOLING[cell, v + 1] * energy[v * _PATCH + u]
                by_row[cell, u] = total
        for cell in range(CELLS):
            for column in range(CELLS):
                total = np.float32(0)
                for u in range(_PATCH):
                    total += _POOLING[column, u] * by_row[cell, u]
                out[(cell * CELLS + column) * DIRECTIONS + direction] = total


@kernel
def _root_normalize(histogram: np.ndarray, out: np.ndarray) -> None:
    squares, total = np.float32(0), np.float32(1e-9)
    for k in range(DIMENSIONS):
        squares += histogram[k] * histogram[k]
    ceiling = np.float32(0.2) * np.sqrt(squares)
    for k in range(DIMENSIONS):
        histogram[k] = min(histogram[k], ceiling)
        total += histogram[k]
    gain = np.float32(512 * 512) / total
    for k in range(DIMENSIONS):
        out[k] = np.uint8(min(np.sqrt(histogram[k] * gain) + np.float32(0.5), np.float32(255)))
