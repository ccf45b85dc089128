"""One query's hits, weighted and grouped by photo, and laid out for the verifier."""

from typing import NamedTuple

import numpy as np

from sightmark.compiled import kernel
from sightmark.vision import verification as v
from sightmark.vision.index import Hits
from sightmark.vision.keypoints import POSITION_UNIT, SCALE_UNIT, SHEARS, STRETCHES, Photos

MAX_MATCHES = 4096  # of one pair
_WEIGHTS = np.exp(-((np.arange(129) / 40.0) ** 2)).astype(np.float32)  # by Hamming distance


class Candidates(NamedTuple):
    scores: np.ndarray  # a photo: tf-idf over the matches that agree on one turn
    turns: np.ndarray  # a photo: that turn, from the query
    starts: np.ndarray  # photo i's matches are starts[i] to starts[i + 1] below
    ours: np.ndarray  # the query's keypoint << 2 | the match's turn
    theirs: np.ndarray  # the other photo's keypoint
    weights: np.ndarray


@kernel
def rank_candidates(
    keypoints: np.ndarray, hits: Hits, masked: np.ndarray, block: Photos, idf: np.ndarray
) -> Candidates:
    """A feature that matches a photo many times (a row of windows) shares its weight out."""
    photos = len(block.hashes)
    starts = np.zeros(photos + 1, np.int64)
    for k in range(len(keypoints)):
        if not masked[k]:
            for hit in range(hits.spans[k, 0], hits.spans[k, 1]):
                starts[(hits.entries[hit] >> 16) + 1] += 1
    starts = np.cumsum(starts)
    free, votes = starts.copy(), np.zeros((photos, 4), np.float32)
    ours, theirs = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
    weights = np.empty(starts[-1], np.float32)
    for k in range(len(keypoints)):
        word, first, last = keypoints[k].word, hits.spans[k, 0], hits.spans[k, 1]
        while first < last and not masked[k]:
            photo, end = hits.entries[first] >> 16, first + 1
            while end < last and hits.entries[end] >> 16 == photo:
                end += 1
            share = np.float32(1) / np.sqrt(np.float32(end - first))
            for hit in range(first, end):
                slot, turn = free[photo], (np.int64(word) - np.int64(hits.entries[hit])) & 3
                free[photo] += 1
                ours[slot], theirs[slot] = k << 2 | turn, hits.entries[hit] >> 2 & 0x3FFF
                weights[slot] = _WEIGHTS[hits.distances[hit]] * idf[word >> 2] * share
                votes[photo, turn] += weights[slot] * share
            first = end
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
    return Candidates(scores, turns, starts, ours, theirs, weights)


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
        i, j = candidates.ours[slot] >> 2, candidates.theirs[slot]
        if candidates.ours[slot] & 3 == turn and not masked[i] and count < MAX_MATCHES:
            ends[0, count], ends[1, count] = i, j
            matches[v.WEIGHT, count] = candidates.weights[slot]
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
