"""A design set down in the world, as faces in the order to paint them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sightmark.demo.camera import direction
from sightmark.demo.chance import new_seed
from sightmark.demo.facades import Surface
from sightmark.demo.massing import Design, Extent, Massing, Tier, massing_of
from sightmark.demo.pen import Box
from sightmark.demo.raster import Polygon

# As fine as the closest photos of each form need.
_PX_PER_M = {"building": 32, "house": 24, "bridge": 20, "tower": 16}
_UP = np.array([0.0, 0.0, 1.0])
_CUT = math.tan(math.pi / 8)
_CORNERS: dict[int, list[tuple[float, float]]] = {
    4: [(-1, -1), (1, -1), (1, 1), (-1, 1)],
    8: [
        *[(-_CUT, -1), (_CUT, -1), (1, -_CUT), (1, _CUT)],
        *[(_CUT, 1), (-_CUT, 1), (-1, _CUT), (-1, -_CUT)],
    ],
}


@dataclass(frozen=True)
class Building:
    design: Design
    east_m: float
    north_m: float
    front_rad: float  # the bearing that its front faces

    @property
    def massing(self) -> Massing:
        return massing_of(self.design)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.east_m, self.north_m, 0.0])

    @property
    def axes(self) -> np.ndarray:
        """Rows: rightwards along the front as seen from outside, and from front to back."""
        return np.array([direction(self.front_rad - math.pi / 2), -direction(self.front_rad)])


@dataclass(frozen=True)
class Face:
    polygon: Polygon
    normal: np.ndarray
    surface: Surface
    brightness: float = 1.0


def visible_faces(building: Building, eye: np.ndarray) -> Iterator[Face]:
    """The faces turned to an eye near the ground, the hindmost first."""
    along = float(building.axes[0] @ (eye - building.centre))
    stacks = sorted(_stacks(building), key=lambda s: -max(s[0] - along, along - s[1]))
    for _, _, faces in stacks:
        yield from (f for f in reversed(faces) if f.normal @ (eye - f.polygon.corner) > 0)


@lru_cache(maxsize=8)
def _stacks(building: Building) -> list[tuple[float, float, list[Face]]]:
    """Where each stack starts and ends along the row, and its faces from the ground up."""
    design, massing, axes = building.design, building.massing, building.axes
    rng = np.random.default_rng([design.seed, 1])
    stacks, start = [], -massing.length_m / 2
    for stack in massing.stacks:
        end = start + stack[0].bottom[0]
        faces: list[Face] = []
        base = building.centre + axes[0] * (start + end) / 2
        for tier in stack:
            seeds = [new_seed(rng) for _ in range(tier.sides)]
            # Like real ones, towers and domes show the same face to every side.
            if design.form == "tower" or tier.sides == 8:
                seeds = seeds[:1] * tier.sides
            elif design.form == "bridge":  # and bridges the same upstream as downstream
                seeds = seeds[:2] * 2
            faces += _tier_faces(building, tier, base, axes, seeds)
            base = base + _UP * tier.height_m
        stacks.append((start, end, faces))
        start = end
    return stacks


def _tier_faces(
    building: Building, tier: Tier, base: np.ndarray, axes: np.ndarray, seeds: list[int]
) -> Iterator[Face]:
    def ring(extent: Extent) -> np.ndarray:
        return base + np.multiply(_CORNERS[tier.sides], extent) / 2 @ axes

    style, px_per_m = building.massing.style, _PX_PER_M[building.design.form]
    bottom, top = ring(tier.bottom), ring(tier.top) + _UP * tier.height_m
    for side, seed in enumerate(seeds):
        low, high = bottom[side] - bottom[side - 1], top[side] - top[side - 1]
        slope = bottom[side - 1] + low / 2 - top[side - 1] - high / 2
        low_m, high_m, height = math.hypot(*low), math.hypot(*high), math.hypot(*slope)
        width, right, down = max(low_m, high_m), low / low_m, slope / height
        corner = top[side - 1] + high / 2 - right * width / 2
        normal = down[[1, 2, 0]] * right[[2, 0, 1]] - down[[2, 0, 1]] * right[[1, 2, 0]]
        outline = np.array(
            [(-low_m, 2 * height), (-high_m, 0), (high_m, 0), (low_m, 2 * height)]
        ) / 2 + (width / 2, 0)
        role = tier.role
        if role == "roof" and abs(normal[2]) < 1e-6:
            role = "gable"
        elif role == "arch":
            if side % 2 == 0:  # the ends, which the piers cover
                continue
            role = "monumental"
            span = style.arch._replace(rise=max(0.6, style.arch.rise))
            margin, deck = style.mould("span").uniform((0.02, 0.3), (0.14, 0.52)).tolist()
            opening = (
                Box(0, 0, width, height).part(margin, deck, 1 - 2 * margin, 1 - deck).arched(span)
            )
            outline = np.vstack([outline, opening[::-1]])
        surface = Surface(role, style, seed, round(width, 2), round(height, 2), px_per_m)
        polygon = Polygon(corner, right, down, outline)
        yield Face(polygon, normal, surface)
        if tier.role == "arch":  # the far wall, seen dimly through the arch, passes for its vault
            far_wall = Polygon(corner - normal * tier.bottom[1], right, down, outline)
            yield Face(far_wall, normal, surface, brightness=0.3)
