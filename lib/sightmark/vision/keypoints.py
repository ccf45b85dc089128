"""The stored form of a photo's features, and many photos' features side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sightmark.vision.cells import joined_cells

SKETCH_SIDE = 24

KEYPOINT = np.dtype(
    [
        ("signature", "<u8", 2),
        ("x", "<u2"),  # in POSITION_UNITs
        ("y", "<u2"),
        ("word", "<u2"),  # times four, plus the turn
        ("scale", "u1"),  # -log(sigma / diagonal), in SCALE_UNITs
        ("shape", "u1"),  # indices into STRETCHES (high four bits) and SHEARS
    ]
)
POSITION_UNIT = 1 / 65535  # of the frame's diagonal
SCALE_UNIT = 1 / 32
_SHAPE_LEVELS = np.arange(-8, 8, dtype=np.float32)
STRETCHES, SHEARS = np.exp(0.1 * _SHAPE_LEVELS), 0.15 * _SHAPE_LEVELS


def pack_keypoints(
    geometry: np.ndarray,
    diagonal_px: float,
    words: np.ndarray,
    turns: np.ndarray,
    signatures: np.ndarray,
) -> np.ndarray:
    x, y, sigma, stretch, shear = geometry.T
    keypoints = np.empty(len(geometry), KEYPOINT)
    keypoints["signature"] = signatures
    keypoints["x"] = np.rint((x + 0.5) / diagonal_px / POSITION_UNIT)
    keypoints["y"] = np.rint((y + 0.5) / diagonal_px / POSITION_UNIT)
    keypoints["word"] = words * 4 + turns
    keypoints["scale"] = np.rint(-np.log(sigma / diagonal_px) / SCALE_UNIT).clip(0, 255)
    keypoints["shape"] = _nearest(STRETCHES, stretch) * 16 + _nearest(SHEARS, shear)
    return keypoints


def _nearest(levels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


class Photos(NamedTuple):
    hashes: np.ndarray
    starts: np.ndarray  # photo i's keypoints are starts[i] to starts[i + 1]
    keypoints: np.ndarray
    frames: np.ndarray  # (n, 3): width and height in diagonals, and the diagonal in pixels
    sketches: np.ndarray  # (n, SKETCH_SIDE, SKETCH_SIDE)
    embeddings: np.ndarray  # (n, dimensions), of unit length; no dimensions without `--deep`


PHOTO_COLUMNS = ("content_hash", "width", "height", "keypoints", "sketch", "embedding")


def unpack_photos(batches: Sequence[pa.RecordBatch]) -> Photos:
    """From at least one row of the features table, none of them rejected."""

    def numbers(name: str) -> np.ndarray:
        return np.concatenate([batch[name].to_numpy() for batch in batches])

    def joined(name: str, dtype: np.dtype | type) -> tuple[np.ndarray, np.ndarray]:
        return joined_cells((batch[name] for batch in batches), dtype)

    hashes, width, height = numbers("content_hash"), numbers("width"), numbers("height")
    diagonal = np.hypot(width, height)
    return Photos(
        hashes,
        *joined("keypoints", KEYPOINT),
        np.column_stack([width / diagonal, height / diagonal, diagonal]).astype(np.float32),
        joined("sketch", np.uint8)[1].reshape(-1, SKETCH_SIDE, SKETCH_SIDE),
        joined("embedding", np.float16)[1].astype(np.float32).reshape(len(hashes), -1),
    )
