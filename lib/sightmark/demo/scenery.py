"""Sky, ground, hills and rows of houses. Each photo gets its own, so they link no two photos."""

import math
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from sightmark.demo.camera import Camera, direction
from sightmark.demo.chance import pick
from sightmark.demo.light import Light
from sightmark.demo.patterns import blocks, coloured, mixed, noise, scaled, varied
from sightmark.demo.pen import Box, Pen
from sightmark.demo.raster import Polygon, Texture, blend, draw_polygon
from sightmark.demo.styles import ROOFS, STUCCO

_UP = np.array([0.0, 0.0, 1.0])
_GROUNDS = {
    "paving": [(176, 166, 150), (150, 148, 148), (186, 160, 134)],
    "lawn": [(96, 132, 60), (120, 140, 68)],
    "water": [(72, 112, 134), (78, 116, 116)],
}


@dataclass(frozen=True)
class Stage:
    """A photo in the making."""

    canvas: np.ndarray
    camera: Camera
    light: Light
    rng: Generator

    def ground_point(self, ahead_m: float, right_m: float = 0) -> np.ndarray:
        bearing = self.camera.bearing_rad
        foot = np.multiply(self.camera.position, (1, 1, 0))
        return foot + direction(bearing) * ahead_m + direction(bearing + math.pi / 2) * right_m

    def view_width_m(self, ahead_m: float) -> float:
        return ahead_m * self.camera.width / self.camera.focal_px


def sky(rng: Generator, camera: Camera, light: Light) -> np.ndarray:
    size = camera.width // 4, camera.height // 4
    rows = np.linspace(0, camera.height, size[1]) - camera.height / 2
    elevation = camera.pitch_rad - np.arctan(rows / camera.focal_px)
    height = np.clip(elevation / max(0.12, elevation[0]), 0, 1) ** 0.7
    image = cv2.resize(
        coloured((255 * height[:, None]).astype(np.uint8), light.horizon, light.zenith),
        size,
        interpolation=cv2.INTER_NEAREST,
    )
    vapour = noise(rng, size, rng.uniform(22, 45), 1, persistence=0.55, stretch=2.2)
    cover = cv2.addWeighted(vapour, 2, vapour, 0, -2 * rng.uniform(100, 210))
    blend(image, coloured(vapour, scaled(light.clouds, 1.1), scaled(light.clouds, 0.95)), cover)
    return cv2.resize(image, (camera.width, camera.height))


def draw_ground(stage: Stage, kind: str) -> None:
    rng, size = stage.rng, (256, 256)
    grey = noise(rng, size, 4, 1, persistence=0.8)  # coarser noise would show the tile's seams
    if kind == "paving":
        slabs = blocks(rng, size, pick(rng, [(16, 8), (32, 16), (16, 16)]))
        grey = cv2.addWeighted(slabs, 0.8, grey, 0.3, -12)
    colour, side_m = varied(rng, pick(rng, _GROUNDS[kind])), rng.uniform(7, 12)
    image = coloured(grey, scaled(colour, 0.6), scaled(colour, 1.4))
    texture = Texture(image, side_m, side_m * (1 if kind == "paving" else 2), repeats=True)
    bearing, turn = stage.camera.bearing_rad, rng.uniform(-0.3, 0.3)
    right, down = direction(bearing + turn + math.pi / 2), direction(bearing + turn)
    foot, projection = stage.ground_point(0), stage.camera.matrix()
    # In bands, since a pixel's footprint grows with the square of the distance.
    for far, near in pairwise([1500, 100, 40, 22, 14, 9, 6, 1]):
        corners = [(near, -2 * near), (near, 2 * near), (far, 2 * far), (far, -2 * far)]
        outline = [stage.ground_point(*corner) - foot for corner in corners]
        band = Polygon(foot, right, down, np.array(outline) @ np.array([right, down]).T)
        draw_polygon(stage.canvas, projection, band, texture, stage.light.tint(_UP, near))


def draw_hills(stage: Stage, ahead_m: float, height_m: float) -> None:
    rng, width_m = stage.rng, 1.6 * stage.view_width_m(ahead_m)
    ridge = noise(rng, (48, 1), 12, 1.5, persistence=0.45)[0] / 255
    skyline = np.column_stack([np.linspace(0, width_m, 48), height_m * 0.55 * ridge])
    colour = varied(rng, (78, 108, 70), 12)
    woods = coloured(noise(rng, (500, 90), 24, 1.5, 0.85), scaled(colour, 0.6), scaled(colour, 1.4))
    _draw_backdrop(stage, ahead_m, Texture(woods, width_m, height_m), skyline)


def draw_houses(stage: Stage, ahead_m: float, height_m: float) -> None:
    """A terrace across the whole view, nowhere taller than `height_m`."""
    rng, width_m = stage.rng, 1.5 * stage.view_width_m(ahead_m)
    px_per_m = min(14.0, stage.camera.focal_px / ahead_m)
    size = math.ceil(width_m * px_per_m), math.ceil(height_m * px_per_m)
    pen = Pen(np.zeros((size[1], size[0], 3), np.uint8), px_per_m)
    skyline, left = [], 0.0
    while left < width_m:
        top = height_m * rng.uniform(0, 0.4)
        house = Box(left, top, rng.uniform(5, 16), height_m - top)
        skyline.append(_paint_house(pen, rng, house))
        left += house.width
    stains = coloured(noise(rng, size, 16, 2, persistence=0.9), (205, 205, 205), (255, 255, 255))
    image = cv2.multiply(pen.image, stains, scale=1 / 245)
    _draw_backdrop(stage, ahead_m, Texture(image, width_m, height_m), np.vstack(skyline))


def _paint_house(pen: Pen, rng: Generator, house: Box) -> np.ndarray:
    """Returns the line of its roof."""
    wall = scaled(mixed(pick(rng, STUCCO), (200, 190, 176), 0.5), rng.uniform(0.75, 1.05))
    eaves = rng.uniform(0.12, 0.42)
    roof = Box(house.left, 0, house.width + 0.5, house.top + eaves * house.height)
    pen.fill(house.part(0, 0, 1.05, 1.05), wall)
    pen.fill(roof, scaled(varied(rng, pick(rng, ROOFS)), rng.uniform(0.6, 1.4)))
    pen.shade(Box(house.left, roof.height, house.width, rng.uniform(0.1, 0.6)), 0.6)
    # Old houses, with windows where they were needed: even grids would all match each other.
    storey_m, glass = rng.uniform(2.5, 3.8), pick(rng, [(50, 60, 76)] * 3 + [(250, 244, 226)])
    for top in np.arange(roof.height + 0.5, house.top + house.height - 1.5, storey_m).tolist():
        left = house.left + rng.uniform(0.3, 2)
        windows = rng.uniform((0.5, 0.8, 0, 0.4, 0.15), (1.7, 2, 0.7, 2.8, 1), (8, 5))
        for width_m, height_m, drop_m, gap_m, contrast in windows.tolist():
            if left + width_m > house.left + house.width:
                break
            pen.fill(Box(left, top + drop_m, width_m, height_m), mixed(wall, glass, contrast))
            left += width_m + gap_m
    ridge = np.sort(rng.random(3)).tolist()
    return house.at((0, eaves), *((x, eaves * rng.uniform(0, 0.5)) for x in ridge), (1, eaves))


def _draw_backdrop(stage: Stage, ahead_m: float, texture: Texture, skyline: np.ndarray) -> None:
    """Stand the texture up across the view, cut off above the skyline."""
    bearing, height_m = stage.camera.bearing_rad, texture.height_m
    polygon = Polygon(
        stage.ground_point(ahead_m, -texture.width_m / 2) + _UP * height_m,
        direction(bearing + math.pi / 2),
        -_UP,
        np.vstack([skyline, [(skyline[-1, 0], height_m), (0, height_m)]]),
    )
    tint = stage.light.tint(-direction(bearing), 1.5 * ahead_m)
    draw_polygon(stage.canvas, stage.camera.matrix(), polygon, texture, tint)
