"""Upkeep of the large tables that grow by segments, night after night."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sightmark.database.manifest import Table
from sightmark.database.segments import Segment, read_segment, write_segment
from sightmark.engine.flows import Batches, spread
from sightmark.engine.tables import of_segments

_NUMBERED = pa.schema([("content_hash", pa.int64()), ("segment", pa.int32())])
_SMALL_ROWS, _SMALL_SEGMENTS = 128, 32


def retained(root: str, name: str, table: Table, schema: pa.Schema, live: DataFrame) -> Table:
    """Only the rows whose `content_hash` is in `live`. Rewrites just the segments that lose one."""
    spark, segments = live.sparkSession, table.segments
    if not segments:
        return table

    def numbered(number: int) -> Batches:
        for batch in read_segment(root, segments[number], ["content_hash"]):
            yield batch.append_column("segment", pa.repeat(pa.scalar(number, "int32"), len(batch)))

    tasks = min(len(segments), 4 * spark.sparkContext.defaultParallelism)
    rows = spread(spark, range(len(segments)), numbered, _NUMBERED, tasks).frame()
    dead = rows.join(live, "content_hash", "left_anti")
    lists = dead.groupBy("segment").agg(F.collect_list("content_hash"))

    def rewrite(number: int, hashes: list[int]) -> tuple[int, Segment | None]:
        kept = (
            batch.filter(pc.invert(pc.is_in(batch["content_hash"], pa.array(hashes))))
            for batch in read_segment(root, segments[number])
        )
        return number, write_segment(root, name, schema, kept)

    rewritten = dict(lists.repartition(tasks).rdd.map(lambda row: rewrite(*row)).collect())
    return of_segments(filter(None, (rewritten.get(n, old) for n, old in enumerate(segments))))


def compacted(spark: SparkSession, root: str, name: str, table: Table, schema: pa.Schema) -> Table:
    """Joins the small segments that many quiet nights leave."""
    small = [segment for segment in table.segments if segment.rows < _SMALL_ROWS]
    if len(small) < _SMALL_SEGMENTS:
        return table

    def join(group: list[Segment]) -> Segment | None:
        batches = (batch for segment in group for batch in read_segment(root, segment))
        return write_segment(root, name, schema, batches)

    count = len(small) // _SMALL_SEGMENTS
    groups = spark.sparkContext.parallelize([small[n::count] for n in range(count)], count)
    large = [segment for segment in table.segments if segment.rows >= _SMALL_ROWS]
    return of_segments([*large, *filter(None, groups.map(join).collect())])
