import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import sightmark
from sightmark.database.snapshots import Database
from sightmark.demo.city import CityOptions, plan_city
from sightmark.demo.folder import write_photos
from sightmark.demo.truth import write_tables


@pytest.fixture
def db(built, tmp_path):
    return shutil.copytree(built.db, tmp_path / "db")


def steps(db):
    return sightmark.open(db).snapshot.stages


def redone(built, db):
    return {name for name, record in steps(db).items() if record != steps(built.db)[name]}


def poi_by_photo(db):
    photos = sightmark.open(db).table("photos").to_pylist()
    return {photo["photo_id"]: photo["poi_id"] for photo in photos}


def test_a_quiet_night_reads_nothing_and_changes_nothing(spark, built, db, tables):
    counts = built.run(spark, db).counts

    assert [counts[name] for name in ("read", "extracted", "searched", "changes")] == [0, 0, 0, 0]
    assert tables(db) == tables(built.db)


def test_a_changed_setting_redoes_only_what_depends_on_it(spark, built, db):
    config = {"locate": {"consensus": {"peak_m": 30}}}
    files = sorted(db.rglob("*"))

    planned = built.run(spark, db, config=config, dry_run=True)
    assert any("would redo pois" in note for note in planned.notes)
    assert sorted(db.rglob("*")) == files

    built.run(spark, db, config=config)
    assert redone(built, db) == {"pois", "publish"}


def test_moves_edits_additions_and_deletions_cost_only_themselves(spark, built, db, tmp_path):
    photos = shutil.copytree(built.city / "photos", tmp_path / "moved")
    rows, before = built.rows("metadata.csv"), poi_by_photo(built.db)
    hashes = Counter((built.city / "photos" / row["path"]).read_bytes() for row in rows)
    gone = [row for row in rows[20:30] if hashes[(photos / row["path"]).read_bytes()] == 1]
    for row in gone:
        (photos / row["path"]).rename(tmp_path / row["path"])
    with (tmp_path / "edited.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"author": "Someone Else"} for row in rows)
    options = {"metadata": tmp_path / "edited.csv", "config": {"database": {"keep_snapshots": 1}}}

    counts = built.run(spark, db, photos, **options).counts

    assert (counts["extracted"], counts["searched"]) == (0, 0)
    assert poi_by_photo(db).keys() == before.keys() - {row["photo_id"] for row in gone}
    snapshot, earlier = sightmark.open(db).snapshot, sightmark.open(built.db).snapshot
    for table in ("features", "thumbnails"):
        assert snapshot.stored(table).rows == earlier.stored(table).rows - len(gone)
        assert set(map(str, (db / "data" / table).iterdir())) == set(snapshot.files(table))

    for row in gone:
        (tmp_path / row["path"]).rename(photos / row["path"])
    counts = built.run(spark, db, photos, **options).counts

    assert counts["read"] == counts["extracted"] == counts["searched"] == len(gone)
    assert np.mean([before[photo] == poi for photo, poi in poi_by_photo(db).items()]) > 0.98


def test_a_source_that_has_shrunk_is_refused_until_confirmed(spark, built, db, tmp_path):
    lines = (built.city / "metadata.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    (tmp_path / "cut.csv").write_text("".join(lines[:100]), encoding="utf-8")
    (tmp_path / "unmounted").mkdir()

    with pytest.raises(sightmark.InputError, match=r"geotags.*--allow-loss"):
        built.run(spark, db, metadata=tmp_path / "cut.csv")
    with pytest.raises(sightmark.InputError, match=r"Only 0 of .*--allow-loss"):
        built.run(spark, db, tmp_path / "unmounted")
    with pytest.raises(sightmark.InputError, match="missing"):
        built.run(spark, db, tmp_path / "missing")
    assert Database(db).snapshot().number == 1
    reports = [json.loads(path.read_text()) for path in db.glob("reports/*.json")]
    assert any(r["status"] == "refused" and "missing" in r["error"] for r in reports)

    counts = built.run(spark, db, tmp_path / "unmounted", allow_loss=True).counts
    assert (counts["photos"], counts["pois"]) == (0, 0)


def test_a_small_collection_renews_its_model_and_keeps_its_ids(spark, built, tmp_path):
    some = sorted((built.city / "photos").glob("*.jpg"))[:70]
    built.run(spark, tmp_path / "db", some)
    before = {photo: poi for photo, poi in poi_by_photo(tmp_path / "db").items() if poi}

    report = built.run(spark, tmp_path / "db")

    assert any("outgrown" in note for note in report.notes)
    assert report.counts["extracted"] == built.report.counts["extracted"]
    after = poi_by_photo(tmp_path / "db")
    assert np.mean([after[photo] == poi for photo, poi in before.items()]) > 0.8


def test_retraining_on_request_keeps_the_ids(spark, built, db):
    some = sorted((built.city / "photos").glob("*.jpg"))[3:]

    report = built.run(spark, db, some, retrain=True, allow_loss=True)

    assert report.counts["extracted"] > 150
    assert steps(db)["vocabulary"].facts["id"] != steps(built.db)["vocabulary"].facts["id"]
    assert set(poi_by_photo(db).values()) == set(poi_by_photo(built.db).values())


def test_a_photo_that_cannot_be_read_tonight_is_tried_again(
    spark, built, db, tmp_path, monkeypatch
):
    from sightmark.pipeline import extraction

    new = tmp_path / "new.jpg"
    new.write_bytes(next((built.city / "photos").glob("*.jpg")).read_bytes() + b"\0")
    sources, extract = [built.city / "photos", new], extraction.extract_features

    def extract_while_away(run):
        new.rename(tmp_path / "away")
        extract(run)
        (tmp_path / "away").rename(new)

    with monkeypatch.context() as patch:
        patch.setattr(extraction, "extract_features", extract_while_away)
        assert built.run(spark, db, sources).rejected["read_error"] == 1
    report = built.run(spark, db, sources)
    assert report.counts["extracted"] == 1
    assert "read_error" not in report.rejected


@pytest.mark.services
def test_ten_nights_agree_with_one_fresh_build(spark, tmp_path, monkeypatch):
    """The collection outgrows one block; from then on, quiet and routed nights take turns."""
    city, folder = plan_city(CityOptions(seed=5, n_photos=500, long_side_px=640)), tmp_path / "city"
    random, present, ids = np.random.default_rng(0), list(city.photos[:300]), {}
    write_photos(folder, present)

    def run(db, **config):
        write_tables(folder, city, present)
        config = {"blocks": {"photos": 330}} | config
        sightmark.run(
            spark,
            folder / "photos",
            db,
            metadata=folder / "metadata.csv",
            config=config,
            allow_loss=True,
        )
        return poi_by_photo(db)

    def main_pois(found):
        votes = {}
        for photo in present:
            if photo.landmark and found[photo.photo_id]:
                votes.setdefault(photo.landmark.name.english, Counter())[found[photo.photo_id]] += 1
        return {name: counts.most_common(1)[0][0] for name, counts in votes.items()}

    ids = main_pois(run(tmp_path / "nightly"))
    # The same model, with other search settings: back on ours, it will search afresh.
    shutil.copytree(tmp_path / "nightly", tmp_path / "fresh")
    run(tmp_path / "fresh", search={"shortlist": 1})
    for night in range(10):
        for _ in range(8):
            (folder / "photos" / present.pop(random.integers(len(present))).file_name).unlink()
        arriving = city.photos[300 + 20 * night : 320 + 20 * night]
        write_photos(folder, arriving)
        present.extend(arriving)
        monkeypatch.setattr("sightmark.stages.edges.newcomers.MAX_NEWCOMERS", 500 * (night % 2))
        nightly = run(tmp_path / "nightly")
    fresh = run(tmp_path / "fresh")

    labels = ([found[photo] or photo for photo in nightly] for found in (nightly, fresh))
    agreement = adjusted_rand_score(*labels)
    print(f"adjusted Rand index {agreement:.4f}")
    assert agreement >= 0.98
    assert ids.items() <= main_pois(nightly).items()
