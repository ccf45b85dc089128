"""Which of last night's POIs each of tonight's groups is."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

# A row a group, with its id; and a row without a group for each id that retires.
LINEAGE = pa.schema(
    [(name, pa.string()) for name in ("group_id", "poi_id", "successor_id", "split_from")]
)


def first_lineage(groups: DataFrame, by_group: bool, number: int) -> DataFrame:
    """`groups`, here and below, has `group_id`. A new id ends in `number`, so none comes twice."""
    return groups.withColumn("poi_id", _new_id(by_group, number))


def by_key(old: DataFrame, groups: DataFrame, number: int) -> DataFrame:
    """The group's id, a column's value or a gazetteer entry, says which `old_id` it is."""
    same = F.substring_index("old_id", "-", 1) == _stem(by_group=True)
    pairs = old.join(groups, same, "inner")
    pairs = pairs.withColumns({"shared": F.lit(1), "likeness": F.lit(1.0)})
    return _lineage(old, groups, pairs, _new_id(True, number))


def by_photos(old: DataFrame, groups: DataFrame, pairs: DataFrame, number: int) -> DataFrame:
    """`pairs` are their `overlaps`."""
    return _lineage(old, groups, pairs, _new_id(False, number))


def _stem(by_group: bool) -> Column:
    digits = F.lpad(F.lower(F.hex(F.xxhash64("group_id", F.lit(by_group)))), 16, "0")
    return F.concat(F.lit("p"), digits)


def _new_id(by_group: bool, number: int) -> Column:
    return F.concat(_stem(by_group), F.lit(f"-{number}"))


def contents(members: DataFrame, photos: DataFrame, owner: str) -> DataFrame:
    """Each POI's photos by id and again by content: either may change while the photo stays."""
    hashes = photos.select("photo_id", F.col("content_hash").cast("string"))
    keys = F.create_map(F.lit("id"), "photo_id", F.lit("content"), "content_hash")
    keyed = members.join(hashes, "photo_id", "left").select(
        F.col("poi_id").alias(owner), F.explode(keys).alias("kind", "key")
    )
    return keyed.where("key is not null").repartition("kind", "key").distinct()


def overlaps(old: DataFrame, new: DataFrame, min_shared: float) -> DataFrame:
    """Related pairs. Likeness is their Jaccard index among the photos grouped on both nights,
    so that neither growth nor deletions lower it."""
    counts = old.join(new, ["kind", "key"], "full").groupBy("kind", "old_id", "group_id").count()
    paired = F.col("old_id").isNotNull() & F.col("group_id").isNotNull()
    counts = counts.withColumn("shared", F.when(paired, F.col("count")))
    sides = [Window.partitionBy("kind", side) for side in ("old_id", "group_id")]
    smaller = F.least(*(F.sum("count").over(side) for side in sides))
    either = F.sum("shared").over(sides[0]) + F.sum("shared").over(sides[1]) - F.col("shared")
    return counts.withColumns({"smaller": smaller, "likeness": F.col("shared") / either}).where(
        F.col("shared") >= min_shared * F.col("smaller")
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


def retired(earlier: DataFrame, lineage: DataFrame, number: int) -> DataFrame:
    """Chains are cut short, so that a successor is always live."""
    leaving = lineage.where("group_id is null").select("poi_id", "successor_id")
    onward = leaving.toDF("successor_id", "next_id").withColumn("left", F.lit(True))
    successor = F.when(F.col("left"), F.col("next_id")).otherwise(F.col("successor_id"))
    updated = earlier.join(onward, "successor_id", "left").select("poi_id", successor, "snapshot")
    return leaving.withColumn("snapshot", F.lit(number)).union(updated)
