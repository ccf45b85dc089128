"""One query's hits, weighted and grouped by photo, and laid out for the verifier."""

from typing import NamedTuple

import numpy as np

from sightmark.compiled import kernel
from sightmark.vision import verification as v
from sightmark.vision.index import MAX_MATCHES_A_FEATURE, Hits
from sightmark.vision.keypoints import POSITION_UNIT, SCALE_UNIT, SHEARS, STRETCHES, Photos

MAX_MATCHES = 4096  # of one pair
_WEIGHTS = np.exp(-((np.arange(129) / 40.0) ** 2)).astype(np.float32)  # by Hamming distance
_SHARES = np.arange(MAX_MATCHES_A_FEATURE + 1, dtype=np.float32).clip(1) ** -0.5
# `ours` is the query's keypoint << 2 | the match's turn; `theirs`, the other photo's keypoint.
_HIT = np.dtype([("ours", "u2"), ("theirs", "u2"), ("weight", "f4")], align=True)


class Candidates(NamedTuple):
    scores: np.ndarray  # a photo: tf-idf over the matches that agree on one turn
    turns: np.ndarray  # a photo: that turn, from the query
    starts: np.ndarray  # photo i's matches are starts[i] to starts[i + 1] below
    hits: np.ndarray  # of _HIT


@kernel
def rank_candidates(
    keypoints: np.ndarray, hits: Hits, masked: np.ndarray, block: Photos, idf: np.ndarray
) -> Candidates:
    """A feature that matches a photo many times (a row of windows) shares its weight out."""
    photos, entries = len(block.hashes), hits.entries
    spans = hits.spans.astype(np.uint64)  # unsigned indices need no check for wrapping round
    starts = np.zeros(photos + 1, np.int64)
    for k in np.flatnonzero(~masked):
        for hit in range(spans[k, 0], spans[k, 1]):
            starts[_photo_of(entries[hit]) + np.uint64(1)] += 1
    starts = np.cumsum(starts)
    free, votes = starts.astype(np.uint64), np.zeros((photos, 4), np.float32)
    by_photo, repeats = np.empty(starts[-1], _HIT), np.zeros(photos, np.uint16)
    for k in np.flatnonzero(~masked):
        word, own = keypoints[k].word, range(spans[k, 0], spans[k, 1])
        rarity = idf[word >> 2]
        for hit in own:
            repeats[_photo_of(entries[hit])] += 1
        for hit in own:
            entry = entries[hit]
            other, turn = _photo_of(entry), np.uint64((np.int64(word) - np.int64(entry)) & 3)
            share = _SHARES[repeats[other]]
            weight = _WEIGHTS[hits.distances[hit]] * rarity * share
            placed = by_photo[free[other]]
            placed.ours, placed.theirs = k << 2 | np.int64(turn), entry >> 2 & 0x3FFF
            placed.weight = weight
            free[other] += np.uint64(1)
            votes[other, turn] += weight * share
        for hit in own:
            repeats[_photo_of(entries[hit])] = 0
    scores, turns = np.empty(photos, np.float32), np.zeros(photos, np.int64)
    for photo in range(photos):
        total = np.float32(0)
        for quarters in range(4):
            total += votes[photo, quarters]
            if votes[photo, quarters] > votes[photo, turns[photo]]:
                turns[photo] = quarters
        best = votes[photo, turns[photo]]
        # The other three turns measure how much this photo matches by chance.
        features = block.starts[photo + 1] - block.starts[photo]
        scores[photo] = (best - (total - best) / 3) / np.sqrt(features + 200)
    return Candidates(scores, turns, starts, by_photo)


@kernel
def _photo_of(entry: np.uint32) -> np.uint64:
    return np.uint64(entry) >> np.uint64(16)


@kernel
def lay_out(
    ours: np.ndarray,
    theirs: np.ndarray,
    candidates: Candidates,
    photo: int,
    masked: np.ndarray,
    matches: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Fills `matches`, and `ends` (2, n) with their keypoints' numbers. Returns their count."""
    turn, count = candidates.turns[photo], 0
    uses = np.zeros(len(theirs), np.uint16)
    for slot in range(candidates.starts[photo], candidates.starts[photo + 1]):
        hit = candidates.hits[slot]
        i, j = hit.ours >> 2, hit.theirs
        if hit.ours & 3 == turn and not masked[i] and count < MAX_MATCHES:
            ends[0, count], ends[1, count] = i, j
            matches[v.WEIGHT, count] = hit.weight
            uses[j] += 1
            count += 1
    for k in range(count):
        a, b = ours[ends[0, k]], theirs[ends[1, k]]
        log_scale = (np.float32(a.scale) - np.float32(b.scale)) * np.float32(SCALE_UNIT)
        scale, stretch, shear = np.exp(log_scale), STRETCHES[a.shape >> 4], SHEARS[a.shape & 15]
        # Out of a's patch, round by the turn, and into b's.
        xx, xy, yx, yy = scale / stretch, np.float32(0), -scale * shear, scale * stretch
        for _ in range(turn):
            xx, xy, yx, yy = -yx, -yy, xx, xy
        stretch, shear = STRETCHES[b.shape >> 4], SHEARS[b.shape & 15]
        matches[v.XX, k], matches[v.XY, k] = stretch * xx, stretch * xy
        matches[v.YX, k], matches[v.YY, k] = shear * xx + yx / stretch, shear * xy + yy / stretch
        matches[v.AX, k], matches[v.AY, k] = a.x * POSITION_UNIT, a.y * POSITION_UNIT
        matches[v.BX, k], matches[v.BY, k] = b.x * POSITION_UNIT, b.y * POSITION_UNIT
        matches[v.LOG_SCALE, k], matches[v.TURN, k] = log_scale, turn
        matches[v.WEIGHT, k] /= np.sqrt(np.float32(uses[ends[1, k]]))
    return count
