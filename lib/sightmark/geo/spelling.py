"""One spelling for every case, accent and script: lower-case ASCII letters and digits."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii

from sightmark.compiled import kernel
from sightmark.geo.tables import SEPARATOR

# Folded text holds letters and digits, spaces between words, and this between title and tags.
FIELD_BREAK = 9
SPACE = 32
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
_APOSTROPHES = "'’`´"


class Texts(NamedTuple):
    """Text `i` is `data[offsets[i] : offsets[i + 1]]`; a null is empty."""

    data: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> Texts:
        array = pc.fill_null(column, "").cast(pa.large_string())
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        # Copies, because Numba would compile every kernel again for read-only arrays.
        used = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
        return cls(used.copy(), bounds - bounds[0])

    def to_arrow(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(
            len(self.offsets) - 1, pa.py_buffer(self.offsets), pa.py_buffer(self.data)
        )


@cache
def fold_character(character: str) -> str:
    if character == SEPARATOR:
        return chr(FIELD_BREAK)
    if character in _APOSTROPHES:
        return ""
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    letters = re.sub("[^a-z0-9]", "", anyascii(character).lower())
    # Where a script has no spaces, a name may start and end at any character.
    unspaced = unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
    return f" {letters} " if unspaced else letters


def key_of(text: str) -> str:
    """What `Blaues Wunder` and `blaueswunder` have in common."""
    return "".join("".join(map(fold_character, text)).split())


def fold(column: pa.Array | pa.ChunkedArray) -> Texts:
    """`fold_character` over a column, at nearly the speed of a copy."""
    texts = Texts.of(column)
    wide = texts.data[texts.data >= 0x80].tobytes().decode()
    codes = np.frombuffer(wide.encode("utf-32-le"), np.uint32)
    slots = np.zeros(codes.max(initial=0) + 1, np.int32)
    slots[codes] = 1
    distinct = np.flatnonzero(slots)
    slots[distinct] = np.arange(len(distinct))
    spellings = Texts.of(pa.array([fold_character(chr(code)) for code in distinct], pa.string()))
    size = len(texts.data) + np.diff(spellings.offsets)[slots[codes]].sum()
    narrow = np.array([ord(fold_character(chr(code)) or "\0") for code in range(0x80)], np.uint8)
    data, offsets = np.empty(size + 1, np.uint8), np.zeros_like(texts.offsets)
    _replace(*texts, narrow, slots[codes], *spellings, data, offsets)
    return Texts(data[: offsets[-1]], offsets)


def title_and_tags(photos: pa.Table | pa.RecordBatch) -> Texts:
    fields = (pc.fill_null(photos[name], "") for name in ("title", "tags"))
    return fold(pc.binary_join_element_wise(*fields, SEPARATOR))


def text_hashes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """0 for a null."""
    return hashes(*Texts.of(column), 0)


@kernel
def hashes(data: np.ndarray, offsets: np.ndarray, ignored: int) -> np.ndarray:
    """A hash a text, of its bytes above `ignored`."""
    result = np.zeros(len(offsets) - 1, np.uint64)
    for i in range(len(result)):
        value = np.uint64(0)
        for at in range(offsets[i], offsets[i + 1]):
            if data[at] > ignored:
                value = extend_hash(value, data[at])
        result[i] = value
    return result


@kernel
def extend_hash(value: np.uint64, byte: np.uint8) -> np.uint64:
    return ((value ^ (value >> np.uint64(29))) + np.uint64(byte)) * HASH_FACTOR


@kernel
def _replace(
    data: np.ndarray,
    offsets: np.ndarray,
    narrow: np.ndarray,
    wide: np.ndarray,
    spellings: np.ndarray,
    bounds: np.ndarray,
    result: np.ndarray,
    ends: np.ndarray,
) -> None:
    """`narrow` maps an ASCII byte, or drops it; `wide` has the spelling of each other character."""
    size = seen = 0
    for i in range(len(offsets) - 1):
        for byte in data[offsets[i] : offsets[i + 1]]:
            if byte < 0x80:
                result[size] = narrow[byte]
                size += narrow[byte] != 0
            elif byte >= 0xC0:  # the first byte of a character
                for source in range(bounds[wide[seen]], bounds[wide[seen] + 1]):
                    result[size] = spellings[source]
                    size += 1
                seen += 1
        ends[i + 1] = size
