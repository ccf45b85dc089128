"""The default method, on planted scenes."""

import numpy as np
import pytest

from sightmark.geo.options import ConsensusOptions

EDGES = [(48.2, 16.37), (-16.8, 180.0), (90.0, 0.0), (-89.9999, 120.0)]


@pytest.mark.parametrize("centre", EDGES)
def test_finds_the_crowd_anywhere_on_earth(scene_at, centre):
    scene = scene_at(*centre)
    scene.crowd(30)
    scene.crowd(15, spread=600)
    poi = scene.poi()
    assert scene.off(poi) < 10
    assert (poi["status"], poi["reason"], poi["n_photos"]) == ("located", None, 45)
    assert 5 < poi["radius_m"] < 40 < poi["error_m"] < 80


def test_two_users_outvote_any_number_of_one_users_photos(scene):
    scene.crowd(2)
    scene.crowd(2000, 600, user_id="keen")
    assert scene.off(scene.poi()) < 25


@pytest.mark.parametrize("kind", ["accuracy", "rounded", "clicked"])
def test_doubtful_geotags_count_less(scene, kind):
    scene.crowd(5)
    if kind == "accuracy":
        scene.crowd(12, 700, accuracy=11)
    elif kind == "rounded":
        for _ in range(40):
            scene.photo(lat=48.2, lon=16.38)
    else:
        scene.crowd(12, 700, 33, spread=0)
    assert scene.off(scene.poi()) < 15


def test_only_coarse_geotags_give_a_large_error(scene):
    scene.crowd(20, accuracy=11)
    poi = scene.poi()
    assert poi["status"] == "uncertain"
    assert poi["error_m"] > 700


def test_invalid_positions_are_no_positions(scene):
    for lat, lon in (0, 0), (0, 0), (91, 10), (10, 181), (np.nan, 3), (5, None), (np.inf, 1):
        scene.photo(lat=lat, lon=lon)
    poi = scene.poi()
    assert (poi["status"], poi["lat"], poi["error_m"], poi["n_photos"]) == (
        "unlocated",
        None,
        None,
        7,
    )
    assert "geotag" in poi["reason"]
    scene.photo(0)
    assert scene.off(scene.poi()) < 0.1
    assert scene.poi()["status"] == "uncertain"


def test_rival_places_are_reported_and_never_averaged(scene):
    scene.crowd(12)
    scene.crowd(9, 80_000)
    poi = scene.poi()
    assert poi["status"] == "ambiguous"
    assert scene.off(poi) < 15
    assert scene.off(poi, 80_000, prefix="runner_up_") < 15
    assert poi["error_m"] > 79_000
    scene.crowd(40)
    assert (scene.poi()["status"], scene.poi()["runner_up_lat"]) == ("located", None)


def test_the_words_of_the_name_choose_among_namesakes(scene):
    name = "Neptune Fountain Bologna"
    scene.crowd(6, group_id=name, title="Neptune fountain", tags=["bologna"])
    scene.crowd(12, 80_000, group_id=name, tags=["neptune", "florence"])
    assert scene.off(scene.poi()) < 15


def test_a_known_position_chooses_a_place_but_never_moves_it(scene):
    scene.crowd(5)
    alone = scene.poi()
    scene.crowd(40, 300_000)
    scene.photo(-500, photo_id=None, title="Frauenkirche")
    poi = scene.poi("gazetteer")
    assert (poi["lat"], poi["lon"], poi["status"]) == (alone["lat"], alone["lon"], "located")
    assert poi["gazetteer_distance_m"] == pytest.approx(500, abs=15)


def test_a_misplaced_entry_is_found_despite_a_stray_photo(scene):
    scene.crowd(20)
    scene.photo(90_000)
    scene.photo(90_000, photo_id=None, title="Zwinger")
    poi = scene.poi("gazetteer")
    assert scene.off(poi) < 15
    assert "known position" in poi["reason"]


def test_a_city_is_an_area_but_a_cluster_never(scene):
    scene.crowd(30)
    scene.crowd(100, spread=3000)
    assert scene.poi()["status"] == "area"
    assert scene.poi()["radius_m"] > 3000
    assert scene.poi("discovered")["status"] != "area"


@pytest.mark.parametrize("method", ["sightmark", "density", "x-means"])
def test_order_and_company_change_nothing(scene, method):
    for number in range(5):
        for user in range(20):
            scene.crowd(4 * number + 1, spread=200, group_id=f"g{number}", user_id=f"u{user}")
    together = scene.pois(method=method)
    rows = [scene.rows[i] for i in scene.rng.permutation(len(scene.rows))]
    for group, expected in together.items():
        scene.rows = [row for row in rows if row["group_id"] == group]
        assert scene.poi(method=method) == expected


def test_the_cover_is_the_most_typical_photo_or_else_the_closest(scene):
    scene.crowd(9, spread=30)
    poi = scene.poi()
    nearest = min(
        scene.rows,
        key=lambda row: np.hypot(row["lat"] - poi["lat"], (row["lon"] - poi["lon"]) * 0.667),
    )
    assert poi["cover_photo"] == nearest["photo_id"]
    scene.photo(photo_id="typical", typicality=2.0, scale=1.0)
    assert scene.poi()["cover_photo"] == "typical"


def view_from(scene, spots, count=12, noise=0.15, focal=True, offset=0):
    """Photos of a tower at (offset, 0), zoomed until it fits; a tenth of the scales are wrong."""
    for spot in spots:
        for east, north in scene.rng.normal(spot, 12, (count, 2)):
            distance = np.hypot(east, north)
            lens = distance / 3 * scene.rng.uniform(0.7, 1.4)
            wrong = scene.rng.normal(0, 1 if scene.rng.random() < 0.1 else noise)
            scale = 3 * lens / distance * np.exp(wrong)
            scene.photo(east + offset, north, scale=scale, focal_35mm=lens if focal else None)


AROUND = [(400, 0), (-100, 250), (-350, -400), (100, -300)]


@pytest.mark.parametrize("centre", EDGES)
def test_scale_places_a_tower_that_nobody_stands_near(scene_at, centre):
    scene = scene_at(*centre)
    view_from(scene, AROUND)
    scene.photo(6000, scale=1.0, focal_35mm=100)
    poi = scene.poi("discovered")
    assert scene.off(poi) < 45
    assert poi["status"] == "located"
    assert scene.off(scene.poi("discovered", consensus=ConsensusOptions(use_scale=False))) > 200


def test_the_error_of_ranging_is_honest_whatever_the_geometry(scene_at):
    covered = []
    for seed in range(30):
        scene = scene_at(seed=seed)
        bearings, distances = scene.rng.uniform((0, 150), (6.28, 600), (1 + seed % 3, 2)).T
        view_from(scene, np.column_stack([np.sin(bearings), np.cos(bearings)]) * distances[:, None])
        poi = scene.poi("discovered")
        covered.append(scene.off(poi) <= poi["error_m"])
        assert seed % 3 or poi["status"] != "located"  # one viewpoint fixes no position
    assert np.mean(covered) >= 0.8


def test_zoom_without_focal_lengths_is_not_taken_for_distance(scene):
    for east, north in scene.rng.normal((60, 0), 40, (60, 2)):
        scene.photo(east, north, scale=np.exp(scene.rng.normal(0, 0.2)))
    assert scene.off(scene.poi("discovered"), 60) < 60


def test_a_distant_look_alike_stays_a_rival(scene):
    view_from(scene, AROUND, count=7)
    view_from(scene, AROUND, count=5, offset=40_000)
    poi = scene.poi("discovered")
    assert scene.off(poi) < 80
    assert poi["status"] == "ambiguous"
