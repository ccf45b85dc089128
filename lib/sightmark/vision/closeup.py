"""The visual close-up classifier of Popescu and Shabou (2013), section 3.2.1.

Dense SIFT, 128 words, locality soft coding, max pooling over a 1 + 2x2 + 3x3 pyramid, and a
linear SVM. The paper leaves the grid and the coding's constants open.
"""

from functools import cached_property

import cv2
import numpy as np
from pydantic import BaseModel
lazy import faiss
lazy from sklearn.svm import LinearSVC

SIDE_PX = 256
WORDS = 128
_STEP_PX, _PATCH_PX = 8, 16
_NEAREST_WORDS, _SOFTNESS = 5, 10.0
_PYRAMID = (1, 2, 3)


def dense_sift(gray: np.ndarray) -> np.ndarray:
    """(rows, columns, 128) unit descriptors on a grid; all zeros on a flat patch."""
    least = _PATCH_PX + _STEP_PX * max(_PYRAMID)
    gray = np.pad(gray, [(0, max(least - side, 0)) for side in gray.shape], "edge")
    ys, xs = (range(_PATCH_PX // 2, side - _PATCH_PX // 2 + 1, _STEP_PX) for side in gray.shape)
    # OpenCV's descriptor spans six times a keypoint's size.
    grid = [cv2.KeyPoint(x, y, _PATCH_PX / 6, 0) for y in ys for x in xs]
    _, descriptors = cv2.SIFT.create().compute(gray, grid)
    return _unit(descriptors).reshape(len(ys), len(xs), -1)


def train_codebook(descriptors: np.ndarray) -> np.ndarray:
    """(128, 128) words, by k-means."""
    means = faiss.Kmeans(descriptors.shape[1], WORDS, niter=15, seed=0, min_points_per_centroid=1)
    means.train(np.resize(descriptors, (max(len(descriptors), WORDS), descriptors.shape[1])))
    return np.asarray(means.centroids)


def signature(descriptors: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """The 14 x 128 pooled codes of a grid of descriptors, at unit length."""
    square = np.square(codebook).sum(1) - 2 * descriptors @ codebook.T
    nearest = np.argpartition(square, _NEAREST_WORDS, axis=-1)[..., :_NEAREST_WORDS]
    local = np.take_along_axis(square, nearest, -1)
    soft = np.exp(-_SOFTNESS * (local - local.min(-1, keepdims=True)))
    codes = np.zeros_like(square)
    np.put_along_axis(codes, nearest, soft / soft.sum(-1, keepdims=True), -1)
    pooled = [
        cell.max((0, 1))
        for cells in _PYRAMID
        for band in np.array_split(codes, cells, 0)
        for cell in np.array_split(band, cells, 1)
    ]
    return _unit(np.concatenate(pooled))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


class CloseupClassifier(BaseModel):
    codebook: list[list[float]]
    weights: list[float]
    bias: float

    @classmethod
    def train(
        cls, codebook: np.ndarray, signatures: np.ndarray, close: np.ndarray
    ) -> CloseupClassifier:
        svm = LinearSVC(C=3, class_weight="balanced", random_state=0).fit(signatures, close)
        return cls(
            codebook=codebook.tolist(), weights=svm.coef_[0].tolist(), bias=svm.intercept_[0]
        )

    def score(self, gray: np.ndarray) -> float:
        """From 0, far, to 1, close: a logistic curve that gives the SVM's margin 0.88."""
        codebook, weights = self._arrays
        margin = signature(dense_sift(gray), codebook) @ weights + self.bias
        return round(float(1 / (1 + np.exp(-2 * margin))), 4)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.codebook, np.float32), np.array(self.weights)
