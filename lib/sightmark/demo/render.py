"""From the description of a shot to the bytes of its JPEG file."""

import io
import math
from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np
from numpy.random import Generator
from PIL import ExifTags, Image

from sightmark.demo.buildings import Building, visible_faces
from sightmark.demo.camera import Camera
from sightmark.demo.chance import log_uniform, pick
from sightmark.demo.facades import texture_of
from sightmark.demo.light import random_light
from sightmark.demo.occluders import FOLIAGE, draw_lamp, draw_person, draw_tree, draw_urn
from sightmark.demo.patterns import speckle
from sightmark.demo.raster import draw_polygon
from sightmark.demo.scenery import Stage, draw_ground, draw_hills, draw_houses, sky
from sightmark.demo.views import SUBJECT_AHEAD_M


@dataclass(frozen=True)
class Shot:
    """All that decides a photo's bytes."""

    camera: Camera
    view: str  # its kind
    buildings: tuple[Building, ...]  # its subject first; none in a park
    seed: int  # of the light, the scenery and the occluders, which a burst shares
    taken: datetime
    make: str
    exif_focal_35mm: int | None


def render(shot: Shot) -> bytes:
    rng = np.random.default_rng(shot.seed)
    light = random_light(rng, shot.camera.bearing_rad)
    stage = Stage(sky(rng, shot.camera, light), shot.camera, light, rng)
    if shot.buildings:
        _draw_street(stage, shot.buildings)
    else:
        _draw_park(stage, shot.view)
    return _encode(_through_lens(rng, stage.canvas), shot, quality=int(rng.integers(72, 93)))


def draw_building(stage: Stage, building: Building) -> None:
    eye, projection = np.array(stage.camera.position), stage.camera.matrix()
    distance_m = math.dist(eye, building.centre)
    for face in visible_faces(building, eye):
        tint = stage.light.tint(face.normal, distance_m, face.brightness)
        draw_polygon(stage.canvas, projection, face.polygon, texture_of(face.surface), tint)


def _draw_street(stage: Stage, buildings: tuple[Building, ...]) -> None:
    rng, subject, eye = stage.rng, buildings[0], stage.camera.position
    form, leaves = subject.design.form, pick(rng, FOLIAGE)
    distance_m = math.dist(eye, subject.centre)
    behind_m = distance_m + subject.massing.length_m / 2 + rng.uniform(30, 70)
    draw_ground(stage, "water" if form == "bridge" else pick(rng, ["paving", "paving", "lawn"]))
    if distance_m > 100 and rng.random() < 0.5:
        draw_hills(stage, behind_m + 900, rng.uniform(70, 150))
    draw_houses(stage, behind_m, rng.uniform(14, 22))
    for across in rng.uniform(-0.55, 0.55, rng.integers(2, 7)).tolist():
        draw_tree(stage, behind_m - 15, across, rng.uniform(10, 19), leaves)

    for building in sorted(buildings, key=lambda b: -math.dist(eye, b.centre)):
        draw_building(stage, building)

    if form == "tower":
        draw_houses(stage, distance_m * 0.75, rng.uniform(10, 14))
    if form != "bridge":
        clear_m = max(8.0, distance_m - subject.massing.length_m / 2)
        for share in sorted(rng.uniform(0.5, 0.72, rng.integers(0, 4)).tolist(), reverse=True):
            across = pick(rng, [-1, 1]) * rng.uniform(0.22, 0.55)
            height_m = min(rng.uniform(6, 11), 0.4 * stage.view_width_m(clear_m * share))
            draw_tree(stage, clear_m * share, across, height_m, leaves)
        _draw_passers_by(stage, min(clear_m, 3 * stage.camera.focal_35mm))


def _draw_park(stage: Stage, view: str) -> None:
    rng = stage.rng
    draw_ground(stage, pick(rng, ["lawn", "lawn", "paving"]))
    draw_hills(stage, 1400, rng.uniform(200, 450))
    draw_hills(stage, 600, rng.uniform(50, 110))
    if rng.random() < 0.5:
        draw_houses(stage, rng.uniform(110, 200), rng.uniform(12, 20))
    for ahead_m in sorted((log_uniform(rng, 22, 100) for _ in range(9)), reverse=True):
        draw_tree(stage, ahead_m, rng.uniform(-0.55, 0.55), rng.uniform(6, 13), pick(rng, FOLIAGE))
    if view == "object":
        draw_urn(stage, SUBJECT_AHEAD_M, rng.uniform(-0.15, 0.15))
    elif view == "people":
        for share in sorted(rng.uniform(0.8, 1.5, rng.integers(2, 7)).tolist(), reverse=True):
            draw_person(stage, SUBJECT_AHEAD_M * share, rng.uniform(-0.35, 0.35))
    else:
        _draw_passers_by(stage, 22)


def _draw_passers_by(stage: Stage, within_m: float) -> None:
    rng = stage.rng
    if within_m > 15 and rng.random() < 0.3:
        draw_lamp(stage, within_m, rng.uniform(-0.45, 0.45))
    for share in sorted(rng.uniform(0.35, 1, rng.integers(0, 7)).tolist(), reverse=True):
        draw_person(stage, max(5.0, within_m * share), rng.uniform(-0.5, 0.5))


def _through_lens(rng: Generator, image: np.ndarray) -> np.ndarray:
    """One photo in ten is out of focus, and all have some grain."""
    if rng.random() < 0.1:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.7, 1.2))
    grain = cv2.cvtColor(speckle(rng, image.shape[1], image.shape[0]), cv2.COLOR_GRAY2RGB)
    strength = log_uniform(rng, 0.01, 0.05)
    return cv2.addWeighted(image, 1, grain, strength, -128 * strength)


def _encode(image: np.ndarray, shot: Shot, quality: int) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = shot.make
    details = exif.get_ifd(ExifTags.IFD.Exif)
    details[ExifTags.Base.DateTimeOriginal] = f"{shot.taken:%Y:%m:%d %H:%M:%S}"
    if shot.exif_focal_35mm:
        details[ExifTags.Base.FocalLengthIn35mmFilm] = shot.exif_focal_35mm
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality, exif=exif)
    return file.getvalue()
