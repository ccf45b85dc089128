from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tests.database.planted import (
    column,
    content_of,
    data_files,
    named_files,
    night,
    on_disk,
    pixel_stage,
)

from sightmark import storage
from sightmark.database.layout import SPOOL
from sightmark.database.manifest import Purge
from sightmark.database.purge import purge
from sightmark.database.rollback import rollback
from sightmark.database.scrub import without_photos
from sightmark.errors import InputError


def test_purge_reaches_every_snapshot_the_journal_and_exact_copies(database):
    night(database, {"tower": ["secret", "a", "b"], "bridge": ["c"]})
    before = night(database, {"tower": ["secret", "b", "a", "secret-copy"], "bridge": ["c"]})
    with pytest.raises(MemoryError), database.begin() as transaction:
        transaction.record("pixels", pixel_stage(database.root, ["secret", "new"]))
        raise MemoryError
    assert purge(database, ["secret"]).counts == {"purged": 1, "copies": 1}
    assert not on_disk(database, "secret") and not on_disk(database, "secret-copy")
    for snapshot, cover in zip(database.history(), "abb", strict=True):
        assert column(snapshot, "photos", "photo_id") == ["a", "b", "c"]
        assert snapshot.table("features").num_rows == snapshot.table("thumbnails").num_rows == 3
        (tower,) = snapshot.table("pois", filter=pc.field("poi_id") == "tower").to_pylist()
        assert (tower["n_photos"], tower["n_users"], tower["cover_photo"]) == (2, 2, cover)
    assert database.snapshot().stored("features").digest != before.stored("features").digest
    assert database.snapshot(2).files("features") == database.snapshot(3).files("features")
    with database.begin() as transaction:
        assert transaction.latest("pixels").tables["thumbnails"].rows == 1
        assert transaction.purged().photo_ids == {"secret"}
        assert transaction.purged().content_hashes == {content_of("secret")}
    assert "secret" not in column(rollback(database), "photos", "photo_id")
    assert database.purged().photo_ids == {"secret"}


def test_purge_leaves_other_files_alone_and_can_be_repeated(database):
    untouched = night(database, {"tower": ["a"]}).manifest.files()
    night(database, {"tower": ["a", "secret"]})
    purge(database, ["secret"])
    assert purge(database, ["secret"]).counts["purged"] == 0
    assert database.snapshot(1).manifest.files() == untouched
    assert data_files(database) == named_files(database)


def test_purge_before_the_first_snapshot(database):
    with pytest.raises(MemoryError), database.begin() as transaction:
        transaction.record("pixels", pixel_stage(database.root, ["secret", "a"]))
        raise MemoryError
    spooled = database.layout.uri(SPOOL, "left by a killed run")
    storage.write_bytes(spooled, b"the photo itself")
    purge(database, ["secret"])
    assert on_disk(database, "a") and not on_disk(database, "secret")
    assert not Path(spooled).exists()


@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ({"src_hash": [7, 1, 1], "dst_hash": [1, 7, 2]}, [2]),
        ({"photo_ids": [["a"], None, ["b", "secret"], []]}, [0, 1, 3]),
        ({"relative_path": ["secret", "secret", "a"], "content_hash": [None, 1, None]}, [1, 2]),
    ],
)
def test_intermediate_tables_are_purged_by_their_columns(columns, kept):
    batch = pa.record_batch(columns)
    assert without_photos(batch, Purge(frozenset({"secret"}), frozenset({7}))) == batch.take(kept)


def test_a_mistyped_id_purges_nothing(database):
    night(database, {"tower": ["a", "b"]})
    with pytest.raises(InputError, match="no photo 'bb'"):
        purge(database, ["a", "bb"])
    assert column(database.snapshot(), "photos", "photo_id") == ["a", "b"]
    purge(database, ["bb"], allow_unknown=True)
    assert database.purged().photo_ids == {"bb"}


def rows(snapshot, table, *columns):
    return {tuple(row.values()) for row in snapshot.table(table, columns).to_pylist()}


def test_rollback_is_a_new_snapshot_that_retires_the_newer_ids(database):
    night(database, {"tower": ["a", "b"], "gate": ["g"]})
    night(database, {"tower": ["a"], "spire": ["b"], "pond": ["p"]}, {"tower": {"lat": 51.01}})
    restored = rollback(database)
    assert restored.number == 3
    assert restored.files("thumbnails") == database.snapshot(1).files("thumbnails")
    assert rows(restored, "changes", "poi_id", "change", "successor_id") == {
        ("gate", "added", None),
        ("tower", "moved", None),
        ("spire", "merged", "tower"),
        ("pond", "removed", None),
    }
    assert rows(restored, "retired", "poi_id", "successor_id") == {
        ("spire", "tower"),
        ("pond", None),
    }
    assert rows(rollback(database, 2), "retired", "poi_id", "successor_id") == {("gate", None)}


def test_repeated_rollbacks_go_further_back(database):
    for name in ("first", "second", "third"):
        night(database, {name: ["a"]})
    assert column(rollback(database), "pois", "poi_id") == ["second"]
    oldest = rollback(database)
    assert rows(oldest, "retired", "poi_id", "successor_id") == {
        ("second", "first"),
        ("third", "first"),
    }
    for number, message in [(None, "no earlier run"), (5, "current one"), (9, "no snapshot 9")]:
        with pytest.raises(InputError, match=message):
            rollback(database, number)
