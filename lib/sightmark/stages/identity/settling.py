"""Stores the published tables, under their lasting ids."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.changes import COMPARED, ChangeOptions, describe_changes
from sightmark.database.manifest import Table
from sightmark.database.schemas import CHANGES, MEMBERS, POIS, RETIRED
from sightmark.database.segments import gathered, read_segment
from sightmark.database.snapshots import Snapshot
from sightmark.database.visible import public_schema
from sightmark.engine.flows import Batches, Flow, Step
from sightmark.engine.tables import flow_of, load, store, store_all
from sightmark.sources.overrides import Override
from sightmark.stages.identity import lineage, pins
from sightmark.stages.identity.lineage import LINEAGE

_RELABELLED_AT_ONCE_BYTES = 32 << 20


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
    pois: Flow,
    members: Flow,
    photos: Flow,
    previous: Snapshot | None,
    root: str,
    number: int,
    by_group: bool,
    overrides: Mapping[str, Override],
    options: IdentityOptions,
) -> Settled:
    """Stores the final tables of snapshot `number`. In the three flows, poi_id is a group's id.

    With `by_group` that id says which POI a group is; otherwise its photos do.
    """
    spark = pois.spark
    members = members.map(lambda rows: rows.select(MEMBERS.names), MEMBERS)

    def before(name: str, *columns: str) -> DataFrame:
        table = previous.stored(name) if previous else Table()
        return load(spark, root, table, public_schema(name), columns)

    groups = pois.frame().select(F.col("poi_id").alias("group_id"))
    has_past = previous is not None and previous.stored("pois").rows > 0
    if not has_past:
        traced = lineage.first_lineage(groups, by_group, number)
    elif by_group:
        traced = lineage.by_key(before("pois", "poi_id").toDF("old_id"), groups, number)
    else:
        was = before("members", "poi_id", "photo_id"), before("photos", "photo_id", "content_hash")
        pairs = lineage.overlaps(
            lineage.contents(*was, "old_id"),
            lineage.contents(members.frame(), photos.frame(), "group_id"),
            options.min_shared,
        )
        traced = lineage.by_photos(before("pois", "poi_id").toDF("old_id"), groups, pairs, number)
    stored = store(traced, root, "lineage", LINEAGE)
    traced, relabel = load(spark, root, stored, LINEAGE), _relabeller(root, stored)

    pinned, offshoots, notes = pins.resolve(overrides, traced, previous)
    final = pins.pinned(pois.through(relabel).frame(), pinned)
    fates = final.select("poi_id", F.struct(*COMPARED).alias("after"))
    rows = {
        "pois": flow_of(final, POIS) if pinned else pois.through(relabel),
        "members": members.through(relabel),
        "photos": photos.through(relabel),
    }
    if has_past:
        old_states = before("pois", "poi_id", *COMPARED)
        old_states = old_states.select("poi_id", F.struct(*COMPARED).alias("before"))
        fates = traced.join(fates, "poi_id", "left").join(old_states, "poi_id", "left")
        rows["retired"] = flow_of(lineage.retired(before("retired"), traced, number), RETIRED)
    else:
        nothing = F.lit(None).cast("string")
        fates = fates.withColumns(dict.fromkeys(("before", "successor_id", "split_from"), nothing))
    rows["changes"] = _changes(fates, ChangeOptions(moved_m=options.moved_m))
    tables = {"retired": previous.stored("retired") if previous else Table()}
    tables |= store_all(spark, rows, root, public_schema)
    return Settled(tables, {pins.OFFSHOOTS: offshoots}, notes)


def _relabeller(root: str, stored: Table) -> Step:
    """Replaces groups' ids by lasting ones. Each task reads them all, as in a broadcast join."""

    def relabel(batches: Batches) -> Batches:
        parts = [part for segment in stored.segments for part in read_segment(root, segment)]
        known = pa.Table.from_batches(parts, LINEAGE).filter(pc.field("group_id").is_valid())
        # Each lookup hashes all known ids anew, so it is made for as many rows at once.
        for rows in gathered(batches, max(known.nbytes, _RELABELLED_AT_ONCE_BYTES)):
            ids = known["poi_id"].take(pc.index_in(rows["poi_id"], known["group_id"]))
            place = rows.schema.get_field_index("poi_id")
            yield from rows.set_column(place, "poi_id", ids).to_batches()

    return relabel


def _changes(fates: DataFrame, options: ChangeOptions) -> Flow:
    def describe(batches: Batches) -> Batches:
        return (describe_changes(batch.to_pylist(), options) for batch in batches)

    return Flow.of(fates, CHANGES, describe)
