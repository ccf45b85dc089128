import pyarrow as pa
import pytest
from tests.database.planted import content_of

from sightmark.database import schemas
from sightmark.database.changes import ChangeOptions, describe_changes
from sightmark.database.manifest import StageRecord
from sightmark.database.rollback import rollback
from sightmark.engine.tables import flow_of, from_arrow
from sightmark.errors import InputError
from sightmark.sources.overrides import Override, read_overrides
from sightmark.stages.identity.settling import IdentityOptions, settle


def photos(prefix, start, stop):
    return [f"{prefix}{n}" for n in range(start, stop)]


class Night:
    """Settles groups that are named by their keys. A photo `x/a1` has the content of `a1`."""

    def __init__(self, spark, database, groups, extra=None, overrides=None, by_group=False):
        pairs = [(group, photo) for group, members in groups.items() for photo in members]
        best = {photo: group for group, photo in pairs} | {"stray": None}
        tables = {
            schemas.POIS: [
                {"poi_id": group, "name": group, "aliases": [group], "lat": 51.0, "lon": -1.0}
                | (extra or {}).get(group, {})
                for group in groups
            ],
            schemas.MEMBERS: [{"poi_id": group, "photo_id": photo} for group, photo in pairs],
            schemas.PHOTOS: [
                {
                    "poi_id": group,
                    "photo_id": photo,
                    "content_hash": content_of(photo.split("/")[-1]),
                }
                for photo, group in best.items()
            ],
        }
        flows = [
            flow_of(from_arrow(spark, pa.Table.from_pylist(rows, s)), s)
            for s, rows in tables.items()
        ]
        with database.begin() as run:
            context = (run.previous, run.root, run.number, by_group, overrides or {})
            settled = settle(*flows, *context, IdentityOptions())
            run.record("identity", StageRecord("", settled.tables, {}, settled.facts))
            self.snapshot = run.commit({})
        self.notes = settled.notes
        self.pois = {row["aliases"][0]: row for row in self.snapshot.table("pois").to_pylist()}
        self.ids = {group: row["poi_id"] for group, row in self.pois.items()}
        assert len(set(self.ids.values())) == len(groups) == self.snapshot.stored("pois").rows
        assert self.rows("members", "poi_id", "photo_id") == {(self.ids[g], p) for g, p in pairs}
        assert self.rows("photos", "photo_id", "poi_id") == {
            (photo, self.ids.get(group)) for photo, group in best.items()
        }
        self.changes = self.rows("changes", "poi_id", "change", "successor_id")
        self.retired = dict(self.rows("retired", "poi_id", "successor_id"))

    def rows(self, table, *columns):
        return {tuple(row.values()) for row in self.snapshot.table(table, columns).to_pylist()}


def test_ids_through_growth_merges_splits_renames_and_overrides(spark, database):
    first = Night(
        spark,
        database,
        {
            "grows": photos("g", 0, 4),
            "big": photos("b", 0, 10),
            "small": photos("s", 0, 4),
            "splits": photos("x", 0, 10),
            "goes": [*photos("d", 0, 9), "b0"],
            "refiled": photos("r", 0, 5),
            "whole": photos("w", 0, 30),
            "detail": photos("w", 0, 5),
        },
    )
    was = first.ids
    assert first.changes == {(poi_id, "added", None) for poi_id in was.values()}
    overrides = {
        was["small"]: Override("Pinned", (10.0, 20.0)),
        was["splits"]: Override(suppress=True),
        "p0-1": Override("Nobody"),
    }
    groups = {
        "grown": photos("g", 0, 60),
        "union": photos("b", 0, 10) + photos("s", 0, 4),
        "major": photos("x", 0, 7),
        "minor": photos("x", 7, 10),
        "fresh": photos("n", 0, 3),
        "refiled": photos("elsewhere/r", 0, 5),
        "whole": photos("w", 0, 30),
        "detail": photos("w", 0, 4),
    }
    moves = {"whole": {"lat": 51.001}, "detail": {"lat": 51.0001}}
    second = Night(spark, database, groups, moves, overrides)
    heirs = {"grown": "grows", "union": "big", "major": "splits"}
    for group in groups.keys() - {"minor", "fresh"}:
        assert second.ids[group] == was[heirs.get(group, group)]
    assert second.changes == {
        (was["grows"], "renamed", None),
        (was["big"], "renamed", None),
        (was["big"], "moved", None),
        (was["small"], "merged", was["big"]),
        (was["splits"], "removed", None),
        (was["splits"], "split", second.ids["minor"]),
        (second.ids["minor"], "added", None),
        (second.ids["fresh"], "added", None),
        (was["goes"], "removed", None),
        (was["whole"], "moved", None),
    }
    assert dict(second.rows("changes", "poi_id", "moved_m"))[was["whole"]] == pytest.approx(
        111, 0.01
    )
    assert second.retired == {was["small"]: was["big"], was["goes"]: None}
    assert second.notes == ["Overrides that name no live POI: 1 (p0-1)."]
    assert second.pois["minor"]["hidden"] == "suppressed"

    groups["grown"] += groups.pop("union")
    third = Night(spark, database, groups | {"goes": photos("d", 0, 9)}, moves, overrides)
    assert third.retired == dict.fromkeys((was["small"], was["big"]), was["grows"]) | {
        was["goes"]: None
    }
    assert third.ids["goes"] not in was.values()
    pinned = third.pois["grown"]
    assert [pinned[key] for key in ("name", "lat", "lon", "method")] == [
        "Pinned",
        10,
        20,
        "override",
    ]
    assert {group for group, poi in third.pois.items() if poi["hidden"]} == {"major", "minor"}


def test_keyed_groups_keep_their_ids_whatever_their_photos(spark, database):
    first = Night(spark, database, {"Big-Ben": ["a"], "Eye": ["b"]}, by_group=True)
    second = Night(spark, database, {"Big-Ben": ["z"], "Tate": ["b"]}, by_group=True)
    assert second.ids["Big-Ben"] == first.ids["Big-Ben"]
    assert second.retired == {first.ids["Eye"]: None}
    rollback(database)
    again = Night(spark, database, {"Eye": ["b"], "Tate": ["c"]}, by_group=True)
    assert again.ids["Eye"] == first.ids["Eye"]
    assert again.ids["Tate"] != second.ids["Tate"]
    assert again.retired.keys() == {second.ids["Tate"], first.ids["Big-Ben"]}


HOME = {"name": "Our house", "lat": 51.0, "lon": -1.0, "hidden": "single_user"}
SHOWN = {"name": "Tower", "lat": 52.0, "lon": -2.0, "hidden": None}


@pytest.mark.parametrize(
    ("before", "after", "public"),
    [
        (None, HOME, []),
        (HOME, None, []),
        (HOME, HOME | {"lat": 50.0, "name": "Ours"}, []),
        (SHOWN, HOME, ["removed"]),
        (HOME, SHOWN, ["added"]),
        (SHOWN, SHOWN | {"lat": None, "lon": None}, ["moved"]),
    ],
)
def test_changes_tell_nothing_of_hidden_pois(before, after, public):
    fate = {"poi_id": "p", "before": before, "after": after, "successor_id": None}
    rows = describe_changes([fate | {"split_from": None}], ChangeOptions()).to_pylist()
    shown = [row for row in rows if not row["hidden"]]
    assert [row["change"] for row in shown] == public
    assert not any({"Our house", 51.0} & set(row.values()) for row in shown)


def test_overrides_file(tmp_path):
    path = tmp_path / "overrides.csv"
    path.write_text("POI ID;Name;Lat;Lon;Suppress;Why\np1;007;51,5;-1;;typo\np2;;;;Yes;\n;;;;;\n")
    assert read_overrides(str(path)) == {
        "p1": Override("007", (51.5, -1.0)),
        "p2": Override(suppress=True),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("poi_id,lat,lon\np1,51,\n", "no position"),
        ("poi_id,lat,lon\np1,151,1\n", "no position"),
        ("poi_id,suppress\np1,maybe\n", "true, false"),
        ("poi_id,name\np1,A\np1,B\n", "twice"),
        ("poi_id,title\np1,A\n", "any of name"),
    ],
)
def test_bad_overrides(tmp_path, text, message):
    (tmp_path / "overrides.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_overrides(str(tmp_path / "overrides.csv"))
