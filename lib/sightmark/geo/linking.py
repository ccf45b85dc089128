"""Links discovered clusters to gazetteer entries, by name and distance."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sightmark.geo.gazetteer import NameIndex
from sightmark.geo.sphere import distance_m


class Link(NamedTuple):
    entry: int
    distance_m: float | None


def link(index: NameIndex, names: list[str], point: np.ndarray, reach_m: float) -> Link | None:
    """The nearest entry within reach that bears the cluster's name, or else an alias of it.

    Where the cluster or the entry has no position, only a name that is unique will do.
    """
    for entries in index.entries_named(pa.array(names, pa.string())):
        distances = distance_m(index.points[entries], point)
        if (distances <= reach_m).any():
            nearest = np.nanargmin(distances)
            return Link(int(entries[nearest]), round(float(distances[nearest]), 1))
        if len(entries) == 1 and np.isnan(distances[0]):
            return Link(int(entries[0]), None)
    return None
