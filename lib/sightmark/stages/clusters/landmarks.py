"""The whole stage, and its last step: each cluster's look-alikes, scales and most typical photo."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.schemas import CLUSTERS
from sightmark.engine.flows import spark_schema
from sightmark.stages.clusters import links as graph
from sightmark.stages.clusters.merging import merged, with_rest
from sightmark.stages.clusters.scan import knn_scan
from sightmark.vision.options import ClusterOptions
lazy from sightmark.geo.lookalikes import far_places, spread_places
lazy from sightmark.vision.scales import log_scales

_LINKS_A_PHOTO = 30  # for scales: bounds the memory that a very popular landmark takes
_PHOTOS_A_BUCKET = 50_000


@dataclass(frozen=True)
class Landmarks:
    clusters: DataFrame
    """CLUSTERS"""
    copies: DataFrame
    """COPIES"""
    counts: dict[str, int]


def find_landmarks(
    pairs: DataFrame, owners: DataFrame, photos: int, options: ClusterOptions
) -> Landmarks:
    """`photos`, roughly, sizes the tasks."""
    links = graph.links_of(pairs, owners, options).localCheckpoint()
    copies = graph.copies_of(links)
    shaping = graph.shaping_links(links, copies, options).localCheckpoint()
    scan = knn_scan(graph.structures_of(shaping, options).localCheckpoint(), photos, options)
    vertices = owners.selectExpr("content_hash as id", "lat", "lon")
    placed = with_rest(merged(scan.members, shaping, options), vertices, links, options)
    counts = {"similarities": scan.calculations, "similarities_unpruned": scan.plain_calculations}
    return Landmarks(_described(placed, links, owners, photos, options), copies, counts)


def _described(
    placed: DataFrame, links: DataFrame, owners: DataFrame, photos: int, options: ClusterOptions
) -> DataFrame:
    directed = graph.both_ways(
        links,
        [F.col("strength"), F.col("repeats"), F.col("log_scale")],
        [F.col("strength"), F.col("repeats"), (-F.col("log_scale")).alias("log_scale")],
    )
    inside = directed.join(placed.selectExpr("id as dst", "cluster"), "dst", "inner")
    link = F.struct("strength", "dst", "log_scale", "repeats")
    strongest = F.slice(F.sort_array(F.collect_list(link), asc=False), 1, _LINKS_A_PHOTO)
    lists = inside.groupBy(F.col("src").alias("id"), "cluster").agg(strongest.alias("links"))
    known = owners.selectExpr("content_hash as id", "xxhash64(user_id) as user", "lat", "lon")
    rows = placed.join(lists, ["id", "cluster"], "left").join(known, "id", "inner")
    buckets = max(placed.sparkSession.sparkContext.defaultParallelism, photos // _PHOTOS_A_BUCKET)

    def describe(bucket: pa.Table) -> pa.Table:
        table = bucket.sort_by([("cluster", "ascending"), ("id", "ascending")])
        _, starts, sizes = np.unique(table["cluster"], return_index=True, return_counts=True)
        spans = zip(starts, sizes, strict=True)
        return pa.concat_tables(_describe(table.slice(*span), options) for span in spans)

    by_bucket = rows.withColumn("bucket", F.pmod("cluster", buckets)).groupBy("bucket")
    return by_bucket.applyInArrow(describe, spark_schema(CLUSTERS))


def _describe(cluster: pa.Table, options: ClusterOptions) -> pa.Table:
    ids, lists = cluster["id"].to_numpy(), cluster["links"].combine_chunks()
    strength, dst, log_ratio, repeats = (
        column.to_numpy(zero_copy_only=False) for column in lists.flatten().flatten()
    )
    src, dst = pc.list_parent_indices(lists).to_numpy(), np.searchsorted(ids, dst)
    lat, lon, users = (cluster[name].to_numpy() for name in ("lat", "lon", "user"))
    places = far_places(lat, lon, users, options.split_gap_m)
    places = (
        np.zeros(len(ids), int) if places is None else spread_places(places, src, dst, strength)
    )

    # Typical is what many other photos match well, and a core before any border.
    votes = np.sqrt(strength) * ~repeats * (places[src] == places[dst])
    typicality = np.bincount(dst, votes, len(ids)).astype(float)
    typicality[cluster["role"].to_numpy() != "core"] *= 0.01
    scales, groups = log_scales(len(ids), src, dst, log_ratio, strength), ids.copy()
    for place in np.unique(places):
        here = np.flatnonzero(places == place)
        cover = here[typicality[here].argmax()]
        scales[here] -= scales[cover]
        typicality[here] /= typicality[cover] or 1
        groups[here] = ids[here[0]]
    columns = [ids, groups.astype(str), cluster["role"], cluster["is_best"]]
    return pa.table([*columns, np.exp(scales), typicality], CLUSTERS.names).cast(CLUSTERS)
