"""Trees, people and street lamps, drawn upright at their true size and place."""

import cv2
import numpy as np

from sightmark.demo.chance import pick
from sightmark.demo.patterns import Colour, coloured, noise, scaled, varied
from sightmark.demo.pen import Box, Pen
from sightmark.demo.raster import blend
from sightmark.demo.scenery import Stage
from sightmark.demo.styles import PAINTS

FOLIAGE = [(74, 116, 50)] * 3 + [(104, 136, 54), (54, 96, 58), (176, 124, 48)]
_SKINS = [(232, 190, 160), (198, 146, 110), (130, 88, 62)]
_HAIR = [(40, 30, 26), (96, 64, 38), (190, 160, 104), (170, 170, 170)]
_TROUSERS = [(44, 56, 84), (40, 40, 44), (128, 116, 96)]
_LEAF_LIGHT = np.array([[0, -0.9, 0], [-0.4, 0.5, 0.4], [0, 0.9, 0]], np.float32)


def _placed(stage: Stage, ahead_m: float, across: float, size_m: tuple[float, float]) -> Box:
    """The pixels of an upright thing; `across` runs from -0.5 to 0.5 over the view."""
    foot = stage.ground_point(ahead_m, across * stage.view_width_m(ahead_m))
    (x, bottom, _), (_, top, _) = stage.camera.project(foot + np.outer([0, size_m[1]], [0, 0, 1]))
    width = (bottom - top) * size_m[0] / size_m[1]
    return Box(float(x - width / 2), float(top), float(width), float(bottom - top))


def draw_tree(stage: Stage, ahead_m: float, across: float, height_m: float, leaves: Colour) -> None:
    rng, pen = stage.rng, Pen(stage.canvas, 1)
    box = _placed(stage, ahead_m, across, (height_m * rng.uniform(0.65, 1), height_m))
    trunk = box.at((0.47, 1), (0.49, 0.5), (0.52, 0.5), (0.53, 1))
    pen.polygon(trunk, stage.light.seen((66, 52, 42), ahead_m))
    crown = box.part(0, 0, 1, 0.88)
    region = pen.pixels(crown)
    height, width = region.shape[:2]
    if min(height, width) < 4:
        return
    # Only the part of the crown that is in the frame is made.
    x = (np.arange(width, dtype=np.float32) + max(0, -crown.left)) * 2 / crown.width - 1
    y = (np.arange(height, dtype=np.float32) + max(0, -crown.top)) * 2 / crown.height - 1
    from_centre = cv2.convertScaleAbs((x * x)[None] + (y * y)[:, None], alpha=200)
    leaf_px = max(1.5, crown.width / 110)
    clumps = noise(rng, (width, height), max(leaf_px, crown.width / 7), leaf_px, persistence=0.85)
    mask = cv2.addWeighted(clumps, 5, from_centre, -12, 1100)
    grey = cv2.addWeighted(
        cv2.filter2D(clumps, -1, _LEAF_LIGHT, delta=75), 1, from_centre, 0.1, -10
    )
    colour = stage.light.seen(varied(rng, leaves), ahead_m)
    blend(region, coloured(grey, stage.light.seen((4, 12, 10), ahead_m), scaled(colour, 1.8)), mask)


def draw_person(stage: Stage, ahead_m: float, across: float) -> None:
    rng, pen = stage.rng, Pen(stage.canvas, 1)
    box = _placed(stage, ahead_m, across, (rng.uniform(0.46, 0.58), rng.uniform(1.55, 1.9)))
    if box.top > stage.camera.height:
        return
    skin, hair, trousers, coat = (
        stage.light.seen(varied(rng, pick(rng, colours), 14), ahead_m)
        for colours in (_SKINS, _HAIR, _TROUSERS, [*PAINTS, (222, 220, 214)])
    )
    for side in (-1, 1):
        stride, swing = rng.uniform(0.08, 0.34), rng.uniform(0.38, 0.56)
        leg = box.at((0.5 + side * 0.16, 0.52), (0.5 + side * stride, 0.98))
        pen.stroke(leg, box.width * 0.26, trousers)
        arm = box.at((0.5 + side * 0.32, 0.21), (0.5 + side * swing, 0.48))
        pen.stroke(arm, box.width * 0.17, scaled(coat, 0.8))
    hem = rng.uniform(0.52, 0.68)
    pen.polygon(box.at((0.5, 0.14), (0.84, 0.19), (0.8, hem), (0.2, hem), (0.16, 0.19)), coat)
    pen.polygon(box.part(0.33, 0.02, 0.34, 0.13).ellipse(), skin)
    pen.polygon(box.part(0.31, 0, 0.38, rng.uniform(0.06, 0.15)).ellipse(), hair)


def draw_lamp(stage: Stage, ahead_m: float, across: float) -> None:
    rng, pen = stage.rng, Pen(stage.canvas, 1)
    box = _placed(stage, ahead_m, across, (rng.uniform(0.35, 0.6), rng.uniform(4, 5.5)))
    iron, neck = stage.light.seen((36, 42, 42), ahead_m), rng.uniform(0.12, 0.18)
    pen.polygon(box.at((0.44, neck), (0.56, neck), (0.66, 1), (0.34, 1)), iron)
    pen.polygon(box.at((0.08, 0.05), (0.92, 0.05), (0.7, neck), (0.3, neck)), (240, 228, 190))
    pen.polygon(box.at((0, 0.05), (0.5, 0), (1, 0.05)), iron)
