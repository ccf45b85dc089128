"""The eight methods of Popescu and Shabou (2013), sections 3.1.2 and 3.2.2.

Where a step would leave no photo, it is skipped: the paper's POIs all had 250.
"""

import math

import numpy as np

from sightmark.geo.groups import Groups, numbers
from sightmark.geo.methods import Method
from sightmark.geo.options import PaperOptions
from sightmark.geo.sphere import on_surface
from sightmark.geo.tables import SEPARATOR
from sightmark.geo.xmeans import x_means


def closeup_scores(groups: Groups) -> tuple[np.ndarray, bool]:
    """The scores that the photos carry, NaN if none, and whether they are visual ones."""
    visual = groups.photos["visual_score"].null_count < len(groups.photos)
    return numbers(groups.photos, "visual_score" if visual else "text_score"), visual


def paper_positions(groups: Groups, method: Method, options: PaperOptions) -> np.ndarray:
    """A point a group; NaN for those without a geotag."""
    scores, visual = closeup_scores(groups)
    scores = np.nan_to_num(scores)
    original = _originals(groups)
    positions = np.full((len(groups), 3), np.nan)
    starts = groups.starts(groups.geotagged)
    for g in np.flatnonzero(np.diff(starts)):
        rows = groups.geotagged[starts[g] : starts[g + 1]]
        rows = rows[np.lexsort((groups.photo[rows], -scores[rows]))]  # the best close-up first
        if visual:
            close = scores[rows] > options.visual_threshold
        else:
            close = scores[rows] >= scores[rows[math.ceil(options.text_share * len(rows)) - 1]]
        points = groups.points[rows]
        kept = _choose(method, points, groups.voter[rows], original[rows], close, options)
        positions[g] = points[kept].mean(0)
    return on_surface(positions)


def _originals(groups: Groups) -> np.ndarray:
    """Bulk removal: false for a photo that repeats its user's coordinates and set of tags."""
    tags = groups.photos["tags"].to_pylist()
    original = np.zeros(len(tags), bool)
    seen: set[frozenset[str]] = set()
    last = None
    for i, upload in enumerate(zip(groups.voter.tolist(), groups.spot.tolist(), strict=True)):
        if upload != last:
            seen, last = set(), upload
        tag_set = frozenset((tags[i] or "").split(SEPARATOR))
        original[i] = tag_set not in seen
        seen.add(tag_set)
    return original


def _choose(
    method: Method,
    points: np.ndarray,
    users: np.ndarray,
    original: np.ndarray,
    close: np.ndarray,
    options: PaperOptions,
) -> np.ndarray:
    """The indices of the photos whose average is the position."""
    kept = np.arange(len(points))
    if method == "simple-avg":
        return kept
    if method in ("txt-close", "vis-close"):
        return _narrow(kept, close)
    kept = kept[original]
    if method == "no-bulk":
        return kept
    distance = np.square(points[kept] - points[kept].mean(0)).sum(1)
    nearest = np.argsort(distance, kind="stable")[: math.ceil(options.neighbour_share * len(kept))]
    kept = _narrow(kept[np.sort(nearest)], close)
    if method == "density":
        return kept[_densest(points[kept], users[kept], options)]
    if method == "x-means":
        labels = x_means(points[kept], options.min_clusters, options.max_clusters)
        return kept[labels == np.bincount(labels).argmax()]
    return kept


def _narrow(kept: np.ndarray, close: np.ndarray) -> np.ndarray:
    return kept[close[kept]] if close[kept].any() else kept


def _densest(points: np.ndarray, users: np.ndarray, options: PaperOptions) -> np.ndarray:
    """Of the clusters around the best close-ups, that of most users, then of most photos."""
    clusters = [
        np.flatnonzero(np.square(points - seed).sum(1) <= options.radius_m**2)
        for seed in points[: options.seeds]
    ]
    return max(clusters, key=lambda cluster: (len(set(users[cluster].tolist())), len(cluster)))
