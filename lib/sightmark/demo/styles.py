"""What all the walls of one building have in common."""

from dataclasses import dataclass
from zlib import crc32

from numpy.random import Generator, default_rng

from sightmark.demo.chance import log_uniform, new_seed, pick
from sightmark.demo.patterns import Colour, scaled, varied
from sightmark.demo.pen import Arch

_STONE = [(222, 196, 148), (208, 200, 184), (214, 168, 130), (186, 182, 176), (230, 216, 184)]
_BRICK = [(176, 88, 62), (150, 78, 64), (196, 122, 80), (200, 164, 108)]
_LIMEWASH, _OAK = (236, 228, 210), (104, 66, 46)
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

# Wall colours, block size in metres, and contrast between blocks, by material.
_MATERIALS = {
    "stone": (_STONE, (1.1, 0.5), 0.42),
    "brick": (_BRICK, (0.5, 0.2), 0.45),
    "stucco": (STUCCO, (1.8, 0.6), 0.12),
    "timber": ([(240, 228, 200), (236, 210, 160)], (2.0, 0.9), 0.05),
}
MATERIALS = tuple(_MATERIALS)


@dataclass(frozen=True)
class Style:
    seed: int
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
    arch: Arch
    grain_m: float  # the size of the details of ornaments
    painted_share: float  # of ornaments; the rest are carved

    def mould(self, part: str) -> Generator:
        """The same draws at every call: a part repeats in this building, and in no other."""
        return default_rng([self.seed, crc32(part.encode())])

    def finish(self, rng: Generator) -> Colour:
        """A colour for a part, lighter or darker than the wall."""
        return pick(rng, [self.trim, self.trim, _LIMEWASH, scaled(self.wall, 0.5), *self.paints])


def random_arch(rng: Generator) -> Arch:
    rise = rng.uniform(0, 0.3) if rng.random() < 0.25 else rng.uniform(0.3, 1.7)
    return Arch(rise, log_uniform(rng, 1, 3.5), rng.uniform(1, 2.4))


def random_style(rng: Generator, material: str) -> Style:
    walls, block_m, contrast = _MATERIALS[material]
    first, second = rng.permutation(len(PAINTS))[:2]
    wall = varied(rng, pick(rng, walls))
    dark = pick(rng, [_OAK, scaled(wall, 0.45), scaled(PAINTS[second], 0.8)])
    return Style(
        seed=new_seed(rng),
        material=material,
        wall=wall,
        trim=varied(rng, dark if material == "timber" or rng.random() < 0.35 else _LIMEWASH, 6),
        roof=varied(rng, pick(rng, ROOFS)),
        glass=varied(rng, (46, 60, 78)),
        paints=(varied(rng, PAINTS[first]), varied(rng, PAINTS[second])),
        block_m=(block_m[0] * rng.uniform(0.7, 1.3), block_m[1] * rng.uniform(0.8, 1.3)),
        block_contrast=contrast,
        storey_m=rng.uniform(4.2, 5.6),
        bay_m=rng.uniform(2.5, 4.2),
        arch=random_arch(rng),
        grain_m=rng.uniform(0.2, 0.34),
        painted_share=rng.uniform(0.1, 0.6),
    )
