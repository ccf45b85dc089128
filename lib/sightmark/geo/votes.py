"""How much each geotag counts. A user has about one vote, however many photos they took."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.compiled import kernel
from sightmark.geo.groups import Groups, numbers, run_numbers, run_starts
from sightmark.geo.options import ConsensusOptions
from sightmark.geo.spelling import FIELD_BREAK, fold, title_and_tags

_METRES_A_DEGREE = 111_195
# A user's vote grows with the fourth root of their distinct geotags, but never to two votes.
_MOST_SPOTS = 8


class Votes(NamedTuple):
    """Arrays over the geotagged photos."""

    weight: np.ndarray
    relevance: np.ndarray  # 0 to 1: how well the photo's text fits the POI's name
    trust: np.ndarray  # 0 to 1: that the camera really stood at the geotag
    coarseness_m: np.ndarray


def cast_votes(groups: Groups, names: pa.Array, options: ConsensusOptions) -> Votes:
    """`names` has a name a group, or null: photos that repeat its words count more."""
    rows = groups.geotagged
    group, voter, spot = groups.group[rows], groups.voter[rows], groups.spot[rows]
    first = run_starts(voter, spot)
    geotag = np.cumsum(first) - 1
    repeats = np.bincount(geotag)[geotag]
    spots = np.bincount(voter[first])[voter]
    # Two GPS fixes never agree to the last digit: users who do have clicked the same map label.
    clickers = _count_equal(group[first], spot[first])[geotag]
    coarseness_m = _coarseness_m(groups.photos)[rows]
    trust = 1 / (repeats * np.sqrt(clickers) * (1 + np.square(coarseness_m / options.coarse_m)))
    weight = trust * np.minimum(spots, _MOST_SPOTS) ** 0.25 / spots
    named = names.null_count < len(names)
    relevance = _relevance(groups, names)[rows] if named else np.ones(len(rows))
    return Votes(weight, relevance, trust, coarseness_m)


def _count_equal(group: np.ndarray, spot: np.ndarray) -> np.ndarray:
    key = spot + group.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(key)
    run = run_numbers(key[order])
    counts = np.empty(len(key))
    counts[order] = np.bincount(run)[run]
    return counts


def _coarseness_m(photos: pa.Table) -> np.ndarray:
    """The error that a geotag admits to, by its accuracy level or by its round numbers."""
    level = numbers(photos, "accuracy")
    # Each of Flickr's levels is about three times as coarse as the next: 700 m at 11, a city.
    result = np.where((level >= 1) & (level < 16), 3 ** (17 - np.clip(level, 1, 16)), 0)
    lat, lon = numbers(photos, "lat"), numbers(photos, "lon")
    for steps_a_degree in (1000, 100, 60, 10, 1):
        on_grid = np.flatnonzero(_is_multiple(lat, steps_a_degree))
        on_grid = on_grid[_is_multiple(lon[on_grid], steps_a_degree)]
        result[on_grid] = np.maximum(result[on_grid], 0.4 * _METRES_A_DEGREE / steps_a_degree)
    return result


def _is_multiple(degrees: np.ndarray, steps_a_degree: int) -> np.ndarray:
    steps = np.clip(degrees, -360, 360) * steps_a_degree
    return np.abs(steps - np.rint(steps)) < 5e-7 * steps_a_degree


def _relevance(groups: Groups, names: pa.Array) -> np.ndarray:
    """Higher for a photo that has more of the name's words, most of all in its title."""
    words = pc.ascii_split_whitespace(fold(names).to_arrow())
    flat, owner = pc.list_flatten(words), pc.list_parent_indices(words).to_numpy()
    telling = pc.greater(pc.binary_length(flat), 2).to_numpy(zero_copy_only=False)
    first_word = np.searchsorted(owner[telling], np.arange(len(groups) + 1))
    anywhere, in_title = _shares_found(
        *title_and_tags(groups.photos), groups.group, *fold(flat.filter(telling)), first_word
    )
    return np.square(0.2 + 0.8 * anywhere) * (1 + in_title) / 2


@kernel
def _shares_found(
    text: np.ndarray,
    offsets: np.ndarray,
    group: np.ndarray,
    words: np.ndarray,
    word_offsets: np.ndarray,
    first_word: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The share of its group's words that each text holds, and that its title holds."""
    anywhere, in_title = np.ones(len(group)), np.ones(len(group))
    for i in range(len(group)):
        first, last = first_word[group[i]], first_word[group[i] + 1]
        if first == last:
            continue
        title_end = offsets[i]
        while text[title_end] != FIELD_BREAK:
            title_end += 1
        found = found_in_title = 0
        for word in range(first, last):
            begin, length = word_offsets[word], word_offsets[word + 1] - word_offsets[word]
            for at in range(offsets[i], offsets[i + 1] - length + 1):
                same = 0
                while same < length and text[at + same] == words[begin + same]:
                    same += 1
                if same == length:
                    found += 1
                    found_in_title += at < title_end
                    break
        anywhere[i], in_title[i] = found / (last - first), found_in_title / (last - first)
    return anywhere, in_title
