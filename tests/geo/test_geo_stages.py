"""The Spark stages, against the same functions run in one process."""

import io

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from sightmark.database.schemas import CATALOG, GAZETTEER, GROUPED, POIS
from sightmark.engine.flows import Flow
from sightmark.engine.tables import flow_of, from_arrow
from sightmark.errors import InputError
from sightmark.geo.options import LocateOptions
from sightmark.geo.tables import GROUPS
from sightmark.sources.records import RECORDS
from sightmark.stages import groups, names, photos, pois, rankers

DEFAULT = LocateOptions()


def records(spark, scene):
    rows = [row | {"place": row["group_id"], "is_first": True} for row in scene.rows]
    return flow_of(from_arrow(spark, pa.Table.from_pylist(rows, RECORDS)).repartition(3), RECORDS)


def catalog(spark, scene):
    return from_arrow(spark, pa.Table.from_pylist(scene.rows, CATALOG))


def clusters(spark, scene):
    grouped = pa.Table.from_pylist([row for row in scene.rows if row["group_id"]], GROUPED)
    return groups.of_clusters(from_arrow(spark, grouped), catalog(spark, scene))


def gazetteer(*rows):
    return pa.Table.from_pylist(list(rows), GAZETTEER)


def by_id(rows):
    frame = rows.frame() if isinstance(rows, Flow) else rows
    return {row["poi_id"]: row for row in frame.toArrow().to_pylist()}


def test_by_column_equals_one_process_whatever_the_partitioning(spark, scene):
    for number in range(12):
        scene.crowd(8, 3000 * number, group_id=f"place {number}", tags=["a", f"place{number}"])
    scene.photo(group_id="nowhere", user_id=None)
    expected = scene.pois()
    scene.photo(5, group_id=None)
    grouped = groups.by_column(records(spark, scene))
    located = pois.locate(grouped, DEFAULT, "column", 10**6)
    found = by_id(located)
    assert found.keys() == expected.keys()
    for group, row in expected.items():
        assert [found[group][name] for name in POIS.names] == [row[name] for name in POIS.names]
    members = pois.memberships(located).frame().toArrow()
    assert (members["scale"].null_count, members["closeness"].null_count) == (97, 1)
    assert sorted(members["photo_id"].to_pylist()) == [f"p{i:05}" for i in range(97)]


def test_a_photo_of_several_entries_gets_the_place_and_not_the_city(spark, scene):
    scene.crowd(10, tags=["wien", "stephansdom"])
    scene.crowd(60, spread=2000, tags=["wien"])
    entries = gazetteer(
        {"gazetteer_id": "city", "name": "Vienna", "aliases": ["Wien"], **scene.at(0, 0)},
        {"gazetteer_id": "dom", "name": "Stephansdom (Wien)", **scene.at(400, 0)},
        {"gazetteer_id": "none", "name": "Karlskirche"},
    )
    grouped = groups.by_gazetteer(
        records(spark, scene), flow_of(from_arrow(spark, entries), GAZETTEER), entries
    )
    located = pois.locate(grouped, DEFAULT, "gazetteer", 70)
    found = by_id(located)
    assert [found[i]["status"] for i in ("city", "dom", "none")] == ["area", "located", "unlocated"]
    assert found["city"]["aliases"] == ["Wien"]
    assert found["dom"]["gazetteer_distance_m"] == pytest.approx(400, abs=20)
    placed = photos.placed_photos(records(spark, scene), pois.memberships(located), 10**6)
    best = dict(placed.frame().select("photo_id", "poi_id").collect())
    assert best == {f"p{i:05}": "dom" if i < 10 else "city" for i in range(70)}


def test_clusters_are_named_against_their_city_linked_and_hidden(spark, scene_at):
    scene = scene_at(-16.8, 179.999)
    scene.crowd(8, group_id="a", title="Old Clock Tower", tags=["somosomo"])
    scene.crowd(8, 900, group_id="b", tags=["somosomo", "fishmarket"])
    scene.crowd(5, -900, group_id="house", user_id="family", tags=["somosomo"])
    scene.crowd(8, spread=1000, group_id=None, tags=["somosomo"])
    # So much of the collection lies elsewhere that only the surroundings give the city away.
    scene.crowd(300, 900_000, group_id=None, tags=["elsewhere"])
    entries = gazetteer(
        {"gazetteer_id": "g1", "name": "Fish Market", **scene.at(1200, 0)},
        {"gazetteer_id": "g2", "name": "Old Clock Tower", **scene.at(50_000, 0)},
    )
    located = pois.locate(clusters(spark, scene), DEFAULT, "discovered", 21)
    found = by_id(names.name_clusters(located.frame(), catalog(spark, scene), DEFAULT, entries))
    columns = ("name", "aliases", "origin", "gazetteer_id", "hidden")
    assert {i: tuple(row[c] for c in columns) for i, row in found.items()} == {
        "a": ("Old Clock Tower", [], "new", None, None),
        "b": ("Fish Market", [], "linked", "g1", None),
        "house": (None, [], "new", None, "single_user"),
    }


@pytest.mark.parametrize("owner", ["me", None])
def test_a_personal_collection_hides_nothing(spark, scene, owner):
    scene.crowd(5, user_id=owner)
    located = pois.locate(clusters(spark, scene), DEFAULT, "discovered", 5)
    (row,) = by_id(names.name_clusters(located.frame(), catalog(spark, scene), DEFAULT)).values()
    assert (row["hidden"], row["origin"]) == (None, "discovered")


def test_the_textual_ranker_is_trained_once_and_again_for_new_labels(spark, scene, tmp_path):
    scene.crowd(8, tags=["door"])
    scene.crowd(6, 600, spread=50, tags=["skyline"])
    options = LocateOptions(method="txt-close")
    grouped = groups.by_column(records(spark, scene)).frame()

    def position(stored, options):
        scored = rankers.score(grouped, stored, options, pixels=False)
        return by_id(pois.locate(flow_of(scored, GROUPS), options, "column", 14))["poi"]

    stored = rankers.train(grouped, options, pixels=False)
    assert scene.off(position(stored, options)) < 15
    assert rankers.train(None, options, False, stored) == stored
    labels = tmp_path / "labels.csv"
    labels.write_text("photo_id,label\np00000,far\np00010,close\n")
    taught = LocateOptions(method="txt-close", closeup_labels=str(labels))
    assert scene.off(position(rankers.train(grouped, taught, False, stored), taught), 600) < 60
    labels.write_text("photo_id,label\np00000,far\nother,close\n")
    with pytest.raises(InputError, match="both close and far"):
        rankers.train(grouped, taught, False)


def test_the_visual_ranker_learns_from_the_collections_pixels(spark, scene, tmp_path):
    for number in range(16):
        near = number < 9
        pixels = np.full((64, 96), 200, np.uint8)
        top = 0 if near else 48  # a wall fills the frame; a far view has sky above it
        pixels[top:] = scene.rng.integers(256, size=(64 - top, 96))
        data = io.BytesIO()
        Image.fromarray(pixels).save(data, "PNG")
        (tmp_path / f"{number}.png").write_bytes(data.getvalue())
        scene.crowd(1, 0 if near else 700, uri=str(tmp_path / f"{number}.png"), locator="")
    options = LocateOptions(method="vis-close")
    grouped = clusters(spark, scene).frame()
    scored = rankers.score(grouped, rankers.train(grouped, options, True), options, True)
    poi = by_id(pois.locate(flow_of(scored, GROUPS), options, "discovered", 16))["poi"]
    assert scene.off(poi) < 15
    close = {p for p, score in zip(poi["photo_ids"], poi["closeness"], strict=True) if score > 0.6}
    assert close == {f"p{i:05}" for i in range(9)}


def test_only_the_papers_methods_need_a_ranker_and_only_vis_needs_pixels():
    assert not rankers.needed(DEFAULT, pixels=True)
    assert not rankers.needed(LocateOptions(method="no-bulk"), pixels=True)
    assert rankers.needed(LocateOptions(method="density"), pixels=False)
    with pytest.raises(InputError, match="txt-close-iter"):
        rankers.needed(LocateOptions(method="vis-close-iter"), pixels=False)
