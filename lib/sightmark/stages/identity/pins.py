"""The operator's overrides, followed through merges and splits to the POIs that they now mean."""

from collections import defaultdict
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.snapshots import Snapshot
from sightmark.engine.tables import from_arrow
from sightmark.sources.overrides import Override, combine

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
OFFSHOOTS = "suppressed_offshoots"


def resolve(
    overrides: Mapping[str, Override], lineage: DataFrame, previous: Snapshot | None
) -> tuple[dict[str, Override], dict[str, str], list[str]]:
    """The overrides by live id, the offshoots of suppressed POIs, and warnings."""
    if not overrides:
        return {}, {}, []
    offshoots = {
        offshoot: source
        for stage in (previous.stages.values() if previous else ())
        for offshoot, source in stage.facts.get(OFFSHOOTS, {}).items()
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


def pinned(pois: DataFrame, pins: Mapping[str, Override]) -> DataFrame:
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
