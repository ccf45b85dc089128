"""Textured flat polygons, drawn in perspective with smooth edges."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

SUBPIXEL_BITS = 4


class Texture:
    """An RGB image, `width_m` by `height_m`, and its reductions, made on demand.

    The axes are halved independently (a ripmap), so that a wall seen at a slant stays sharp.
    """

    def __init__(self, image: np.ndarray, width_m: float, height_m: float, repeats: bool = False):
        self.width_m, self.height_m, self.repeats = width_m, height_m, repeats
        self._levels = {(0, 0): image}

    def halved(self, across: int, down: int) -> np.ndarray:
        if (across, down) not in self._levels:
            step_x, step_y = int(across >= down), int(down >= across)
            finer = self.halved(across - step_x, down - step_y)
            size = max(1, finer.shape[1] >> step_x), max(1, finer.shape[0] >> step_y)
            self._levels[across, down] = cv2.resize(finer, size, interpolation=cv2.INTER_LINEAR)
        return self._levels[across, down]

    def sampled_every(self, across_m: float, down_m: float) -> np.ndarray:
        """The level whose texels are about as large as a pixel's footprint."""
        rows, columns = self._levels[0, 0].shape[:2]
        texels = across_m * columns / self.width_m, down_m * rows / self.height_m
        return self.halved(*(max(0, math.floor(math.log2(t) + 0.4)) for t in texels))


@dataclass(frozen=True)
class Polygon:
    """A flat shape in the world, with the axes of its texture."""

    corner: np.ndarray  # where the texture's top left corner lies
    right: np.ndarray  # unit vectors
    down: np.ndarray
    outline: np.ndarray  # (n, 2), metres along right and down


def blend(background: np.ndarray, foreground: np.ndarray, mask: np.ndarray) -> None:
    """Lay `foreground` over `background`, in place, as far as the 8-bit mask covers it."""
    cover = cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB)
    kept = cv2.multiply(background, cv2.bitwise_not(cover), scale=1 / 255)
    cv2.add(kept, cv2.multiply(foreground, cover, scale=1 / 255), dst=background)


def fixed_point(points_px: np.ndarray) -> np.ndarray:
    """Coordinates for OpenCV's drawing, in which pixel centres are whole numbers."""
    return ((points_px - 0.5) * (1 << SUBPIXEL_BITS) + 0.5).astype(np.int32)


def draw_polygon(
    canvas: np.ndarray, projection: np.ndarray, polygon: Polygon, texture: Texture, tint: np.ndarray
) -> None:
    """Paint over the canvas. `tint` is a 3 x 4 affine map of the texture's colours."""
    homography = projection[:, :3] @ np.array([polygon.right, polygon.down, polygon.corner]).T
    homography[:, 2] += projection[:, 3]
    height, width = canvas.shape[:2]
    points = _clip(polygon.outline @ homography[:, :2].T + homography[:, 2], width, height)
    if len(points) < 3:
        return
    points = points[:, :2] / points[:, 2:]
    (low_x, low_y), (high_x, high_y) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    if min(high_x - low_x, high_y - low_y) < 0.3:  # seen edge-on: the homography has no inverse
        return
    left, top = max(0, int(low_x) - 1), max(0, int(low_y) - 1)
    region = canvas[top : int(high_y) + 2, left : int(high_x) + 2]
    if not region.size:
        return

    to_metres = np.linalg.inv(homography)
    image = texture.sampled_every(*_footprint_m(to_metres, points.mean(axis=0)))
    to_texels = np.array(
        [
            [image.shape[1] / texture.width_m, 0, -0.5],
            [0, image.shape[0] / texture.height_m, -0.5],
            [0, 0, 1],
        ]
    )
    from_region = np.array([[1, 0, left + 0.5], [0, 1, top + 0.5], [0, 0, 1]])
    patch = cv2.warpPerspective(
        image,
        to_texels @ to_metres @ from_region,
        region.shape[1::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_WRAP if texture.repeats else cv2.BORDER_REPLICATE,
    )
    mask = np.zeros(region.shape[:2], np.uint8)
    cv2.fillPoly(mask, [fixed_point(points - (left, top))], (255,), cv2.LINE_AA, SUBPIXEL_BITS)
    blend(region, cv2.transform(patch, tint), mask)


def _footprint_m(to_metres: np.ndarray, pixel: np.ndarray) -> list[float]:
    """How far the texture's two coordinates move, at most, in one pixel."""
    point = to_metres[:, :2] @ pixel + to_metres[:, 2]
    jacobian = (to_metres[:2, :2] - point[:2, None] / point[2] * to_metres[2, :2]) / point[2]
    return np.hypot(jacobian[:, 0], jacobian[:, 1]).tolist()


def _clip(points: np.ndarray, width: int, height: int) -> np.ndarray:
    """Cut a polygon of homogeneous pixels to the view, and so to what is before the camera."""
    sides = np.array([[1, 0, 2], [0, 1, 2], [-1, 0, width + 2], [0, -1, height + 2]])
    outside = points @ sides.T < 0
    if outside.all(axis=0).any():
        return points[:0]
    for side in sides[outside.any(axis=0)]:
        margins = (points @ side).tolist()
        kept = []
        for i, margin in enumerate(margins):
            if (margin < 0) != (margins[i - 1] < 0):
                share = margin / (margin - margins[i - 1])
                kept.append(points[i] + share * (points[i - 1] - points[i]))
            if margin >= 0:
                kept.append(points[i])
        points = np.array(kept).reshape(-1, 3)
    return points
