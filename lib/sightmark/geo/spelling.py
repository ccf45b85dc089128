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
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Texts":
        array = pc.fill_null(column, "").cast(pa.large_string())
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        # Copies, because Numba would compile every kernel again for read-only arrays.
        return cls(np.frombuffer(data or b"", np.uint8).copy(), bounds.copy())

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
    """`fold_character` over a column, at the speed of a copy."""
    texts = Texts.of(column)
    codes = np.flatnonzero(_characters_in(texts.data))
    spellings = Texts.of(pa.array([fold_character(chr(code)) for code in codes], pa.string()))
    slots = np.zeros(codes.max(initial=0) + 1, np.int32)
    slots[codes] = np.arange(len(codes))
    return Texts(*_replace(*texts, slots, *spellings))


def title_and_tags(photos: pa.Table | pa.RecordBatch) -> Texts:
    fields = (pc.fill_null(photos[name], "") for name in ("title", "tags"))
    return fold(pc.binary_join_element_wise(*fields, SEPARATOR))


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
def _character_at(data: np.ndarray, at: int) -> tuple[int, int]:
    """The code point that starts here, and where the next one starts."""
    code = int(data[at])
    if code < 0x80:
        return code, at + 1
    length = 2 if code < 0xE0 else 3 if code < 0xF0 else 4
    code &= 0x7F >> length
    end = min(at + length, len(data))
    for following in range(at + 1, end):
        code = (code << 6) | (int(data[following]) & 0x3F)
    return min(code, 0x10FFFF), end


@kernel
def _characters_in(data: np.ndarray) -> np.ndarray:
    seen = np.zeros(0x110000, np.bool_)
    at = 0
    while at < len(data):
        code, at = _character_at(data, at)
        seen[code] = True
    return seen


@kernel
def _replace(
    data: np.ndarray, offsets: np.ndarray, slots: np.ndarray, new: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    size, at = 0, offsets[0]
    while at < offsets[-1]:
        code, at = _character_at(data, at)
        size += bounds[slots[code] + 1] - bounds[slots[code]]
    result, ends = np.empty(size, np.uint8), np.zeros(len(offsets), np.int64)
    size = 0
    for i in range(len(offsets) - 1):
        at = offsets[i]
        while at < offsets[i + 1]:
            code, at = _character_at(data, at)
            for source in range(bounds[slots[code]], bounds[slots[code] + 1]):
                result[size] = new[source]
                size += 1
        ends[i + 1] = size
    return result, ends
