"""The terms of a photo that could name a place: its tags, and the phrases of its title."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from sightmark.geo.spelling import key_of
from sightmark.geo.tables import SEPARATOR

_LONGEST_PHRASE = 5
_CLAUSE_BREAK = re.compile(r"[,;:!?|/()\[\]\"“”„«»、。，#]|\s[-–—]+\s")
# A name neither starts nor ends with one of these.
_FUNCTION_WORD = re.compile(
    "a|am|an|and|at|auf|by|da|das|de|dei|del|della|der|des|di|die|du|e|el|en|et|for|from|i|im|in"
    "|is|la|le|les|my|near|of|on|our|the|this|to|und|van|vom|von|with|y|zum|zur"
)
# Nor does it start with the way the place was seen: `View of`, `Inside`.
_FRAMING_WORD = re.compile("views?|vue|blick|inside|outside|interior|exterior|details?|visiting")
# What cameras, apps and scanners write, as folded keys: a collection may be too small to show it.
_NOISE = re.compile(
    r"[0-9]+|(img|imgp|dsc[a-z]?|cimg|pict|pxl|dji|sam|mg|p|image|photo|foto|scan)[0-9]*"
    r"|(canon|nikon|sony|pentax|olympus|fuji|fujifilm|leica|lumix|panasonic|samsung|iphone|gopro"
    r"|eos|sigma|tamron|nikkor)([a-z]*[0-9].*|eos.*|powershot.*|coolpix.*|alpha)?"
    r"|[a-z]?[0-9]+(d|mm)|d[0-9]+|jpe?g|hdr|untitled|geotagged|instagram(app)?|squareformat"
    r"|iphoneography"
)

_word_key = lru_cache(maxsize=1 << 16)(key_of)


def terms_of(title: str | None, tags: str | None) -> dict[str, str]:
    """Each term's key, and how this photo spells it. The title's spelling has the spaces."""
    terms = {}
    for tag in (tags or "").split(SEPARATOR):
        if "=" not in tag:  # a machine tag, such as geo:lat=51.05
            terms[_word_key(tag)] = tag.strip()
    terms.update(_phrases(title or ""))
    return {
        key: spelling
        for key, spelling in terms.items()
        if len(key) > 2 and not _FUNCTION_WORD.fullmatch(key) and not _NOISE.fullmatch(key)
    }


def opening_terms(title: str | None) -> Iterator[tuple[str, str]]:
    """The phrases that start the title."""
    phrases = _phrases(title or "")
    first = next(phrases, None)
    if first is not None:
        yield first
        yield from takewhile(lambda phrase: phrase[0].startswith(first[0]), phrases)


def _phrases(title: str) -> Iterator[tuple[str, str]]:
    for clause in _CLAUSE_BREAK.split(title):
        words = [_trim(word) for word in clause.split()]
        keys = [_word_key(word) for word in words]
        for first, key in enumerate(keys):
            if _FUNCTION_WORD.fullmatch(key) or _FRAMING_WORD.fullmatch(key):
                continue
            for last in range(first, min(first + _LONGEST_PHRASE, len(words))):
                if not keys[last] or _NOISE.fullmatch(keys[last]):
                    break
                if not _FUNCTION_WORD.fullmatch(keys[last]):
                    yield "".join(keys[first : last + 1]), " ".join(words[first : last + 1])


def _trim(word: str) -> str:
    return word.strip("".join(c for c in word if unicodedata.category(c)[0] in "PS"))
