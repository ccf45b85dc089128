"""Names a cluster by the terms that many users give to it and not to its surroundings."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sightmark.geo.groups import Groups
from sightmark.geo.options import NamingOptions
from sightmark.geo.terms import opening_terms, terms_of

_PHOTOS_A_CLUSTER = 2000
_CANDIDATES = 60
# A phrase replaces a term inside it if this share of the term's users give the whole phrase.
_WHOLE_PHRASE, _WITH_THE_CITY = 0.35, 0.75
# A term is the city's, or as good as, if this share of the surroundings give it.
_CITY_SHARE = 0.2
# People tag the city but title the subject, which decides where nothing else was photographed.
_TITLE_WEIGHT = 4
_ALIAS_CONTRAST, _FEWEST_VOTES_AROUND = 20, 5


class Term(NamedTuple):
    key: str
    spelling: str
    share: float  # of the cluster's users
    leading: float  # the share that start their title with it


class Background:
    """A sample of photos, against which each cluster among them is held."""

    def __init__(self, photos: pa.Table) -> None:
        ids = photos["photo_id"].to_pylist()
        self._terms = _terms(photos)
        self._row = {photo: row for row, photo in enumerate(ids)}
        self._weights = _weights(photos["user_id"].to_pylist(), self._terms)
        self._total = sum(self._weights)
        self._votes = _tally(self._terms, self._weights, range(len(ids)))

    def without(self, members: Iterable[str]) -> tuple[float, Callable[[str], float]]:
        """The votes of the photos that are not members, and any term's share of them."""
        own = [self._row[photo] for photo in members if photo in self._row]
        own_votes = _tally(self._terms, self._weights, own)
        total = self._total - sum(self._weights[row] for row in own)
        return total, lambda key: max(self._votes.get(key, 0) - own_votes[key], 0) / (total + 1)


def candidate_terms(groups: Groups) -> pa.Array:
    """Each group's most common terms as JSON, which `choose_names` reads."""
    found = []
    for first, end in pairwise(groups.starts()):
        rows = first + np.argsort(groups.photo[first:end], kind="stable")[:_PHOTOS_A_CLUSTER]
        found.append(json.dumps(_candidates(groups.photos.take(rows))))
    return pa.array(found, pa.string())


def _candidates(photos: pa.Table) -> list[Term]:
    users, terms = photos["user_id"].to_pylist(), _terms(photos)
    weights = _weights(users, terms)
    # Where the cluster is all one user's, or nobody's, it is the photos that must agree.
    several = len({user for user, given in zip(users, terms, strict=True) if given}) > 1
    votes: dict[str, dict[str | int, float]] = defaultdict(lambda: defaultdict(float))
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for row, (user, given) in enumerate(zip(users, terms, strict=True)):
        for key, spelling in given.items():
            votes[key][user if several and user is not None else row] += weights[row]
            spellings[key][spelling] += 1
    openings = [dict(opening_terms(title)) for title in photos["title"].to_pylist()]
    leading = _tally(openings, weights, range(len(openings)))
    # Without its keenest user, so that nobody alone names a place.
    agreed = {key: sum(by.values()) - max(by.values()) for key, by in votes.items() if len(by) > 1}
    best = sorted(agreed, key=lambda key: (-agreed[key], key))[:_CANDIDATES]
    total = sum(weights)
    return [
        Term(k, _best_spelling(spellings[k]), agreed[k] / total, leading[k] / total) for k in best
    ]


def _terms(photos: pa.Table) -> list[dict[str, str]]:
    return list(map(terms_of, photos["title"].to_pylist(), photos["tags"].to_pylist(), strict=True))


def _weights(users: list[str | None], terms: list[dict[str, str]]) -> list[float]:
    """A user's photos count as the square root of their number; photos without terms, not."""
    counts = Counter(user for user, given in zip(users, terms, strict=True) if given)
    return [
        0 if not given else 1 if user is None else counts[user] ** -0.5
        for user, given in zip(users, terms, strict=True)
    ]


def _tally(
    terms: list[dict[str, str]], weights: list[float], rows: Iterable[int]
) -> dict[str, float]:
    votes: dict[str, float] = defaultdict(float)
    for row in rows:
        for key in terms[row]:
            votes[key] += weights[row]
    return votes


def _best_spelling(counts: Counter[str]) -> str:
    """The most common, where a tag's bare lower case yields to spaces, capitals and accents."""

    def merit(spelling: str) -> tuple[int, str]:
        accents = 1 if spelling.isascii() else 3
        return counts[spelling] * accents * 20 ** _written_out(spelling), spelling

    return max(counts, key=merit)


def _written_out(spelling: str) -> int:
    return (" " in spelling) + (spelling != spelling.lower() and not spelling.isupper())


def choose_names(
    candidates: str, members: list[str], backgrounds: list[Background], options: NamingOptions
) -> list[str]:
    """The name, then the aliases; empty if no term sets the cluster apart."""
    views = [background.without(members) for background in backgrounds]

    def around(key: str) -> float:
        return max(share(key) for _, share in views)

    def is_alias(term: Term) -> bool:
        # The river, or the church next door, is merely near. With too few photos around to
        # show the city, only titles can.
        alone = min(votes for votes, _ in views) < _FEWEST_VOTES_AROUND
        titled = term.leading >= 0.4 * term.share
        return term.share >= _ALIAS_CONTRAST * around(term.key) and (titled or not alone)

    merit = {
        term: (term.share + _TITLE_WEIGHT * min(term.leading, term.share))
        * math.log1p(term.share / (around(term.key) + 0.01))
        for term in map(Term._make, json.loads(candidates))
        if term.share >= max(options.min_share, options.min_contrast * around(term.key))
    }
    chosen: list[Term] = []
    for term in sorted(merit, key=lambda term: (-round(merit[term], 6), term.key)):
        whole = _whole_phrase(term, list(merit), around)
        if chosen and not is_alias(whole):
            continue
        if not any(whole.key in other.key or other.key in whole.key for other in chosen):
            chosen.append(whole)
    return [term.spelling for term in chosen[: 1 + options.max_aliases]]


def _whole_phrase(term: Term, terms: list[Term], around: Callable[[str], float]) -> Term:
    """`Clock` grows into `Clock Tower`, but `Zwinger` not so easily into `Zwinger Dresden`."""

    def extends(part: Term, phrase: Term) -> bool:
        if phrase == part or part.key not in phrase.key:
            return False
        adds_the_city = around(phrase.key.replace(part.key, "", 1)) > _CITY_SHARE
        return phrase.share >= (_WITH_THE_CITY if adds_the_city else _WHOLE_PHRASE) * term.share

    whole = term
    while longer := [phrase for phrase in terms if extends(whole, phrase)]:
        whole = max(longer, key=lambda phrase: (phrase.share, len(phrase.key), phrase.key))
    return whole
