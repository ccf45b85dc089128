"""Made-up names of places and people, and what people write under their photos."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product

from anyascii import anyascii
from numpy.random import Generator

from sightmark.demo.chance import pick

CITY = "Valmora"

_STARTS = "Alder Brack Cald Dun Elm Fal Gar Hal Ister Kes Lind Mör Nor Or Pem Ros Sél Thorn Ul Wyn"
_MIDDLES = "en er ing el a o is am"
_ENDS = "moor wick stead ford mere holt gard by ton dale croft hurst ley mont brook field"
# A kind of place in English, and in the city's own language.
_TYPES = {
    "building": [
        ("Palace", "Palazzo"),
        ("Abbey", "Abbazia"),
        ("Museum", "Museo"),
        ("Theatre", "Teatro"),
        ("Library", "Biblioteca"),
        ("College", "Collegio"),
        ("Exchange", "Borsa"),
    ],
    "tower": [("Tower", "Torre")],
    "bridge": [("Bridge", "Ponte")],
    "house": [("Cottage", "Casa")],
}
_FIRST_NAMES = "Ada Bruno Chloé Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Noor Olga Priya"
_MAKES = ["Canon", "Nikon", "Sony", "Fujifilm", "Olympus", "Apple"]
_LICENCES = ["CC BY 4.0", "CC BY-SA 4.0", "CC BY-NC 4.0", "CC0 1.0"]
_COMMON_TAGS = "travel architecture holiday europe sky city street summer oldtown building history"
_CAPTIONS = ["", "", "What a view", "Day two", "Morning walk", f"{CITY} at last", f"In {CITY}"]
_PHRASES = ["{}", "{}", "{}", "The {}", f"{{}}, {CITY}", "View of {}", "At the {}"]


@dataclass(frozen=True)
class Name:
    proper: str
    english: str
    local: str


@dataclass(frozen=True)
class User:
    user_id: str
    author: str
    licence: str
    make: str
    own_tags: tuple[str, ...]


def proper_names(rng: Generator) -> Iterator[str]:
    """Distinct names without end, the short ones first."""
    seen = set()
    for middles in count():
        parts = [_STARTS.split(), *[_MIDDLES.split()] * middles, _ENDS.split()]
        names = ["".join(syllables) for syllables in product(*parts)]
        for index in rng.permutation(len(names)):
            if names[index] not in seen:
                seen.add(names[index])
                yield names[index]


def place_name(rng: Generator, proper: str, form: str) -> Name:
    english, local = pick(rng, _TYPES[form])
    return Name(proper, f"{proper} {english}", f"{local} {proper}")


def random_user(rng: Generator, number: int) -> User:
    first, make = pick(rng, _FIRST_NAMES.split()), pick(rng, _MAKES)
    habits = [make.lower(), f"{anyascii(first).lower()}{number}", f"trip{rng.integers(10, 25)}"]
    return User(
        user_id=f"u{number:05d}",
        author=f"{first} {pick(rng, 'BCDGHKLMNPRSTVW')}.",
        licence=pick(rng, _LICENCES),
        make=make,
        own_tags=tuple(tag for tag in habits if rng.random() < 0.5),
    )


def caption(rng: Generator, user: User, name: Name | None) -> tuple[str, tuple[str, ...]]:
    """A title and Flickr-style tags. A name goes into the one, the other, or both."""
    title = pick(rng, [*_CAPTIONS, *[f"IMG_{rng.integers(10_000):04d}"] * 4])
    tags = [CITY.lower()] if rng.random() < 0.7 else []
    tags += [pick(rng, _COMMON_TAGS.split()) for _ in range(rng.integers(4))]
    if name:
        spelling = pick(rng, [name.english] * 4 + [anyascii(name.english), name.local])
        where = pick(rng, ["title", "tags", "both", "both"])
        if where != "tags":
            title = pick(rng, _PHRASES).format(pick(rng, [spelling] * 4 + [spelling.lower()]))
        if where != "title":
            words = spelling.lower().split()
            tags += pick(rng, [["".join(words)], ["".join(words)], words])
    return title, tuple(dict.fromkeys([*tags, *user.own_tags]))
