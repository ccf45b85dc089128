"""The rendered photos, as a feature extractor and a file reader see them."""

import io
import math
from itertools import combinations

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from sightmark.demo.city import CityOptions, plan_city
from sightmark.demo.folder import write_city, write_photos
from sightmark.demo.render import render
from sightmark.errors import InputError

SMALL = CityOptions(seed=5, n_photos=40, n_landmarks=3, long_side_px=320, duplicate_share=0.1)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def features(photo):
    grey = cv2.imdecode(np.frombuffer(render(photo.shot), np.uint8), cv2.IMREAD_GRAYSCALE)
    keypoints, descriptors = cv2.SIFT_create(2000).detectAndCompute(grey, None)
    return cv2.KeyPoint_convert(keypoints), descriptors


def inliers(first, second):
    """Distinct matches, by Lowe's ratio, that agree on one affine map."""
    pairs = cv2.BFMatcher().knnMatch(first[1], second[1], k=2)
    good = {
        tuple(second[0][best.trainIdx].round()): first[0][best.queryIdx]
        for best, next_best in pairs
        if best.distance < 0.8 * next_best.distance
    }
    if len(good) < 4:
        return 0
    points = np.float32(list(good.values())), np.float32(list(good))
    return int(cv2.estimateAffine2D(*points, ransacReprojThreshold=8)[1].sum())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "city"
    write_city(folder, SMALL, workers=2)
    return folder


@pytest.fixture(scope="module")
def city():
    return plan_city(CityOptions())


def test_files_do_not_depend_on_the_workers(folder, tmp_path):
    reports = []
    write_city(tmp_path, SMALL, workers=1, progress=lambda *report: reports.append(report))
    assert contents(tmp_path) == contents(folder)
    assert reports == [(16, 40), (32, 40), (40, 40)]


def test_any_photo_can_be_rendered_alone(folder, tmp_path):
    photos = plan_city(SMALL).photos
    write_photos(tmp_path, photos[7:9])
    assert len(contents(tmp_path)) == 2
    assert contents(tmp_path).items() <= contents(folder).items()
    for photo in photos[::-5]:
        assert render(photo.shot) == (folder / "photos" / photo.file_name).read_bytes()


def test_another_seed_gives_other_photos(folder):
    other = plan_city(SMALL.model_copy(update={"seed": 6}))
    assert render(other.photos[0].shot) not in contents(folder).values()


def test_files_agree_with_the_tables(folder):
    rows = pd.read_csv(folder / "metadata.csv").merge(
        pd.read_csv(folder / "views.csv"), on="photo_id"
    )
    files = [(folder / "photos" / path).read_bytes() for path in rows.path]
    assert len(files) - len(set(files)) == (rows.series == "duplicate").sum() > 0
    images = [Image.open(io.BytesIO(data)) for data in files]
    assert {max(image.size) for image in images} == {320}
    assert {image.width > image.height for image in images} == {True, False}
    tag = ExifTags.Base.FocalLengthIn35mmFilm
    focals = [image.getexif().get_ifd(ExifTags.IFD.Exif).get(tag, np.nan) for image in images]
    np.testing.assert_array_equal(focals, rows.exif_focal_35mm)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt", tmp_path / "notes.txt" / "city"):
        with pytest.raises(InputError, match="folder"):
            write_city(target, SMALL)
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_photos_are_rich_in_features(city):
    counts = [len(features(photo)[0]) for photo in city.photos[:16]]
    assert np.median(counts) >= 1900
    assert min(counts) >= 600


def test_views_from_nearly_one_place_match(city):
    for landmark in city.landmarks:
        photos = [p for p in city.photos if p.landmark is landmark and p.series == "single"]
        pair = min(
            combinations([p for p in photos if p.view != "close"], 2),
            key=lambda two: math.dist(*(photo.shot.camera.position for photo in two)),
        )
        assert inliers(*map(features, pair)) >= 20, landmark.name


def test_photos_of_different_things_do_not_match(city):
    alone = {p.landmark: p for p in city.photos if p.landmark and not p.landmark.neighbour}
    unrelated = [p for p in city.photos if not p.landmark and p.series == "single"]
    extracted = [features(photo) for photo in [*alone.values(), *unrelated[:5]]]
    assert max(inliers(*pair) for pair in combinations(extracted, 2)) < 10
