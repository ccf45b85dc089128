"""The details that tell one wall from every other: carvings, mosaics, banners, signs, clocks."""

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import pick
from sightmark.demo.patterns import coloured, embossed, mixed, motif, scaled
from sightmark.demo.pen import Box, Pen
from sightmark.demo.styles import PAINTS, Style

_GOLD, _IVORY, _IRON = (232, 196, 110), (240, 234, 216), (38, 36, 40)
_FONTS = [cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_SCRIPT_COMPLEX]
_TWO_TONES = (128 + 127 * np.tanh((np.arange(256) - 140) / 9)).astype(np.uint8)


def panel(
    pen: Pen, rng: Generator, style: Style, box: Box, outline: np.ndarray | None = None
) -> None:
    """A carving or a mosaic that fills the box, or only a convex outline within it."""
    region = pen.pixels(box)
    height, width = region.shape[:2]
    if min(height, width) < 3:
        return
    # Large panels have large figures, which is what a distant camera can still tell apart.
    grain_m = style.grain_m * max(1.0, min(box.width, box.height)) ** 0.6
    heights = motif(rng, (width, height), grain_m * pen.px_per_m)
    if rng.random() < style.painted_share:
        figures, ground = pick(rng, [_GOLD, _IVORY]), pick(rng, style.paints)
        picture = coloured(cv2.LUT(heights, _TWO_TONES), ground, figures)
    else:
        stone = mixed(style.wall, _IVORY, 0.45)
        picture = coloured(embossed(heights), scaled(style.wall, 0.25), scaled(stone, 1.2))
    if outline is None:
        region[:] = picture
        return
    stencil = Pen(np.zeros((height, width), np.uint8), pen.px_per_m)
    stencil.polygon(outline - (box.left, box.top), (255,))
    cv2.copyTo(picture, stencil.image, region)
    pen.stroke(np.vstack([outline, outline[:1]]), 0.12, style.trim)


def niche(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    box = cell.part(0.16, 0.12, 0.68, rng.uniform(0.55, 0.78))
    panel(pen, rng, style, box, box.arched(style.arch))


def medallion(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    side = min(cell.width, cell.height) * rng.uniform(0.6, 0.82)
    box = Box(cell.left + (cell.width - side) / 2, cell.top + (cell.height - side) / 2, side, side)
    pen.polygon(box.ellipse() + 0.16, scaled(style.wall, 0.5))
    panel(pen, rng, style, box, box.ellipse())


def banner(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    box = cell.part(0.22, 0.08, 0.56, rng.uniform(0.6, 0.85))
    outline = box.at((0, 0), (1, 0), (1, 0.8), (0.5, 1), (0, 0.8))
    pen.polygon(outline + 0.12, scaled(style.wall, 0.5))
    pen.polygon(outline, pick(rng, style.paints))
    emblem = box.part(0.12, rng.uniform(0.08, 0.3), 0.76, 0.45)
    panel(pen, rng, style, emblem)


def clock(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    side = min(cell.width, cell.height) * 0.8
    box = Box(cell.left + (cell.width - side) / 2, cell.top + (cell.height - side) / 2, side, side)
    panel(pen, rng, style, box.grown(side * 0.1))
    dial, marks = pick(rng, [(_IVORY, _IRON), (style.paints[0], _GOLD), (_IRON, _GOLD)])
    pen.polygon(box.ellipse(), marks)
    pen.polygon(box.grown(-side * 0.04).ellipse(), dial)
    rim, centre = box.grown(-side * 0.09).ellipse()[::2], box.at((0.5, 0.5))[0]
    for hour in rim:
        pen.stroke([hour, hour + 0.2 * (centre - hour)], side * 0.03, marks)
    for length in (0.55, 0.85):
        pen.stroke([centre, centre + length * (rim[rng.integers(12)] - centre)], side / 25, marks)


def sign(pen: Pen, rng: Generator, box: Box) -> None:
    """A board with a made-up word."""
    paint = pick(rng, PAINTS)
    board, ink = pick(rng, [(paint, _IVORY), (_IRON, _GOLD), (_IVORY, paint)])
    pen.fill(box, board)
    region = pen.pixels(box)
    syllables = max(1, int(box.width / box.height / 1.5))
    word = "".join(pick(rng, "BCDFGHKLMNPRSTVZ") + pick(rng, "AEIOU") for _ in range(syllables))
    font = pick(rng, _FONTS)
    (width, height), _ = cv2.getTextSize(word, font, 1, 1)
    scale = min(0.9 * region.shape[1] / width, 0.7 * region.shape[0] / height)
    origin = int(region.shape[1] - width * scale) // 2, int(region.shape[0] + height * scale) // 2
    cv2.putText(region, word, origin, font, scale, ink, max(1, round(scale * 2)), cv2.LINE_AA)
