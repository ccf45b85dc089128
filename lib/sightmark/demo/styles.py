"""What all the walls of one building have in common."""

from dataclasses import dataclass

from numpy.random import Generator

from sightmark.demo.chance import pick
from sightmark.demo.patterns import Colour, varied

_STONE = [(222, 196, 148), (208, 200, 184), (214, 168, 130), (186, 182, 176), (230, 216, 184)]
_BRICK = [(176, 88, 62), (150, 78, 64), (196, 122, 80), (200, 164, 108)]
STUCCO = [(238, 200, 116), (228, 164, 146), (170, 198, 208), (186, 206, 170), (240, 230, 210)]
ROOFS = [(178, 88, 58), (88, 98, 114), (98, 160, 142), (146, 76, 58), (104, 92, 88)]
PAINTS = [
    (150, 40, 44),
    (36, 74, 130),
    (34, 100, 78),
    (196, 140, 40),
    (96, 52, 100),
    (30, 104, 122),
]

# Wall colours, block size in metres, contrast between blocks, and arch shapes, by material.
_MATERIALS = {
    "stone": (_STONE, (1.1, 0.5), 0.42, ["round", "pointed", "flat"]),
    "brick": (_BRICK, (0.5, 0.2), 0.45, ["round", "pointed", "segment"]),
    "stucco": (STUCCO, (1.8, 0.6), 0.12, ["round", "segment", "flat"]),
    "timber": ([(240, 228, 200), (236, 210, 160)], (2.0, 0.9), 0.05, ["flat"]),
}
MATERIALS = tuple(_MATERIALS)


@dataclass(frozen=True)
class Style:
    material: str
    wall: Colour
    trim: Colour
    roof: Colour
    glass: Colour
    paints: tuple[Colour, Colour]
    block_m: tuple[float, float]
    block_contrast: float
    storey_m: float
    bay_m: float
    arch: str
    window_share: tuple[float, float]  # of a bay's width and a storey's height
    panes: tuple[int, int]
    window_dressing: str
    pilasters: bool
    grain_m: float  # the size of the details of ornaments
    painted_share: float  # of ornaments; the rest are carved


def random_style(rng: Generator, material: str) -> Style:
    walls, block_m, contrast, arches = _MATERIALS[material]
    first, second = rng.permutation(len(PAINTS))[:2]
    return Style(
        material=material,
        wall=varied(rng, pick(rng, walls)),
        trim=varied(rng, (104, 66, 46) if material == "timber" else (236, 228, 210), 6),
        roof=varied(rng, pick(rng, ROOFS)),
        glass=varied(rng, (46, 60, 78)),
        paints=(varied(rng, PAINTS[first]), varied(rng, PAINTS[second])),
        block_m=(block_m[0] * rng.uniform(0.7, 1.3), block_m[1] * rng.uniform(0.8, 1.3)),
        block_contrast=contrast,
        storey_m=rng.uniform(4.2, 5.6),
        bay_m=rng.uniform(2.6, 3.8),
        arch=pick(rng, arches),
        window_share=(rng.uniform(0.34, 0.54), rng.uniform(0.42, 0.56)),
        panes=(int(rng.integers(1, 4)), int(rng.integers(2, 5))),
        window_dressing=pick(rng, ["shutters", "pediment", "keystone", "quoins", "balcony"]),
        pilasters=material != "timber" and rng.random() < 0.6,
        grain_m=rng.uniform(0.2, 0.34),
        painted_share=rng.uniform(0.1, 0.6),
    )
