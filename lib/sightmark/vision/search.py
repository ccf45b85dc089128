"""Searches one block of photos: retrieval, then verification of the best candidates."""

import numpy as np

from sightmark.compiled import kernel
from sightmark.vision.copies import mask_around
from sightmark.vision.index import Hits, build_index, find_hits
from sightmark.vision.keypoints import Photos
from sightmark.vision.matching import Candidates, rank_candidates
from sightmark.vision.options import BURST_SHARE, SearchOptions
from sightmark.vision.pairs import PAIR, Workspace, judge, workspace

QUERIES_AT_ONCE = 32
_MAX_VERIFIED = 640  # a query and block, copies included
_KEPT_COPIES = 3
_MISSES_TO_STOP = 6
_OVERLAY_VOTES = 3
_ATTEMPTS = 3
# Embeddings at this cosine leave a pair's strength as it is; others raise it, or lower it a little.
_NEUTRAL_COSINE, _LEAST_SUPPORT = 0.52, 0.7


class Block:
    """A block's photos, in the order of their hashes, with their inverted file."""

    def __init__(self, photos: Photos, idf: np.ndarray, options: SearchOptions) -> None:
        self.photos, self._idf, self._options = photos, idf, options
        self._index, self._space = build_index(photos), workspace()

    def search(self, queries: Photos) -> np.ndarray:
        """The verified PAIRs of up to QUERIES_AT_ONCE photos. No query affects another."""
        hits = find_hits(queries, self._index, self._options.max_hamming_bits)
        return np.concatenate([self._search(queries, q, hits) for q in range(len(queries.hashes))])

    def _search(self, queries: Photos, query: int, all_hits: Hits) -> np.ndarray:
        own = slice(queries.starts[query], queries.starts[query + 1])
        keypoints, hits = queries.keypoints[own], all_hits._replace(spans=all_hits.spans[own])
        others = np.flatnonzero(self.photos.hashes != queries.hashes[query])
        cosines = np.einsum("ij,j->i", self.photos.embeddings, queries.embeddings[query])
        support = np.ones_like(cosines)
        if queries.embeddings.size:
            support = np.maximum((cosines.clip(0) / _NEUTRAL_COSINE) ** 1.5, _LEAST_SUPPORT)
        masked = np.zeros(len(keypoints), bool)
        for _ in range(_ATTEMPTS):
            candidates = rank_candidates(keypoints, hits, masked, self.photos, self._idf)
            order = _best_first(candidates.scores, others)
            if queries.embeddings.size:
                order = _interleaved(order, _best_first(cosines, others))
            stamped = np.zeros(len(keypoints), np.int32)
            pairs = np.zeros(_MAX_VERIFIED + 1, PAIR)
            pairs["query"] = query
            limits = (self._options.shortlist, self._options.min_strength)
            count = _verify_ranked(
                queries,
                self.photos,
                candidates,
                order,
                support,
                limits,
                pairs,
                stamped,
                self._space,
            )
            # An overlay that many share fills the shortlist: look again without it.
            overlay = np.flatnonzero(stamped >= _OVERLAY_VOTES)
            if len(overlay) == 0:
                break
            mask_around(keypoints, overlay, masked)
        return self._with_few_copies(pairs[:count])

    def _with_few_copies(self, pairs: np.ndarray) -> np.ndarray:
        """A pile of n copies needs links to its first few, not n squared."""
        copies = np.flatnonzero(pairs["is_copy"])
        by_hash = copies[np.argsort(self.photos.hashes[pairs["photo"][copies]])]
        return np.delete(pairs, by_hash[_KEPT_COPIES:])


def _best_first(scores: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """Ties go to the lower number. As integers, since NumPy's stable sort is not vectorized."""
    bits = (-scores[photos]).view(np.int32).astype(np.int64)
    ordered = bits ^ (bits >> 31 & 0x7FFFFFFF)
    return np.sort(ordered << 32 | photos) & 0xFFFFFFFF


def _interleaved(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both = np.column_stack([first, second]).ravel()
    return both[np.sort(np.unique(both, return_index=True)[1])]


@kernel
def _verify_ranked(
    queries: Photos,
    block: Photos,
    candidates: Candidates,
    order: np.ndarray,
    support: np.ndarray,
    limits: tuple[int, float],
    pairs: np.ndarray,
    stamped: np.ndarray,
    space: Workspace,
) -> int:
    """Verifies the shortlist, then goes on in growing strides for as long as pairs verify.

    The best matches of a popular landmark all share one viewpoint; the strides reach the others.
    Copies and bursts take no place on the shortlist.
    """
    shortlist, min_strength = limits
    count = tried = misses = rank = 0
    while rank < len(order) and count < _MAX_VERIFIED:
        pair = pairs[count]
        pair.photo = order[rank]
        judge(queries, block, candidates, pair, stamped, space)
        pair.strength *= support[pair.photo]
        verified = pair.strength >= min_strength
        count += verified
        misses = 0 if verified else misses + 1
        tried += not (verified and (pair.is_copy or pair.share > BURST_SHARE))
        if tried >= shortlist and misses >= _MISSES_TO_STOP:
            break
        rank += 1 + max(0, tried - shortlist) // 4
    return count
