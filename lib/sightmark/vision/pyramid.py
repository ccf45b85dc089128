"""A Gaussian scale space, and the blobs in it: maxima of the Hessian's determinant."""

from typing import NamedTuple

import cv2
import numpy as np

from sightmark.compiled import kernel

STEPS = 2  # levels an octave
BASE_SIGMA = 1.3  # of an octave's first level, in its own pixels
LEVELS = STEPS + 2  # a maximum needs a level below and one above
_CAMERA_SIGMA = 0.5
_MIN_SIDE_PX = 24
_BORDER_PX = 4


class Pyramid(NamedTuple):
    """All levels in one buffer, so that compiled code can sample any of them."""

    pixels: np.ndarray  # float32
    layout: np.ndarray  # (octaves, 3): offset of the first level, height, width


def build_pyramid(gray: np.ndarray) -> Pyramid:
    height, width = gray.shape
    layout, size = [], 0
    while min(height, width) >= _MIN_SIDE_PX:
        layout.append((size, height, width))
        size += LEVELS * height * width
        height, width = (height + 1) // 2, (width + 1) // 2
    pyramid = Pyramid(np.empty(size, np.float32), np.array(layout, np.int64).reshape(-1, 3))
    sigmas = BASE_SIGMA * 2 ** (np.arange(LEVELS) / STEPS)
    for octave in range(len(layout)):
        levels = _octave(pyramid, octave)
        if octave == 0:
            _blur(gray.astype(np.float32), _CAMERA_SIGMA, BASE_SIGMA, levels[0])
        else:
            levels[0] = _octave(pyramid, octave - 1)[STEPS, ::2, ::2]
        for level in range(1, LEVELS):
            _blur(levels[level - 1], sigmas[level - 1], sigmas[level], levels[level])
    return pyramid


def find_blobs(pyramid: Pyramid, min_contrast: float) -> np.ndarray:
    """(n, 4): x, y and sigma in pixels, and contrast in grey levels."""
    found = [np.empty((0, 4), np.float32)]
    for octave in range(len(pyramid.layout)):
        blobs = _maxima(_octave(pyramid, octave), np.float32(min_contrast**2))
        blobs[:, :3] *= 2**octave
        found.append(blobs)
    return np.concatenate(found)


def _octave(pyramid: Pyramid, octave: int) -> np.ndarray:
    offset, height, width = pyramid.layout[octave]
    return pyramid.pixels[offset : offset + LEVELS * height * width].reshape(LEVELS, height, width)


def _blur(source: np.ndarray, has_sigma: float, to_sigma: float, target: np.ndarray) -> None:
    sigma = float(np.sqrt(to_sigma**2 - has_sigma**2))
    taps = cv2.getGaussianKernel(2 * round(2.7 * sigma) + 1, sigma, cv2.CV_32F)
    cv2.sepFilter2D(source, -1, taps, taps, dst=target, borderType=cv2.BORDER_REPLICATE)


@kernel
def _maxima(levels: np.ndarray, threshold: np.float32) -> np.ndarray:
    """Keeps only three rows of responses a level, so that they stay in the cache."""
    _, height, width = levels.shape
    rows = np.zeros((LEVELS, 3, width), np.float32)
    is_peak = np.zeros(width, np.uint8)
    blobs = np.empty((height * width // 16, 4), np.float32)
    count = 0
    for y in range(_BORDER_PX - 1, height - _BORDER_PX + 1):
        for level in range(LEVELS):
            gain = np.float32((BASE_SIGMA * 2 ** (level / STEPS)) ** 4)
            image = levels[level]
            _hessian_row(image[y - 1], image[y], image[y + 1], gain, rows[level, y % 3])
        if y <= _BORDER_PX:
            continue
        up, mid, down = (y - 2) % 3, (y - 1) % 3, y % 3
        for level in range(1, LEVELS - 1):
            here = rows[level]
            _mark_peaks(here[up], here[mid], here[down], threshold, is_peak)
            for x in range(_BORDER_PX, width - _BORDER_PX):
                if not is_peak[x] or count == len(blobs):
                    continue
                peak = here[mid, x]
                finer, coarser = rows[level - 1, mid, x], rows[level + 1, mid, x]
                if peak <= finer or peak <= coarser:
                    continue
                blobs[count, 0] = x + _vertex(here[mid, x - 1], peak, here[mid, x + 1])
                blobs[count, 1] = y - 1 + _vertex(here[up, x], peak, here[down, x])
                blobs[count, 2] = BASE_SIGMA * 2 ** (
                    (level + _vertex(finer, peak, coarser)) / STEPS
                )
                blobs[count, 3] = np.sqrt(peak)
                count += 1
    return blobs[:count].copy()


@kernel
def _hessian_row(
    up: np.ndarray, mid: np.ndarray, down: np.ndarray, gain: np.float32, out: np.ndarray
) -> None:
    for x in range(len(mid) - 2):
        twice = mid[x + 1] + mid[x + 1]
        dxx, dyy = mid[x] + mid[x + 2] - twice, up[x + 1] + down[x + 1] - twice
        dxy = (up[x] + down[x + 2] - up[x + 2] - down[x]) * np.float32(0.25)
        out[x + 1] = (dxx * dyy - dxy * dxy) * gain


@kernel
def _mark_peaks(
    up: np.ndarray, mid: np.ndarray, down: np.ndarray, threshold: np.float32, out: np.ndarray
) -> None:
    for x in range(len(mid) - 2):
        v = mid[x + 1]
        out[x + 1] = (
            (v > threshold) & (v > mid[x]) & (v >= mid[x + 2])
            & (v > up[x]) & (v > up[x + 1]) & (v > up[x + 2])
            & (v >= down[x]) & (v >= down[x + 1]) & (v >= down[x + 2])
        )  # fmt: skip


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three samples peaks, from the middle one."""
    return 0.5 * (before - after) / (before - peak + after - peak)
