"""KNN-SCAN on GraphFrames.

Each part of the graph finds its cores and joins those that it can see. Connected components then
join the parts' pieces, and messages from the cores find the borders.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from graphframes import GraphFrame
from graphframes.lib import AggregateMessages as Messages
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.engine.flows import Batches
from sightmark.engine.graphs import components, relabelled, vertices_of
from sightmark.engine.session import configured
from sightmark.vision.cells import joined_cells
from sightmark.vision.options import ClusterOptions
lazy from sightmark.vision.scan import Graph, scan_part

_CORE, _LINK, _TALLY = range(3)
_ID_BYTES = 8
# Under any lower limit, Spark weighs the batch after each row. These rows are all small.
_UNWEIGHED_BATCHES = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}


@dataclass(frozen=True)
class Scan:
    members: DataFrame
    """`id`, `role` (core or border) and `cluster`, the lowest id among its cores."""
    calculations: int
    plain_calculations: int
    """What SCAN makes without pruning: one for each neighbour of each vertex."""


def knn_scan(structures: DataFrame, vertices: int, options: ClusterOptions) -> Scan:
    """Clusters rows of `id` and `neighbours`. A border of several clusters joins the lowest.

    Two photos are adjacent if either lists the other; a core has `mu` similar ones in its own list.
    """
    parts = max(2, -(-vertices // options.part_vertices))
    with configured(structures.sparkSession, _UNWEIGHED_BATCHES):
        rows = _with_halos(structures, parts).repartitionById(parts, "part").drop("part")
        found = rows.mapInArrow(
            lambda batches: _scan(batches, options), "kind byte, a long, b long"
        ).localCheckpoint()
    roots = found.where(F.col("kind") == _CORE).selectExpr("a as id", "b as root")
    links = found.where(F.col("kind") == _LINK).select("a", "b")
    for end in ("a", "b"):
        links = links.join(roots.toDF(end, f"{end}_root"), end, "left")
    ends = [
        F.coalesce(f"{end}_root", end).alias(name) for end, name in (("a", "src"), ("b", "dst"))
    ]
    cores = F.col("a_root").isNotNull().cast("int") + F.col("b_root").isNotNull().cast("int")
    links = (
        links.select(*ends, cores.alias("cores")).where("cores > 0").distinct().localCheckpoint()
    )

    joined = components(links.where("cores = 2"))
    clustered = relabelled(roots.toDF("id", "cluster"), "cluster", joined)
    bordering = links.where("cores = 1")
    touched = vertices_of(bordering).join(clustered, "id", "left")
    graph = GraphFrame(touched.localCheckpoint(), bordering)
    borders = graph.aggregateMessages(
        [F.min(Messages.msg).alias("cluster")],
        sendToSrc=[Messages.dst["cluster"]],
        sendToDst=[Messages.src["cluster"]],
    )
    members = (
        clustered.withColumn("role", F.lit("core"))
        .unionByName(borders.where("cluster is not null").withColumn("role", F.lit("border")))
        .localCheckpoint()
    )
    borders.unpersist()
    tallies = found.where(F.col("kind") == _TALLY).collect()
    return Scan(members, sum(row.a for row in tallies), sum(row.b for row in tallies))


def _with_halos(structures: DataFrame, parts: int) -> DataFrame:
    """Each structure, in its own part and in those of the vertices that list it.

    Parts go by a structure's min-hash, which similar structures share: most pairs stay within one.
    """
    structure = F.array_append("neighbours", F.col("id"))
    own_part = F.pmod(F.xxhash64(F.array_min(structure)), parts).cast("int")
    placed = structures.select("id", own_part.alias("own_part"), "neighbours")
    placed = placed.mapInArrow(_packed, "id long, own_part int, packed binary").localCheckpoint()

    def named(part: pa.Table) -> pa.Table:
        _, listed = joined_cells(part["packed"].chunks, np.int64)
        ids = pc.unique(pa.chunked_array([*part["id"].chunks, pa.array(listed)]))
        return pa.table({"id": ids, "part": pa.repeat(part["own_part"][0], len(ids))})

    wanted = placed.groupBy("own_part").applyInArrow(named, "id long, part int")
    halos = wanted.join(placed.hint("shuffle_hash"), "id", "inner")
    return halos.select("part", "id", "packed", F.expr("part = own_part").alias("is_own"))


def _packed(batches: Batches) -> Batches:
    """Each list of neighbours as bytes: the JVM converts a list an item at a time."""
    for batch in batches:
        lists = batch["neighbours"]
        offsets = lists.offsets.to_numpy() * _ID_BYTES
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(lists.values.to_numpy())]
        packed = pa.Array.from_buffers(pa.binary(), len(batch), buffers)
        yield batch.drop_columns("neighbours").append_column("packed", packed)


def _scan(batches: Batches, options: ClusterOptions) -> Batches:
    """Of the one part that a task holds, if it is not empty."""
    if not (held := list(batches)):
        return
    part = pa.Table.from_batches(held).sort_by("id")
    held.clear()
    starts, listed = joined_cells(part["packed"].chunks, np.int64)
    is_own = part["is_own"].to_numpy()
    # Numbering ids is the dearest step, and the halo's lists, which are most, are only compared.
    in_own_list = np.repeat(is_own, np.diff(starts))
    followed = pa.array(listed[in_own_list])
    named = pa.concat_arrays([*part["id"].chunks, followed]).dictionary_encode()
    ids, neighbours = named.dictionary.to_numpy(), np.empty(len(listed), np.int32)
    neighbours[in_own_list] = named.indices[len(part) :]
    unlisted = (0, len(ids) - len(part))
    starts, is_own = np.pad(starts, unlisted, "edge"), np.pad(is_own, unlisted)
    graph = Graph(ids, starts, listed, neighbours, is_own)
    scanned = scan_part(graph, options.epsilon, options.mu, options.status_sharing or 2.0)
    cores = np.flatnonzero(scanned.roots >= 0)
    rows = [
        np.column_stack([ids[cores], ids[scanned.roots[cores]]]),
        ids[scanned.links],
        np.array([[scanned.calculations, np.diff(starts)[is_own].sum()]]),
    ]
    kinds = np.repeat(np.array([_CORE, _LINK, _TALLY], np.int8), [len(kind) for kind in rows])
    a, b = np.concatenate(rows).T
    yield pa.record_batch({"kind": kinds, "a": a, "b": b})
