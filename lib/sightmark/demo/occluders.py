"""Trees, people, street lamps and urns, drawn upright at their true size and place."""

import cv2
import numpy as np

from sightmark.demo.chance import pick
from sightmark.demo.patterns import Colour, coloured, embossed, mixed, motif, noise, scaled, varied
from sightmark.demo.pen import Box, Pen
from sightmark.demo.raster import blend
from sightmark.demo.scenery import Stage
from sightmark.demo.styles import PAINTS

FOLIAGE = [(74, 116, 50)] * 3 + [(104, 136, 54), (54, 96, 58), (176, 124, 48)]
_SKINS = [(232, 190, 160), (198, 146, 110), (130, 88, 62)]
_HAIR = [(40, 30, 26), (96, 64, 38), (190, 160, 104), (170, 170, 170)]
_CLOTHES = [*PAINTS, (44, 56, 84), (40, 40, 44), (128, 116, 96), (222, 220, 214), (170, 190, 210)]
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
    """Build, pose, clothes and luggage all vary, or any two people would match."""
    rng, pen = stage.rng, Pen(stage.canvas, 1)
    box = _placed(stage, ahead_m, across, (rng.uniform(0.42, 0.66), rng.uniform(1.4, 1.9)))
    if box.top > stage.camera.height:
        return
    skin, hair, trousers, coat, sleeves, extra = (
        stage.light.seen(varied(rng, pick(rng, colours), 14), ahead_m)
        for colours in (_SKINS, _HAIR, *[_CLOTHES] * 4)
    )
    neck, hip = 0.5 + rng.uniform(-0.14, 0.14), rng.uniform(0.46, 0.56)
    sleeves = pick(rng, [scaled(coat, 0.8), sleeves, skin])
    for side in (-1, 1):
        knee, foot, lift = rng.uniform((-0.05, -0.15, 0.9), (0.35, 0.55, 0.99)).tolist()
        leg = (0.5 + side * 0.13, hip), (0.5 + side * knee, 0.74), (0.5 + side * foot, lift)
        pen.stroke(box.at(*leg), box.width * rng.uniform(0.17, 0.3), trousers)
    shoulder, flare, hem = rng.uniform((0.22, 0.2, hip), (0.36, 0.46, 0.8)).tolist()
    left, right = (neck - shoulder, rng.uniform(0.16, 0.23)), (neck + shoulder, 0.19)
    torso = box.at((neck, 0.13), right, (0.5 + flare, hem), (0.5 - flare, hem - 0.03), left)
    pen.polygon(torso, coat)
    folds = rng.uniform((0.28, 0.17), (0.72, hem - 0.04), (rng.integers(2, 6), 2))
    pen.stroke(box.at(*folds), box.width * rng.uniform(0.05, 0.16), mixed(coat, extra, 0.7))
    for side, (x, y) in ((-1, left), (1, right)):
        elbow = x + side * rng.uniform(-0.05, 0.3), y + rng.uniform(0.08, 0.17)
        hand = elbow[0] + side * rng.uniform(-0.4, 0.25), elbow[1] + rng.uniform(-0.12, 0.16)
        pen.stroke(box.at((x, y + 0.02), elbow, hand), box.width * rng.uniform(0.11, 0.18), sleeves)
        if rng.random() < 0.3:
            bag = rng.uniform((0.2, 0.07), (0.45, 0.2)).tolist()
            pen.fill(box.part(hand[0] - 0.15, hand[1], *bag), extra)
    pen.polygon(box.part(neck - 0.16, 0.02, 0.32, 0.13).ellipse(), skin)
    width, height, turn = rng.uniform((0.3, 0.05, 0.3), (0.55, 0.16, 0.7)).tolist()
    pen.polygon(box.part(neck - turn * width, 0, width, height).ellipse(), hair)


def draw_lamp(stage: Stage, ahead_m: float, across: float) -> None:
    rng, pen = stage.rng, Pen(stage.canvas, 1)
    box = _placed(stage, ahead_m, across, (rng.uniform(0.35, 0.6), rng.uniform(4, 5.5)))
    iron = stage.light.seen((36, 42, 42), ahead_m)
    neck, cap, top, bottom = rng.uniform((0.1, 0.01, 0.1, 0.1), (0.24, 0.07, 0.6, 0.5)).tolist()
    x = 0.5 + pick(rng, [0, rng.uniform(-1.5, 1.5)])  # on the post, or on a bracket
    pen.stroke(box.at((0.5, 1), (0.5, neck + 0.1), (x, neck)), box.width * 0.18, iron)
    glass = box.at((x - top, cap), (x + top, cap), (x + bottom, neck), (x - bottom, neck))
    pen.polygon(glass, scaled((240, 228, 190), rng.uniform(0.4, 1)))
    pen.polygon(box.at((x - top - 0.1, cap), (x, 0), (x + top + 0.1, cap)), iron)


def draw_urn(stage: Stage, ahead_m: float, across: float) -> None:
    """A glazed garden urn, turned and carved like no other."""
    rng = stage.rng
    box = _placed(stage, ahead_m, across, (rng.uniform(0.8, 1.3), rng.uniform(1.1, 1.6)))
    region = Pen(stage.canvas, 1).pixels(box)
    height, width = region.shape[:2]
    if min(height, width) < 4:
        return
    rings = rng.uniform((0.4, 0.25, 0.7, 0.7, 0.4, 0.2, 0.35), (0.7, 0.6, 0.9, 0.9, 0.8, 0.4, 0.6))
    radius = cv2.resize(rings[:, None], (1, height), interpolation=cv2.INTER_CUBIC)
    outwards = np.abs(np.linspace(-1, 1, width)) / radius
    relief = embossed(motif(rng, (width, height), box.width / rng.uniform(14, 30)))
    grey = (relief * (1 - 0.6 * outwards.clip(0, 1) ** 2)).astype(np.uint8)
    dark, light = (stage.light.seen(c, ahead_m) for c in (pick(rng, PAINTS), (250, 244, 226)))
    mask = ((1 - outwards) * 64 * width).clip(0, 255).astype(np.uint8)
    blend(region, coloured(grey, scaled(dark, 0.6), light), mask)
