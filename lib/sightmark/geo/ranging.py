"""Places a landmark from how large it appears in photos taken around it.

A camera's distance is its focal length over the landmark's apparent scale, times one unknown
factor a landmark. The posterior over positions is integrated on a grid that refines itself, so
that poor geometry shows: as a large error, as a mirror image, or as no answer.
"""

from typing import NamedTuple

import numpy as np

from sightmark.geo.sphere import on_surface, tangent_axes

FEWEST_VIEWS = 6
_MOST_VIEWS = 160
_REACH_M = 10_000.0
# No view is nearer than a landmark is high or wide, and no geotag better than a phone's.
_NEAREST_M, _GEOTAG_M = 10.0, 12.0
# In log distance: the least noise of a scale, and what an unknown focal length adds to it.
_LEAST_NOISE, _UNKNOWN_FOCAL_NOISE = 0.1, 0.5
# Views share their errors, so many of them are worth no more than this many independent ones.
_INDEPENDENT_VIEWS = 40
# The log odds needed against "scale says nothing", which holds where people zoom to fit.
_LEAST_EVIDENCE = 3.0
_TAILS = 3  # degrees of freedom of Student's t


class Range(NamedTuple):
    position: np.ndarray
    error_m: float
    mirror: np.ndarray  # a distant position that fits too, or NaN
    rivalry: float  # its probability over that of the position


class _Views(NamedTuple):
    xy: np.ndarray
    log_distance: np.ndarray  # up to a constant
    variance: np.ndarray  # beyond the noise of the scale
    weight: np.ndarray


def range_landmark(
    centre: np.ndarray, points: np.ndarray, scale: np.ndarray, focal: np.ndarray, trust: np.ndarray
) -> Range | None:
    """None where the scales do not tell. `centre` is where most of the cameras stood."""
    axes = tangent_axes(centre)
    usable = np.flatnonzero((scale > 0) & (np.square(points - centre).sum(1) < _REACH_M**2))
    if len(usable) > _MOST_VIEWS:
        reached = np.cumsum(trust[usable])
        steps = (np.arange(_MOST_VIEWS) + 0.5) * reached[-1] / _MOST_VIEWS
        usable = usable[np.unique(np.searchsorted(reached, steps))]
    if trust[usable].sum() < FEWEST_VIEWS:
        return None
    known = (focal[usable] > 5) & (focal[usable] < 3000)
    lens = np.where(known, focal[usable], np.median(focal[usable][known]) if known.any() else 1)
    views = _Views(
        (points[usable] - centre) @ axes.T,
        np.log(lens / scale[usable]),
        np.where(known | ~known.any(), 0, _UNKNOWN_FOCAL_NOISE**2),
        trust[usable] * min(1, _INDEPENDENT_VIEWS / trust[usable].sum()),
    )
    xy, log_mass = _posterior(views, 0.25)
    xy, log_mass = _posterior(views, _noise(views, xy[log_mass.argmax()]))
    nowhere = np.array([[1e9, 1e9]])  # from where all cameras are equally far
    baseline = _log_likelihood(views, nowhere, _noise(views, nowhere[0]))[0]
    evidence = np.logaddexp.reduce(log_mass)
    if evidence - baseline < _LEAST_EVIDENCE:
        return None
    return _summarize(xy, np.exp(log_mass - evidence), views, centre, axes)


def _posterior(views: _Views, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Cells in log radius and angle, over which the prior is flat: their centres and log masses."""
    rings, sectors, span = 28, 32, np.log1p(_REACH_M / _NEAREST_M)
    cells = (np.indices((rings, sectors)).reshape(2, -1).T + 0.5) / (rings, sectors)
    sizes = np.ones(len(cells))
    quarters = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / (4 * np.array([rings, sectors]))

    def to_xy(cells: np.ndarray) -> np.ndarray:
        radius, angle = _NEAREST_M * np.expm1(span * cells[:, 0]), 2 * np.pi * cells[:, 1]
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])

    fit = _log_likelihood(views, to_xy(cells), noise)
    for _ in range(5):
        order = np.argsort(-(fit + 2 * np.log(sizes)), kind="stable")
        split, kept = order[:48], order[48:]
        finer = (cells[split, None] + sizes[split, None, None] * quarters).reshape(-1, 2)
        cells = np.concatenate([cells[kept], finer])
        sizes = np.concatenate([sizes[kept], np.repeat(sizes[split] / 2, 4)])
        fit = np.concatenate([fit[kept], _log_likelihood(views, to_xy(finer), noise)])
    return to_xy(cells), fit + np.log(sizes**2 / (rings * sectors))


def _residuals(views: _Views, xy: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """(positions, views) residuals after the best common factor, and their variances."""
    square = np.square(xy[:, :1] - views.xy[:, 0]) + np.square(xy[:, 1:] - views.xy[:, 1])
    square += _NEAREST_M**2
    variance = noise**2 + views.variance + _GEOTAG_M**2 / square
    residual = np.log(square) / 2 - views.log_distance
    weight = views.weight / variance
    for _ in range(4):
        residual -= ((weight * residual).sum(1) / weight.sum(1))[:, None]
        weight = views.weight / (_TAILS * variance + np.square(residual))
    return residual, variance


def _log_likelihood(views: _Views, xy: np.ndarray, noise: float) -> np.ndarray:
    residual, variance = _residuals(views, xy, noise)
    misfit = (_TAILS + 1) * np.log1p(np.square(residual) / (_TAILS * variance)) + np.log(variance)
    return -(misfit @ views.weight) / 2


def _noise(views: _Views, xy: np.ndarray) -> float:
    """The noise of the scales that best explains them from this position."""
    levels = _LEAST_NOISE * 1.3 ** np.arange(11)
    return max(levels, key=lambda noise: _log_likelihood(views, xy[None], noise)[0])


def _summarize(
    xy: np.ndarray, mass: np.ndarray, views: _Views, centre: np.ndarray, axes: np.ndarray
) -> Range:
    def mode(among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        peak = xy[among][mass[among].argmax()]
        reach = np.median(np.hypot(*(views.xy - peak).T))
        near = among & (np.hypot(*(xy - peak).T) <= max(0.7 * reach, 5 * _NEAREST_M))
        return np.average(xy[near], 0, mass[near]), near

    best, near = mode(mass > 0)
    mirror, rivalry = np.full(2, np.nan), 0.0
    if mass[~near].sum() > 1e-3:
        mirror, other = mode(~near & (mass > 0))
        rivalry = mass[other].sum() / mass[near].sum()
    distance = np.hypot(*(xy - best).T)
    error_m = np.quantile(distance, 0.9, weights=mass, method="inverted_cdf")
    return Range(
        on_surface(centre + best @ axes),
        float(error_m),
        on_surface(centre + mirror @ axes),
        rivalry,
    )
