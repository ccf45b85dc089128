"""A quiet night's search: the few new photos are the block, and all photos are read past it.

No stored feature is shuffled or enters the JVM, and the search is exhaustive.
"""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sightmark.database.schemas import PAIRS
from sightmark.engine.flows import Batches, Flow
from sightmark.stages.edges.search import block_of, pairs_of
from sightmark.vision.options import SearchOptions

MAX_NEWCOMERS = 500  # beyond, reading all photos past them costs more than routing them


def search_newcomers(
    stored: Flow, hashes: list[int], model: bytes, options: SearchOptions
) -> DataFrame:
    """PAIRS, with repeats, of those of the `stored` features that have these hashes."""
    new = stored.map(lambda rows: rows.filter(pc.field("content_hash").isin(hashes)))
    members = new.frame().toArrow().sort_by("content_hash")
    shared = stored.spark.sparkContext.broadcast((members, model))

    def search(batches: Batches) -> Batches:
        members, trained = shared.value
        block = block_of(members.to_batches(), trained, options)
        for batch in batches:
            for pairs in pairs_of(block, batch.filter(batch["reason"].is_null())):
                is_new = pc.is_in(pairs["src_hash"], members["content_hash"].combine_chunks())
                newcomer = pc.if_else(is_new, pairs["src_hash"], pairs["dst_hash"])
                yield pairs.append_column("newcomer", newcomer)

    found = stored.through(search, PAIRS.append(pa.field("newcomer", pa.int64())))
    # Every photo of a popular landmark finds a newcomer, which would itself have kept only some.
    order = Window.partitionBy("newcomer").orderBy(F.desc("strength"), "src_hash", "dst_hash")
    ranked = found.frame().withColumn("rank", F.rank().over(order))
    return ranked.where(F.col("rank") <= 2 * options.shortlist).select(*PAIRS.names)
