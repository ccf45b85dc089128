"""Random draws that NumPy's generator lacks, or is slow at for single values."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

from numpy.random import Generator


def pick[Item](rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.random() * len(items))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def new_seed(rng: Generator) -> int:
    return int(rng.integers(1 << 62))


def pick_weighted[Item](rng: Generator, items: Sequence[Item], weights: Sequence[float]) -> Item:
    bounds = list(accumulate(weights))
    return items[bisect(bounds, rng.random() * bounds[-1], hi=len(items) - 1)]
