"""The shapes of landmarks: a row of stacks, each a pile of convex tiers.

A row has an exact painter's order, so drawing needs no depth buffer.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from sightmark.demo.chance import pick
from sightmark.demo.styles import Style, random_style

Extent = tuple[float, float]  # metres along the row, and across it

_EAVES_M = 0.45
# The radius and the height of each ring, in radii of the drum.
_DOMES = [
    [(1, 0), (0.93, 0.42), (0.7, 0.82), (0.36, 1.08), (0.1, 1.2), (0, 1.9)],
    [(0.85, 0), (1.05, 0.45), (0.85, 0.95), (0.25, 1.45), (0, 2.4)],
    [(1, 0), (0.5, 0.7), (0, 3)],
]


@dataclass(frozen=True)
class Tier:
    role: str  # of its surfaces, or "arch" for a bridge's span
    bottom: Extent
    top: Extent
    height_m: float
    sides: int = 4


Stack = tuple[Tier, ...]


@dataclass(frozen=True)
class Design:
    """All that decides how a landmark looks. Look-alikes share one."""

    form: str  # building, tower, bridge or house
    material: str
    seed: int


@dataclass(frozen=True)
class Massing:
    style: Style
    stacks: tuple[Stack, ...]
    length_m: float
    depth_m: float
    height_m: float


@lru_cache(maxsize=32)
def massing_of(design: Design) -> Massing:
    rng = np.random.default_rng(design.seed)
    style = random_style(rng, design.material)
    forms = {"building": _building, "tower": _tower, "bridge": _bridge, "house": _house}
    stacks = forms[design.form](rng, style)
    return Massing(
        style,
        tuple(stacks),
        length_m=sum(stack[0].bottom[0] for stack in stacks),
        depth_m=max(stack[0].bottom[1] for stack in stacks),
        height_m=max(sum(tier.height_m for tier in stack) for stack in stacks),
    )


def _walls(role: str, extent: Extent, height_m: float, sides: int = 4) -> Stack:
    eaves = extent[0] + 2 * _EAVES_M, extent[1] + 2 * _EAVES_M
    return Tier(role, extent, extent, height_m, sides), Tier("cornice", extent, eaves, 0.7, sides)


def _roofed(rng: Generator, walls: Stack, shape: str) -> Stack:
    length, depth = eaves = walls[-1].top
    narrow = min(eaves)
    ridge, pitch = {
        "hipped": ((length - 0.9 * narrow, depth - 0.9 * narrow), 0.5),
        "side gables": ((length, 0.0), 0.55),
        "front gable": ((0.0, depth), 0.42),
        "spire": ((0.0, 0.0), 1.5),
    }[shape]
    return *walls, Tier("roof", eaves, ridge, narrow * pitch * rng.uniform(0.8, 1.2))


def _domed(rng: Generator, walls: Stack, width_m: float, role: str) -> Stack:
    drum = _walls(role, (width_m, width_m), rng.uniform(6, 8), sides=8)
    rings = [((width_m * r, width_m * r), width_m * z / 2) for r, z in pick(rng, _DOMES)]
    dome = [Tier("roof", low, high, z1 - z0, 8) for (low, z0), (high, z1) in pairwise(rings)]
    return *walls, *drum, *dome


def _block(rng: Generator, style: Style, length_m: float, depth_m: float, storeys: int) -> Stack:
    extent = length_m * rng.uniform(0.85, 1.2), depth_m * rng.uniform(0.9, 1.1)
    return _walls("street front", extent, storeys * style.storey_m + 1.4)


def _steeple(rng: Generator, style: Style, storeys: int) -> Stack:
    side = rng.uniform(7, 9)
    shaft = _walls("street front", (side, side), storeys * style.storey_m + 1.4)
    if rng.random() < 0.5:
        return _domed(rng, shaft, side * 0.85, "storeys")
    return _roofed(rng, shaft + _walls("clock", (side - 0.6, side - 0.6), side), "spire")


def _building(rng: Generator, style: Style) -> list[Stack]:
    storeys, roof = pick(rng, [2, 3, 3]), pick(rng, ["hipped", "side gables"])
    wing = _roofed(rng, _block(rng, style, 13, 15, storeys), roof)
    centre = _block(rng, style, 14, 18, storeys + 1)
    match pick(rng, ["domed", "gabled", "steeple", "twin steeples", "belfry"]):
        case "domed":
            return [wing, _domed(rng, centre, 0.85 * min(centre[0].top), "storeys"), wing]
        case "gabled":
            return [wing, _roofed(rng, centre, "front gable"), wing]
        case "steeple":
            return [_steeple(rng, style, storeys + 2), _roofed(rng, centre, "front gable"), wing]
        case "twin steeples":
            steeple = _steeple(rng, style, storeys + 1)
            return [steeple, _roofed(rng, _block(rng, style, 18, 14, 3), "front gable"), steeple]
        case _:
            belfry = _walls("clock", (7, 7), 8)
            return [wing, _roofed(rng, centre + belfry, "spire"), wing]


def _house(rng: Generator, style: Style) -> list[Stack]:
    main = _roofed(rng, _block(rng, style, 10, 11, pick(rng, [2, 3])), "front gable")
    return [main, _roofed(rng, _block(rng, style, 9, 9, 2), pick(rng, ["hipped", "side gables"]))]


def _tower(rng: Generator, style: Style) -> list[Stack]:
    side = rng.uniform(17, 21)
    stack: Stack = ()
    for height_m in rng.uniform((24, 12), (30, 18)).tolist():
        stack += _walls("monumental", (side, side), height_m)
        side *= rng.uniform(0.84, 0.92)
    stack += _walls("clock", (side, side), side * 0.75)
    if rng.random() < 0.6:
        return [_domed(rng, stack, side * 0.85, "monumental")]
    return [_roofed(rng, stack, "spire")]


def _bridge(rng: Generator, style: Style) -> list[Stack]:
    extent, height_m = (rng.uniform(17, 21), 8.0), rng.uniform(14, 16)
    stacks = [_steeple(rng, style, 5)]
    for _ in range(6):
        pier = _walls("monumental", (7, 10), height_m + pick(rng, [2, 5, 8]))
        stacks += [(Tier("arch", extent, extent, height_m),), _roofed(rng, pier, "hipped")]
    return [*stacks[:-1], _steeple(rng, style, 5)]
