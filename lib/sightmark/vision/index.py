"""An inverted file over a block of photos, and the feature matches that are read off it."""

from typing import Any, NamedTuple

import numpy as np

from sightmark.compiled import kernel, popcount, trailing_zeros
from sightmark.vision.hamming import LANES, near
from sightmark.vision.keypoints import Photos

WORDS = 1 << 14
# A feature that matches more is a pattern that is everywhere, or lies in a pile of copies.
MAX_MATCHES_A_FEATURE = 512


class InvertedFile(NamedTuple):
    starts: np.ndarray  # word w's postings are starts[w] to starts[w + 1], in the photos' order
    low: np.ndarray  # the signatures' halves, apart, so that they are compared many at a time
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
    padded = len(keypoints) + LANES
    low, high = np.zeros(padded, np.uint64), np.zeros(padded, np.uint64)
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
    places = np.empty(MAX_MATCHES_A_FEATURE + 2 * LANES, np.uint32)
    lows, highs, count = index.low, index.high, 0
    for word in range(WORDS):
        first, last = index.starts[word], index.starts[word + 1]
        for query in range(asked.starts[word], asked.starts[word + 1]):
            low, high, found = asked.low[query], asked.high[query], 0
            for run in range(first, last, LANES):
                bits = near(lows, highs, run, low, high, max_distance)
                found = _add_places(places, found, run, bits)
                if found >= MAX_MATCHES_A_FEATURE:
                    break
            while found and places[found - 1] >= last:  # the last run reaches into the next list
                found -= 1
            found = min(found, MAX_MATCHES_A_FEATURE)
            for k in range(found):
                at, slot = places[np.uint64(k)], np.uint64(count + k)
                entries[slot] = index.entries[at]
                distances[slot] = popcount(lows[at] ^ low) + popcount(highs[at] ^ high)
            entry = asked.entries[query]
            keypoint = queries.starts[entry >> 16] + (entry >> 2 & 0x3FFF)
            spans[keypoint, 0], spans[keypoint, 1] = count, count + found
            count += found
    return Hits(spans, entries[:count], distances[:count])


@kernel
def _add_places(places: np.ndarray, count: int, run: int, bits: Any) -> int:
    """Appends the places of the set bits. Four at a time, set or not, as branches cost more."""
    end = count + np.int64(popcount(bits))
    while True:
        for k in range(4):
            places[np.uint64(count + k)] = run + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
        count += 4
        if count >= end:
            return int(end)
