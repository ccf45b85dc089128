"""A two-level visual vocabulary that treats the four quarter turns of a patch as one word.

A descriptor becomes a word, the turn that aligns it with that word, and a binary signature of
what the word leaves unsaid. Upright photos lose nothing by this, and sideways ones still match.
"""

from typing import NamedTuple

import numpy as np

from sightmark.compiled import kernel
from sightmark.vision.kmeans import closeness_to, k_means, means, seeds
from sightmark.vision.options import VocabularyOptions
from sightmark.vision.patches import DIMENSIONS, quarter_turn


class Vocabulary(NamedTuple):
    branches: np.ndarray  # (branches, 128)
    leaves: np.ndarray  # (branches, leaves, 128)
    projection: np.ndarray  # (128, 128), orthogonal
    idf: np.ndarray  # (branches * leaves,)


def _turn_orders() -> np.ndarray:
    orders = [np.arange(DIMENSIONS)]
    for _ in range(3):
        orders.append(orders[-1][quarter_turn()])
    return np.array(orders, np.uint8)


TURNS = _turn_orders()  # descriptor[TURNS[t]] is its patch after t clockwise quarter turns


def train_vocabulary(
    descriptors: np.ndarray, options: VocabularyOptions
) -> tuple[Vocabulary, np.ndarray, np.ndarray]:
    """The vocabulary, each descriptor's branch, and the descriptors aligned with their branches."""
    random = np.random.default_rng(0)
    points = descriptors.astype(np.float32)
    branches = seeds(points, options.branches, random)
    for _ in range(options.iterations):
        branch, aligned = _align(points[::4], branches)
        branches = means(aligned, branch, branches)
    branch, aligned = _align(points, branches)
    leaves, counts = [], []
    for number, centre in enumerate(branches):
        members = np.vstack([aligned[branch == number], centre])
        centres, leaf = k_means(members, options.leaves, options.iterations, random)
        leaves.append(centres)
        counts.append(np.bincount(leaf, minlength=options.leaves) + 1)
    frequency = np.concatenate(counts)
    idf = np.log(frequency.sum() / frequency) / np.log(len(frequency) + 1)
    projection, _ = np.linalg.qr(random.normal(size=(DIMENSIONS, DIMENSIONS)))
    vocabulary = Vocabulary(branches, np.array(leaves), projection.astype("f4"), idf.astype("f4"))
    return vocabulary, branch, aligned


class Quantized(NamedTuple):
    words: np.ndarray
    turns: np.ndarray
    residuals: np.ndarray  # (n, 128): the aligned descriptor less its word


def quantize(descriptors: np.ndarray, vocabulary: Vocabulary) -> Quantized:
    """Searches the two nearest branches, since the nearest word often lies under the second."""
    closeness = closeness_to(descriptors.astype(np.float32), _turned(vocabulary.branches))
    return Quantized(*_descend(descriptors, closeness, vocabulary.leaves))


def signatures(residuals: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """(n, 2) uint64. The share of bits in which two differ is their residuals' angle over pi."""
    return np.packbits(residuals @ vocabulary.projection > 0, axis=1).view(np.uint64)


@kernel
def _descend(
    descriptors: np.ndarray, closeness: np.ndarray, leaves: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    branches, fan, _ = leaves.shape
    words, turns = np.empty(len(descriptors), np.int64), np.empty(len(descriptors), np.int64)
    best = np.full(len(descriptors), -np.inf, np.float32)
    visits, counts = np.empty((branches, 2 * len(descriptors)), np.int32), np.zeros(branches, "i8")
    for i in range(len(descriptors)):
        for cell in _best_two(closeness[i]):
            turn, branch = divmod(cell, branches)
            visits[branch, counts[branch]] = 4 * i + turn
            counts[branch] += 1
    point, scores = np.empty(DIMENSIONS, np.float32), np.empty(fan, np.float32)
    across, bias = np.empty((DIMENSIONS, fan), np.float32), np.empty(fan, np.float32)
    for branch in range(branches):  # outermost, so that its leaves stay in the cache
        bias[:] = 0
        for k in range(DIMENSIONS):
            for leaf in range(fan):
                across[k, leaf] = leaves[branch, leaf, k]
                bias[leaf] -= np.float32(0.5) * across[k, leaf] ** 2
        for visit in visits[branch, : counts[branch]]:
            i, turn = visit >> 2, visit & 3
            for k in range(DIMENSIONS):
                point[k] = descriptors[i, TURNS[turn, k]]
            _dot_products(point, across, scores)
            for leaf in range(fan):
                if scores[leaf] + bias[leaf] > best[i]:
                    best[i] = scores[leaf] + bias[leaf]
                    words[i], turns[i] = branch * fan + leaf, turn
    residuals = np.empty(descriptors.shape, np.float32)
    for i in range(len(descriptors)):
        centre = leaves[words[i] // fan, words[i] % fan]
        for k in range(DIMENSIONS):
            residuals[i, k] = descriptors[i, TURNS[turns[i], k]] - centre[k]
    return words, turns, residuals


@kernel
def _best_two(values: np.ndarray) -> tuple[int, int]:
    first = second = 0
    top = runner_up = np.float32(-np.inf)
    for k in range(len(values)):
        if values[k] > runner_up:
            if values[k] > top:
                first, top, second, runner_up = k, values[k], first, top
            else:
                second, runner_up = k, values[k]
    return first, second


@kernel
def _dot_products(point: np.ndarray, across: np.ndarray, out: np.ndarray) -> None:
    """With all leaves at once, four dimensions a pass: vectors stay full, and none is summed."""
    for leaf in range(len(out)):
        out[leaf] = 0
    for step in range(DIMENSIONS // 4):
        k = 4 * step
        a, b, c, d = point[k], point[k + 1], point[k + 2], point[k + 3]
        for leaf in range(len(out)):
            first_two = a * across[k, leaf] + b * across[k + 1, leaf]
            out[leaf] += first_two + c * across[k + 2, leaf] + d * across[k + 3, leaf]


def _turned(branches: np.ndarray) -> np.ndarray:
    """Row `turn * len(branches) + branch` is near the descriptors that `turn` aligns."""
    return np.concatenate([branches[:, TURNS[-turn]] for turn in range(4)])


def _align(points: np.ndarray, branches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    turn, branch = np.divmod(closeness_to(points, _turned(branches)).argmax(axis=1), len(branches))
    aligned = points.copy()
    for quarters in range(1, 4):
        aligned[turn == quarters] = points[turn == quarters].take(TURNS[quarters], axis=1)
    return branch, aligned
