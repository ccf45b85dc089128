"""Spelling, gazetteer matching, and the names of clusters."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightmark.database.schemas import GAZETTEER
from sightmark.geo.gazetteer import NameIndex
from sightmark.geo.groups import points_of
from sightmark.geo.locate import locate_groups
from sightmark.geo.naming import Background
from sightmark.geo.options import LocateOptions, NamingOptions
from sightmark.geo.regions import Gazetteer, name_region
from sightmark.geo.spelling import fold, fold_character, title_and_tags


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.none() | st.text(), min_size=1, max_size=5))
def test_folding_a_column_equals_folding_each_character(texts):
    folded = fold(pa.array(texts, pa.string()).slice(1)).to_arrow().to_pylist()
    assert folded == ["".join(map(fold_character, text or "")) for text in texts[1:]]


def mentions(scene, *entries):
    index = NameIndex.of(pa.Table.from_pylist(list(entries), GAZETTEER))
    photos = scene.table()
    pairs = index.mentions(title_and_tags(photos), points_of(photos))
    return list(zip(*(side.tolist() for side in pairs), strict=True))


@pytest.mark.parametrize(
    ("name", "title", "tags"),
    [
        ("Blaues Wunder", None, ["elbe", "blaueswunder"]),
        ("Blaues Wunder", None, ["blaues", "wunder"]),
        ("blaueswunder", "Das BLAUE? Blaues-Wunder!", []),
        ("Postplatz (Dresden)", "Am Postplatz", []),
        ("Frauenkirche, Dresden", None, ["dresdenfrauenkirche"]),
        ("Fürstenzug", "Furstenzug", []),
        ("Fu\u0308rstenzug", "Fuerstenzug", []),
        ("Schloßplatz", None, ["schlossplatz"]),
        ("Brühl's Terrace", "Brühl’s terrace", []),
        ("The Shard", None, ["shard"]),
        ("St. Paul", "Saint-Paul", []),
        ("Кремль", "КРЕМЛЬ зимой", []),
        ("Москва", None, ["moskva"]),
        ("西湖", "杭州西湖的日落", []),
        ("東京タワー", "夜の東京タワーです", []),
        ("경복궁", "경복궁에서", []),
    ],
)
def test_a_name_is_found_however_it_is_written(scene, name, title, tags):
    scene.photo(title=title, tags=tags)
    assert mentions(scene, {"name": "Other"}, {"name": name}) == [(0, 1)]


@pytest.mark.parametrize(
    ("name", "title"),
    [("Rome", "Romeo"), ("Artis", "Art is life"), ("Postplatz (Dresden)", "Dresden"), ("", "a")],
)
def test_a_name_is_not_found_inside_other_words(scene, name, title):
    scene.photo(title=title)
    assert mentions(scene, {"name": name}) == []


def test_aliases_count_once_and_the_longest_name_wins(scene):
    scene.photo(title="Loschwitz Bridge", tags=["blaueswunder"])
    scene.photo(title="Loschwitz")
    bridge = {"name": "Loschwitz Bridge", "aliases": ["Blaues Wunder"]}
    assert mentions(scene, bridge, {"name": "Loschwitz"}) == [(0, 0), (1, 1)]


def test_namesakes_get_the_photos_nearest_to_them(scene):
    for east in 0, 200_000, None:
        scene.photo(east, title="Frauenkirche")
    scene.photo(title="Frauenkirche, Munich")
    here = {"name": "Frauenkirche, Dresden", **scene.at(500, 0)}
    there = {"name": "Frauenkirche (Munich)", **scene.at(201_000, 0)}
    assert mentions(scene, here, there) == [(0, 0), (1, 1), (3, 1)]


def test_many_names_match_as_a_dictionary_would(scene):
    names = list({"".join(row) for row in scene.rng.choice(list("abcd"), (5000, 7))})
    titles = ["".join(row) for row in scene.rng.choice(list("abcd"), (500, 7))]
    for title in titles:
        scene.photo(title=f"the {title}.")
    entry = {name: number for number, name in enumerate(names)}
    expected = [(row, entry[title]) for row, title in enumerate(titles) if title in entry]
    assert mentions(scene, *({"name": name} for name in names)) == expected


def named(scene, *entries):
    photos = scene.table()
    clustered = photos.filter(photos["group_id"].is_valid())
    clusters = locate_groups(clustered, "discovered", LocateOptions())
    table = pa.Table.from_pylist(list(entries), GAZETTEER)
    known = Gazetteer(NameIndex.of(table), table.select(["gazetteer_id", "name"]))
    everywhere = Background(photos)
    rows = name_region(clusters, photos, everywhere, known if entries else None, NamingOptions())
    return {row["poi_id"]: row for row in rows.to_pylist()}


@pytest.fixture
def town(scene):
    scene.crowd(40, spread=900, group_id=None, title="Trip to Dresden", tags=["dresden", "sky"])
    return scene


def test_the_name_is_what_users_say_here_and_not_elsewhere(town):
    town.crowd(6, title="View of the Blaues Wunder, Dresden", tags=["dresden", "canoneos5d"])
    town.crowd(6, title="IMG_0042", tags=["dresden", "blaueswunder", "canoneos5d", "2019"])
    town.crowd(5, title="Loschwitzer Brücke", tags=["dresden", "sky", "geo:lat=51"])
    town.crowd(200, user_id="keen", title="My holiday snaps")
    poi = named(town)["poi"]
    assert (poi["name"], poi["aliases"]) == ("Blaues Wunder", ["Loschwitzer Brücke"])


def test_a_cluster_that_only_has_the_citys_name_gets_none(town):
    town.crowd(10, title="Dresden", tags=["dresden", "nikon"])
    assert named(town)["poi"]["name"] is None


def test_without_surroundings_titles_beat_the_citys_tag(scene):
    scene.crowd(6, title="Karlstor", tags=["munich"])
    scene.crowd(6, tags=["munich"])
    poi = named(scene)["poi"]
    assert (poi["name"], poi["aliases"]) == ("Karlstor", [])


@pytest.mark.parametrize("owner", ["me", None])
def test_one_owners_titles_name_their_clusters(scene, owner):
    for number, title in enumerate(["Mill House", "Old Pier", "Chapel"]):
        scene.crowd(5, 900 * number, group_id=title, user_id=owner, title=title, tags=["home"])
    assert all(poi["name"] == group for group, poi in named(scene).items())


def test_links_need_both_the_name_and_the_distance(town):
    town.crowd(8, title="Blaues Wunder")
    town.crowd(8, 900, group_id="far", title="Rathaus")
    pois = named(
        town,
        {"gazetteer_id": "nearest", "name": "Kiosk", **town.at(0, 0)},
        {"gazetteer_id": "namesake", "name": "Blaues Wunder", **town.at(90_000, 0)},
        {"gazetteer_id": "right", "name": "Bridge", "aliases": ["blaueswunder"], **town.at(500, 0)},
        {"gazetteer_id": "elsewhere", "name": "Rathaus", **town.at(90_000, 0)},
    )
    linked, new = pois["poi"], pois["far"]
    assert (linked["gazetteer_id"], linked["name"], linked["aliases"]) == (
        "right",
        "Bridge",
        ["Blaues Wunder"],
    )
    assert np.isclose(linked["gazetteer_distance_m"], 500, atol=20)
    assert (new["origin"], new["gazetteer_id"], new["name"]) == ("new", None, "Rathaus")
