"""The plan of a synthetic city: its landmarks, and who photographed what, from where."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice

import numpy as np
from numpy.random import Generator
from pydantic import Field

from sightmark.demo.buildings import Building
from sightmark.demo.camera import direction
from sightmark.demo.chance import log_uniform, new_seed, pick, pick_weighted
from sightmark.demo.landmarks import Landmark, city_radius_m, lay_out
from sightmark.demo.massing import Design
from sightmark.demo.names import Name, User, caption, random_user
from sightmark.demo.render import Shot
from sightmark.demo.styles import MATERIALS
from sightmark.demo.views import frame, frame_landmark, trembled, view_of_house, view_of_scene
from sightmark.errors import InputError
from sightmark.options import Options

_PHOTOS_A_LANDMARK = 38  # of the whole collection, unrelated photos included
_PHOTOS_A_USER = 4
_HOUSE_PHOTOS = 10
_BULK_SIZE = 5
_FIRST_DAY = datetime(2016, 1, 1)


class CityOptions(Options):
    """The size of a synthetic city, and how much of each kind of noise it has."""

    seed: int = Field(0, ge=0)
    """Another seed gives another city."""
    n_photos: int = Field(300, ge=1)
    """Photos in all, copies and unrelated ones included."""
    n_landmarks: int | None = Field(None, ge=1)
    """Landmarks, apart from the house and the look-alike. By default, one for 38 photos."""
    top_share: float | None = Field(None, gt=0, le=1)
    """The share of all photos that show the first landmark. By default popularity falls gently."""
    look_alikes: bool = False
    """Add a replica of the first landmark, 4 km or more away."""
    long_side_px: int = Field(800, ge=160, le=2000)
    """The longer side of every photo."""
    lat: float = Field(45.07, ge=-90, le=90)
    """Latitude of the city's centre."""
    lon: float = Field(10.55, ge=-180, le=180)
    """Longitude of the city's centre."""
    unrelated_share: float = Field(0.15, ge=0, le=1)
    """Photos of no landmark."""
    bulk_share: float = Field(0.08, ge=0, le=0.3)
    """Photos in bulk uploads, which share a user, a caption and one distant position."""
    burst_share: float = Field(0.06, ge=0, le=0.3)
    """Photos in bursts of nearly identical frames."""
    burst_length: int = Field(3, ge=2)
    """Frames in a burst."""
    duplicate_share: float = Field(0.015, ge=0, le=0.2)
    """Photos that are exact copies of another."""
    gps_noise_m: float = Field(8.0, ge=0)
    """The scale of GPS errors on each axis; their tails are heavy (Student's t, 4 degrees)."""
    no_geotag_share: float = Field(0.12, ge=0, le=0.4)
    """Photos without a position, bulk uploads aside."""
    clicked_share: float = Field(0.1, ge=0, le=0.3)
    """Photos placed by a click on a map, with an accuracy of 11 to 14, bulk uploads aside."""
    wrong_geotag_share: float = Field(0.04, ge=0, le=0.3)
    """Photos placed 0.5 to 20 km off that still claim full accuracy, bulk uploads aside."""
    named_share: float = Field(0.6, ge=0, le=0.8)
    """Photos of a landmark that carry its name in their title or tags."""
    wrong_name_share: float = Field(0.04, ge=0, le=0.2)
    """Photos that carry the name of a landmark that they do not show."""
    no_focal_share: float = Field(0.2, ge=0, le=1)
    """Photos whose EXIF lacks the focal length."""
    cropped_share: float = Field(0.12, ge=0, le=1)
    """Photos cropped afterwards, so that EXIF understates their focal length."""


@dataclass(frozen=True)
class Geotag:
    kind: str  # gps, clicked, wrong, bulk or none
    position_m: tuple[float, float] | None = None  # east and north of the city's centre
    accuracy: int | None = None


@dataclass(frozen=True)
class Photo:
    shot: Shot
    landmark: Landmark | None
    cropped: bool
    user: User
    geotag: Geotag
    title: str
    tags: tuple[str, ...]
    series: str = "single"  # or bulk, burst or duplicate
    index: int = 0

    @property
    def view(self) -> str:
        return self.shot.view

    @property
    def photo_id(self) -> str:
        return f"p{self.index:06d}"

    @property
    def file_name(self) -> str:
        return f"{self.photo_id}.jpg"


@dataclass(frozen=True)
class City:
    options: CityOptions
    landmarks: tuple[Landmark, ...]
    photos: tuple[Photo, ...]  # shuffled, so that any slice is a fair sample


def plan_city(options: CityOptions) -> City:
    """Decide everything but the pixels, which `render(photo.shot)` gives for any one photo."""
    rng = np.random.default_rng(options.seed)
    count = options.n_landmarks or max(1, round(options.n_photos / _PHOTOS_A_LANDMARK))
    landmarks = lay_out(rng, count, options.look_alikes)
    users = [random_user(rng, n) for n in range(max(12, options.n_photos // _PHOTOS_A_USER))]
    planner = _Planner(options, rng, landmarks, users, city_radius_m(count))
    subjects = zip([*landmarks, None], _photo_counts(options, len(landmarks) - 1), strict=True)
    photos = [photo for subject, n in subjects for photo in islice(planner.photos_of(subject), n)]
    shuffled = (replace(photos[j], index=i) for i, j in enumerate(rng.permutation(len(photos))))
    return City(options, tuple(landmarks), tuple(shuffled))


def _photo_counts(options: CityOptions, n_public: int) -> list[int]:
    """For each public landmark, then for the house, then for no landmark."""
    unrelated = round(options.n_photos * options.unrelated_share)
    top = [round(options.n_photos * options.top_share)] if options.top_share else []
    left = options.n_photos - unrelated - sum(top)
    if left < 0:
        raise InputError("top_share and unrelated_share add up to more than 1. Lower one of them.")
    house = min(_HOUSE_PHOTOS, left // 20)
    left -= house
    if len(top) == n_public:
        return [*top, house, unrelated + left]
    popularity = np.cumsum(np.arange(2, 2 + n_public - len(top)) ** -0.5)
    counts = np.diff(np.round(popularity / popularity[-1] * left), prepend=0).astype(int)
    return [*top, *counts.tolist(), house, unrelated]


@dataclass(frozen=True)
class _Planner:
    options: CityOptions
    rng: Generator
    landmarks: list[Landmark]
    users: list[User]
    radius_m: float

    def photos_of(self, subject: Landmark | None) -> Iterator[Photo]:
        """Uploads without end: single photos, bulk uploads, bursts, and copies."""
        rng, options = self.rng, self.options
        bulk, burst, copy = options.bulk_share, options.burst_share, options.duplicate_share
        single = 1 - bulk - burst - 2 * copy
        # The shares count photos, so a long series must start that much less often.
        odds = [single, bulk / _BULK_SIZE, burst / options.burst_length, copy]
        private = subject is not None and subject.kind == "house"
        while True:
            # Squaring makes a few users very active.
            user = self.users[-1 if private else int(len(self.users) * rng.random() ** 2)]
            taken = _FIRST_DAY + timedelta(
                days=int(rng.integers(3000)), seconds=int(rng.integers(8 * 3600, 19 * 3600))
            )
            first = self._photo(subject, user, taken)
            match pick_weighted(rng, ["single", "bulk", "burst", "duplicate"], odds):
                case "bulk":
                    yield from self._bulk_upload(first)
                case "burst":
                    yield from self._burst(first)
                case "duplicate":
                    yield from (first, replace(first, series="duplicate"))
                case _:
                    yield first

    def _bulk_upload(self, first: Photo) -> Iterator[Photo]:
        hotel = Geotag("bulk", self._displaced(first.shot, self.rng.uniform(200, 900)), 16)
        for i in range(_BULK_SIZE):
            taken = first.shot.taken + timedelta(minutes=4 * i)
            photo = self._photo(first.landmark, first.user, taken)
            yield replace(photo, geotag=hotel, title=first.title, tags=first.tags, series="bulk")

    def _burst(self, first: Photo) -> Iterator[Photo]:
        for i in range(self.options.burst_length):
            camera = trembled(self.rng, first.shot.camera)
            shot = replace(first.shot, camera=camera, taken=first.shot.taken + timedelta(seconds=i))
            yield replace(first, shot=shot, series="burst")

    def _photo(self, subject: Landmark | None, user: User, taken: datetime) -> Photo:
        rng, options = self.rng, self.options
        buildings: tuple[Building, ...] = ()
        cropped = rng.random() < options.cropped_share
        if subject:
            framing = frame_landmark(rng, subject, options.long_side_px, cropped)
            buildings = tuple(filter(None, [subject.building, subject.neighbour]))
        else:
            place = direction(rng.uniform(0, math.tau)) * self.radius_m * math.sqrt(rng.random())
            if rng.random() < 0.5:
                view = view_of_scene(rng, place)
            else:
                design = Design("house", pick(rng, MATERIALS), new_seed(rng))
                buildings = (Building(design, place[0], place[1], rng.uniform(0, math.tau)),)
                view = view_of_house(rng, buildings[0])
            framing = frame(rng, view, options.long_side_px, cropped)
        focal = None if rng.random() < options.no_focal_share else round(framing.lens_35mm)
        shot = Shot(framing.camera, framing.kind, buildings, new_seed(rng), taken, user.make, focal)
        title, tags = caption(rng, user, self._name_given(subject))
        return Photo(shot, subject, cropped, user, self._geotag(shot), title, tags)

    def _name_given(self, subject: Landmark | None) -> Name | None:
        draw = self.rng.random()
        if draw < self.options.wrong_name_share:
            others = [mark for mark in self.landmarks[:-1] if mark is not subject]
            return pick(self.rng, others).name if others else None
        return subject.name if subject and 1 - draw <= self.options.named_share else None

    def _geotag(self, shot: Shot) -> Geotag:
        rng, options = self.rng, self.options
        shares = [options.no_geotag_share, options.clicked_share, options.wrong_geotag_share]
        match pick_weighted(rng, ["none", "clicked", "wrong", "gps"], [*shares, 1 - sum(shares)]):
            case "none":
                return Geotag("none")
            case "clicked":
                accuracy = int(rng.integers(11, 15))
                # Each level halves the map's scale; a grid makes different users' clicks coincide.
                cell_m = 100 * 2 ** (14 - accuracy)
                aimed = self._displaced(shot, rng.rayleigh(cell_m / 2))
                east, north = (round(value / cell_m) * cell_m for value in aimed)
                return Geotag("clicked", (east, north), accuracy)
            case "wrong":
                return Geotag("wrong", self._displaced(shot, log_uniform(rng, 500, 20_000)), 16)
            case _:
                fix = shot.camera.position[:2] + options.gps_noise_m * rng.standard_t(4, 2)
                return Geotag("gps", (float(fix[0]), float(fix[1])), 16)

    def _displaced(self, shot: Shot, distance_m: float) -> tuple[float, float]:
        point = shot.camera.position + direction(self.rng.uniform(0, math.tau)) * distance_m
        return float(point[0]), float(point[1])
