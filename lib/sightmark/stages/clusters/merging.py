"""After SCAN: joins the views of one object, drops chance clusters, and attaches the rest."""

from graphframes import GraphFrame
from graphframes.lib import AggregateMessages as Messages
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sightmark.engine.graphs import components, relabelled
from sightmark.stages.clusters.links import is_convincing, is_credible
from sightmark.vision.options import ClusterOptions

_BRIDGE_LINKS = 2  # a bridge matches the other cluster as strongly as this many weakest links
_MIN_BRIDGES = 2
_FOCUSED_MAJORITY = 0.6
_SECOND_PLACE = 0.25  # of a hub's support for its best cluster, for it to be in another too


def merged(members: DataFrame, shaping: DataFrame, options: ClusterOptions) -> DataFrame:
    """`members`, with the views of one object under one `cluster`.

    Views of one object match on their subjects; neighbours match where one of them is background.
    A cluster joins only its best larger partner, so one that shows two landmarks fuses neither.
    """
    size = F.count("*").over(Window.partitionBy("cluster"))
    placed = members.select("id", F.struct(size.alias("size"), "cluster").alias("of"))
    across = shaping
    for end in ("src", "dst"):
        across = across.join(placed.toDF(end, f"{end}_of"), end, "inner")
    on_subject = F.when(F.col("focused"), F.col("strength")).otherwise(0)
    by_photo = (
        across.where("src_of < dst_of")
        .repartition("src_of")
        .groupBy("src_of", "dst_of", "src")
        .agg(F.sum(on_subject).alias("focused"), F.sum("strength").alias("all"))
    )
    partners = by_photo.groupBy("src_of", "dst_of").agg(
        F.count_if(F.col("focused") >= _BRIDGE_LINKS * options.link_strength).alias("bridges"),
        F.sum("focused").alias("focused"),
        F.sum("all").alias("all"),
    )
    enough = F.greatest(F.lit(_MIN_BRIDGES), options.merge_bridges * F.col("src_of.size"))
    best = (
        partners.where(F.col("bridges") >= enough)
        .where(F.col("focused") >= _FOCUSED_MAJORITY * F.col("all"))
        .groupBy("src_of")
        .agg(F.max(F.struct("focused", "dst_of.cluster"))["cluster"].alias("dst"))
    )
    return relabelled(members, "cluster", components(best.selectExpr("src_of.cluster src", "dst")))


def confirmed(members: DataFrame, shaping: DataFrame, options: ClusterOptions) -> DataFrame:
    """Without the clusters whose pairs are all weak and close no loop.

    To SCAN, a photo with a few chance matches is a core, though none of them match each other.
    """
    inside = shaping.join(members.selectExpr("id as src", "cluster"), "src", "inner")
    inside = inside.join(members.selectExpr("id as dst", "cluster"), ["dst", "cluster"], "inner")
    has_loop = F.count("*") / 2 >= F.size(F.collect_set("src"))
    holds = has_loop | is_convincing(F.max("strength"), options)
    kept = inside.groupBy("cluster").agg(holds.alias("holds")).where("holds")
    return members.join(kept, "cluster", "left_semi").localCheckpoint()


def with_rest(
    members: DataFrame, vertices: DataFrame, links: DataFrame, options: ClusterOptions
) -> DataFrame:
    """`id`, `role`, `cluster` and `is_best`, for the members and all that they have a link to.

    Such a photo is a hub if two clusters claim it, else a border. Hubs have a row a cluster.
    `vertices` has `id`, `lat` and `lon`; a member with no geotag stands where its cluster does.
    """
    cluster = Window.partitionBy(F.coalesce("cluster", "id"))
    positions = {axis: F.coalesce(axis, F.median(axis).over(cluster)) for axis in ("lat", "lon")}
    graph = GraphFrame(
        vertices.join(members, "id", "left").withColumns(positions),
        links.select("src", "dst", "strength"),
    )

    def claim(sender: str, receiver: str) -> Column:
        is_open = F.expr(f"{sender}.cluster is not null and {receiver}.cluster is null")
        holds = is_credible(f"{sender}.", f"{receiver}.", F.col("edge.strength"), options)
        message = f"named_struct('cluster', {sender}.cluster, 'strength', edge.strength)"
        return F.when(is_open & holds, F.expr(message))

    claims = graph.aggregateMessages(
        [F.collect_list(Messages.msg).alias("claims")],
        sendToSrc=[claim("dst", "src")],
        sendToDst=[claim("src", "dst")],
    )
    support = claims.select("id", F.inline("claims")).groupBy("id", "cluster")
    photo = Window.partitionBy("id")
    best = F.max(F.struct("support", "cluster")).over(photo)
    rest = (
        support.agg(F.sum("strength").alias("support"))
        .withColumn("best", best)
        .where(F.col("support") >= _SECOND_PLACE * F.col("best.support"))
        .select(
            "id",
            "cluster",
            F.when(F.count("*").over(photo) > 1, "hub").otherwise("border").alias("role"),
            (F.col("cluster") == F.col("best.cluster")).alias("is_best"),
        )
    )
    placed = members.withColumn("is_best", F.lit(True)).unionByName(rest).localCheckpoint()
    claims.unpersist()
    return placed
