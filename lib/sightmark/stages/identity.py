"""Gives tonight's groups their lasting ids, applies the overrides, and tells what changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sightmark.database import schemas
from sightmark.database.changes import COMPARED, ChangeOptions, describe_changes
from sightmark.database.manifest import Table
from sightmark.database.snapshots import Snapshot
from sightmark.database.visible import public_schema
from sightmark.engine.tables import conform, from_arrow, load, spark_schema, store, store_all
from sightmark.sources.overrides import Override, combine

# A row a group, with its id; and a row without a group for each id that retires.
LINEAGE = pa.schema(
    [(name, pa.string()) for name in ("group_id", "poi_id", "successor_id", "split_from")]
)
_PINS = pa.schema(
    [
        ("poi_id", pa.string()),
        ("pinned_name", pa.string()),
        ("pinned_lat", pa.float64()),
        ("pinned_lon", pa.float64()),
        ("suppress", pa.bool_()),
    ]
)
# The one fact of this stage: POIs that split from a suppressed one, with the id in its override.
_OFFSHOOTS = "suppressed_offshoots"


class IdentityOptions(ChangeOptions):
    min_shared: float = Field(default=0.2, gt=0, le=1)
    """An old and a new POI are related if they share this much of the smaller one's photos."""


@dataclass(frozen=True)
class Settled:
    tables: dict[str, Table]
    """pois, members, photos, changes and retired."""
    facts: dict[str, dict[str, str]]
    notes: list[str]


def settle(
    pois: DataFrame,
    members: DataFrame,
    photos: DataFrame,
    previous: Snapshot | None,
    root: str,
    number: int,
    by_group: bool,
    overrides: Mapping[str, Override],
    options: IdentityOptions,
) -> Settled:
    """Stores the final tables of snapshot `number`. In the three frames, poi_id is a group's id.

    With `by_group` that id (a column's value, a gazetteer entry) says which POI a group is;
    otherwise its photos do. A new id ends in `number`, so no id can come twice.
    """
    spark = pois.sparkSession

    def before(name: str, *columns: str) -> DataFrame:
        table = previous.stored(name) if previous else Table()
        return load(spark, root, table, public_schema(name), columns)

    groups = pois.select(F.col("poi_id").alias("group_id"))
    has_past = previous is not None and previous.stored("pois").rows > 0
    if has_past:
        old = before("pois", "poi_id").select(F.col("poi_id").alias("old_id"))
        if by_group:
            same = F.substring_index("old_id", "-", 1) == _stem("group_id", by_group)
            pairs = old.join(groups, same, "inner").withColumns(
                {"shared": F.lit(1), "likeness": F.lit(1.0)}
            )
        else:
            was = before("members", "poi_id", "photo_id")
            was = _contents(was, before("photos", "photo_id", "content_hash"), "old_id")
            pairs = _overlaps(was, _contents(members, photos, "group_id"), options)
        matched = _lineage(old, groups, pairs, _new_id("group_id", by_group, number))
        lineage = load(spark, root, store(matched, root, "lineage", LINEAGE), LINEAGE)
    else:
        lineage = conform(
            groups.withColumn("poi_id", _new_id("group_id", by_group, number)), LINEAGE
        )

    def relabelled(frame: DataFrame) -> DataFrame:
        if not has_past:
            return frame.withColumn("poi_id", _new_id("poi_id", by_group, number))
        ids = lineage.select("group_id", "poi_id")
        return frame.withColumnRenamed("poi_id", "group_id").join(ids, "group_id", "left")

    pins, offshoots, notes = _resolve(overrides, lineage, previous)
    final = _pinned(relabelled(pois), pins)
    fates = final.select("poi_id", F.struct(*COMPARED).alias("after"))
    frames = {"pois": final, "members": relabelled(members), "photos": relabelled(photos)}
    if has_past:
        old_states = before("pois", "poi_id", *COMPARED)
        old_states = old_states.select("poi_id", F.struct(*COMPARED).alias("before"))
        fates = lineage.join(fates, "poi_id", "left").join(old_states, "poi_id", "left")
        frames["retired"] = _retired(before("retired"), lineage, number)
    else:
        nothing = F.lit(None).cast("string")
        fates = fates.withColumns(dict.fromkeys(("before", "successor_id", "split_from"), nothing))
    frames["changes"] = _changes(fates, ChangeOptions(moved_m=options.moved_m))
    tables = {"retired": previous.stored("retired") if previous else Table()}
    return Settled(tables | store_all(frames, root, public_schema), {_OFFSHOOTS: offshoots}, notes)


def _stem(group: str, by_group: bool) -> Column:
    digits = F.lpad(F.lower(F.hex(F.xxhash64(group, F.lit(by_group)))), 16, "0")
    return F.when(F.col(group).isNotNull(), F.concat(F.lit("p"), digits))


def _new_id(group: str, by_group: bool, number: int) -> Column:
    return F.concat(_stem(group, by_group), F.lit(f"-{number}"))


def _contents(members: DataFrame, photos: DataFrame, owner: str) -> DataFrame:
    """Each POI's photos by id and again by content: either may change while the photo stays."""
    hashes = photos.select("photo_id", F.col("content_hash").cast("string"))
    keys = F.create_map(F.lit("id"), "photo_id", F.lit("content"), "content_hash")
    keyed = members.join(hashes, "photo_id", "left").select(
        F.col("poi_id").alias(owner), F.explode(keys).alias("kind", "key")
    )
    return keyed.where("key is not null").repartition("kind", "key").distinct()


def _overlaps(old: DataFrame, new: DataFrame, options: IdentityOptions) -> DataFrame:
    """Related pairs. Likeness is their Jaccard index among the photos grouped on both nights,
    so that neither growth nor deletions lower it."""
    counts = old.join(new, ["kind", "key"], "full").groupBy("kind", "old_id", "group_id").count()
    paired = F.col("old_id").isNotNull() & F.col("group_id").isNotNull()
    counts = counts.withColumn("shared", F.when(paired, F.col("count")))
    sides = [Window.partitionBy("kind", side) for side in ("old_id", "group_id")]
    smaller = F.least(*(F.sum("count").over(side) for side in sides))
    either = F.sum("shared").over(sides[0]) + F.sum("shared").over(sides[1]) - F.col("shared")
    return counts.withColumns({"smaller": smaller, "likeness": F.col("shared") / either}).where(
        F.col("shared") >= options.min_shared * F.col("smaller")
    )


def _lineage(old: DataFrame, groups: DataFrame, pairs: DataFrame, new_id: Column) -> DataFrame:
    """Each old POI goes to the group most like it. Of several that go to one group, the one
    that brings most photos gives it its id, and the others have merged into it."""
    choice = Window.partitionBy("old_id").orderBy(F.desc("likeness"), F.desc("shared"), "group_id")
    ranked = pairs.withColumn("chosen", F.row_number().over(choice) == 1)
    rank = F.struct(-F.col("shared"), -F.col("likeness"), "old_id")
    claims = ranked.groupBy("group_id").agg(
        F.min(F.when(F.col("chosen"), rank)).getField("old_id").alias("heir"),
        F.min(rank).getField("old_id").alias("source"),
        F.collect_list(F.when(F.col("chosen"), F.col("old_id"))).alias("absorbed"),
    )
    named = groups.join(claims, "group_id", "left").select(
        "group_id",
        F.coalesce("heir", new_id).alias("id"),
        F.when(F.col("heir").isNull(), F.col("source")).alias("split_from"),
        F.explode(F.coalesce(F.nullif("absorbed", F.array()), F.array(new_id))).alias("old_id"),
    )
    lives = F.col("old_id") == F.col("id")
    return named.join(old, "old_id", "full").select(
        F.when(lives, F.col("group_id")).alias("group_id"),
        F.col("old_id").alias("poi_id"),
        F.when(~lives, F.col("id")).alias("successor_id"),
        "split_from",
    )


def _retired(earlier: DataFrame, lineage: DataFrame, number: int) -> DataFrame:
    """Chains are cut short, so that a successor is always live."""
    leaving = lineage.where("group_id is null").select("poi_id", "successor_id")
    onward = leaving.toDF("successor_id", "next_id").withColumn("left", F.lit(True))
    successor = F.when(F.col("left"), F.col("next_id")).otherwise(F.col("successor_id"))
    updated = earlier.join(onward, "successor_id", "left").select("poi_id", successor, "snapshot")
    return leaving.withColumn("snapshot", F.lit(number)).union(updated)


def _changes(fates: DataFrame, options: ChangeOptions) -> DataFrame:
    def describe(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (describe_changes(batch.to_pylist(), options) for batch in batches)

    return fates.mapInArrow(describe, spark_schema(schemas.CHANGES))


def _resolve(
    overrides: Mapping[str, Override], lineage: DataFrame, previous: Snapshot | None
) -> tuple[dict[str, Override], dict[str, str], list[str]]:
    """The overrides by live id, the offshoots of suppressed POIs, and warnings."""
    if not overrides:
        return {}, {}, []
    offshoots = {
        offshoot: source
        for stage in (previous.stages.values() if previous else ())
        for offshoot, source in stage.facts.get(_OFFSHOOTS, {}).items()
        if source in overrides and overrides[source].suppress
    }
    rules = dict(overrides)
    for offshoot in sorted(offshoots):
        rules[offshoot] = combine([rules.get(offshoot, Override()), Override(suppress=True)])
    last_night = {poi_id: poi_id for poi_id in rules}
    if previous:
        retired = previous.table("retired", filter=pc.field("poi_id").isin(list(rules)))
        last_night |= {row["poi_id"]: row["successor_id"] for row in retired.to_pylist()}
    known = sorted(set(filter(None, last_night.values())))
    rows = lineage.where(F.col("poi_id").isin(known) | F.col("split_from").isin(known)).collect()

    def by_holder(holders: Mapping[str, str | None]) -> dict[str | None, list[str]]:
        """The rules that fall to each POI: its own first, then in the file's order."""
        held = defaultdict(list)
        for poi_id in sorted(rules, key=lambda poi_id: holders[poi_id] != poi_id):
            held[holders[poi_id]].append(poi_id)
        return held

    onward = {row.poi_id: row.successor_id if row.group_id is None else row.poi_id for row in rows}
    tonight = by_holder({poi_id: onward.get(last_night[poi_id]) for poi_id in rules})
    idle = [poi_id for poi_id in tonight.pop(None, []) if poi_id in overrides]
    pins = {str(live): combine(rules[poi_id] for poi_id in ids) for live, ids in tonight.items()}
    parents = by_holder(last_night)
    for row in rows:
        ids = parents.get(row.split_from, []) if row.split_from else []
        if combine(rules[poi_id] for poi_id in ids).suppress:
            source = next(poi_id for poi_id in ids if rules[poi_id].suppress)
            offshoots[row.poi_id] = offshoots.get(source, source)
            pins[row.poi_id] = Override(suppress=True)
    note = f"Overrides that name no live POI: {len(idle)} ({', '.join(idle[:5])})."
    return pins, offshoots, [note] if idle else []


def _pinned(pois: DataFrame, pins: Mapping[str, Override]) -> DataFrame:
    if not pins:
        return pois
    rows = [
        (key, pin.name, *(pin.position or (None, None)), pin.suppress) for key, pin in pins.items()
    ]
    table = pa.Table.from_pylist([dict(zip(_PINS.names, row, strict=True)) for row in rows], _PINS)
    stale = ("reason", "gazetteer_distance_m", "runner_up_lat", "runner_up_lon")
    placed = {
        "lat": F.col("pinned_lat"),
        "lon": F.col("pinned_lon"),
        "status": F.lit("located"),
        "method": F.lit("override"),
        "error_m": F.lit(0.0),
        **dict.fromkeys(stale, F.lit(None)),
    }
    is_placed = F.col("pinned_lat").isNotNull()
    return pois.join(
        F.broadcast(from_arrow(pois.sparkSession, table)), "poi_id", "left"
    ).withColumns(
        {
            "name": F.coalesce("pinned_name", "name"),
            "hidden": F.when(F.col("suppress"), "suppressed").otherwise(F.col("hidden")),
            **{key: F.when(is_placed, new).otherwise(F.col(key)) for key, new in placed.items()},
        }
    )
