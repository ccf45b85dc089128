"""The planted truth and noise, measured from the written tables."""

import numpy as np
import pandas as pd
import pytest
from anyascii import anyascii
from pydantic import ValidationError

from sightmark.demo.city import CityOptions, plan_city
from sightmark.demo.truth import write_tables
from sightmark.errors import InputError

OPTIONS = CityOptions(seed=1, n_photos=6000, look_alikes=True)


def tables_of(folder, options):
    city = plan_city(options)
    write_tables(folder, city, city.photos)
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def metres(lat1, lon1, lat2, lon2):
    lat1, lon1, lat2, lon2 = (np.radians(np.asarray(x)) for x in (lat1, lon1, lat2, lon2))
    across = np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6_371_009 * np.arcsin(np.sqrt(np.sin((lat2 - lat1) / 2) ** 2 + across))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return tables_of(tmp_path_factory.mktemp("city"), OPTIONS)


@pytest.fixture(scope="module")
def photos(tables):
    rows = tables["metadata"].merge(tables["views"], on="photo_id", suffixes=("", "_camera"))
    truth = tables["truth"].rename(columns={"name": "landmark"})
    rows = rows.merge(truth, on="landmark", how="left", suffixes=("", "_landmark"))
    return rows.assign(off_m=metres(rows.lat, rows.lon, rows.lat_camera, rows.lon_camera))


def test_the_default_city_has_every_kind_of_landmark(tmp_path):
    tables = tables_of(tmp_path, CityOptions())
    kinds = {"building": 3, "tower": 2, "neighbour": 2, "bridge": 1, "house": 1}
    assert tables["truth"].kind.value_counts().to_dict() == kinds
    assert tables["metadata"].photo_id.nunique() == 300


@pytest.mark.parametrize("n_photos", [1, 2, 19, 115])
def test_any_size_is_met_exactly(tmp_path, n_photos):
    assert len(tables_of(tmp_path, CityOptions(n_photos=n_photos))["metadata"]) == n_photos


def test_landmarks_are_many_distinct_apart_and_unevenly_popular(tables, photos):
    truth = tables["truth"]
    assert len(truth) == 160
    assert truth.name.map(lambda name: anyascii(name).split()[0]).is_unique
    lat, lon, radius = (truth[column].to_numpy() for column in ("lat", "lon", "radius_m"))
    gaps = metres(lat[:, None], lon[:, None], lat, lon) - radius - radius[:, None]
    assert gaps[np.triu_indices(len(truth), 1)].min() > 10
    counts = photos.landmark.value_counts()
    assert counts.max() > 5 * counts.median()


def test_one_landmark_can_take_a_chosen_share():
    city = plan_city(CityOptions(n_photos=500, top_share=0.6))
    assert sum(photo.landmark is city.landmarks[0] for photo in city.photos) == 300


def test_impossible_shares_are_refused():
    with pytest.raises(InputError, match="top_share and unrelated_share"):
        plan_city(CityOptions(top_share=0.95))
    with pytest.raises(ValidationError):
        CityOptions(no_geotag_share=2)


def test_stated_distances_are_those_between_the_coordinates(photos):
    seen = photos.dropna(subset="landmark")
    apart = metres(seen.lat_camera, seen.lon_camera, seen.lat_landmark, seen.lon_landmark)
    np.testing.assert_allclose(apart, seen.distance_m, rtol=0.004, atol=0.2)


def test_geotag_noise_has_the_planted_rates(photos):
    own = photos[photos.series != "bulk"]
    exact = own[own.accuracy == 16]
    assert own.lat.isna().mean() == pytest.approx(OPTIONS.no_geotag_share, abs=0.015)
    assert (own.accuracy < 16).mean() == pytest.approx(OPTIONS.clicked_share, abs=0.015)
    wrong = (exact.off_m > 490).sum() / len(own)
    assert wrong == pytest.approx(OPTIONS.wrong_geotag_share, abs=0.01)
    assert 9 < exact.off_m.median() < 13
    assert own[own.accuracy == 11].off_m.median() > 4 * own[own.accuracy == 14].off_m.median()


def test_series_have_the_planted_rates(photos):
    shares = photos.series.value_counts(normalize=True)
    assert shares["bulk"] == pytest.approx(OPTIONS.bulk_share, rel=0.3)
    assert shares["burst"] == pytest.approx(OPTIONS.burst_share, rel=0.3)
    assert shares["duplicate"] == pytest.approx(OPTIONS.duplicate_share, rel=0.35)
    assert photos.landmark.isna().mean() == OPTIONS.unrelated_share
    uploads = photos[photos.series == "bulk"].groupby(["user_id", "tags", "lat", "lon"])
    assert uploads.lat_camera.nunique().median() == 5


def test_names_are_on_part_of_the_photos_and_sometimes_wrong(tables, photos):
    proper = {name: anyascii(name).split()[0].lower() for name in tables["truth"].name}
    seen = photos.dropna(subset="landmark")
    text = (seen.title.fillna("") + " " + seen.tags.fillna("")).map(anyascii).str.lower()
    right = np.array([proper[name] in t for name, t in zip(seen.landmark, text, strict=True)])
    wrong = text.str.contains("|".join(proper.values())) & ~right
    assert right.mean() == pytest.approx(OPTIONS.named_share, abs=0.03)
    assert wrong.mean() == pytest.approx(OPTIONS.wrong_name_share, abs=0.012)
    assert text.str.contains("valmora").mean() > right.mean()


def test_exif_focal_length_is_right_missing_or_short_after_a_crop(photos):
    assert photos.exif_focal_35mm.isna().mean() == pytest.approx(OPTIONS.no_focal_share, abs=0.02)
    assert photos.cropped.mean() == pytest.approx(OPTIONS.cropped_share, abs=0.02)
    known = photos.dropna(subset="exif_focal_35mm")
    whole, cropped = known[known.cropped == 0], known[known.cropped == 1]
    np.testing.assert_allclose(whole.exif_focal_35mm, whole.focal_35mm, atol=0.51)
    assert (cropped.exif_focal_35mm / cropped.focal_35mm).between(0.58, 0.87).all()


def test_towers_are_seen_from_afar_only_so_averaging_misses_them(photos):
    towers = photos[photos.kind == "tower"]
    assert towers.distance_m.between(200, 700).all()
    mean = towers.groupby("landmark").mean(numeric_only=True)
    missed_m = metres(mean.lat_camera, mean.lon_camera, mean.lat_landmark, mean.lon_landmark)
    assert np.median(missed_m) > 150


def test_zoom_hides_distance_but_close_views_look_up(photos):
    buildings = photos[photos.kind == "building"]
    low, high = buildings[buildings.scale.between(0.35, 0.4)].distance_m.quantile([0.1, 0.9])
    assert high > 3 * low
    pitch = buildings.groupby("view").pitch_deg.median()
    assert pitch["close"] > 3 * pitch["far"]


def test_the_house_has_one_photographer_and_no_gazetteer_entry(tables, photos):
    house = photos[photos.kind == "house"]
    assert (len(house), house.user_id.nunique(), house.scope.iloc[0]) == (10, 1, "private")
    assert house.landmark.iloc[0] not in set(tables["gazetteer"].name)


def test_the_gazetteer_is_displaced_and_incomplete(tables):
    listed = tables["gazetteer"].merge(tables["truth"], on="name")
    off_m = metres(listed.lat_x, listed.lon_x, listed.lat_y, listed.lon_y)
    assert 59 < off_m.min() < off_m.max() < 252
    assert len(listed) / len(tables["truth"]) == pytest.approx(0.75, abs=0.02)


def test_photos_of_two_neighbours_are_junk_for_both(tables, photos):
    labels, together = tables["labels"], photos[photos.view == "together"].file
    assert len(together) > 20
    of_both = labels[labels.file.isin(together)]
    assert set(of_both.label) == {"junk"}
    assert (of_both.groupby("file").landmark.nunique() == 2).all()
    assert (labels.label == "good").sum() == photos.landmark.count() - len(together)


def test_a_fifth_of_the_photos_of_a_neighbour_show_the_other(tables, photos):
    neighbours = photos[photos.kind == "neighbour"]
    both = neighbours[neighbours.file.map(tables["labels"].file.value_counts()) == 2]
    assert len(both) / len(neighbours) == pytest.approx(0.2, abs=0.04)
    assert (both.view == "together").mean() < 0.3


def test_half_of_the_unrelated_photos_show_no_building(photos):
    shares = photos[photos.landmark.isna()].view.value_counts(normalize=True)
    assert shares[["landscape", "people", "object"]].sum() == pytest.approx(0.5, abs=0.06)


def test_look_alikes_share_a_design_kilometres_apart():
    city = plan_city(CityOptions(look_alikes=True))
    first, second = (mark.building for mark in city.landmarks if mark.kind == "look-alike")
    assert first.design == second.design
    assert np.linalg.norm(first.centre - second.centre) > 4000


def test_a_city_can_straddle_the_antimeridian(tmp_path):
    lon = tables_of(tmp_path, CityOptions(lon=180))["views"].lon
    assert lon.abs().between(179.9, 180).all()
    assert lon.min() < 0 < lon.max()
