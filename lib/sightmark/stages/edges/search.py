"""Brings the features to their blocks, and searches each block where it then is."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.schemas import EDGES, PAIRS
from sightmark.engine.flows import Batches, spark_schema
from sightmark.engine.tables import conform, from_arrow
from sightmark.vision.options import SearchOptions
lazy from sightmark.vision.keypoints import unpack_photos
lazy from sightmark.vision.model import Model
lazy from sightmark.vision.search import QUERIES_AT_ONCE, Block

_BROADCAST_PHOTOS = 250_000  # up to here the seats go to the features, which then move only once
_GUESTS_A_TASK = 6000  # queries that are not members: a task holds their features too
_VERIFYING = 1200  # a query's verification costs as much as retrieval among so many photos
_TASKS = pa.schema([("block", pa.int64()), ("first_task", pa.int32()), ("shards", pa.int32())])


def search_blocks(
    features: DataFrame, seats: DataFrame, photos: int, model: bytes, options: SearchOptions
) -> DataFrame:
    """PAIRS, with repeats. `photos`, roughly, chooses the join and never the result."""
    spark, seats = features.sparkSession, seats.localCheckpoint(eager=False)
    counts = ("count_if(is_member)", "count_if(is_query)", "count_if(not is_member)")
    sizes = seats.groupBy("block").agg(*map(F.expr, counts)).toArrow()
    tasks = plan_tasks(sizes, spark.sparkContext.defaultParallelism)
    if not len(tasks):
        return from_arrow(spark, PAIRS.empty_table())
    own_shard = F.pmod("content_hash", "shards")
    every_shard = F.when(F.col("is_member"), F.sequence(F.lit(0), F.col("shards") - 1))
    seats = seats.join(F.broadcast(from_arrow(spark, tasks)), "block", "inner")
    seats = seats.withColumn("shard", F.explode(F.coalesce(every_shard, F.array(own_shard))))
    seats = seats.select(
        "content_hash",
        "is_member",
        (F.col("is_query") & (F.col("shard") == own_shard)).alias("is_query"),
        (F.col("first_task") + F.col("shard")).cast("int").alias("task"),
    )
    join = "broadcast" if photos <= _BROADCAST_PHOTOS else "shuffle_hash"
    seated = features.join(seats.hint(join), "content_hash", "inner")
    shared = spark.sparkContext.broadcast(model)

    def search(batches: Batches) -> Batches:
        held = list(batches)
        members = {
            batch["content_hash"][row].as_py(): batch.slice(row, 1)
            for batch in held
            for row in np.flatnonzero(batch["is_member"])
        }
        block = block_of([members[key] for key in sorted(members)], shared.value, options)
        for batch in held:
            yield from pairs_of(block, batch.filter(batch["is_query"]))

    by_task = seated.repartitionById(pc.sum(tasks["shards"]).as_py(), "task")
    return by_task.mapInArrow(search, spark_schema(PAIRS))


def plan_tasks(sizes: pa.Table, cores: int) -> pa.Table:
    """A task a block, the longest first, so that the cores finish together.

    A block that is too much for one task gets several shards, which each hold all its members and
    share out its queries. `sizes` has each block, and how many members, queries and guests it has.
    """
    blocks, members, queries, guests = map(np.asarray, sizes.columns)
    cost = queries * (members + _VERIFYING)
    a_core = max(cost.sum() / cores, 1)
    shards = np.ceil(np.maximum(cost / a_core, guests / _GUESTS_A_TASK)).astype(int).clip(1)
    order = np.argsort(-cost / shards, kind="stable")
    shards = shards[order]
    return pa.table([blocks[order], np.cumsum(shards) - shards, shards], schema=_TASKS)


def strongest(pairs: DataFrame) -> DataFrame:
    """A pair may be found from both ends, and in several blocks."""
    rest = ["is_copy", "strength", *sorted(set(PAIRS.names[2:]) - {"is_copy", "strength"})]
    best = pairs.groupBy("src_hash", "dst_hash").agg(F.max(F.struct(*rest)).alias("best"))
    return best.select("src_hash", "dst_hash", "best.*")


def edge_rows(pairs: DataFrame, owners: DataFrame) -> DataFrame:
    """EDGES: the pairs under the ids of their photos."""
    for end in ("src", "dst"):
        ids = owners.selectExpr(f"content_hash as {end}_hash", f"photo_id as {end}")
        pairs = pairs.join(ids, f"{end}_hash", "inner")
    return conform(pairs, EDGES)


def block_of(members: Sequence[pa.RecordBatch], model: bytes, options: SearchOptions) -> Block:
    """Of rows of the features table, in the order of their hashes."""
    return Block(unpack_photos(members), Model.from_bytes(model).vocabulary.idf, options)


def pairs_of(block: Block, rows: pa.RecordBatch) -> Batches:
    for start in range(0, len(rows), QUERIES_AT_ONCE):
        queries = unpack_photos([rows.slice(start, QUERIES_AT_ONCE)])
        found = block.search(queries)
        hashes = np.column_stack(
            [queries.hashes[found["query"]], block.photos.hashes[found["photo"]]]
        )
        transform, regions = found["transform"].reshape(-1, 2, 3), found["regions"].view(np.int64)
        swap = hashes[:, 0] > hashes[:, 1]
        inverse = np.linalg.inv(transform[swap, :, :2])
        transform[swap] = np.concatenate([inverse, -inverse @ transform[swap, :, 2:]], axis=2)
        hashes[swap], regions[swap] = hashes[swap, ::-1], regions[swap, ::-1]
        yield pa.RecordBatch.from_pydict(
            {
                "src_hash": hashes[:, 0],
                "dst_hash": hashes[:, 1],
                "transform": pa.FixedSizeListArray.from_arrays(transform.ravel(), 6),
                "src_region": regions[:, 0],
                "dst_region": regions[:, 1],
                **{
                    name: found[name].copy() for name in ("inliers", "strength", "share", "is_copy")
                },
            },
            PAIRS,
        )
