"""The weather and the hour of one photo."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sightmark.demo.camera import direction
from sightmark.demo.chance import pick
from sightmark.demo.patterns import Colour, varied

_VISIBILITY_M = 3000
# Zenith, horizon, clouds, then the strength of the sun and of the sky by colour channel.
_CLEAR = (58, 120, 204), (190, 216, 238), (252, 252, 252), (0.46, 0.42, 0.33), (0.68, 0.7, 0.76)
_PALE = (112, 160, 214), (218, 228, 236), (250, 248, 244), (0.32, 0.3, 0.26), (0.76, 0.77, 0.8)
_GREY = (160, 170, 186), (222, 225, 228), (236, 237, 240), (0.1, 0.1, 0.1), (0.8, 0.82, 0.85)
_GOLDEN = (84, 124, 186), (250, 212, 164), (255, 224, 196), (0.58, 0.4, 0.18), (0.6, 0.58, 0.62)
_DUSK = (44, 58, 118), (232, 156, 130), (190, 140, 156), (0.3, 0.2, 0.08), (0.6, 0.54, 0.6)


@dataclass(frozen=True)
class Light:
    zenith: Colour
    horizon: Colour
    clouds: Colour
    towards_sun: np.ndarray
    sun: np.ndarray
    ambient: np.ndarray

    def tint(self, normal: np.ndarray, distance_m: float, brightness: float = 1) -> np.ndarray:
        """The 3 x 4 map from a surface's own colours to those seen through the haze."""
        haze = 1 - math.exp(-distance_m / _VISIBILITY_M)
        gain = self.ambient + self.sun * max(0.0, float(normal @ self.towards_sun))
        tint = np.zeros((3, 4))
        tint.flat[::5] = gain * brightness * (1 - haze)
        tint[:, 3] = np.multiply(self.horizon, haze)
        return tint

    def seen(self, colour: Colour, distance_m: float) -> Colour:
        """The colour of a rounded thing, which always turns some part to the sun."""
        return tuple((self.tint(0.7 * self.towards_sun, distance_m) @ (*colour, 1)).tolist())


def random_light(rng: Generator, bearing_rad: float) -> Light:
    """Photographers tend to keep the sun behind them."""
    zenith, horizon, clouds, sun, ambient = pick(
        rng, [_CLEAR] * 4 + [_PALE] * 3 + [_GREY, _GOLDEN] * 2 + [_DUSK]
    )
    elevation, exposure = rng.uniform(0.15, 0.8), rng.uniform(0.92, 1.12)
    towards_sun = direction(bearing_rad + math.pi + rng.normal(0, 1.1)) * math.cos(elevation)
    towards_sun[2] = math.sin(elevation)
    return Light(
        varied(rng, zenith),
        varied(rng, horizon, 5),
        clouds,
        towards_sun,
        np.multiply(sun, exposure),
        np.multiply(ambient, exposure),
    )
