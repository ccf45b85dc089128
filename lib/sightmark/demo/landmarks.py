"""Which landmarks a city has, and where they stand."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from sightmark.demo.buildings import Building
from sightmark.demo.camera import direction
from sightmark.demo.chance import new_seed, pick
from sightmark.demo.massing import Design, massing_of
from sightmark.demo.names import Name, place_name, proper_names

# The kinds, by falling popularity; a large city repeats them.
_KINDS = ["building", "tower", "neighbour", "neighbour", "bridge", "building", "tower", "building"]
_MATERIALS = ["stone", "brick", "stucco", "brick", "stone", "timber", "stone", "stucco", "brick"]
_SPIRAL_M = 330  # puts sites about 550 m apart
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_NEIGHBOUR_GAP_M = 28
_LOOK_ALIKE_DISTANCE_M = 4000


@dataclass(frozen=True)
class Landmark:
    name: Name
    kind: str  # building, tower, neighbour, bridge, look-alike or house
    building: Building
    neighbour: Building | None = None
    spots: tuple[tuple[float, float], ...] = ()  # a tower's viewpoints: bearing and distance

    @property
    def radius_m(self) -> float:
        return math.hypot(self.building.massing.length_m, self.building.massing.depth_m) / 2


def lay_out(rng: Generator, count: int, look_alikes: bool) -> list[Landmark]:
    """`count` landmarks on a spiral, then the look-alike of the first if any, then the house."""
    names = proper_names(rng)
    landmarks: list[Landmark] = []

    def add(kind: str, building: Building) -> None:
        name = place_name(rng, next(names), building.design.form)
        landmarks.append(Landmark(name, kind, building, spots=_spots(rng, kind)))

    for index in range(count):
        kind = _KINDS[index % len(_KINDS)]
        form = "building" if kind == "neighbour" else kind
        material = _MATERIALS[index % len(_MATERIALS)]
        if form != "building" and material == "timber":
            material = "stone"
        design = Design(form, material, new_seed(rng))
        if kind == "neighbour" and _KINDS[(index - 1) % len(_KINDS)] == "neighbour":
            first = landmarks[-1].building
            second = _next_to(first, design)
            add(kind, second)
            landmarks[-2] = replace(landmarks[-2], kind=kind, neighbour=second)
            landmarks[-1] = replace(landmarks[-1], neighbour=first)
        else:
            add("building" if kind == "neighbour" else kind, _on_site(rng, design, index))
    if look_alikes:
        first = landmarks[0].building
        landmarks[0] = replace(landmarks[0], kind="look-alike")
        beyond_m = _LOOK_ALIKE_DISTANCE_M + city_radius_m(count)
        add("look-alike", replace(first, east_m=first.east_m + beyond_m))
    add("house", _on_site(rng, Design("house", "timber", new_seed(rng)), count + 2))
    return landmarks


def city_radius_m(count: int) -> float:
    return _SPIRAL_M * math.sqrt(count + 3)


def _on_site(rng: Generator, design: Design, site: int) -> Building:
    centre = direction(site * _GOLDEN_ANGLE) * _SPIRAL_M * math.sqrt(site + 0.5)
    east, north = (centre[:2] + rng.uniform(-50, 50, 2)).tolist()
    return Building(design, east, north, rng.uniform(0, math.tau))


def _next_to(first: Building, design: Design) -> Building:
    apart_m = (first.massing.length_m + massing_of(design).length_m) / 2 + _NEIGHBOUR_GAP_M
    east, north, _ = (first.centre + first.axes[0] * apart_m).tolist()
    return Building(design, east, north, first.front_rad)


def _spots(rng: Generator, kind: str) -> tuple[tuple[float, float], ...]:
    if kind != "tower":
        return ()
    count = pick(rng, [2, 3, 3])
    bearings = rng.uniform(0, math.tau) + np.cumsum(np.radians(rng.uniform(70, 115, count)))
    return tuple(zip(bearings.tolist(), rng.uniform(230, 670, count).tolist(), strict=True))
