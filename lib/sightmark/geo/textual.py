"""The textual close-up ranker of Popescu and Shabou (2013), section 3.1.1."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from sightmark.geo.spelling import title_and_tags

_ONE = 1 << 20


class TextRanker(BaseModel):
    """Each word's count in close-ups over its count in all examples."""

    words: list[str]
    probabilities: list[float]
    prior: float

    @classmethod
    def train(cls, examples: pa.Table) -> TextRanker:
        """From rows with a `title`, `tags` and `close`."""
        close = np.asarray(examples["close"])
        photo, word, vocabulary = _distinct_words(examples)
        counts = np.bincount(word, minlength=len(vocabulary))
        probabilities = np.bincount(word, close[photo], len(vocabulary)) / counts
        order = pc.sort_indices(vocabulary).to_numpy()
        return cls(
            words=vocabulary.take(order).to_pylist(),
            probabilities=probabilities[order].tolist(),
            prior=float(close.mean()),
        )

    def score(self, photos: pa.Table | pa.RecordBatch) -> pa.Array:
        """The dot product with each photo's words, scaled to sum to one; 0 is far and 1 close."""
        photo, word, vocabulary = _distinct_words(photos)
        words, probabilities = self._arrays
        index = pc.index_in(vocabulary, words).fill_null(-1).to_numpy()[word]
        photo, index = photo[index >= 0], index[index >= 0]
        counts = np.bincount(photo, minlength=len(photos))
        sums = np.bincount(photo, probabilities[index], len(photos))
        scores = np.where(counts > 0, sums / np.maximum(counts, 1) / _ONE, self.prior)
        return pa.array(scores, pa.float32())

    @cached_property
    def _arrays(self) -> tuple[pa.Array, np.ndarray]:
        # Whole numbers add up to the same in any order, so equal scores stay equal.
        return pa.array(self.words, pa.large_string()), np.rint(np.array(self.probabilities) * _ONE)


def _distinct_words(photos: pa.Table | pa.RecordBatch) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    """Pairs of a photo and a word, as indices, and the words."""
    words = pc.ascii_split_whitespace(title_and_tags(photos).to_arrow())
    flat = pc.list_flatten(words)
    real = pc.not_equal(flat, "")
    encoded = pc.dictionary_encode(flat.filter(real))
    size = max(len(encoded.dictionary), 1)
    photo = pc.list_parent_indices(words).filter(real).to_numpy()
    pairs = np.sort(photo * size + encoded.indices.to_numpy())
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return pairs // size, pairs % size, encoded.dictionary
