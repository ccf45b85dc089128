"""KNN-SCAN on a large graph, beside the plain GraphFrames formulation, as whole processes.

    python benchmarks/scan_scale.py [VERTICES]

The graph holds clumps of 5 to 5,000 points in four dimensions, each point listing its 20 nearest
by a noisy distance, and a tenth of points that list others at random. Ids are random too.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from graphframes import GraphFrame
from measure import measure, show
from pyspark.sql import functions as F
from scipy.spatial import KDTree

from sightmark.config import Settings
from sightmark.engine.session import session, sized_for
from sightmark.stages.clusters.scan import knn_scan
from sightmark.vision.options import ClusterOptions

OPTIONS = ClusterOptions(k=20)


def write_graph(path, vertices):
    random, k = np.random.default_rng(0), OPTIONS.k
    sizes = (5 / random.uniform(0.001, 1, vertices)).astype(int)
    clump = np.repeat(np.arange(vertices), sizes)[:vertices]
    points = random.normal(random.uniform(0, 2000, (clump[-1] + 1, 4))[clump], 1)
    apart, near = KDTree(points).query(points, np.arange(2, 2 * k + 2), workers=-1)
    best = np.argsort(apart * random.uniform(1, 1.5, apart.shape), axis=1)[:, :k]
    lists = np.take_along_axis(near, best, 1)
    strays = np.flatnonzero(random.random(vertices) < 0.1)
    steps = random.integers(1, vertices // (k + 1), (len(strays), k)).cumsum(axis=1)
    lists[strays] = (strays[:, None] + steps) % vertices
    ids, order = random.integers(-(2**63), 2**63 - 1, vertices), random.permutation(vertices)
    neighbours = pa.ListArray.from_arrays(np.arange(vertices + 1) * k, ids[lists[order]].ravel())
    pq.write_table(pa.table({"id": ids[order], "neighbours": neighbours}), path, 50_000)


def plain(structures, _vertices):
    """Joins the neighbour lists on every edge, intersects them, and finds connected components."""
    vertices = structures.select("id", F.array_append("neighbours", F.col("id")).alias("structure"))
    edges = structures.select(F.col("id").alias("src"), F.explode("neighbours").alias("dst"))
    shared = "size(array_intersect(src.structure, dst.structure))"
    similarity = f"{shared} / sqrt(size(src.structure) * size(dst.structure))"
    similar = GraphFrame(vertices, edges).triplets.where(f"{similarity} >= {OPTIONS.epsilon}")
    similar = similar.select("edge.src", "edge.dst").localCheckpoint()
    cores = similar.groupBy("src").count().where(F.col("count") >= OPTIONS.mu)
    cores = cores.selectExpr("src as id").localCheckpoint()
    between = similar.join(cores.toDF("src"), "src").join(cores.toDF("dst"), "dst")
    clusters = GraphFrame(cores, between).connectedComponents(
        broadcastThreshold=-1, use_local_checkpoints=True
    )
    clusters = clusters.selectExpr("id", "component as cluster")
    either = similar.union(similar.select("dst", "src")).toDF("id", "core")
    borders = either.join(cores, "id", "left_anti").join(clusters.toDF("core", "cluster"), "core")
    return clusters.union(borders.groupBy("id").agg(F.min("cluster")))


def ours(structures, vertices):
    return knn_scan(structures, vertices, OPTIONS).members.select("id", "cluster")


def cluster(name, folder, vertices):
    settings, vertices = Settings(), int(vertices)
    rows = vertices * OPTIONS.k
    with session(None, settings.spark, settings.jars, rows) as spark, sized_for(spark, rows):
        found = {"ours": ours, "plain": plain}[name](
            spark.read.parquet(f"{folder}/graph"), vertices
        )
        found.write.parquet(f"{folder}/{name}")


def main(vertices=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        write_graph(Path(folder, "graph"), int(vertices))
        seconds, found = {}, {}
        for name in ("ours", "plain"):
            timing = measure(sys.executable, __file__, "cluster", name, folder, vertices)
            seconds[name], found[name] = timing["seconds"], pq.read_table(Path(folder, name))
            clusters = len(found[name]["cluster"].unique())
            show(name, **timing, members=len(found[name]), clusters=clusters)
    same = found["ours"].sort_by("id").columns == found["plain"].sort_by("id").columns
    show("KNN-SCAN", times_as_fast=seconds["plain"] / seconds["ours"], same_clusters=same)


if __name__ == "__main__":
    cluster(*sys.argv[2:]) if sys.argv[1:2] == ["cluster"] else main(*sys.argv[1:])
