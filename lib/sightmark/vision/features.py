"""A photo's local features: Hessian-affine blobs with upright RootSIFT descriptors."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from sightmark.vision.keypoints import SKETCH_SIDE
from sightmark.vision.options import FeatureOptions
from sightmark.vision.patches import describe
from sightmark.vision.pyramid import build_pyramid, find_blobs

_MAX_ENLARGEMENT = 2.0
_FLAT_GREY_LEVELS = 8


class Features(NamedTuple):
    width: int
    height: int
    geometry: np.ndarray  # (n, 5), from the top row down: x, y, sigma in pixels; stretch, shear
    descriptors: np.ndarray  # (n, 128) uint8
    sketch: np.ndarray  # the whole photo in a few grey pixels


def extract_features(image: Image.Image, options: FeatureOptions) -> Features:
    """Small web photos are enlarged, which brings out features at their finest scale."""
    gray = np.asarray(image.convert("L"))
    zoom = min(options.side_px / max(gray.shape), _MAX_ENLARGEMENT)
    if zoom != 1:
        size = (max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))
        gray = cv2.resize(gray, size, interpolation=cv2.INTER_CUBIC)
    pyramid = build_pyramid(gray)
    blobs = find_blobs(pyramid, options.min_contrast)
    blobs = blobs[_clear_of_padding(blobs, gray)]
    # Favouring larger blobs a little keeps foliage and gravel from taking every place.
    merit = blobs[:, 3] * np.sqrt(blobs[:, 2])
    blobs = blobs[np.argsort(-merit, kind="stable")[: options.max_features]]
    blobs = blobs[np.argsort(blobs[:, 1], kind="stable")]
    descriptors, shapes = describe(pyramid, blobs)
    sketch = cv2.resize(
        cv2.blur(gray[::4, ::4], (3, 3)), (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA
    )
    height, width = gray.shape
    return Features(width, height, np.hstack([blobs[:, :3], shapes]), descriptors, sketch)


def _clear_of_padding(blobs: np.ndarray, gray: np.ndarray) -> np.ndarray:
    """The edge of a flat margin is the same in every padded photo, and says nothing of a scene."""
    clear = np.ones(len(blobs), bool)
    for axis, lines in ((0, gray[::8].T), (1, gray[:, ::8])):
        if min(np.ptp(lines[0]), np.ptp(lines[-1])) > _FLAT_GREY_LEVELS:
            continue
        # A flat sky also ends somewhere, but not along a whole line at once.
        jumps = np.abs(np.diff(lines[::4].astype(np.int16), axis=0)) > _FLAT_GREY_LEVELS
        varied = np.flatnonzero(np.ptp(lines[::4], axis=1) > _FLAT_GREY_LEVELS)
        if len(varied) == 0:
            continue
        for end, near in (
            (varied[0], slice(varied[0] - 1, varied[0] + 2)),
            (varied[-1], slice(max(varied[-1] - 2, 0), varied[-1] + 1)),
        ):
            if 0 < end < len(jumps) and jumps[near].any(axis=0).mean() > 0.5:
                clear &= np.abs(blobs[:, axis] - 4 * end) > 4 * blobs[:, 2] + 2
    return clear
