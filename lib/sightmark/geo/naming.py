"""Names a cluster by the terms that many users give to it and not to its surroundings."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sightmark.geo.groups import Groups
from sightmark.geo.options import NamingOptions
from sightmark.geo.terms import terms_of

_PHOTOS_A_CLUSTER = 2000
_CANDIDATES = 60
# A phrase replaces a term inside it if this share of the term's users give the whole phrase.
_WHOLE_PHRASE = 0.6


class Term(NamedTuple):
    key: str
    spelling: str
    share: float  # of the cluster's users


class Background:
    """A sample of photos, against which each cluster among them is held."""

    def __init__(self, photos: pa.Table) -> None:
        ids = photos["photo_id"].to_pylist()
        self._terms = _terms(photos)
        self._row = {photo: row for row, photo in enumerate(ids)}
        self._weights = _weights(photos["user_id"].to_pylist(), self._terms)
        self._total = sum(self._weights)
        self._votes = _tally(self._terms, self._weights, range(len(ids)))

    def shares(self, keys: list[str], members: Iterable[str]) -> list[float]:
        """Each term's share of the votes of the photos that are not members."""
        own = [self._row[photo] for photo in members if photo in self._row]
        own_votes = _tally(self._terms, self._weights, own)
        total = self._total - sum(self._weights[row] for row in own)
        return [max(self._votes[key] - own_votes[key], 0) / (total + 1) for key in keys]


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
    votes = _tally(terms, weights, range(len(terms)))
    # One user alone names nothing, unless the cluster is all theirs: then two photos must agree.
    several = len({user for user, given in zip(users, terms, strict=True) if given}) > 1
    givers = defaultdict(set)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for row, (user, given) in enumerate(zip(users, terms, strict=True)):
        for key, spelling in given.items():
            givers[key].add(user if several and user is not None else row)
            spellings[key][spelling] += 1
    agreed = sorted((key for key in votes if len(givers[key]) > 1), key=lambda k: (-votes[k], k))
    total = sum(weights)
    return [Term(k, _best_spelling(spellings[k]), votes[k] / total) for k in agreed[:_CANDIDATES]]


def _terms(photos: pa.Table) -> list[dict[str, str]]:
    return list(map(terms_of, photos["title"].to_pylist(), photos["tags"].to_pylist()))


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
    """The most common, where a tag's bare lower case yields to a title's spaces and capitals."""

    def merit(spelling: str) -> tuple[int, str]:
        written_out = (" " in spelling) + (spelling != spelling.lower() and not spelling.isupper())
        return counts[spelling] * 20**written_out, spelling

    return max(counts, key=merit)


def choose_names(
    candidates: str, members: list[str], backgrounds: list[Background], options: NamingOptions
) -> list[str]:
    """The name, then the aliases; empty if no term sets the cluster apart."""
    terms = [Term(*term) for term in json.loads(candidates) if term[2] >= options.min_share]
    keys = [term.key for term in terms]
    around = map(max, zip(*(b.shares(keys, members) for b in backgrounds), strict=True))
    merit = {
        term: term.share * math.log(term.share / (outside + 0.01))
        for term, outside in zip(terms, around, strict=True)
        if term.share >= options.min_contrast * outside
    }
    chosen: list[Term] = []
    for term in sorted(merit, key=lambda term: (-round(merit[term], 6), term.key)):
        phrases = [t for t in merit if term.key in t.key and t.share >= _WHOLE_PHRASE * term.share]
        whole = max(phrases, key=lambda phrase: (len(phrase.key), phrase.key))
        if not any(whole.key in other.key or other.key in whole.key for other in chosen):
            chosen.append(whole)
    return [term.spelling for term in chosen[: 1 + options.max_aliases]]
