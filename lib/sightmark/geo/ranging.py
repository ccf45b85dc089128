"""Places a landmark from how large it appears in photos taken around it.

A camera's distance is its focal length over the landmark's apparent scale, times one unknown
factor a landmark. The posterior over positions is integrated on a grid that refines itself, so
that poor geometry shows: as a large error, as a mirror image, or as no answer.
"""

from typing import NamedTuple

import numpy as np

from sightmark.geo.sphere import on_surface, tangent_axes

FEWEST_VIEWS = 5
_MOST_VIEWS = 160
_REACH_M = 10_000.0
# No view is nearer than a landmark is high or wide, and no geotag better than a phone's.
_NEAREST_M, _GEOTAG_M = 10.0, 12.0
# In log distance: the least noise of a scale, and what an unknown focal length adds to it.
_LEAST_NOISE, _UNKNOWN_FOCAL_NOISE = 0.1, 0.5
# Views share their errors, so many of them are worth no more than this many independent ones.
_INDEPENDENT_VIEWS = 40
# A typical photo of a landmark spans this much at its distance, give or take a factor of e.
# That says little about where it is, but it rules out that it is very far away.
_TYPICAL_FRAME_M, _FRAME_MM, _TYPICAL_LENS_MM = 80.0, 43.3, 35.0
# Scales that no position explains better than this say nothing.
_MOST_NOISE = 0.5
# Wrong geotags, crops and bad matches: the share of views whose distance is anything at all.
_OUTLIERS, _OUTLIER_DENSITY = 0.1, 0.25
_TAILS = 5  # degrees of freedom of Student's t
# Viewpoints tend to surround their landmark, but a facade draws all of them to one side.
_VIEWPOINT_M, _INDEPENDENT_VIEWPOINTS = 60.0, 4.0


class Range(NamedTuple):
    position: np.ndarray
    error_m: float
    mirror: np.ndarray  # a distant position that fits too, or NaN
    rivalry: float  # its probability over that of the position
    radius_m: float  # if the landmark fills half of the cover's diagonal
    sight_m: float  # no camera that saw this landmark stood much farther away


class _Views(NamedTuple):
    xy: np.ndarray
    log_distance: np.ndarray  # if the cover's frame is a typical one
    variance: np.ndarray  # beyond the noise of the scale
    weight: np.ndarray
    viewpoint: np.ndarray  # the view's share of a place from which people take photos


def range_landmark(
    centre: np.ndarray, points: np.ndarray, scale: np.ndarray, focal: np.ndarray, trust: np.ndarray
) -> Range | None:
    """None where the scales do not tell. `centre` is where most of the cameras stood."""
    axes = tangent_axes(centre)
    near = np.square(points - centre).sum(1) < _REACH_M**2
    cameras = (points - centre) @ axes.T
    usable = _without_strays(cameras, _sample(np.flatnonzero(near & (scale > 0)), trust))
    if trust[usable].sum() < FEWEST_VIEWS:
        return None
    known = (focal[usable] > 5) & (focal[usable] < 3000)
    views = _views(cameras[usable], scale[usable], focal[usable], known, trust[usable])
    xy, log_mass = _posterior(views, 0.25)
    noise = _noise(views, xy[log_mass.argmax()])
    if noise > _MOST_NOISE:
        return None
    xy, log_mass = _posterior(views, noise)
    evidence = np.logaddexp.reduce(log_mass)
    if known.mean() < 0.5:
        # People zoom until the landmark fits, and then look all equally far, as if from nowhere.
        nowhere = np.array([1e9, 1e9])
        if evidence < _fit(views, nowhere[None], _noise(views, nowhere))[0][0]:
            return None
    best, error_m, mirror, rivalry = _summarize(xy, np.exp(log_mass - evidence))
    position, mirror = on_surface(centre + np.array([best, mirror]) @ axes)
    factor = np.exp(_fit(views, best[None], noise)[1][0])
    sight_m = 2 * factor * np.exp(np.quantile(views.log_distance, 0.9))
    return Range(position, error_m, mirror, rivalry, factor * _TYPICAL_FRAME_M / 4, sight_m)


def _sample(views: np.ndarray, trust: np.ndarray) -> np.ndarray:
    if len(views) <= _MOST_VIEWS:
        return views
    reached = np.cumsum(trust[views])
    steps = (np.arange(_MOST_VIEWS) + 0.5) * reached[-1] / _MOST_VIEWS
    return views[np.unique(np.searchsorted(reached, steps))]


def _without_strays(cameras: np.ndarray, views: np.ndarray) -> np.ndarray:
    """A geotag far from all others is probably wrong, and would drag the landmark far out."""
    if len(views) < 2:
        return views
    gaps = _gaps_m(cameras[views])
    nearest = np.where(gaps > 0, gaps, _REACH_M).min(1)
    return views[nearest <= max(3 * _VIEWPOINT_M, 5 * np.median(nearest))]


def _gaps_m(cameras: np.ndarray) -> np.ndarray:
    return np.linalg.norm(cameras[:, None] - cameras, axis=2)


def _views(
    cameras: np.ndarray, scale: np.ndarray, focal: np.ndarray, known: np.ndarray, trust: np.ndarray
) -> _Views:
    lens = np.where(known, focal, np.median(focal[known]) if known.any() else _TYPICAL_LENS_MM)
    # A geotag that is repeated or coarse is one vote for the place, but hardly a camera's position.
    weight = np.square(trust)
    crowd = (_gaps_m(cameras) < _VIEWPOINT_M) @ weight
    viewpoint = weight / np.maximum(crowd, 1)
    return _Views(
        cameras,
        np.log(_TYPICAL_FRAME_M * lens / (_FRAME_MM * scale)),
        np.where(known | ~known.any(), 0, _UNKNOWN_FOCAL_NOISE**2),
        weight * min(1, _INDEPENDENT_VIEWS / weight.sum()),
        viewpoint * np.clip(viewpoint.sum(), 1, _INDEPENDENT_VIEWPOINTS) / viewpoint.sum(),
    )


def _posterior(views: _Views, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Cells in log radius and angle: their centres, and log masses that sum to the evidence."""
    rings, sectors, span = 28, 32, np.log1p(_REACH_M / _NEAREST_M)
    cells = (np.indices((rings, sectors)).reshape(2, -1).T + 0.5) / (rings, sectors)
    sizes = np.ones(len(cells))
    quarters = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / (4 * np.array([rings, sectors]))

    def to_xy(cells: np.ndarray) -> np.ndarray:
        radius, angle = _NEAREST_M * np.expm1(span * cells[:, 0]), 2 * np.pi * cells[:, 1]
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

    def weigh(cells: np.ndarray) -> np.ndarray:
        """(cells, 2): the log densities of the prior and of the posterior."""
        xy = to_xy(cells)
        likelihood, log_factor = _fit(views, xy, noise)
        radius = np.hypot(*xy.T)
        area = np.log(radius * (radius + _NEAREST_M))
        # A viewpoint lies in any direction and at any order of distance: 1 / d² in the plane.
        prior = area - np.log(_square_distances(views, xy)) @ views.viewpoint
        return np.column_stack([prior, prior + likelihood + _log_student(log_factor**2)])

    density = weigh(cells)
    prior_mass = np.logaddexp.reduce(density[:, 0])
    for _ in range(5):
        order = np.argsort(-(density[:, 1] + 2 * np.log(sizes)), kind="stable")
        split, kept = order[:48], order[48:]
        finer = (cells[split, None] + sizes[split, None, None] * quarters).reshape(-1, 2)
        cells = np.concatenate([cells[kept], finer])
        sizes = np.concatenate([sizes[kept], np.repeat(sizes[split] / 2, 4)])
        density = np.concatenate([density[kept], weigh(finer)])
    return to_xy(cells), density[:, 1] + 2 * np.log(sizes) - prior_mass


def _square_distances(views: _Views, xy: np.ndarray) -> np.ndarray:
    east, north = xy[:, :1] - views.xy[:, 0], xy[:, 1:] - views.xy[:, 1]
    return east**2 + north**2 + _NEAREST_M**2


def _log_student(square: np.ndarray) -> np.ndarray:
    return -(_TAILS + 1) / 2 * np.log1p(square / _TAILS)


def _fit(views: _Views, xy: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """For each position, the log likelihood of the scales, and the log of their common factor."""
    square = _square_distances(views, xy)
    variance = noise**2 + views.variance + _GEOTAG_M**2 / square
    ratios = np.log(square) / 2 - views.log_distance
    weight = views.weight / variance
    for _ in range(4):
        log_factor = (weight * ratios).sum(1) / weight.sum(1)
        misfit = np.square(ratios - log_factor[:, None]) / variance
        weight = views.weight / (variance * (1 + misfit / 3))
    inlier = np.exp(_log_student(misfit)) / np.sqrt(2 * np.pi * variance)
    density = (1 - _OUTLIERS) * inlier + _OUTLIERS * _OUTLIER_DENSITY
    return np.log(density) @ views.weight, log_factor


def _noise(views: _Views, xy: np.ndarray) -> float:
    """The noise of the scales that best explains them from this position."""
    levels = _LEAST_NOISE * 1.3 ** np.arange(11)
    return max(levels, key=lambda noise: _fit(views, xy[None], noise)[0][0])


def _summarize(xy: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, float]:
    """The posterior's median; or, where it is two separate heaps, the median of the larger."""
    best = _median(xy, mass)
    mirror, rivalry = np.full(2, np.nan), 0.0
    first = xy[mass.argmax()]
    second = xy[(mass * np.square(xy - first).sum(1)).argmax()]
    around = [
        np.hypot(*(xy - heap).T) <= np.hypot(*(first - second)) / 4 for heap in (first, second)
    ]
    smaller, larger = sorted(around, key=lambda cells: mass[cells].sum())
    if mass[smaller].sum() > 0.1 and mass[smaller | larger].sum() > 0.9:
        best, mirror = (_median(xy[cells], mass[cells]) for cells in (larger, smaller))
        rivalry = mass[smaller].sum() / mass[larger].sum()
    if np.hypot(*best) < _error_m(xy, mass, best) / 4:
        best = np.zeros(2)  # too little reason to leave the cameras, as with a single viewpoint
    return best, _error_m(xy, mass, best), mirror, rivalry


def _error_m(xy: np.ndarray, mass: np.ndarray, position: np.ndarray) -> float:
    radius = np.quantile(np.hypot(*(xy - position).T), 0.9, weights=mass, method="inverted_cdf")
    return float(np.hypot(radius, _NEAREST_M))


def _median(xy: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The point of least expected error, by Weiszfeld's iteration."""
    median = np.average(xy, 0, mass)
    for _ in range(20):
        median = np.average(xy, 0, mass / (np.hypot(*(xy - median).T) + _NEAREST_M))
    return median
