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

type Extent = tuple[float, float]  # metres along the row, and across it

_EAVES_M = 0.45


@dataclass(frozen=True)
class Tier:
    role: str  # of its surfaces, or "arch" for a bridge's span
    bottom: Extent
    top: Extent
    height_m: float
    sides: int = 4


type Stack = tuple[Tier, ...]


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
    if shape == "spire":
        return *walls, *_helm(rng, length, sides=4)
    narrow, hip = min(eaves), rng.uniform(0.45, 0.95)
    ridge, pitch = {
        "hipped": ((length - hip * narrow, depth - hip * narrow), 0.5),
        "side gables": ((length, 0.0), 0.55),
        "front gable": ((0.0, depth), 0.42),
    }[shape]
    return *walls, Tier("roof", eaves, ridge, narrow * pitch * rng.uniform(0.6, 1.4))


def _domed(rng: Generator, walls: Stack, width_m: float, role: str) -> Stack:
    drum = _walls(role, (width_m, width_m), rng.uniform(5, 9), sides=8)
    return *walls, *drum, *_helm(rng, width_m, sides=8)


def _helm(rng: Generator, width_m: float, sides: int) -> Stack:
    """A dome or a spire with a profile of its own: outlines against the sky match readily."""
    count = int(rng.integers(3, 7))
    taper = (1 - np.linspace(0, 1, count, endpoint=False) ** rng.uniform(0.7, 3)) * width_m
    widths = [width_m, *(taper[1:] * rng.uniform(0.6, 1.15, count - 1)).tolist()]
    rises = rng.uniform(0.25, 1, count)
    rises *= width_m * rng.uniform(0.6, 1.5) / rises.sum()
    rings = zip(pairwise([*widths, 0.0]), rises.tolist(), strict=True)
    tiers = [Tier("roof", (low, low), (high, high), rise, sides) for (low, high), rise in rings]
    if rng.random() < 0.6:  # a finial takes the place of the tip
        tip = tiers.pop()
        stem, knob = ((width_m * share,) * 2 for share in rng.uniform(0.03, (0.2, 0.35)).tolist())
        outline = pairwise([tip.bottom, stem, knob, (0.0, 0.0)])
        tiers += [Tier("roof", *ends, width_m * rng.uniform(0.05, 0.25), sides) for ends in outline]
    return tuple(tiers)


def _block(rng: Generator, style: Style, length_m: float, depth_m: float, storeys: int) -> Stack:
    extent = length_m * rng.uniform(0.7, 1.4), depth_m * rng.uniform(0.85, 1.15)
    return _walls("street front", extent, (storeys + rng.uniform(-0.3, 0.3)) * style.storey_m + 1.4)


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
            nave = _roofed(rng, centre, pick(rng, ["front gable", roof]))
            row = [_steeple(rng, style, storeys + 2), nave, wing]
            return [row[i] for i in rng.permutation(3)]
        case "twin steeples":
            steeple = _steeple(rng, style, storeys + 1)
            return [steeple, _roofed(rng, _block(rng, style, 18, 14, 3), "front gable"), steeple]
        case _:
            belfry = _walls("clock", (rng.uniform(5, 8),) * 2, rng.uniform(6, 10))
            return [wing, _roofed(rng, centre + belfry, "spire"), wing]


def _house(rng: Generator, style: Style) -> list[Stack]:
    main = _roofed(rng, _block(rng, style, 10, 11, pick(rng, [2, 3])), "front gable")
    return [main, _roofed(rng, _block(rng, style, 9, 9, 2), pick(rng, ["hipped", "side gables"]))]


def _tower(rng: Generator, style: Style) -> list[Stack]:
    side = rng.uniform(17, 21)
    stack: Stack = ()
    for height_m in rng.uniform((18, 10), (32, 22)).tolist():
        stack += _walls("monumental", (side, side), height_m)
        side *= rng.uniform(0.78, 0.97)
    stack += _walls("clock", (side, side), side * 0.75)
    if rng.random() < 0.6:
        return [_domed(rng, stack, side * 0.85, "monumental")]
    return [_roofed(rng, stack, "spire")]


def _bridge(rng: Generator, style: Style) -> list[Stack]:
    extent, height_m = (rng.uniform(17, 21), 8.0), rng.uniform(12, 18)
    stacks = [_steeple(rng, style, 5)]
    for _ in range(6):
        pier = _walls("monumental", (rng.uniform(5, 9), 10), height_m + rng.uniform(1, 9))
        stacks += [(Tier("arch", extent, extent, height_m),), _roofed(rng, pier, "hipped")]
    return [*stacks[:-1], _steeple(rng, style, 5)]
