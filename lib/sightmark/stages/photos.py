"""From contents back to photos: every input photo gets its rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sightmark.database.schemas import DESCRIPTION, GROUPED, PHOTOS
from sightmark.engine.flows import Batches, Flow, buckets_for, regrouped
from sightmark.engine.tables import conform, flow_of
from sightmark.geo.tables import columns_of, with_schema

RECORD_COLUMNS = ("is_first", "photo_id", "path", *(name for name, _ in DESCRIPTION))


def grouped_photos(clusters: DataFrame, catalog: DataFrame) -> DataFrame:
    photos = catalog.where("reason is null").select("content_hash", "photo_id")
    return conform(clusters.join(photos, "content_hash", "inner"), GROUPED)


def clustered_photos(
    catalog: DataFrame, verdicts: DataFrame, clusters: DataFrame, copies: DataFrame
) -> Flow:
    """PHOTOS of a `run`. `verdicts` has each extracted `content_hash` and its `reason`."""
    read = verdicts.selectExpr("content_hash", "reason as verdict", "true as was_read")
    best = clusters.where("is_best").selectExpr("content_hash", "group_id as poi_id", "role")
    firsts = catalog.where("reason is null").groupBy(F.col("content_hash").alias("src_hash"))
    originals = copies.join(firsts.agg(F.min("photo_id").alias("original")), "src_hash", "inner")
    rows = catalog
    for known in (read, best, originals.selectExpr("dst_hash as content_hash", "original")):
        rows = rows.join(known, "content_hash", "left")
    unread = F.when(F.col("was_read").isNull(), "read_error")
    rows = rows.withColumn("reason", F.coalesce("reason", "verdict", unread))
    accepted = F.col("reason").isNull()
    first = F.min(F.when(accepted, F.col("photo_id"))).over(Window.partitionBy("content_hash"))
    original = F.coalesce("original", F.nullif(first, F.col("photo_id")))
    decided = {
        "poi_id": F.when(accepted, F.col("poi_id")),
        "role": F.when(accepted, F.coalesce("role", F.lit("outlier"))).otherwise("rejected"),
        "duplicate_of": F.when(accepted, original),
    }
    return flow_of(rows.withColumns(decided), PHOTOS)


def placed_photos(records: Flow, memberships: Flow, n_photos: int) -> Flow:
    """PHOTOS of a `locate`: without pixels, every photo of a POI is a core."""

    def place(photos: pa.Table, members: pa.Table) -> Batches:
        photo = pc.index_in(members["photo_id"], photos["photo_id"].combine_chunks()).to_numpy()
        poi_id = members["poi_id"].take(_best_rows(members, photo, len(photos)))
        decided = {"poi_id": poi_id, "role": pc.if_else(poi_id.is_null(), "outlier", "core")}
        return with_schema(columns_of(photos) | decided, PHOTOS).to_batches()

    firsts = records.map(lambda rows: rows.filter(rows["is_first"]))
    buckets = buckets_for(records.spark, n_photos)
    return regrouped([firsts, memberships], "photo_id", buckets, place, PHOTOS)


def _best_rows(members: pa.Table, photo: np.ndarray, photos: int) -> pa.Array:
    """Each photo's row of `members`, or null: a place before an area, then the closest."""
    best = np.full(photos, -1)
    best[photo] = np.arange(len(photo))
    rivals = np.flatnonzero(np.bincount(photo)[photo] > 1)
    merit = [("is_area", "ascending"), ("closeness", "descending"), ("poi_id", "descending")]
    rivals = rivals[pc.sort_indices(members.take(rivals), merit).to_numpy()]
    winners = rivals[np.unique(photo[rivals], return_index=True)[1]]
    best[photo[winners]] = winners
    return pa.array(best, mask=best < 0)
