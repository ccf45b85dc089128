"""Positions as points in space, so that the antimeridian and the poles are nothing special."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_RADIUS_M = 6_371_008.8


def to_points(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """(..., 3) metres from the Earth's centre; NaN for `0, 0` and for values out of range."""
    lat, lon = np.asarray(lat, float), np.asarray(lon, float)
    valid = (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    north, east = np.radians(np.where(valid, lat, np.nan)), np.radians(np.where(valid, lon, np.nan))
    ring = np.cos(north)
    return EARTH_RADIUS_M * np.stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)], -1)


def to_degrees(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Latitude and longitude of the surface above each point."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def distance_m(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the surface, between points on it."""
    half_chord = np.sqrt(np.square(a - b).sum(-1)) / (2 * EARTH_RADIUS_M)
    return 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(half_chord, 1))


def on_surface(points: np.ndarray) -> np.ndarray:
    return points * (EARTH_RADIUS_M / np.sqrt(np.square(points).sum(-1, keepdims=True)))


def tangent_axes(point: np.ndarray) -> np.ndarray:
    """(2, 3) unit vectors: east and north at the point."""
    north, east = np.radians(to_degrees(point))
    return np.array(
        [
            [-np.sin(east), np.cos(east), 0.0],
            [-np.sin(north) * np.cos(east), -np.sin(north) * np.sin(east), np.cos(north)],
        ]
    )
