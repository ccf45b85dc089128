"""Locates every group, and splits the result into the rows of `pois` and `members`."""

import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.schemas import MEMBERS
from sightmark.engine.flows import Batches, Flow, buckets_for, regrouped
from sightmark.geo.options import LocateOptions
from sightmark.geo.tables import GROUPS, LOCATED, Origin

MEMBER_COLUMNS = ("poi_id", "status", "photo_ids", "closeness", "scales")
_MEMBERSHIPS = MEMBERS.append(pa.field("is_area", pa.bool_()))


def locate(groups: Flow, options: LocateOptions, origin: Origin, n_photos: int) -> Flow:
    """A row of `LOCATED` a group. `n_photos`, roughly, sizes the tasks and never the result."""

    def locate_bucket(photos: pa.Table) -> Batches:
        from sightmark.geo.locate import locate_groups

        return locate_groups(photos, origin, options).to_batches()

    narrow = groups.map(lambda rows: rows.select(GROUPS.names).cast(GROUPS), GROUPS)
    buckets = buckets_for(groups.spark, n_photos)
    return regrouped([narrow], "group_id", buckets, locate_bucket, LOCATED)


def memberships(located: Flow) -> Flow:
    """The rows of `MEMBERS`, each with whether its POI `is_area`."""

    def flattened(pois: pa.RecordBatch) -> pa.RecordBatch:
        poi = pc.list_parent_indices(pois["photo_ids"])
        numbers = (
            pa.array(pois[name].flatten().to_numpy(False), from_pandas=True)  # NaN is unknown
            for name in ("closeness", "scales")
        )
        ids = (pois["poi_id"].take(poi), pois["photo_ids"].flatten())
        return pa.record_batch(
            [*ids, *numbers, pc.equal(pois["status"], "area").take(poi)], _MEMBERSHIPS
        )

    return located.map(flattened, _MEMBERSHIPS)
