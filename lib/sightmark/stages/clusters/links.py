"""The graph that is clustered: copies and bursts set aside, and each photo's K best neighbours."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sightmark.engine.flows import Batches
from sightmark.geo.sphere import EARTH_RADIUS_M
from sightmark.vision.options import BURST_SHARE, ClusterOptions
lazy from sightmark.vision.focus import focus_of

_SAME_FRAMING = 0.06  # of the diagonal
_OWN_BURST_SHARE, _OWN_FRAMING = 0.1, 0.2  # looser, where the metadata says it is a burst
_PLACES_A_USER = 3
_CITY_ACCURACY = 12  # Flickr's level; a coarser geotag says nothing of where a landmark is
_CONVINCING_LINKS = 4  # a pair as strong as this many weakest links holds against any geotags


def owners_of(catalog: DataFrame) -> DataFrame:
    """Each content's first photo, which speaks for its exact copies. No coarse geotags."""
    is_precise = F.coalesce(F.col("accuracy") > _CITY_ACCURACY, F.lit(True))
    position = [F.when(is_precise, F.col(axis)).alias(axis) for axis in ("lat", "lon")]
    first = F.min(F.struct("photo_id", "user_id", "taken", *position)).alias("first")
    photos = catalog.where("reason is null").groupBy("content_hash").agg(first)
    return photos.select("content_hash", "first.*")


def links_of(pairs: DataFrame, owners: DataFrame, options: ClusterOptions) -> DataFrame:
    """Each pair with its users, its scale ratio, and whether one end merely repeats the other."""
    links = pairs.withColumnsRenamed({"src_hash": "src", "dst_hash": "dst"})
    for end in ("src", "dst"):
        known = owners.select("content_hash", "user_id", "taken", "lat", "lon")
        names = (f"{end}_{name}" for name in ("user", "taken", "lat", "lon"))
        links = links.join(known.toDF(end, *names), end, "inner")
    links = links.where(is_credible("src_", "dst_", F.col("strength"), options))
    xx, xy, x, yx, yy, y = (F.col("transform")[n] for n in range(6))
    # How far a corner of the frame can move.
    shift = F.hypot(x, y) + F.greatest(F.hypot(xx - 1, yx), F.hypot(xy, yy - 1)) / 2
    apart_s = F.abs(F.expr("timestampdiff(second, src_taken, dst_taken)"))
    own_burst = (F.col("src_user") == F.col("dst_user")) & (
        F.coalesce(apart_s, F.lit(0)) <= options.burst_s
    )
    repeats = (
        F.col("is_copy")
        | ((F.col("share") > BURST_SHARE) & (shift < _SAME_FRAMING))
        | (own_burst & (F.col("share") > _OWN_BURST_SHARE) & (shift < _OWN_FRAMING))
    )
    # Walking round a building narrows it but keeps its height, unless a photo lies on its side.
    ratio = F.when(F.abs(yy) > F.abs(xy), F.hypot(xy, yy)).otherwise(F.sqrt(xx * yy - xy * yx))
    return links.select(
        *("src", "dst", "strength", "src_region", "dst_region", "src_user", "dst_user"),
        F.log(ratio).cast("float").alias("log_scale"),
        F.coalesce(repeats, F.lit(False)).alias("repeats"),
    )


def is_convincing(strength: Column, options: ClusterOptions) -> Column:
    return strength >= _CONVINCING_LINKS * options.link_strength


def is_credible(one: str, other: str, strength: Column, options: ClusterOptions) -> Column:
    """Buildings of one style match weakly, and in a large city such pairs add up.

    `one` and `other` are the prefixes of the ends' `lat` and `lon`.
    """
    along = f"pow(sin(radians({one}lat - {other}lat) / 2), 2)"
    across = f"pow(sin(radians({one}lon - {other}lon) / 2), 2)"
    chord = f"sqrt({along} + cos(radians({one}lat)) * cos(radians({other}lat)) * {across})"
    is_near = F.expr(chord) * (2 * EARTH_RADIUS_M) <= options.weak_link_m
    return F.coalesce(is_near, F.lit(True)) | is_convincing(strength, options)


def copies_of(links: DataFrame) -> DataFrame:
    """COPIES: whatever repeats a content with a lower hash."""
    repeated = links.where("repeats").groupBy(F.col("dst").alias("dst_hash"))
    return repeated.agg(F.min("src").alias("src_hash"))


def shaping_links(links: DataFrame, copies: DataFrame, options: ClusterOptions) -> DataFrame:
    """The strong links between originals, both ways, each marked as `focused` or not."""
    strong = links.where(F.col("strength") >= options.link_strength)
    for end in ("src", "dst"):
        strong = strong.join(copies.selectExpr(f"dst_hash as {end}"), end, "left_anti")
    directed = both_ways(
        strong,
        [F.col("strength"), F.col("src_region").alias("region"), F.col("dst_user").alias("user")],
        [F.col("strength"), F.col("dst_region").alias("region"), F.col("src_user").alias("user")],
    )
    lists = directed.groupBy("src").agg(
        F.sort_array(F.collect_list(F.struct("dst", "strength", "user", "region"))).alias("links")
    )
    schema = "src long, dst long, strength float, user string, focus float"
    pair = Window.partitionBy(F.least("src", "dst"), F.greatest("src", "dst"))
    focused = F.min("focus").over(pair) >= options.min_focus
    return (
        lists.mapInArrow(lambda batches: _with_focus(batches, options), schema)
        .withColumn("focused", focused)
        .drop("focus")
    )


def structures_of(shaping: DataFrame, options: ClusterOptions) -> DataFrame:
    """`id` and its K best `neighbours`. One user's many photos come after everyone else's."""
    best_first = (F.desc("strength"), F.col("dst"))
    of_user = F.row_number().over(Window.partitionBy("src", "user").orderBy(*best_first))
    crowding = F.col("user").isNotNull() & (of_user > _PLACES_A_USER)
    ranked = shaping.where("focused").repartition("src").withColumn("crowding", crowding)
    in_order = F.sort_array(F.collect_list(F.struct("crowding", -F.col("strength"), "dst")))
    return ranked.groupBy(F.col("src").alias("id")).agg(
        F.slice(in_order["dst"], 1, options.k).alias("neighbours")
    )


def both_ways(links: DataFrame, forward: list[Column], backward: list[Column]) -> DataFrame:
    there = F.struct("src", "dst", *forward)
    back = F.struct(F.col("dst").alias("src"), F.col("src").alias("dst"), *backward)
    return links.select(F.inline(F.array(there, back)))


def _with_focus(batches: Batches, options: ClusterOptions) -> Batches:
    for batch in batches:
        lists = batch["links"]
        dst, strength, user, region = lists.flatten().flatten()
        starts = lists.offsets.to_numpy() - lists.offsets[0].as_py()
        src = batch["src"].take(pc.list_parent_indices(lists))
        focus = focus_of(starts, region.to_numpy(), strength.to_numpy() ** 0.5, options.max_split)
        yield pa.record_batch(
            [src, dst, strength, user, focus], ["src", "dst", "strength", "user", "focus"]
        )
