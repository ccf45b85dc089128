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
    """`members`, with the views of one object under one `cluster`, and no chance clusters.

    Views of one object match on their subjects; neighbours match where one of them is background.
    A cluster joins only its best larger partner, so one that shows two landmarks fuses neither.
    """
    between = _between_clusters(members, shaping, options).localCheckpoint()
    enough = F.greatest(F.lit(_MIN_BRIDGES), options.merge_bridges * F.col("src_of.size"))
    best = (
        between.where("src_of < dst_of")
        .where(F.col("bridges") >= enough)
        .where(F.col("focused") >= _FOCUSED_MAJORITY * F.col("all"))
        .groupBy("src_of")
        .agg(F.max(F.struct("focused", "dst_of.cluster"))["cluster"].alias("dst"))
    )
    joined = components(best.selectExpr("src_of.cluster src", "dst"))
    # To SCAN, a photo with a few chance matches is a core, though none of them match each other.
    has_loop = F.col("links") / 2 >= F.col("photos")
    chance = between.where("src_of = dst_of").where(
        ~(has_loop | is_convincing(F.col("strongest"), options))
    )
    alone = chance.selectExpr("src_of.cluster as id").join(joined, "id", "left_anti")
    kept = members.join(alone.toDF("cluster"), "cluster", "left_anti")
    return relabelled(kept, "cluster", joined)


def _between_clusters(members: DataFrame, shaping: DataFrame, options: ClusterOptions) -> DataFrame:
    """Totals of the links from each cluster to itself, and to each larger one."""
    size = F.count("*").over(Window.partitionBy("cluster"))
    placed = members.select("id", F.struct(size.alias("size"), "cluster").alias("of"))
    across = shaping
    for end in ("src", "dst"):
        across = across.join(placed.toDF(end, f"{end}_of"), end, "inner")
    by_photo = (
        across.where("src_of <= dst_of")
        .repartition("src_of")
        .groupBy("src_of", "dst_of", "src")
        .agg(
            F.sum(F.when(F.col("focused"), F.col("strength")).otherwise(0)).alias("focused"),
            F.sum("strength").alias("all"),
            F.max("strength").alias("strongest"),
            F.count("*").alias("links"),
        )
    )
    return by_photo.groupBy("src_of", "dst_of").agg(
        F.count_if(F.col("focused") >= _BRIDGE_LINKS * options.link_strength).alias("bridges"),
        *(F.sum(name).alias(name) for name in ("focused", "all", "links")),
        F.max("strongest").alias("strongest"),
        F.count("*").alias("photos"),
    )


def with_rest(
    members: DataFrame, vertices: DataFrame, links: DataFrame, options: ClusterOptions
) -> DataFrame:
    """`id`, `role`, `cluster` and `is_best`, for the members and all that they have a link to.

    Such a photo is a hub if two clusters claim it, else a border. Hubs have a row a cluster.
    `vertices` has `id`, `lat` and `lon`; a member with no geotag stands where its cluster does.
    """
    cluster = Window.partitionBy(F.coalesce("cluster", "id"))
    positions = {axis: F.coalesce(axis, F.median(axis).over(cluster)) for axis in ("lat", "lon")}
    vertices = vertices.join(members, "id", "left").withColumns(positions).localCheckpoint()
    graph = GraphFrame(vertices, links.select("src", "dst", "strength"))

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
    own = vertices.where("cluster is not null").selectExpr(*members.columns, "true as is_best")
    placed = own.unionByName(rest).localCheckpoint()
    claims.unpersist()
    return placed
