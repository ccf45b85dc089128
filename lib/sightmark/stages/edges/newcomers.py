"""A quiet night's search: the few new photos are the block, and all photos are read past it.

No stored feature is shuffled or enters the JVM, and the search is exhaustive.
"""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from sightmark.database.manifest import Table
from sightmark.database.schemas import FEATURES, PAIRS
from sightmark.database.segments import Segment, read_segment
from sightmark.engine.flows import Batches, spread
from sightmark.stages.edges.search import pairs_of
from sightmark.vision.options import SearchOptions

MAX_NEWCOMERS = 500  # beyond, reading all photos past them costs more than routing them


def search_newcomers(
    spark: SparkSession,
    root: str,
    features: Table,
    hashes: list[int],
    model: bytes,
    options: SearchOptions,
) -> DataFrame:
    """PAIRS, with repeats, of the photos with these hashes."""
    segments = features.segments
    tasks = min(len(segments), 4 * spark.sparkContext.defaultParallelism)

    def read_new(segment: Segment) -> Batches:
        return read_segment(root, segment, filter=pc.field("content_hash").isin(hashes))

    new = (
        spread(spark, segments, read_new, FEATURES, tasks).frame().toArrow().sort_by("content_hash")
    )
    shared = spark.sparkContext.broadcast((new, model))

    def search(segment: Segment) -> Batches:
        from sightmark.vision.keypoints import unpack_photos
        from sightmark.vision.model import Model
        from sightmark.vision.search import Block

        members, trained = shared.value
        idf = Model.from_bytes(trained).vocabulary.idf
        block = Block(unpack_photos(members.to_batches()), idf, options)
        for batch in read_segment(root, segment):
            for pairs in pairs_of(block, batch.filter(batch["reason"].is_null())):
                is_new = pc.is_in(pairs["src_hash"], members["content_hash"].combine_chunks())
                newcomer = pc.if_else(is_new, pairs["src_hash"], pairs["dst_hash"])
                yield pairs.append_column("newcomer", newcomer)

    found = spread(spark, segments, search, PAIRS.append(pa.field("newcomer", pa.int64())), tasks)
    # Every photo of a popular landmark finds a newcomer, which would itself have kept only some.
    order = Window.partitionBy("newcomer").orderBy(F.desc("strength"), "src_hash", "dst_hash")
    ranked = found.frame().withColumn("rank", F.rank().over(order))
    return ranked.where(F.col("rank") <= 2 * options.shortlist).select(*PAIRS.names)
