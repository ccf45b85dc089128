"""Finds examples of close-ups and far views in the collection itself, to train the rankers on."""

import numpy as np
import pyarrow as pa

from sightmark.geo.estimates import estimate
from sightmark.geo.groups import Groups, run_starts
from sightmark.geo.options import LocateOptions
from sightmark.geo.sphere import distance_m

PHOTOS_A_GROUP = 250  # as in the paper; one popular POI must not fill the sample
_SCALE_MARGIN = 1.5


def find_examples(sample: pa.Table, options: LocateOptions) -> pa.Table:
    """The rows of `GROUPS` that are clearly one or the other, with a column `close`.

    A photo is judged by its distance from the default method's position. Without a geotag, it is
    judged by whether the landmark appears much larger or smaller than in the cover.
    """
    if not len(sample):
        return sample.append_column("close", pa.array([], pa.bool_()))
    groups = Groups.of(sample)
    found = estimate(groups, "discovered", options.model_copy(update={"method": "sightmark"}))
    distance = distance_m(groups.points, found.position[groups.group])
    scale = np.where(np.isnan(distance), groups.scale, np.nan)
    close = (distance < options.paper.close_m) | (scale > _SCALE_MARGIN)
    far = (distance > options.paper.far_m) | (scale < 1 / _SCALE_MARGIN)
    # The photos of a bulk upload share one position, which most of them were not taken at.
    first = run_starts(groups.voter, groups.spot) | np.isnan(distance)
    rows = np.flatnonzero((close ^ far) & first)
    rows = rows[np.lexsort((close[rows], groups.photo[rows]))]
    return groups.photos.take(rows).append_column("close", pa.array(close[rows]))


def has_both_classes(close: np.ndarray) -> bool:
    return 0 < close.sum() < len(close)
