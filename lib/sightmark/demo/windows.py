"""Windows, which repeat all over a building, and doors."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import pick
from sightmark.demo.ornaments import panel, sign
from sightmark.demo.patterns import mixed, scaled
from sightmark.demo.pen import Box, Pen
from sightmark.demo.styles import Style

_CURTAINS = [(226, 220, 204), (150, 176, 200), (214, 180, 116), (120, 140, 160)]
_SHADOW = (0, 0, 0, 110)


def window(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    """The building's one window, with this one's own curtain and the panel below its sill."""
    opening = _opening(style, cell)
    pen.polygon(opening.arched(style.arch), scaled(style.glass, rng.uniform(0.6, 1.5)))
    if rng.random() < 0.55:
        share, curtain = rng.uniform(0.25, 0.55), pick(rng, _CURTAINS)
        drawn = pick(rng, [(0, 0.4, share, 0.6), (1 - share, 0.4, share, 0.6), (0, 0.4, 1, share)])
        pen.fill(opening.part(*drawn), mixed(style.glass, curtain, rng.uniform(0.4, 0.9)))
    panel(pen, rng, style, cell.part(0.16, 0.78, 0.68, 0.17))
    region = pen.pixels(cell)
    colours, transparency = _joinery(style, region.shape[1], region.shape[0], pen.px_per_m)
    cv2.add(cv2.multiply(region, transparency, scale=1 / 255), colours, dst=region)


def door(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    box = cell.part(0.18, 0.3, 0.64, 0.7)
    pen.polygon(box.grown(0.2).arched(style.arch), style.trim)
    pen.polygon(box.arched(style.arch), scaled(pick(rng, style.paints), rng.uniform(0.4, 0.8)))
    for left in (0.12, 0.56):
        panel(pen, rng, style, box.part(left, 0.36, 0.32, rng.uniform(0.2, 0.5)))
    sign(pen, rng, cell.part(0.05, 0.08, 0.9, 0.15))


def _opening(style: Style, cell: Box) -> Box:
    width, height = style.window_share
    return cell.part((1 - width) / 2, 0.72 - height, width, height)


@lru_cache(maxsize=16)
def _joinery(style: Style, width: int, height: int, px_per_m: float) -> tuple[np.ndarray, ...]:
    """A window's frame and dressing: its premultiplied colours, and its transparency."""
    pen = Pen(np.zeros((height, width, 4), np.uint8), px_per_m)
    box = _opening(style, Box(0, 0, width / px_per_m, height / px_per_m))
    trim, paint = (*style.trim, 255), (*style.paints[0], 255)
    outline = box.grown(0.06).arched(style.arch)
    pen.stroke(outline + 0.1, 0.16, _SHADOW)
    columns, rows = style.panes
    for column in range(1, columns):
        pen.fill(Box(box.left + box.width * column / columns, box.top, 0.06, box.height), trim)
    for row in range(1, rows):
        pen.fill(Box(box.left, box.top + box.height * row / rows, box.width, 0.06), trim)
    pen.stroke(outline, 0.14, trim)
    pen.fill(box.part(-0.1, 1.05, 1.28, 0.06), _SHADOW)
    pen.fill(box.part(-0.14, 1, 1.28, 0.06), trim)
    match style.window_dressing:
        case "shutters":
            for left in (-0.42, 1.1):
                pen.fill(box.part(left, 0.12, 0.32, 0.86), paint)
        case "pediment":
            pen.fill(box.part(-0.15, -0.08, 1.35, 0.05), _SHADOW)
            pen.polygon(box.at((-0.2, -0.08), (0.5, -0.26), (1.2, -0.08)), trim)
        case "keystone":
            pen.polygon(box.at((0.36, -0.18), (0.64, -0.18), (0.57, 0.04), (0.43, 0.04)), trim)
        case "quoins":
            for top in (0.3, 0.55, 0.8):
                for left in (-0.28, 1.03):
                    pen.fill(box.part(left, top, 0.25, 0.12), trim)
        case "balcony":
            pen.fill(box.part(-0.2, 0.72, 1.4, 0.03), paint)
            for left in np.linspace(-0.2, 1.16, 8):
                pen.fill(box.part(left, 0.72, 0.04, 0.3), paint)
    transparency = cv2.cvtColor(255 - pen.image[..., 3], cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(pen.image, cv2.COLOR_RGBA2RGB), transparency
