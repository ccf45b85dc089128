"""Where photographers stand, and how they frame what they see."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from sightmark.demo.buildings import Building
from sightmark.demo.camera import FULL_FRAME_DIAGONAL_MM, Camera, direction
from sightmark.demo.chance import log_uniform, pick
from sightmark.demo.landmarks import Landmark

_WIDEST_35MM, _LONGEST_35MM = 24, 400
_SPOT_RADIUS_M = 20
_NEIGHBOUR_SHARE = 0.2  # of a landmark's photos have its neighbour in the frame
_TOGETHER_SHARE = 0.2  # of those are aimed at both
SUBJECT_AHEAD_M = 6.0  # of the camera, in photos of people and objects
_SCENES = ("landscape", "landscape", "people", "object")


@dataclass(frozen=True)
class View:
    """A photographer's intent."""

    kind: str  # close, middle, far, together (of two neighbours) or one of _SCENES
    foot: np.ndarray
    target: np.ndarray  # what is in the middle of the frame
    span_m: tuple[float, float]  # the width and the height that must fit the frame at the target


@dataclass(frozen=True)
class Framing:
    kind: str  # of its view
    camera: Camera
    lens_35mm: float  # the focal length before any crop


def frame_landmark(rng: Generator, landmark: Landmark, long_side_px: int, cropped: bool) -> Framing:
    """A neighbour is mostly kept out of the frame, and otherwise mostly there by chance."""
    building, neighbour = landmark.building, landmark.neighbour
    if not neighbour:
        return frame(rng, _view_of_landmark(rng, landmark), long_side_px, cropped)
    shown = rng.random() < _NEIGHBOUR_SHARE
    if shown and rng.random() < _TOGETHER_SHARE:
        return frame(rng, _view_of_both(rng, building, neighbour), long_side_px, cropped)
    while True:
        view = _view_of_building(rng, building)
        if not _in_the_way(neighbour, building, view.foot):
            framing = frame(rng, view, long_side_px, cropped)
            if in_frame(framing.camera, neighbour) == shown:
                return framing


def _view_of_landmark(rng: Generator, landmark: Landmark) -> View:
    building = landmark.building
    if landmark.spots:
        # Half of the photos or more come from the first spot, so their mean is far off.
        bearing, distance_m = pick(rng, [*landmark.spots, *landmark.spots[:2], landmark.spots[0]])
        foot = building.centre + direction(bearing) * distance_m
        foot[:2] += rng.uniform(-_SPOT_RADIUS_M, _SPOT_RADIUS_M, 2)
        return _whole("far", building, foot, log_uniform(rng, 0.55, 1.1))
    if landmark.kind == "bridge":
        return _view_of_bridge(rng, building)
    if landmark.kind == "house":
        return view_of_house(rng, building)
    return _view_of_building(rng, building)


def view_of_house(rng: Generator, house: Building) -> View:
    foot = house.centre + direction(house.front_rad + rng.normal(0, 0.45)) * rng.uniform(24, 45)
    return _whole("middle", house, foot, rng.uniform(0.7, 1.1))


def view_of_scene(rng: Generator, foot: np.ndarray) -> View:
    """Of no building: a landscape, a group of people, or an object from close by."""
    kind, ahead = pick(rng, _SCENES), direction(rng.uniform(0, math.tau))
    if kind == "landscape":
        target = foot + ahead * 100 + (0, 0, rng.uniform(8, 18))
        return View(kind, foot, target, (rng.uniform(70, 130), 50))
    span_m = (rng.uniform(5, 8), 4) if kind == "people" else (rng.uniform(1.8, 2.6), 2)
    return View(kind, foot, foot + ahead * SUBJECT_AHEAD_M + (0, 0, 0.4 * span_m[1]), span_m)


def _view_of_building(rng: Generator, building: Building) -> View:
    """From any side, though mostly from the front."""
    turn = rng.normal(0, 0.6) if rng.random() < 0.65 else rng.uniform(-math.pi, math.pi)
    outwards, massing = direction(building.front_rad + turn), building.massing
    half = np.array([massing.length_m, massing.depth_m]) / 2
    wall = building.centre + outwards / np.abs(building.axes @ outwards / half).max()
    kind = pick(rng, ["close"] * 7 + ["middle"] * 8 + ["far"] * 5)
    if kind == "close":
        foot = wall + outwards * rng.uniform(13, 28)
        span_m = rng.uniform(14, 24)
        target = wall + building.axes[0] * rng.uniform(-3, 3) + (0, 0, rng.uniform(8, 12))
        return View(kind, foot, target, (span_m, span_m))
    if kind == "middle":
        foot = wall + outwards * log_uniform(rng, 32, 100)
        return _whole(kind, building, foot, log_uniform(rng, 0.7, 1.3))
    foot = wall + outwards * log_uniform(rng, 100, 420)
    return _whole(kind, building, foot, log_uniform(rng, 0.42, 0.9))


def _view_of_bridge(rng: Generator, bridge: Building) -> View:
    """Of any stretch of it, mostly from one side."""
    outwards = direction(bridge.front_rad + rng.normal(0, 0.4) + math.pi * (rng.random() < 0.15))
    distance_m = log_uniform(rng, 35, 260)
    span_m = min(distance_m * rng.uniform(0.7, 1.3), rng.uniform(70, 130))
    along_m = rng.uniform(-0.5, 0.5) * (bridge.massing.length_m - 0.7 * span_m)
    point = bridge.centre + bridge.axes[0] * along_m
    kind = "close" if distance_m < 50 else "middle" if distance_m < 110 else "far"
    target = point + np.array([0, 0, 6 + 0.1 * span_m])
    return View(kind, point + outwards * distance_m, target, (span_m, 0.3 * span_m))


def _view_of_both(rng: Generator, building: Building, neighbour: Building) -> View:
    middle = (building.centre + neighbour.centre) / 2
    foot = middle + direction(building.front_rad + rng.normal(0, 0.35)) * rng.uniform(90, 170)
    span_m = math.dist(building.centre, neighbour.centre) + rng.uniform(25, 50)
    return View("together", foot, middle + np.array([0, 0, 18]), (span_m, 40))


def _whole(kind: str, building: Building, foot: np.ndarray, fill: float) -> View:
    """The building takes up `fill` of the frame; above 1 its edges are cut off."""
    massing, sight = building.massing, building.centre - foot
    along, across = np.abs(building.axes @ sight) / np.linalg.norm(sight)
    width_m = massing.length_m * across + massing.depth_m * along
    height_m = massing.height_m / fill
    target = building.centre + np.array([0, 0, max(0.36 * height_m, 0.45 * massing.height_m)])
    return View(kind, foot, target, (1.15 * width_m / fill, 1.1 * height_m))


def _in_the_way(obstacle: Building, subject: Building, foot: np.ndarray) -> bool:
    sight = np.linspace(foot, subject.centre, 60) - obstacle.centre
    half = np.array([obstacle.massing.length_m, obstacle.massing.depth_m]) / 2
    return bool((np.abs(sight @ obstacle.axes.T) < half + 8).all(axis=1).any())


def frame(rng: Generator, view: View, long_side_px: int, cropped: bool) -> Framing:
    aspect = pick(rng, [1.0, 1.25, 16 / 9] if cropped else [4 / 3, 3 / 2])
    width, height = long_side_px, round(long_side_px / aspect)
    if view.span_m[1] / view.span_m[0] * log_uniform(rng, 0.45, 1.4) > 1:
        width, height = height, width
    position = view.foot + np.array([0, 0, rng.uniform(1.45, 1.8)])
    east, north, up = (view.target - position).tolist()
    px_per_mm = math.hypot(width, height) / FULL_FRAME_DIAGONAL_MM
    wanted_px = math.hypot(east, north, up) * min(width / view.span_m[0], height / view.span_m[1])
    kept = rng.uniform(0.6, 0.85) if cropped else 1.0  # of the original frame's diagonal
    lens_35mm = min(max(wanted_px / px_per_mm * kept, _WIDEST_35MM), _LONGEST_35MM)
    focal_px = lens_35mm / kept * px_per_mm
    shift_x, shift_y = (rng.uniform(-0.5, 0.5, 2) * (1 / kept - 1) * (width, height)).tolist()
    off_x, off_y = rng.normal(0, (0.05 * width, 0.025 * height)).tolist()
    camera = Camera(
        position=(float(position[0]), float(position[1]), float(position[2])),
        bearing_rad=math.atan2(east, north) + math.atan((shift_x + off_x) / focal_px),
        pitch_rad=math.atan2(up, math.hypot(east, north)) - math.atan((shift_y + off_y) / focal_px),
        roll_rad=rng.normal(0, 0.022),
        focal_px=focal_px,
        width=width,
        height=height,
        shift_px=(shift_x, shift_y),
    )
    return Framing(view.kind, camera, lens_35mm)


def trembled(rng: Generator, camera: Camera) -> Camera:
    """The next frame of a burst."""
    bearing, pitch, roll = rng.normal(0, (12 / camera.focal_px, 8 / camera.focal_px, 0.008))
    return replace(
        camera,
        bearing_rad=camera.bearing_rad + float(bearing),
        pitch_rad=camera.pitch_rad + float(pitch),
        roll_rad=camera.roll_rad + float(roll),
    )


def in_frame(camera: Camera, building: Building) -> bool:
    """Whether any of its walls reach into the frame, hidden or not."""
    massing = building.massing
    footprint = [(x, y) for x in np.linspace(-0.5, 0.5, 7) for y in (-0.5, 0.5)]
    ground = np.multiply(footprint, (massing.length_m, massing.depth_m)) @ building.axes
    points = np.vstack([building.centre + ground + (0, 0, up_m) for up_m in (2, 12)])
    x, y, depth = camera.project(points).T
    return bool(((depth > 0) & (x > 0) & (x < camera.width) & (y > 0) & (y < camera.height)).any())
