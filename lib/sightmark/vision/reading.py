"""A decoded photo to its row of the features table, in two steps: the model may not exist yet."""

import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from sightmark.vision.deep import embed
from sightmark.vision.features import Features, extract_features
from sightmark.vision.model import Model, encode
from sightmark.vision.options import DeepOptions, FeatureOptions
from sightmark.vision.routing import as_route


class Reading(NamedTuple):
    """All that is taken from a photo's pixels."""

    reason: str | None = None
    features: Features | None = None
    embedding: np.ndarray | None = None
    thumbnail: bytes | None = None


def decoded_side_px(options: FeatureOptions) -> int:
    """A photo a little over the working size is left for OpenCV to shrink, in grey."""
    return round(options.side_px * 1.14)


def read_pixels(image: Image.Image, options: FeatureOptions, deep: DeepOptions) -> Reading:
    features = extract_features(image, options)
    if len(features.geometry) < options.min_features:
        return Reading("featureless")
    embedding = embed(image, deep) if deep.enabled else None
    thumbnail = _thumbnail(image, options.thumbnail_px) if options.thumbnail_px else None
    return Reading(None, features, embedding, thumbnail)


def features_row(content_hash: int, reading: Reading, model: Model) -> dict[str, Any]:
    row: dict[str, Any] = {"content_hash": content_hash, "reason": reading.reason}
    if (features := reading.features) is None:
        return row
    diagonal_px = float(np.hypot(features.width, features.height))
    row |= encode(features.geometry, features.descriptors, diagonal_px, model)
    row |= {"width": features.width, "height": features.height, "embedding": b""}
    row["sketch"] = features.sketch.tobytes()
    if reading.embedding is not None:
        row["embedding"] = reading.embedding.tobytes()
        row["route"] = as_route(reading.embedding.astype(np.float32)).tobytes()
    return row


def _thumbnail(image: Image.Image, side_px: int) -> bytes:
    small = image.reduce(max(1, max(image.size) // side_px))
    small.thumbnail((side_px, side_px), Image.Resampling.BILINEAR, reducing_gap=None)
    jpeg = io.BytesIO()
    small.save(jpeg, "JPEG", quality=75)
    return jpeg.getvalue()
