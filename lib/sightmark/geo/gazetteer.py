"""Finds gazetteer names in text through one hash table: the cost is the text's, not the names'."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.compiled import kernel
from sightmark.geo.groups import points_of, run_starts
from sightmark.geo.spelling import FIELD_BREAK, SPACE, Texts, extend_hash, fold, hashes

_QUALIFIED = r"^([^(,（]+)[(,（](.*)$"
_SHORTEST_NAME, _LONGEST_NAME = 3, 100
# `art is` does not mention Artis: words are only run together into longer names.
_SHORTEST_JOINED = 6
# Entries of one name that are about equally near to a photo are one place, listed twice.
_SAME_PLACE_M = 100.0
# Each rewrites the names that it matches, and adds them as further spellings.
_VARIANTS = [
    [(_QUALIFIED, r"\2 \1")],
    [(r"(?i)^the\s", "")],
    [(r"(?i)\bst\b", "saint")],
    [(r"(?i)\bsaint\b", "st")],
    [("&", " and ")],
    [("(?i)[äæ]", "ae"), ("(?i)[öø]", "oe"), ("(?i)ü", "ue"), ("(?i)å", "aa")],
]


class NameIndex(NamedTuple):
    keys: np.ndarray  # the sorted hashes of every spelling
    entries: np.ndarray  # whose spelling each is
    joinable: np.ndarray  # whether several words may make it up
    directory: np.ndarray  # where the keys of the same leading bits start
    points: np.ndarray  # the known position of each entry, or NaN

    @classmethod
    def of(cls, gazetteer: pa.Table) -> NameIndex:
        """Entries are numbered by their row."""
        names, entries = _spellings(gazetteer)
        folded = fold(names)
        text = pc.ascii_trim_whitespace(folded.to_arrow())
        letters = pc.binary_length(pc.replace_substring(text, " ", "")).to_numpy()
        usable = (letters >= _SHORTEST_NAME) & np.asarray(pc.match_substring_regex(text, "[a-z]"))
        joinable = (letters >= _SHORTEST_JOINED) | np.asarray(pc.match_substring(text, " "))
        keys = hashes(*folded, SPACE)
        order = np.flatnonzero(usable)
        order = order[np.lexsort((~joinable[order], entries[order], keys[order]))]
        order = order[run_starts(keys[order], entries[order])]
        bits = max(12, len(order).bit_length() + 1)
        leading = (keys[order] >> np.uint64(64 - bits)).astype(np.int64)
        directory = np.bincount(leading + 1, minlength=(1 << bits) + 1).cumsum().astype(np.int32)
        return cls(keys[order], entries[order], joinable[order], directory, points_of(gazetteer))

    def mentions(self, texts: Texts, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Distinct pairs of a folded text and an entry that it names.

        A text names the nearest of several namesakes, and none of them if it has no position.
        """
        shift = np.uint64(65 - (len(self.directory) - 1).bit_length())
        pairs = np.sort(np.array(_mentions(*texts, points, *self, shift), np.int64))
        return np.divmod(pairs[run_starts(pairs)], max(len(self.points), 1))

    def entries_named(self, names: pa.Array) -> list[np.ndarray]:
        """For each name, the entries that bear all of it."""
        keys = hashes(*fold(names), SPACE)
        bounds = (np.searchsorted(self.keys, keys, side) for side in ("left", "right"))
        return [self.entries[first:end] for first, end in zip(*bounds, strict=True)]


def without_qualifier(names: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(names, _QUALIFIED, r"\1"))


def qualifier(names: pa.Array) -> pa.Array:
    """`Dresden)` of `Postplatz (Dresden)`; null where there is none."""
    qualified = pc.match_substring_regex(names, _QUALIFIED)
    return pc.if_else(qualified, pc.replace_substring_regex(names, _QUALIFIED, r"\2"), None)


def _spellings(gazetteer: pa.Table) -> tuple[pa.Array, np.ndarray]:
    aliases = gazetteer["aliases"].combine_chunks()
    given = pa.concat_arrays([gazetteer["name"].combine_chunks(), pc.list_flatten(aliases)])
    names = pc.utf8_normalize(given.fill_null(""), "NFC")
    entries = np.concatenate([np.arange(len(gazetteer)), pc.list_parent_indices(aliases)])
    qualified = np.asarray(pc.match_substring_regex(names, _QUALIFIED))
    names = pa.concat_arrays([names, without_qualifier(names.filter(qualified))])
    entries = np.concatenate([entries, entries[qualified]])
    for rules in _VARIANTS:
        matched = np.asarray(pc.match_substring_regex(names, "|".join(old for old, _ in rules)))
        variants = names.filter(matched)
        for old, new in rules:
            variants = pc.replace_substring_regex(variants, old, new)
        names = pa.concat_arrays([names, variants])
        entries = np.concatenate([entries, entries[matched]])
    return names, entries


@kernel
def _mentions(
    text: np.ndarray,
    offsets: np.ndarray,
    points: np.ndarray,
    keys: np.ndarray,
    entries: np.ndarray,
    joinable: np.ndarray,
    directory: np.ndarray,
    known: np.ndarray,
    shift: np.uint64,
) -> list[np.int64]:
    """Tries every run of words. A run may span tags, since many sources split tags at spaces.

    Within a title or a tag the longest name wins: `Loschwitz Bridge` does not name Loschwitz.
    """
    pairs = [np.int64(0)][:0]  # empty, and of a type that Numba knows
    for row in range(len(offsets) - 1):
        first, end = offsets[row], offsets[row + 1]
        covered = first
        for start in range(first, end):
            if text[start] <= SPACE or (start > first and text[start - 1] > SPACE):
                continue
            value, longest, reach = np.uint64(0), -1, start
            joined = crossed = False
            for at in range(start, min(end, start + _LONGEST_NAME)):
                if text[at] <= SPACE:
                    joined, crossed = True, crossed or text[at] == FIELD_BREAK
                    continue
                value = extend_hash(value, text[at])
                if at + 1 < end and text[at + 1] > SPACE:
                    continue
                slot = np.int64(value >> shift)
                for key in range(np.int64(directory[slot]), directory[slot + 1]):
                    if keys[key] == value and (joinable[key] or not joined):
                        if crossed:
                            _add_nearest(pairs, row, points[row], key, keys, entries, known)
                        else:
                            longest, reach = key, at + 1
                        break
            if longest >= 0 and reach > covered:
                covered = reach
                _add_nearest(pairs, row, points[row], longest, keys, entries, known)
    return pairs


@kernel
def _add_nearest(
    pairs: list[np.int64],
    row: int,
    point: np.ndarray,
    first: int,
    keys: np.ndarray,
    entries: np.ndarray,
    known: np.ndarray,
) -> None:
    end, nearest = first, np.inf
    while end < len(keys) and keys[end] == keys[first]:
        chord = _chord(point, known, entries[end])
        if chord < nearest:
            nearest = chord
        end += 1
    for key in range(first, end):
        entry = entries[key]
        near = _chord(point, known, entry) <= nearest + _SAME_PLACE_M
        if near or end - first == 1 or np.isnan(known[entry, 0]):
            pairs.append(np.int64(row * len(known) + entry))


@kernel
def _chord(point: np.ndarray, known: np.ndarray, entry: int) -> float:
    square = 0.0
    for axis in range(3):
        square += (point[axis] - known[entry, axis]) ** 2
    return np.sqrt(square)
