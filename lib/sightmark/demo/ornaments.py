"""The details that tell one wall from every other: carvings, mosaics, banners, signs, clocks."""

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import log_uniform, pick
from sightmark.demo.patterns import coloured, embossed, mixed, motif, scaled
from sightmark.demo.pen import Box, Pen
from sightmark.demo.styles import PAINTS, Style, random_arch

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
        tones = [pick(rng, [_GOLD, _IVORY]), pick(rng, style.paints)]
        figures, ground = tones if style.seed % 2 else tones[::-1]  # light on dark, or the reverse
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
    pen.stroke(np.vstack([outline, outline[:1]]), log_uniform(rng, 0.06, 0.24), style.finish(rng))


def niche(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    box = _hung(rng, cell)
    panel(pen, rng, style, box, box.arched(random_arch(rng)))


def medallion(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    box, mould = _hung(rng, cell.square(1.1)), style.mould("medallion")
    outline = np.roll(box.ellipse(), mould.integers(6), axis=0)[:: pick(mould, [1, 2, 3, 4, 6])]
    pen.polygon(outline + mould.uniform(0, 0.2), scaled(style.wall, 0.5))
    panel(pen, rng, style, box, outline)


def banner(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    box = _hung(rng, cell.part(0.08, 0, 0.84, 1))
    taper, hem, tip = style.mould("banner").uniform((0, 0.6, 0.1), (0.15, 0.95, 0.5)).tolist()
    outline = box.at((0, 0), (1, 0), (1 - taper, hem), (1 - tip, 1), (tip, 1), (taper, hem))
    pen.polygon(outline + rng.uniform(0.03, 0.16), scaled(style.wall, 0.5))
    pen.polygon(outline, style.finish(rng))
    margin, top, height = rng.uniform((0.08, 0.04, 0.35), (0.2, 0.2, 0.55)).tolist()
    panel(pen, rng, style, box.part(margin, top, 1 - 2 * margin, height))


def _hung(rng: Generator, cell: Box) -> Box:
    width, height, x, y = rng.uniform((0.55, 0.55, 0.3, 0.2), (0.82, 0.82, 0.7, 0.8)).tolist()
    return cell.part((1 - width) * x, (1 - height) * y, width, height)


def clock(pen: Pen, rng: Generator, style: Style, cell: Box) -> None:
    panel(pen, rng, style, cell.square(0.96))
    box = cell.square(rng.uniform(0.55, 0.85))
    side = box.width
    dial, marks = pick(rng, [(_IVORY, _IRON), (style.paints[0], _GOLD), (_IRON, _GOLD)])
    pen.polygon(box.ellipse(), marks)
    pen.polygon(box.grown(-side * rng.uniform(0.01, 0.08)).ellipse(), dial)
    rim, centre = box.grown(-side * rng.uniform(0.08, 0.14)).ellipse()[::2], box.at((0.5, 0.5))[0]
    for hour in rim:  # a numeral of its own
        pen.stroke(hour + side * rng.uniform(-0.05, 0.05, (3, 2)), side * 0.02, marks)
    boss = box.square(rng.uniform(0.3, 0.55))
    panel(pen, rng, style, boss, boss.ellipse())
    for length in (0.55, 0.85):
        pen.stroke([centre, centre + length * (rim[rng.integers(12)] - centre)], side / 25, marks)


def sign(pen: Pen, rng: Generator, box: Box) -> None:
    """A board with a made-up word."""
    paint = pick(rng, PAINTS)
    board, ink = pick(rng, [(paint, _IVORY), (_IRON, _GOLD), (_IVORY, paint), (_GOLD, _IRON)])
    pen.fill(box, board)
    region = pen.pixels(box)
    syllables = max(1, int(box.width / box.height / 1.5))
    word = "".join(pick(rng, "BCDFGHKLMNPRSTVZ") + pick(rng, "AEIOU") for _ in range(syllables))
    word, font = pick(rng, [word, word.title(), word.lower()]), pick(rng, _FONTS)
    (width, height), _ = cv2.getTextSize(word, font, 1, 1)
    scale = min(0.9 * region.shape[1] / width, 0.7 * region.shape[0] / height) * rng.uniform(0.8, 1)
    x, y = (
        rng.uniform(0.2, 0.8) * (region.shape[1] - width * scale),
        region.shape[0] + height * scale,
    )
    weight = max(1, round(scale * rng.uniform(1, 4)))
    cv2.putText(region, word, (int(x), int(y / 2)), font, scale, ink, weight, cv2.LINE_AA)
