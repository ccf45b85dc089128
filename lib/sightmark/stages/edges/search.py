"""Brings the features to their blocks, and searches each block where it then is."""

import itertools
from collections.abc import Iterator
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.schemas import EDGES, PAIRS
from sightmark.engine.flows import Batches, spark_schema
from sightmark.engine.tables import conform
from sightmark.vision.options import SearchOptions

if TYPE_CHECKING:
    from sightmark.vision.search import Block

_BROADCAST_PHOTOS = 250_000  # up to here the seats go to the features, which then move only once


def search_blocks(
    features: DataFrame,
    seats: DataFrame,
    photos: int,
    blocks: int,
    model: bytes,
    options: SearchOptions,
) -> DataFrame:
    """PAIRS, with repeats. `photos` and `blocks`, roughly, size the tasks and never the result."""
    context = features.sparkSession.sparkContext
    shared = context.broadcast(model)
    # With fewer blocks than cores, several tasks hold a block and share out its queries.
    shards = -(-context.defaultParallelism // blocks)
    own_shard = F.pmod("content_hash", shards)
    every_shard = F.when(F.col("is_member"), F.sequence(F.lit(0), F.lit(shards - 1)))
    seats = seats.withColumn("shard", F.explode(F.coalesce(every_shard, F.array(own_shard))))
    seats = seats.withColumn("is_query", F.col("is_query") & (F.col("shard") == own_shard))
    seated = features.join(
        F.broadcast(seats) if photos <= _BROADCAST_PHOTOS else seats, "content_hash", "inner"
    )

    def search(batches: Batches) -> Batches:
        from sightmark.vision.keypoints import unpack_photos
        from sightmark.vision.model import Model
        from sightmark.vision.search import Block

        idf = Model.from_bytes(shared.value).vocabulary.idf
        runs = itertools.groupby(itertools.chain.from_iterable(map(_runs, batches)), itemgetter(0))
        for (_, _, is_member), run in runs:
            rows: Iterator[pa.RecordBatch] = (batch for _, batch in run)
            if is_member:  # they come first; the guests then stream past
                members = list(rows)
                block = Block(unpack_photos(members), idf, options)
                rows = (batch.filter(batch["is_query"]) for batch in members)
            for batch in rows:
                yield from pairs_of(block, batch)

    tasks = shards if blocks == 1 else 4 * blocks * shards
    task = F.pmod(F.col("block") % tasks + F.col("shard"), tasks).cast("int")
    ordered = seated.repartitionById(tasks, task).sortWithinPartitions(
        "block", "shard", F.desc("is_member"), "content_hash"
    )
    return ordered.mapInArrow(search, spark_schema(PAIRS))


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


def _runs(batch: pa.RecordBatch) -> Iterator[tuple[tuple, pa.RecordBatch]]:
    """The batch, cut wherever the block, the shard or membership changes."""
    columns = ("block", "shard", "is_member")
    keys = np.column_stack([batch[name].to_numpy(zero_copy_only=False) for name in columns])
    cuts = np.flatnonzero((keys[1:] != keys[:-1]).any(axis=1)) + 1
    for start, end in itertools.pairwise([0, *cuts, len(batch)]):
        yield tuple(keys[start]), batch.slice(start, end - start)


def pairs_of(block: "Block", rows: pa.RecordBatch) -> Batches:
    from sightmark.vision.keypoints import unpack_photos
    from sightmark.vision.search import QUERIES_AT_ONCE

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
