"""The camera and the rasterizer, against formulas that share no code with them."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sightmark.demo.buildings import Building
from sightmark.demo.camera import Camera
from sightmark.demo.light import random_light
from sightmark.demo.massing import Design
from sightmark.demo.raster import Polygon, Texture, draw_polygon
from sightmark.demo.render import draw_building
from sightmark.demo.scenery import Stage

UNTINTED = np.eye(3, 4)
EAST, NORTH, DOWN = np.array([1.0, 0, 0]), np.array([0, 1.0, 0]), np.array([0, 0, -1.0])
LEVEL = Camera((0, 0, 1.6), 0, 0, 0, focal_px=600, width=800, height=600)


def opencv_projection(camera, points):
    """Turn a north-facing camera about its up, right and forward axes; pixel centres at halves."""
    angles = [-camera.bearing_rad, camera.pitch_rad, camera.roll_rad]
    body = Rotation.from_euler("ZXY", angles).inv().apply(points - np.array(camera.position))
    x, y = camera.width / 2 + camera.shift_px[0], camera.height / 2 + camera.shift_px[1]
    intrinsics = np.array([[camera.focal_px, 0, x], [0, camera.focal_px, y], [0, 0, 1.0]])
    seen = np.ascontiguousarray(body[:, [0, 2, 1]] * (1, -1, 1))
    return cv2.projectPoints(seen, np.zeros(3), np.zeros(3), intrinsics, None)[0][:, 0]


def drawn(camera, corner, right, texture):
    width, height = texture.width_m, texture.height_m
    outline = np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
    canvas = np.zeros((camera.height, camera.width, 3), np.uint8)
    polygon = Polygon(np.array(corner, float), right, DOWN, outline)
    draw_polygon(canvas, camera.matrix(), polygon, texture, UNTINTED)
    return canvas[..., 0]


@pytest.mark.parametrize("seed", range(5))
def test_projection_equals_opencv(seed):
    rng = np.random.default_rng(seed)
    pose = tuple(rng.uniform(-50, 50, 3)), *rng.uniform((-3, -0.6, -0.3), (3, 0.6, 0.3))
    camera = Camera(*pose, rng.uniform(400, 3000), 800, 533, tuple(rng.uniform(-90, 90, 2)))
    points = rng.uniform(-300, 300, (50, 3))
    expected = opencv_projection(camera, points)
    np.testing.assert_allclose(camera.project(points)[:, :2], expected, rtol=1e-7, atol=1e-6)


def test_focal_length_follows_the_diagonal():
    camera = replace(LEVEL, width=720, height=480, focal_px=1000)  # 20 px a mm on 36 x 24 mm
    assert camera.focal_35mm == pytest.approx(50, abs=0.01)


@pytest.mark.parametrize("distance_m", [15, 40, 110])
def test_a_mark_on_a_wall_lands_where_it_projects(distance_m):
    image = np.zeros((400, 800, 3), np.uint8)
    image[110:130, 490:510] = 255  # 12.5 m along the wall and 3 m below its top
    camera = Camera((-9, -distance_m, 1.6), 0.3, 0.2, 0.05, 700, 800, 600, (20, -10))
    canvas = drawn(camera, (-10, 0, 10), EAST, Texture(image, 20, 10))
    moments = cv2.moments(canvas)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    expected = opencv_projection(camera, np.array([[2.5, 0, 7]]))[0]
    np.testing.assert_allclose(centre, expected, atol=0.3)


@pytest.mark.parametrize("right", [EAST, np.array([0.28, 0.96, 0])])
def test_detail_finer_than_a_pixel_averages_out(right):
    squares = (np.indices((400, 400)).sum(axis=0) % 2 * 255).astype(np.uint8)
    canvas = drawn(LEVEL, (0, 70, 10), right, Texture(np.dstack([squares] * 3), 10, 10))
    inside = canvas[cv2.erode((canvas > 0).astype(np.uint8), np.ones((7, 7))) > 0]
    assert inside.size > 500
    assert np.abs(inside - 127.5).max() < 8


def test_a_wall_that_runs_past_the_camera_is_cut_not_mirrored():
    white = Texture(np.full((8, 8, 3), 255, np.uint8), 60, 10)
    canvas = drawn(LEVEL, (3, -30, 10), NORTH, white)
    assert canvas[300, 463:].min() == 255  # its far end is at 400 + 600 * 3 / 30
    assert canvas[:, :457].max() == 0
    assert drawn(LEVEL, (3, -90, 10), NORTH, white).max() == 0


@pytest.mark.parametrize("form", ["building", "tower", "bridge", "house"])
def test_a_landmark_appears_as_large_as_its_stated_size(form):
    building = Building(Design(form, "stone", 3), east_m=0, north_m=2000, front_rad=math.pi)
    camera, rng = replace(LEVEL, focal_px=6000), np.random.default_rng(0)  # 3 px a metre
    stage = Stage(np.zeros((600, 800, 3), np.uint8), camera, random_light(rng, 0), rng)
    draw_building(stage, building)
    left, _, width, height = cv2.boundingRect(stage.canvas.max(axis=2))
    assert left + width / 2 == pytest.approx(400, abs=2)
    assert width / 3 == pytest.approx(building.massing.length_m, abs=2.5)
    assert height / 3 == pytest.approx(building.massing.height_m, abs=2)
