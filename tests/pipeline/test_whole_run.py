from collections import Counter

import numpy as np
import pytest
from PIL import Image
from pyproj import Geod

import sightmark
from sightmark.database.schemas import CATALOG, PAIRS
from sightmark.demo.city import CityOptions
from sightmark.demo.folder import write_city
from sightmark.engine.tables import conform
from sightmark.evaluation.landmarks import average_precision, evaluate_landmarks
from sightmark.pipeline import run as run_module
from sightmark.stages.clusters.links import links_of
from sightmark.vision.options import ClusterOptions


def by_file(db):
    photos = sightmark.open(db).table("photos").to_pylist()
    return {photo["path"].rpartition("/")[2]: photo for photo in photos}


def poi_of_each_landmark(built, db=None):
    photos, votes = by_file(db or built.db), {}
    for row in built.rows("labels.csv"):
        if row["label"] == "good":
            votes.setdefault(row["landmark"], Counter())[photos[row["file"]]["poi_id"]] += 1
    return {landmark: counts.most_common(1)[0][0] for landmark, counts in votes.items()}


def mean_f1(built, db):
    return evaluate_landmarks(sightmark.open(db).snapshot, str(built.city / "labels.csv"))[-1]["f1"]


def test_every_building_is_found_named_and_placed(built):
    pois = {p["poi_id"]: p for p in sightmark.open(built.db).table("pois").to_pylist()}
    found, errors = poi_of_each_landmark(built), []
    assert len(set(found.values()) - {None}) == len(found)
    for true in built.rows("truth.csv"):
        if true["scope"] == "private":
            assert found[true["name"]] not in pois
            continue
        poi = pois[found[true["name"]]]
        errors.append(Geod(ellps="WGS84").inv(true["lon"], true["lat"], poi["lon"], poi["lat"])[2])
        assert poi["name"]
    assert np.median(errors) < 40
    assert max(errors) < 250
    assert mean_f1(built, built.db) > 0.9


def test_no_photo_disappears_and_bad_ones_have_reasons(built):
    photos = by_file(built.db)

    assert sorted(photos) == sorted(p.name for p in (built.city / "photos").rglob("*.*"))
    rejected = {name: p["reason"] for name, p in photos.items() if p["role"] == "rejected"}
    assert rejected == {
        "empty.jpg": "empty",
        "page.jpg": "unreadable",
        "cut.jpg": "truncated",
        "blank.png": "featureless",
    }
    assert built.report.rejected == Counter(rejected.values())
    assert all(
        (p["poi_id"] is None) == (p["role"] in ("outlier", "rejected")) for p in photos.values()
    )


def test_copies_join_their_landmark_and_placeholders_form_none(built):
    photos = by_file(built.db)
    original = next(row["file"] for row in built.rows("labels.csv") if row["label"] == "good")
    same = [photos[name] for name in (original, "_exact: copy.JPG", "sideways.jpg")]

    assert len({photo["poi_id"] for photo in same}) == 1
    assert same[0]["poi_id"] is not None
    assert sum(photo["duplicate_of"] is not None for photo in same) >= 2
    assert {photos[f"gone{number}.jpg"]["poi_id"] for number in range(6)} == {None}


def test_scales_follow_the_true_apparent_sizes(built):
    opened = sightmark.open(built.db)
    true = {row["photo_id"]: row["scale"] for row in built.rows("views.csv")}
    offsets = {}
    for member in opened.table("members").to_pylist():
        if true.get(member["photo_id"]):
            offset = np.log(member["scale"] / float(true[member["photo_id"]]))
            offsets.setdefault(member["poi_id"], []).append(offset)

    errors = np.concatenate([np.abs(np.array(o) - np.median(o)) for o in offsets.values()])
    assert len(errors) > 100
    assert np.median(errors) < 0.15


def test_results_do_not_depend_on_partitioning_or_order(
    spark, built, tables, tmp_path, monkeypatch
):
    monkeypatch.setattr("sightmark.engine.session._ROWS_A_PARTITION", 700)
    monkeypatch.setattr("sightmark.engine.session._SMALL_ROWS", 0)  # the plans of a large run
    monkeypatch.setattr("sightmark.stages.features._PHOTOS_A_TASK", 25)
    metadata = spark.createDataFrame(built.rows("metadata.csv")[::-1]).repartition(5)
    config = {"clusters": {"part_vertices": 30}, "refresh": {"wave_photos": 50}}
    before = spark.conf.getAll

    built.run(spark, tmp_path / "db", metadata=metadata, config=config)

    assert tables(tmp_path / "db") == tables(built.db)
    assert spark.conf.getAll == before
    assert sightmark.open(tmp_path / "db").dataframe(spark, "photos").count() == len(
        by_file(built.db)
    )


def test_small_blocks_and_then_newcomers_find_the_same_landmarks(spark, built, tmp_path):
    db, config = tmp_path / "db", {"blocks": {"photos": 30}}
    built.run(spark, db, sorted((built.city / "photos").glob("*.jpg"))[20:], config=config)
    assert sightmark.open(db).snapshot.stages["edges"].facts["cells"] >= 10

    report = built.run(spark, db, config=config)

    assert 20 <= report.counts["searched"] < 30
    assert mean_f1(built, db) > mean_f1(built, built.db) - 0.05


def test_a_weak_pair_counts_only_where_geotags_allow_it(spark):
    places = [(1, 50.0, 179.999), (2, 50.0, -179.999), (3, 50.1, 179.999), (4, None, None)]
    owners = spark.createDataFrame(places, "content_hash long, lat double, lon double")
    strengths = [(1, 2, 4.0), (1, 3, 4.0), (2, 3, 30.0), (3, 4, 4.0)]
    pairs = spark.createDataFrame(strengths, "src_hash long, dst_hash long, strength float")

    links = links_of(conform(pairs, PAIRS), conform(owners, CATALOG), ClusterOptions())

    assert {(link.src, link.dst) for link in links.collect()} == {(1, 2), (2, 3), (3, 4)}


def test_look_alikes_far_apart_are_split(spark, tmp_path):
    options = CityOptions(seed=1, n_photos=90, n_landmarks=2, look_alikes=True, long_side_px=480)
    write_city(tmp_path / "city", options)
    sightmark.run(
        spark, tmp_path / "city/photos", tmp_path / "db", metadata=tmp_path / "city/metadata.csv"
    )

    rows = evaluate_landmarks(
        sightmark.open(tmp_path / "db").snapshot, str(tmp_path / "city/labels.csv")
    )
    twins = [row for row in rows if row["landmark"].endswith("Palace")]
    assert len(twins) == 2
    assert min(row["f1"] for row in twins) > 0.7


def test_nothing_to_cluster_is_a_success_with_empty_tables(spark, tables, tmp_path):
    Image.new("RGB", (300, 200)).save(tmp_path / "night.png")

    report = sightmark.run(spark, tmp_path / "night.png", tmp_path / "db")

    found = tables(tmp_path / "db")
    assert (report.status, report.rejected) == ("succeeded", {"featureless": 1})
    assert [len(rows) for rows in found.values()] == [1, 0, 0, 0]
    assert [a.status for a in sightmark.open(tmp_path / "db").identify(tmp_path / "night.png")] == [
        "featureless"
    ]


@pytest.mark.parametrize("block_exemplars", [4000, 10])
def test_identify_names_the_poi_or_none(built, tmp_path, monkeypatch, block_exemplars):
    monkeypatch.setattr("sightmark.identification._BLOCK_EXEMPLARS", block_exemplars)
    private = {row["name"] for row in built.rows("truth.csv") if row["scope"] == "private"}
    examples = {r["landmark"]: r["file"] for r in built.rows("labels.csv") if r["label"] == "good"}
    for landmark, name in examples.items():
        with Image.open(built.city / "photos" / name) as image:
            image.rotate(6, Image.Resampling.BICUBIC).reduce(2).save(tmp_path / f"{landmark}.jpg")
    Image.effect_noise((400, 300), 60).resize((800, 600)).save(tmp_path / "noise.jpg")

    answers = sightmark.open(built.db).identify(tmp_path)

    found = {
        answer.path.rpartition("/")[2].removesuffix(".jpg"): answer.poi_id for answer in answers
    }
    assert found == poi_of_each_landmark(built) | dict.fromkeys([*private, "noise"])
    assert all(a.inliers > 10 and a.lat if a.poi_id else a.status == "no match" for a in answers)


def test_average_precision_skips_junk_and_counts_the_unlisted_as_misses():
    assert average_precision(list("ajxb"), set("abc"), set("j")) == pytest.approx((1 + 2 / 3) / 3)


def test_a_stage_is_tried_again_only_after_a_lost_executor():
    outcomes = [RuntimeError("[CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND] rdd_4_1"), ValueError("a bug")]

    def compute():
        raise outcomes.pop(0)

    with pytest.raises(ValueError, match="a bug"):
        run_module._surviving_lost_executors(compute)
