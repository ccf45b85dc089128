import numpy as np
import pytest

from sightmark.vision.index import MAX_MATCHES_A_FEATURE, build_index, find_hits
from sightmark.vision.keypoints import KEYPOINT, SKETCH_SIDE, Photos


def random_photos(random, count, words):
    starts = np.concatenate([[0], np.cumsum(random.integers(0, 120, count))])
    keypoints = np.zeros(starts[-1], KEYPOINT)
    keypoints["signature"] = random.integers(0, 2**64, (starts[-1], 2), np.uint64)
    keypoints["word"] = random.integers(0, 4 * words, starts[-1])
    return Photos(
        np.arange(count),
        starts,
        keypoints,
        np.ones((count, 3), np.float32),
        np.zeros((count, SKETCH_SIDE, SKETCH_SIDE), np.uint8),
        np.zeros((count, 0), np.float32),
    )


@pytest.mark.parametrize(
    ("words", "max_distance"), [(1, 128), (1, 64), (3, 52), (40, 60), (5000, 128)]
)
def test_hits_are_those_of_comparing_every_pair_of_features(words, max_distance):
    random = np.random.default_rng(words)
    block, queries = random_photos(random, 30, words), random_photos(random, 4, words)
    hits = find_hits(queries, build_index(block), max_distance)
    assert len(hits.entries)
    for keypoint, (first, last) in zip(queries.keypoints, hits.spans, strict=True):
        distances = np.bitwise_count(block.keypoints["signature"] ^ keypoint["signature"]).sum(1)
        same_word = block.keypoints["word"] // 4 == keypoint["word"] // 4
        expected = np.flatnonzero(same_word & (distances <= max_distance))[:MAX_MATCHES_A_FEATURE]
        entries = hits.entries[first:last]
        assert np.array_equal(block.starts[entries >> 16] + (entries >> 2 & 0x3FFF), expected)
        assert np.array_equal(hits.distances[first:last], distances[expected])
