"""Grey random patterns, and ways to colour them. Every pattern is drawn afresh, never reused."""

import cv2
import numpy as np
from numpy.random import Generator

type Colour = tuple[float, ...]  # red, green and blue, 0 to 255

_EMBOSS = np.array([[-0.3, -0.5, 0], [-0.3, 0.62, 0.3], [0, 0.5, 0.3]], np.float32)
_PLATEAUS = (128 + 110 * np.tanh((np.arange(256) - 128) / 22)).astype(np.uint8)


def scaled(colour: Colour, factor: float) -> Colour:
    return tuple(min(255.0, channel * factor) for channel in colour)


def mixed(first: Colour, second: Colour, share: float) -> Colour:
    return tuple(a + (b - a) * share for a, b in zip(first, second, strict=True))


def varied(rng: Generator, colour: Colour, spread: float = 8) -> Colour:
    return tuple(min(255.0, max(0.0, c + rng.uniform(-spread, spread))) for c in colour)


def speckle(rng: Generator, width: int, height: int) -> np.ndarray:
    """Independent uniform bytes."""
    words = rng.bit_generator.random_raw(width * height // 8 + 1)
    return words.view(np.uint8)[: width * height].reshape(height, width)


def noise(
    rng: Generator,
    size: tuple[int, int],
    coarsest_px: float,
    finest_px: float,
    persistence: float = 0.6,
    stretch: float = 1,
) -> np.ndarray:
    """Fractal noise around 128, (width, height) large; `stretch` widens its features."""

    def octave(cell_px: float) -> np.ndarray:
        return speckle(rng, int(size[0] / cell_px / stretch) + 2, int(size[1] / cell_px) + 2)

    total, cell_px, weight = octave(coarsest_px), coarsest_px / 2, 1.0
    while cell_px >= finest_px:
        finer, weight = octave(cell_px), weight * persistence
        total = cv2.resize(total, finer.shape[::-1], interpolation=cv2.INTER_CUBIC)
        total = cv2.addWeighted(total, 1, finer, weight, -128 * weight)
        cell_px /= 2
    return cv2.resize(total, size)


def blocks(rng: Generator, size: tuple[int, int], block_px: tuple[float, float]) -> np.ndarray:
    """Stones, bricks or tiles in a running bond, each of its own shade, with dark joints."""
    half, rise = max(2, round(block_px[0] / 2)), max(3, round(block_px[1]))
    columns, rows = size[0] // (2 * half) + 2, size[1] // rise + 1
    shades = rng.laplace(136, 26, (rows, columns)).clip(0, 255).astype(np.uint8)
    courses = np.repeat(shades, 2 * half, axis=1)
    courses[:, :: 2 * half] = 50
    courses[1::2] = np.roll(courses[1::2], half, axis=1)
    wall = np.repeat(courses[:, : size[0]], rise, axis=0)
    wall[::rise] = 40
    return wall[: size[1]]


def motif(rng: Generator, size: tuple[int, int], grain_px: float) -> np.ndarray:
    """Smooth blobs, mirrored left to right: the height map of an ornament."""
    half = speckle(rng, int(size[0] / grain_px / 2) + 1, int(size[1] / grain_px) + 2)
    return cv2.resize(np.hstack([half, half[:, -2::-1]]), size, interpolation=cv2.INTER_CUBIC)


def embossed(heights: np.ndarray) -> np.ndarray:
    """A height map carved in two levels and lit from the upper left."""
    return cv2.filter2D(cv2.LUT(heights, _PLATEAUS), -1, _EMBOSS, delta=50)


def coloured(grey: np.ndarray, dark: Colour, light: Colour) -> np.ndarray:
    """Map 0 to `dark` and 255 to `light`."""
    ramp = np.zeros((3, 4))
    ramp[:, 0], ramp[:, 3] = np.subtract(light, dark) / 255, dark
    return cv2.transform(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), ramp)
