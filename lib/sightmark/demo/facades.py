"""The textures of walls and roofs, each a pure function of its description."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import pick
from sightmark.demo.ornaments import banner, clock, medallion, niche, panel
from sightmark.demo.patterns import blocks, coloured, noise, scaled
from sightmark.demo.pen import Box, Pen
from sightmark.demo.raster import Texture
from sightmark.demo.styles import Style
from sightmark.demo.windows import door, window

_ORNAMENTED_SHARE = 0.3  # of the bays; the others have windows
_FRIEZE_M = 1.4
_BRACES: list[list[tuple[float, float]]] = [
    [(0, 0), (1, 1)],
    [(0, 1), (1, 0)],
    [(0, 0), (1, 0.5), (0, 1)],
    [(0, 0.5), (1, 0.5)],
]


@dataclass(frozen=True)
class Surface:
    role: str  # a key of _PAINTERS
    style: Style
    seed: int
    width_m: float
    height_m: float
    px_per_m: float


@lru_cache(maxsize=160)  # holds two neighbours, and bounds the memory of any city
def texture_of(surface: Surface) -> Texture:
    rng, style, px_per_m = np.random.default_rng(surface.seed), surface.style, surface.px_per_m
    size = max(2, round(surface.width_m * px_per_m)), max(2, round(surface.height_m * px_per_m))
    colour, (block_x, block_y), contrast = style.wall, style.block_m, style.block_contrast
    if surface.role == "roof":
        colour, (block_x, block_y), contrast = style.roof, (0.6, 0.42), 0.5
    elif surface.role == "cornice":
        colour = style.trim
    masonry = blocks(rng, size, (block_x * px_per_m, block_y * px_per_m))
    stains = noise(rng, size, 4 * px_per_m, 0.2 * px_per_m, persistence=0.75)
    grey = cv2.addWeighted(masonry, contrast, stains, 0.16, 176 - 128 * (contrast + 0.16))
    pen = Pen(coloured(grey, (0, 0, 0), tuple(1.42 * channel for channel in colour)), px_per_m)
    _PAINTERS[surface.role](pen, rng, style, Box(0, 0, size[0] / px_per_m, size[1] / px_per_m))
    return Texture(pen.image, surface.width_m, surface.height_m)


def _cells(box: Box, columns: int, rows: int) -> list[Box]:
    return [
        box.part(column / columns, row / rows, 1 / columns, 1 / rows)
        for row in range(rows)
        for column in range(columns)
    ]


def _ledge(pen: Pen, style: Style, top: float, width: float) -> None:
    pen.fill(Box(0, top - 0.1, width, 0.2), style.trim)
    pen.shade(Box(0, top + 0.1, width, 0.14), 0.6)


def _frieze(pen: Pen, rng: Generator, style: Style, wall: Box) -> Box:
    """Paint a band of panels along the top, and return the wall below it."""
    band = Box(0, 0.2, wall.width, _FRIEZE_M - 0.3)
    for cell in _cells(band, max(1, round(wall.width / style.bay_m)), 1):
        panel(pen, rng, style, cell.grown(-0.08))
    pen.shade(Box(0, 0, wall.width, 0.35), 0.65)
    return Box(0, _FRIEZE_M, wall.width, wall.height - _FRIEZE_M)


def _storeys(pen: Pen, rng: Generator, style: Style, wall: Box, doors: bool = False) -> None:
    wall = _frieze(pen, rng, style, wall)
    columns = max(1, round(wall.width / style.bay_m))
    rows = max(1, round(wall.height / style.storey_m))
    for i, cell in enumerate(_cells(wall, columns, rows)):
        if style.material == "timber":
            _framing(pen, rng, style, cell)
        if doors and i >= columns * (rows - 1) and rng.random() < 0.45:
            door(pen, rng, style, cell)
        elif rng.random() < _ORNAMENTED_SHARE:
            pick(rng, [niche, medallion, banner])(pen, rng, style, cell)
        else:
            window(pen, rng, style, cell)
    if style.pilasters:
        for left in np.linspace(0, wall.width, columns + 1).tolist():
            pen.shade(Box(left - 0.2, wall.top, 0.4, wall.height), 1.13)
            pen.shade(Box(left + 0.2, wall.top, 0.1, wall.height), 0.66)
    for storey in _cells(wall, 1, rows):
        _ledge(pen, style, storey.top, wall.width)


def _street_front(pen: Pen, rng: Generator, style: Style, wall: Box) -> None:
    _storeys(pen, rng, style, wall, doors=True)
    pen.shade(Box(0, wall.height - 0.5, wall.width, 0.5), 0.7)


def _framing(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    pen.fill(cell.part(-0.03, 0, 0.06, 1), style.trim)
    for side in _cells(cell.part(0, 0, 0.25, 1), 1, 2) + _cells(cell.part(0.75, 0, 0.25, 1), 1, 2):
        pen.stroke(side.at(*pick(rng, _BRACES)), 0.14, style.trim)


def _monumental(pen: Pen, rng: Generator, style: Style, wall: Box) -> None:
    """Few and large ornaments, for towers and bridges, which are seen from a distance."""
    wall = _frieze(pen, rng, style, wall)
    for storey in _cells(wall, 1, max(1, round(wall.height / 5.5))):
        columns = max(1, round(wall.width / rng.uniform(2.8, 6)))
        for cell in _cells(storey, columns, 1):
            pick(rng, [niche, niche, medallion, banner, window])(pen, rng, style, cell)
        _ledge(pen, style, storey.top, wall.width)


def _clock_face(pen: Pen, rng: Generator, style: Style, wall: Box) -> None:
    clock(pen, rng, style, _frieze(pen, rng, style, wall))


def _gable(pen: Pen, rng: Generator, style: Style, wall: Box) -> None:
    field = wall.part(0.1, 0.14, 0.8, 0.8)
    panel(pen, rng, style, field, field.at((0, 1), (0.5, 0), (1, 1)))
    pen.stroke(wall.at((0, 1), (0.5, 0), (1, 1)), 0.6, style.trim)


def _roof(pen: Pen, rng: Generator, style: Style, slope: Box) -> None:
    if slope.height < 4:
        return
    for cell in _cells(slope.part(0.2, 0.5, 0.6, 0.4), max(1, round(slope.width / 5)), 1):
        if cell.width > 2 and rng.random() < 0.7:
            dormer = Box(cell.left + cell.width / 2 - 0.7, cell.top, 1.4, min(2.2, cell.height))
            pen.polygon(dormer.arched(style.arch) + 0.2, scaled(style.roof, 0.5))
            pen.polygon(dormer.arched(style.arch), style.trim)
            pen.polygon(dormer.grown(-0.25).arched(style.arch), style.glass)


def _cornice(pen: Pen, rng: Generator, style: Style, band: Box) -> None:
    for cell in _cells(band, max(1, round(band.width / rng.uniform(0.6, 1.1))), 1):
        pen.fill(cell.part(0, 0.4, 0.4, 0.6), scaled(style.trim, 0.55))


_PAINTERS: dict[str, Callable[[Pen, Generator, Style, Box], None]] = {
    "street front": _street_front,
    "storeys": _storeys,
    "monumental": _monumental,
    "clock": _clock_face,
    "gable": _gable,
    "roof": _roof,
    "cornice": _cornice,
}
