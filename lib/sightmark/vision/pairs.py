"""The verdict on one pair of photos."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sightmark.compiled import kernel
from sightmark.vision.copies import COPY, OVERLAY, classify, mask_around
from sightmark.vision.index import WORDS, build_index, find_hits
from sightmark.vision.keypoints import Photos, unpack_photos
from sightmark.vision.matching import MAX_MATCHES, Candidates, lay_out, rank_candidates
from sightmark.vision.options import SearchOptions
from sightmark.vision.verification import AX, AY, BX, BY, MATCH_ROWS, WEIGHT, verify

REGION_GRID = 8
_MIN_INLIERS = 4
_MAX_OVERLAYS = 4  # in one pair: the sides of a frame may each match apart

PAIR = np.dtype(
    [
        ("query", "i4"),
        ("photo", "i4"),
        ("inliers", "i4"),  # counting each keypoint once
        ("strength", "f4"),  # their weight
        ("share", "f4"),  # of the features of the photo that has fewer
        ("is_copy", "?"),
        ("transform", "f4", 6),
        ("regions", "u8", 2),
    ],
    align=True,
)


class Workspace(NamedTuple):
    """After `judge`, the last pair's matches."""

    matches: np.ndarray
    ends: np.ndarray
    inlier: np.ndarray


def workspace() -> Workspace:
    return Workspace(
        np.empty((MATCH_ROWS, MAX_MATCHES), np.float32),
        np.empty((2, MAX_MATCHES), np.int64),
        np.empty(MAX_MATCHES, np.bool_),
    )


@kernel
def judge(
    queries: Photos,
    block: Photos,
    candidates: Candidates,
    pair: Any,
    stamped: np.ndarray,
    space: Workspace,
) -> np.ndarray:
    """Fills in a PAIR whose `query` and `photo` are set, and returns its inliers' numbers.

    An overlay is set aside and the rest is verified anew. `stamped` counts, for each of the
    query's keypoints, the photos against which it lay on one.
    """
    ours = queries.keypoints[queries.starts[pair.query] : queries.starts[pair.query + 1]]
    theirs = block.keypoints[block.starts[pair.photo] : block.starts[pair.photo + 1]]
    frames = (queries.frames[pair.query], block.frames[pair.photo])
    sketches = (queries.sketches[pair.query], block.sketches[pair.photo])
    matches, ends, inlier = space
    masked = np.zeros(len(ours), np.bool_)
    pair.inliers, pair.strength, pair.is_copy = 0, 0, False
    for _ in range(_MAX_OVERLAYS + 1):
        count = lay_out(ours, theirs, candidates, pair.photo, masked, matches, ends)
        if count < _MIN_INLIERS or verify(matches, count, inlier, pair.transform) < _MIN_INLIERS:
            break
        inliers = np.flatnonzero(inlier[:count])
        share = len(inliers) / min(len(ours), len(theirs))
        kind = classify(matches, inliers, pair.transform, frames, sketches, share)
        if kind != OVERLAY:
            pair.is_copy = kind == COPY
            _measure(matches, ends, inliers, frames, (len(ours), len(theirs)), pair)
            return inliers
        mask_around(ours, ends[0][inliers], masked)
        for k in inliers:
            stamped[ends[0, k]] += 1
    return np.empty(0, np.int64)


@kernel
def _measure(
    matches: np.ndarray,
    ends: np.ndarray,
    inliers: np.ndarray,
    frames: tuple[np.ndarray, np.ndarray],
    features: tuple[int, int],
    pair: Any,
) -> None:
    distinct = len(inliers)
    for side, (x, y) in enumerate(((AX, AY), (BX, BY))):
        used, region, count = np.zeros(features[side], np.bool_), np.uint64(0), 0
        for k in inliers:
            count += not used[ends[side, k]]
            used[ends[side, k]] = True
            column = min(int(matches[x, k] / frames[side][0] * REGION_GRID), REGION_GRID - 1)
            row = min(int(matches[y, k] / frames[side][1] * REGION_GRID), REGION_GRID - 1)
            region |= np.uint64(1) << np.uint64(row * REGION_GRID + column)
        pair.regions[side] = region
        distinct = min(distinct, count)
    weight = 0.0
    for k in inliers:
        weight += matches[WEIGHT, k]
    pair.inliers, pair.share = distinct, distinct / min(features)
    pair.strength = weight * distinct / len(inliers)


def inlier_points(row_a: dict[str, Any], row_b: dict[str, Any]) -> np.ndarray:
    """(n, 4): x and y in both rows of the features table, as shares of width and height."""
    a, b = (unpack_photos([pa.RecordBatch.from_pylist([row])]) for row in (row_a, row_b))
    hits = find_hits(a, build_index(b), SearchOptions().max_hamming_bits)
    masked, space = np.zeros(len(a.keypoints), bool), workspace()
    candidates = rank_candidates(a.keypoints, hits, masked, b, np.ones(WORDS, np.float32))
    stamped = np.zeros(len(a.keypoints), np.int32)
    inliers = judge(a, b, candidates, np.zeros(1, PAIR)[0], stamped, space)
    return space.matches[[AX, AY, BX, BY]].T[inliers] / np.append(a.frames[0, :2], b.frames[0, :2])
