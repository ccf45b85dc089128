"""Decides which metadata row describes which photo.

A row names its photo by a path or an id. All the photos and rows that could match share a `key`,
their file name's stem, so the decision is local to the few that have it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sightmark.sources.listing import PHOTO_SUFFIXES, suffix

_FLICKR_FILE = re.compile(r"(\d+)_[0-9a-f]{10}(_\w{1,2})?")


class Photo(NamedTuple):
    name: str
    """Its id in a shard, or its path from the source."""
    path: str


class Matches(NamedTuple):
    names: list[list[str]]
    """For each photo, the rows' names that mean it, the closest match first."""
    ambiguous: set[str]


def key(name: str) -> str:
    """`trip/IMG_7.JPG` gives `img_7`, and Flickr's `8062072145_c42205f77e_b.jpg` its id."""
    stem = _stem(_parts(name)[-1])
    flickr = _FLICKR_FILE.fullmatch(stem)
    return flickr[1] if flickr else stem


def match(photos: Sequence[Photo], names: set[str]) -> Matches:
    """Pairs the photos and the rows' names that share a key.

    A name goes to the photo that it agrees with most, from the end, if only one does. It is firm
    if all of it agrees. Loose names, with other folders or another extension, count only for a
    photo that has no firm one, and only the closest, if there is no tie.
    """
    index = defaultdict(set)
    for number, photo in enumerate(photos):
        for known in photo:
            index["exact", known].add(number)
            for probe, _, _ in _probes(known):
                index[probe].add(number)

    claims = defaultdict(list)
    ambiguous = set()
    for name in names:
        for probe, is_firm, closeness in [(("exact", name), True, (3, 0)), *_probes(name)]:
            if len(found := index.get(probe, ())) == 1:
                claims[next(iter(found))].append((is_firm, closeness, name))
            elif found:
                ambiguous.add(name)
            if found:
                break

    matched: list[list[str]] = [[] for _ in photos]
    for number, rivals in claims.items():
        rivals.sort(reverse=True)
        if rivals[0][0]:
            matched[number] = [name for is_firm, _, name in rivals if is_firm]
        elif len(rivals) == 1 or rivals[0][1] != rivals[1][1]:
            matched[number] = [rivals[0][2]]
        else:
            ambiguous.update(name for _, _, name in rivals)
    return Matches(matched, ambiguous)


def _probes(name: str) -> Iterator[tuple[tuple[str, str], bool, tuple[int, int]]]:
    """Ever shorter endings of a name: each as an index key, whether it is firm, and how close."""
    *folders, base = _parts(name)
    stem, folded = _stem(base), [folder.casefold() for folder in folders]
    for start in range(len(folders) + 1):
        depth = len(folders) - start
        yield ("path", "/".join([*folders[start:], base])), not start, (2, 2 * depth + 1)
        is_firm = not start and stem == base.casefold()
        yield ("stem", "/".join([*folded[start:], stem])), is_firm, (2, 2 * depth)
    yield ("key", key(name)), key(name) == name, (1, 0)


def _parts(name: str) -> list[str]:
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")] or [name]


def _stem(base: str) -> str:
    return (base.rpartition(".")[0] if suffix(base) in PHOTO_SUFFIXES else base).casefold()
