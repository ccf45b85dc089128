"""Drawing on an image in metres, from its top left corner."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sightmark.demo.patterns import Colour
from sightmark.demo.raster import SUBPIXEL_BITS, fixed_point

_TURN = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_ACROSS = -np.cos(np.linspace(0, np.pi, 15))


class Arch(NamedTuple):
    rise: float  # over the springing, in half widths
    crown: float  # 1 is pointed, 2 round, and more is flat
    shoulder: float  # 1 leaves the jamb at an angle, 2 or more smoothly


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    def part(self, left: float, top: float, width: float, height: float) -> Box:
        """A box given in shares of this one."""
        x, y, w, h = self
        return Box(x + left * w, y + top * h, width * w, height * h)

    def grown(self, margin: float) -> Box:
        x, y, w, h = self
        return Box(x - margin, y - margin, w + 2 * margin, h + 2 * margin)

    def square(self, share: float) -> Box:
        """A square in the middle, with a share of the shorter side."""
        x, y, w, h = self
        side = min(w, h) * share
        return Box(x + (w - side) / 2, y + (h - side) / 2, side, side)

    def at(self, *shares: tuple[float, float]) -> np.ndarray:
        """Points given in shares of the box."""
        return np.array(shares) * (self.width, self.height) + (self.left, self.top)

    def ellipse(self) -> np.ndarray:
        return (_CIRCLE + 1) * (self.width / 2, self.height / 2) + (self.left, self.top)

    def arched(self, arch: Arch) -> np.ndarray:
        """The outline of an opening that fills the box, from bottom left to bottom right."""
        x, y, w, h = self
        profile = (1 - np.abs(_ACROSS) ** arch.crown) ** (1 / arch.shoulder)
        rise = profile * min(arch.rise * w / 2, 0.6 * h)
        points = np.empty((len(rise) + 2, 2))
        points[1:-1, 0], points[1:-1, 1] = x + (_ACROSS + 1) * w / 2, y + rise.max() - rise
        points[0], points[-1] = (x, y + h), (x + w, y + h)
        return points


class Pen:
    def __init__(self, image: np.ndarray, px_per_m: float):
        self.image, self.px_per_m = image, px_per_m

    def pixels(self, box: Box) -> np.ndarray:
        """A view of the part of the box that is on the image."""
        x, y, w, h = (value * self.px_per_m for value in box)
        return self.image[
            max(0, round(y)) : max(0, round(y + h)), max(0, round(x)) : max(0, round(x + w))
        ]

    def fill(self, box: Box, colour: Colour) -> None:
        x, y, w, h = (value * self.px_per_m for value in box)
        rectangle = round(x), round(y), max(1, round(w)), max(1, round(h))
        cv2.rectangle(self.image, rectangle, colour, cv2.FILLED)

    def shade(self, box: Box, factor: float) -> None:
        region = self.pixels(box)
        if region.size:
            cv2.convertScaleAbs(region, dst=region, alpha=factor)

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        """Fill a convex shape."""
        corners = fixed_point(np.multiply(points, self.px_per_m))
        cv2.fillConvexPoly(self.image, corners, colour, cv2.LINE_AA, SUBPIXEL_BITS)

    def stroke(self, points: ArrayLike, width_m: float, colour: Colour) -> None:
        path = fixed_point(np.multiply(points, self.px_per_m))
        thickness = max(1, round(width_m * self.px_per_m))
        cv2.polylines(self.image, [path], False, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
