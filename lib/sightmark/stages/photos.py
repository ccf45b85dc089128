"""From contents back to photos: every input photo gets its rows."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sightmark.database.schemas import GROUPED, PHOTOS
from sightmark.engine.tables import conform


def grouped_photos(clusters: DataFrame, catalog: DataFrame) -> DataFrame:
    photos = catalog.where("reason is null").select("content_hash", "photo_id")
    return conform(clusters.join(photos, "content_hash", "inner"), GROUPED)


def clustered_photos(
    catalog: DataFrame, verdicts: DataFrame, clusters: DataFrame, copies: DataFrame
) -> DataFrame:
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
    return conform(rows.withColumns(decided), PHOTOS)


def placed_photos(records: DataFrame, best_groups: DataFrame) -> DataFrame:
    """PHOTOS of a `locate`: without pixels, every photo of a POI is a core."""
    rows = records.where("is_first").join(best_groups, "photo_id", "left")
    role = F.when(F.col("reason").isNotNull(), "rejected").when(F.col("poi_id").isNull(), "outlier")
    return conform(rows.withColumn("role", role.otherwise("core")), PHOTOS)
