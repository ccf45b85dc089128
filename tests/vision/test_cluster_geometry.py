import numpy as np
import pytest

from sightmark.geo.lookalikes import far_places, spread_places
from sightmark.vision.focus import focus_of
from sightmark.vision.scales import log_scales


@pytest.mark.parametrize("seed", range(5))
def test_scales_survive_noise_and_wrong_ratios(seed):
    random = np.random.default_rng(seed)
    true = random.normal(0, 1, 80)
    src, dst = random.integers(80, size=(2, 900))
    ratio = true[dst] - true[src] + random.normal(0, 0.05, 900)
    ratio[:60] += random.normal(0, 1.5, 60)

    error = log_scales(80, src, dst, ratio, np.ones(900)) - true

    assert np.abs(error - error.mean()).max() < 0.06


def test_focus_is_low_where_a_photo_matches_beside_its_subject():
    left, right = 0x0F0F0F0F0F0F0F0F, 0x7070707070707070
    one_subject, two_subjects = [left] * 11 + [right], [left] * 7 + [right] * 5

    focus = focus_of(np.array([0, 12, 24]), np.array(one_subject + two_subjects), np.ones(24), 0.2)

    assert (focus[:11] > 1).all()
    assert 0 < focus[11] < 0.3
    assert (focus[12:] == 0).all()


def geotags(random, *places):
    return np.vstack([random.normal((lat, lon), 0.0005, (n, 2)) for lat, lon, n in places]).T


def test_look_alikes_far_apart_are_two_places_and_strays_are_none():
    lat, lon = geotags(
        np.random.default_rng(0), (48.0, 179.9999, 20), (48.1, 179.9, 8), (10, 10, 1)
    )
    lon = (lon + 180) % 360 - 180

    places = far_places(lat, lon, np.arange(29), 3000)

    assert len(set(places[:20])) == len(set(places[20:28])) == 1
    assert places[0] != places[20]
    assert places[28] == -1
    assert (
        spread_places(places, np.array([28, 28]), np.array([0, 20]), np.array([3, 9]))[28]
        == places[20]
    )


def test_one_users_wrong_geotags_and_a_clicked_point_split_nothing():
    lat, lon = geotags(np.random.default_rng(0), (48, 2, 20), (49, 2, 10))
    assert far_places(lat, lon, np.minimum(np.arange(30), 20), 3000) is None
    lat[20:], lon[20:] = 49, 2
    assert far_places(lat, lon, np.arange(30), 3000) is None
