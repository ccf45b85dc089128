"""What is learned from a sample of descriptors, and a photo's stored features under it."""

import io
from typing import Any, NamedTuple

import numpy as np

from sightmark.vision.keypoints import pack_keypoints
from sightmark.vision.options import VocabularyOptions
from sightmark.vision.routing import route_of, train_route_axes
from sightmark.vision.vocabulary import Vocabulary, quantize, signatures, train_vocabulary


class Model(NamedTuple):
    vocabulary: Vocabulary
    route_axes: np.ndarray

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, route_axes=self.route_axes, **self.vocabulary._asdict())
        return buffer.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> Model:
        arrays = dict(np.load(io.BytesIO(data)))
        route_axes = arrays.pop("route_axes")
        return Model(Vocabulary(**arrays), route_axes)


def train_model(descriptors: np.ndarray, options: VocabularyOptions) -> Model:
    vocabulary, branch, aligned = train_vocabulary(descriptors, options)
    return Model(vocabulary, train_route_axes(aligned, branch, vocabulary.branches))


def encode(
    geometry: np.ndarray, descriptors: np.ndarray, diagonal_px: float, model: Model
) -> dict[str, Any]:
    """The `keypoints` and `route` of one photo."""
    quantized = quantize(descriptors, model.vocabulary)
    bits = signatures(quantized.residuals, model.vocabulary)
    keypoints = pack_keypoints(geometry, diagonal_px, quantized.words, quantized.turns, bits)
    route = route_of(quantized, model.vocabulary, model.route_axes)
    return {"keypoints": keypoints.tobytes(), "route": route.tobytes()}
