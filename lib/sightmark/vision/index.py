"""An inverted file over a block of photos, and the feature matches that are read off it."""

from typing import NamedTuple

import numpy as np

from sightmark.compiled import kernel, popcount
from sightmark.vision.keypoints import Photos

WORDS = 1 << 14
# A feature that matches more is a pattern that is everywhere, or lies in a pile of copies.
MAX_MATCHES_A_FEATURE = 512


class InvertedFile(NamedTuple):
    starts: np.ndarray  # word w's postings are starts[w] to starts[w + 1], in the photos' order
    low: np.ndarray  # the signatures' halves, apart, so that they are compared eight at a time
    high: np.ndarray
    entries: np.ndarray  # uint32: photo << 16 | its keypoint << 2 | turn


class Hits(NamedTuple):
    """For each query keypoint, the postings that it matches."""

    spans: np.ndarray  # (keypoints, 2): where they begin and end below
    entries: np.ndarray
    distances: np.ndarray


@kernel
def build_index(photos: Photos) -> InvertedFile:
    keypoints = photos.keypoints
    starts = np.zeros(WORDS + 1, np.int64)
    for k in range(len(keypoints)):
        starts[(keypoints[k].word >> 2) + 1] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    low, high = np.empty(len(keypoints), np.uint64), np.empty(len(keypoints), np.uint64)
    entries = np.empty(len(keypoints), np.uint32)
    for photo in range(len(photos.hashes)):
        first = photos.starts[photo]
        for k in range(first, photos.starts[photo + 1]):
            word = keypoints[k].word
            slot = free[word >> 2]
            free[word >> 2] += 1
            low[slot], high[slot] = keypoints[k].signature[0], keypoints[k].signature[1]
            entries[slot] = photo << 16 | (k - first) << 2 | word & 3
    return InvertedFile(starts, low, high, entries)


@kernel
def find_hits(queries: Photos, index: InvertedFile, max_distance: int) -> Hits:
    """Goes word by word through all the queries, so each list comes from memory only once."""
    asked = build_index(queries)
    spans = np.empty((len(queries.keypoints), 2), np.int64)
    room = len(queries.keypoints) * MAX_MATCHES_A_FEATURE  # untouched pages cost nothing
    entries, distances = np.empty(room, np.uint32), np.empty(room, np.uint8)
    count = 0
    for word in range(WORDS):
        first, last = index.starts[word], index.starts[word + 1]
        for query in range(asked.starts[word], asked.starts[word + 1]):
            low, high, begin = asked.low[query], asked.high[query], count
            for chunk in range(first, last, 64):
                end = min(chunk + 64, last)
                near = _near(index.low[chunk:end], index.high[chunk:end], low, high, max_distance)
                while near and count - begin < MAX_MATCHES_A_FEATURE:
                    rest = near & (near - np.uint64(1))
                    at = chunk + np.int64(popcount((near ^ rest) - np.uint64(1)))
                    entries[count] = index.entries[at]
                    distances[count] = _distance(index.low[at], index.high[at], low, high)
                    count += 1
                    near = rest
            entry = asked.entries[query]
            keypoint = queries.starts[entry >> 16] + (entry >> 2 & 0x3FFF)
            spans[keypoint, 0], spans[keypoint, 1] = begin, count
    return Hits(spans, entries[:count], distances[:count])


@kernel
def _distance(low: int, high: int, other_low: int, other_high: int) -> int:
    return popcount(low ^ other_low) + popcount(high ^ other_high)


@kernel
def _near(lows: np.ndarray, highs: np.ndarray, low: int, high: int, limit: int) -> np.uint64:
    """A bit for each of up to 64 signatures, with no branch."""
    near = np.uint64(0)
    for k in range(len(lows)):
        near |= np.uint64(_distance(lows[k], highs[k], low, high) <= np.uint64(limit)) << np.uint64(
            k
        )
    return near
