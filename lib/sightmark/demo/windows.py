"""Windows, which repeat all over a building, and doors."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import log_uniform, pick
from sightmark.demo.ornaments import panel, sign
from sightmark.demo.patterns import Colour, mixed, scaled
from sightmark.demo.pen import Box, Pen
from sightmark.demo.styles import Style, random_arch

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
    width, top, height = rng.uniform((0.45, 0.76, 0.13), (0.85, 0.8, 0.19)).tolist()
    panel(pen, rng, style, cell.part((1 - width) / 2, top, width, height))
    region = pen.pixels(cell)
    colours, transparency = _joinery(style, region.shape[1], region.shape[0], pen.px_per_m)
    cv2.add(cv2.multiply(region, transparency, scale=1 / 255), colours, dst=region)


def door(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    """A shop front. Every shopkeeper has had their own made."""
    width, height, place = rng.uniform((0.4, 0.5, 0.2), (0.78, 0.72, 0.8)).tolist()
    box, arch = cell.part((1 - width) * place, 1 - height, width, height), random_arch(rng)
    surround = box.grown(log_uniform(rng, 0.06, 0.35))
    pen.polygon(surround.arched(arch), style.finish(rng))
    pen.polygon(box.arched(arch), scaled(style.finish(rng), rng.uniform(0.4, 0.9)))
    leaves, top = int(rng.integers(1, 4)), rng.uniform(0.25, 0.5)
    for leaf in range(leaves):
        margin, tall = rng.uniform(0.08, 0.25), rng.uniform(0.2, 0.9 - top)
        light = box.part((leaf + margin) / leaves, top, (1 - 2 * margin) / leaves, tall)
        panel(pen, rng, style, light)
    width, tall, place, up = rng.uniform((0.5, 0.1, 0, 0.1), (0.92, 0.2, 1, 0.8)).tolist()
    sign(pen, rng, cell.part((1 - width) * place, (1 - height - tall) * up, width, tall))


def _opening(style: Style, cell: Box) -> Box:
    width, height, sill = _proportions(style)
    return cell.part((1 - width) / 2, sill - height, width, height)


@lru_cache(maxsize=16)
def _proportions(style: Style) -> list[float]:
    return list(style.mould("opening").uniform((0.28, 0.34, 0.66), (0.58, 0.54, 0.73)).tolist())


@lru_cache(maxsize=32)
def _joinery(style: Style, width: int, height: int, px_per_m: float) -> tuple[np.ndarray, ...]:
    """A window's frame and dressing: its premultiplied colours, and its transparency."""
    pen = Pen(np.zeros((height, width, 4), np.uint8), px_per_m)
    box = _opening(style, Box(0, 0, width / px_per_m, height / px_per_m))
    rng = style.mould("window")
    frame, bars, dressing = ((*style.finish(rng), 255) for _ in range(3))
    frame_m, bar_m = log_uniform(rng, 0.07, 0.3), log_uniform(rng, 0.04, 0.12)
    outline = box.grown(frame_m / 2).arched(style.arch)
    pen.stroke(outline + rng.uniform(0.04, 0.14), frame_m, _SHADOW)
    _glazing_bars(pen, rng, box, bar_m, bars)
    pen.stroke(outline, frame_m, frame)
    reach, thickness = rng.uniform((0, 0.03), (0.3, 0.1)).tolist()
    sill = box.part(-reach, 1, 1 + 2 * reach, thickness)
    pen.fill(sill.part(0.03, 0.8, 1, 1), _SHADOW)
    pen.fill(sill, frame)
    for dress in rng.permutation(len(_DRESSINGS))[:2].tolist():
        _DRESSINGS[dress](pen, rng, box, dressing)
    transparency = cv2.cvtColor(255 - pen.image[..., 3], cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(pen.image, cv2.COLOR_RGBA2RGB), transparency


def _glazing_bars(pen: Pen, rng: Generator, box: Box, bar_m: float, colour: Colour) -> None:
    transom = rng.uniform(0.2, 0.6)
    for top in [transom, *rng.uniform(transom, 0.95, rng.integers(0, 3)).tolist()]:
        pen.stroke(box.at((0, top), (1, top)), bar_m, colour)
    mullion, fan = pick(rng, [0.5, rng.uniform(0.15, 0.42)]), rng.uniform(0.25, 0.5)
    _mirrored(pen, box, [(mullion, 1), (mullion, transom), (fan, 0.06)], bar_m, colour)


def _mirrored(
    pen: Pen, box: Box, path: list[tuple[float, float]], width_m: float, colour: Colour
) -> None:
    pen.stroke(box.at(*path), width_m, colour)
    pen.stroke(box.at(*((1 - x, y) for x, y in path)), width_m, colour)


def _shutters(pen: Pen, rng: Generator, box: Box, colour: Colour) -> None:
    width, top, gap, slant = rng.uniform((0.16, 0, 0.04, -0.15), (0.36, 0.4, 0.14, 0.2)).tolist()
    hole = rng.uniform((0.2, 0.15, 0.3, 0.08), (0.4, 0.6, 0.5, 0.3)).tolist()
    for inner, outer in ((-gap, -gap - width), (1 + gap, 1 + gap + width)):
        pen.polygon(box.at((inner, top), (outer, top + slant), (outer, 1), (inner, 1)), colour)
        leaf = box.part(min(inner, outer), top, width, 1 - top)
        pen.polygon(leaf.part(*hole).ellipse(), _SHADOW)


def _hood(pen: Pen, rng: Generator, box: Box, colour: Colour) -> None:
    across = np.linspace(rng.uniform(-0.35, 0.1), 0.5, rng.integers(3, 6)).tolist()
    path = [(x, rng.uniform(-0.26, -0.04)) for x in across]
    _mirrored(pen, box, path, log_uniform(rng, 0.08, 0.26), colour)


def _quoins(pen: Pen, rng: Generator, box: Box, colour: Colour) -> None:
    for top in rng.uniform(0.05, 0.9, rng.integers(2, 6)).tolist():
        width, height = rng.uniform((0.12, 0.05), (0.38, 0.16)).tolist()
        for left in (-width - 0.03, 1.03):
            pen.fill(box.part(left, top, width, height), colour)


def _balcony(pen: Pen, rng: Generator, box: Box, colour: Colour) -> None:
    reach, height, bar_m = rng.uniform((0, 0.2, 0.04), (0.35, 0.42, 0.1)).tolist()
    railing = box.part(-reach, 1 - height, 1 + 2 * reach, height)
    pen.stroke(railing.at((0, 1), (0, 0), (1, 0), (1, 1)), bar_m, colour)
    scroll = [(rng.uniform(0, 0.5), y) for y in (0, rng.random(), 1, rng.random(), 0, 1)]
    _mirrored(pen, railing, scroll, bar_m, colour)


_DRESSINGS = [_shutters, _hood, _quoins, _balcony]
