"""The pinhole camera. World axes are east, north and up, in metres."""

import math
from dataclasses import dataclass

import numpy as np

FULL_FRAME_DIAGONAL_MM = 43.27


def direction(bearing_rad: float) -> np.ndarray:
    """The level unit vector of a bearing, which runs clockwise from north."""
    return np.array([math.sin(bearing_rad), math.cos(bearing_rad), 0.0])


@dataclass(frozen=True)
class Camera:
    """Pixel coordinates run right and down from the frame's top left corner."""

    position: tuple[float, float, float]
    bearing_rad: float
    pitch_rad: float  # positive looks up
    roll_rad: float  # positive dips the camera's right side
    focal_px: float
    width: int
    height: int
    shift_px: tuple[float, float] = (0.0, 0.0)  # of the optical axis from the centre, by a crop

    @property
    def diagonal_px(self) -> float:
        return math.hypot(self.width, self.height)

    @property
    def focal_35mm(self) -> float:
        return FULL_FRAME_DIAGONAL_MM * self.focal_px / self.diagonal_px

    def matrix(self) -> np.ndarray:
        """The 3 x 4 projection from the world to pixels; the third coordinate is the depth."""
        ahead, up = direction(self.bearing_rad), np.array([0.0, 0.0, 1.0])
        right = direction(self.bearing_rad + math.pi / 2)
        forward = ahead * math.cos(self.pitch_rad) + up * math.sin(self.pitch_rad)
        down = ahead * math.sin(self.pitch_rad) - up * math.cos(self.pitch_rad)
        cos, sin = math.cos(self.roll_rad), math.sin(self.roll_rad)
        rotation = np.array([right * cos + down * sin, down * cos - right * sin, forward])
        intrinsics = np.array(
            [
                [self.focal_px, 0, self.width / 2 + self.shift_px[0]],
                [0, self.focal_px, self.height / 2 + self.shift_px[1]],
                [0, 0, 1],
            ]
        )
        return intrinsics @ np.column_stack([rotation, -rotation @ self.position])

    def project(self, points: np.ndarray) -> np.ndarray:
        """(n, 3) world points to (n, 3) rows of x and y in pixels and depth in metres."""
        matrix = self.matrix()
        projected = points @ matrix[:, :3].T + matrix[:, 3]
        projected[:, :2] /= projected[:, 2:]
        return projected
