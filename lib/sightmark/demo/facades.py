"""The textures of walls and roofs, each a pure function of its description."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import log_uniform, pick
from sightmark.demo.ornaments import banner, clock, medallion, niche, panel
from sightmark.demo.patterns import blocks, coloured, noise, scaled
from sightmark.demo.pen import Box, Pen
from sightmark.demo.raster import Texture
from sightmark.demo.styles import Style, random_arch
from sightmark.demo.windows import door, window

_ORNAMENTED_SHARE = 0.3  # of the bays; the others have windows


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


def _uneven_cells(rng: Generator, box: Box, width_m: float) -> list[Box]:
    """A row of cells of three widths in no order, so that no two walls share a rhythm."""
    widths = rng.choice([0.8, 1, 1.25], max(1, round(box.width / width_m)))
    edges = [0.0, *(np.cumsum(widths) / widths.sum()).tolist()]
    return [box.part(left, 0, right - left, 1) for left, right in pairwise(edges)]


def _ledge(pen: Pen, style: Style, top: float, width: float) -> None:
    mould = style.mould("ledge")
    thickness, shadow, shade = mould.uniform((0.08, 0.04, 0.5), (0.36, 0.2, 0.85)).tolist()
    pen.fill(Box(0, top - thickness / 2, width, thickness), style.trim)
    pen.shade(Box(0, top + thickness / 2, width, shadow), shade)


def _frieze(pen: Pen, rng: Generator, style: Style, wall: Box) -> Box:
    """Paint a band of panels along the top, and return the wall below it."""
    mould = style.mould("frieze")
    top, height, gap, length = mould.uniform((0.1, 0.9, 0, 1.8), (0.4, 1.5, 0.16, 5)).tolist()
    for cell in _uneven_cells(rng, Box(0, top, wall.width, height), length):
        panel(pen, rng, style, cell.grown(-gap))
    pen.shade(Box(0, 0, wall.width, mould.uniform(0.15, 0.5)), 0.65)
    return Box(0, top + height + 0.1, wall.width, wall.height - top - height - 0.1)


def _storeys(pen: Pen, rng: Generator, style: Style, wall: Box, doors: bool = False) -> None:
    wall = _frieze(pen, rng, style, wall)
    bays = _uneven_cells(rng, wall, style.bay_m)
    rows = max(1, round(wall.height / style.storey_m))
    for bay in bays:
        for row, cell in enumerate(_cells(bay, 1, rows), start=1):
            if style.material == "timber":
                _framing(pen, rng, style, cell)
            if doors and row == rows and rng.random() < 0.45:
                door(pen, rng, style, cell)
            elif rng.random() < _ORNAMENTED_SHARE:
                pick(rng, [niche, medallion, banner])(pen, rng, style, cell)
            else:
                window(pen, rng, style, cell)
    mould = style.mould("pilaster")
    if style.material != "timber" and mould.random() < 0.6:
        half, shadow, shade = mould.uniform((0.08, 0.04, 0.75), (0.3, 0.14, 1.25)).tolist()
        for left in [*(bay.left for bay in bays), wall.width]:
            pen.shade(Box(left - half, wall.top, 2 * half, wall.height), shade)
            pen.shade(Box(left + half, wall.top, shadow, wall.height), 0.66)
    for storey in _cells(wall, 1, rows):
        _ledge(pen, style, storey.top, wall.width)


def _street_front(pen: Pen, rng: Generator, style: Style, wall: Box) -> None:
    _storeys(pen, rng, style, wall, doors=True)
    pen.shade(Box(0, wall.height - 0.5, wall.width, 0.5), 0.7)


def _framing(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    """A post, and on each side of it one of the building's three patterns of braces."""
    mould = style.mould("framing")
    post_m, brace_m = log_uniform(mould, 0.1, 0.36), log_uniform(mould, 0.07, 0.22)
    patterns = mould.random((3, mould.integers(2, 5), 3, 2))
    patterns[:, :, 0, 0] = 0  # a brace starts at the post
    patterns[:, :, 2, 1] = patterns[:, :, 2, 1].round()  # and ends at a beam
    patterns[:, :, 1] = 0.4 * patterns[:, :, 1] + 0.3 * (patterns[:, :, 0] + patterns[:, :, 2])
    reach = mould.uniform(0.22, 0.42)
    pen.fill(Box(cell.left - post_m / 2, cell.top, post_m, cell.height), style.trim)
    for side in (cell.part(0, 0, reach, 1), cell.part(1, 0, -reach, 1)):
        for brace in patterns[rng.integers(3)]:
            pen.stroke(side.at(*brace), brace_m, style.trim)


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
    size = rng.uniform(0.6, 0.86)
    field = wall.part((1 - size) / 2, (1 - size) * rng.uniform(0.6, 0.9), size, size)
    panel(pen, rng, style, field, field.at((0, 1), (0.5, 0), (1, 1)))
    pen.stroke(wall.at((0, 1), (0.5, 0), (1, 1)), rng.uniform(0.25, 0.9), style.trim)


def _roof(pen: Pen, rng: Generator, style: Style, slope: Box) -> None:
    if slope.height < 4:
        return
    mould = style.mould("dormer")
    width, height, frame_m = mould.uniform((0.9, 1.2, 0.1), (2, 2.4, 0.35)).tolist()
    arch, frame = random_arch(mould), style.finish(mould)
    for cell in _uneven_cells(rng, slope.part(0.2, rng.uniform(0.35, 0.55), 0.6, 0.4), 3):
        if cell.width > 2 and rng.random() < 0.7:
            dormer = Box(cell.left + (cell.width - width) / 2, cell.top, width, height)
            pen.polygon(dormer.arched(arch) + 0.2, scaled(style.roof, 0.5))
            pen.polygon(dormer.arched(arch), frame)
            pen.polygon(dormer.grown(-frame_m).arched(arch), style.glass)


def _cornice(pen: Pen, rng: Generator, style: Style, band: Box) -> None:
    """Teeth of three shapes in no order: an even row would fit any other building's."""
    mould = style.mould("cornice")
    ground, teeth = style.trim, scaled(style.trim, 0.55 if sum(style.trim) > 450 else 1.8)
    if mould.random() < 0.5:
        ground, teeth = teeth, ground
    pen.fill(band, ground)
    shapes = mould.uniform((0, 0.05), (0.9, 1), (3, mould.integers(2, 5), 2))
    thickness_m = log_uniform(mould, 0.08, 0.24)
    for cell in _uneven_cells(rng, band, log_uniform(mould, 0.5, 1.5)):
        pen.stroke(cell.at(*shapes[rng.integers(3)]), thickness_m, teeth)


_PAINTERS: dict[str, Callable[[Pen, Generator, Style, Box], None]] = {
    "street front": _street_front,
    "storeys": _storeys,
    "monumental": _monumental,
    "clock": _clock_face,
    "gable": _gable,
    "roof": _roof,
    "cornice": _cornice,
}
