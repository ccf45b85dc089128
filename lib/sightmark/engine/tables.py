"""Moves tables between DataFrames and Parquet segments.

Executors read and write through `storage`, not Hadoop, so one set of credentials serves all.
Only the segments that a finished task reports are kept: a retried task's files are never read.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from sightmark.database.manifest import Table
from sightmark.database.segments import Segment, read_segment, write_segment

Item = TypeVar("Item")
Batches = Iterable[pa.RecordBatch]

_BYTES_A_TASK = 64 << 20
_WRITTEN = "path string, rows long, bytes long, checksum long"


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def conform(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """Exactly the schema's columns and types; those that the frame lacks are null."""
    present = set(frame.columns)
    return frame.selectExpr(
        *(
            f"cast({f'`{field.name}`' if field.name in present else 'null'} "
            f"as {field.dataType.simpleString()}) as `{field.name}`"
            for field in spark_schema(schema)
        )
    )


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    return spark.createDataFrame(table, spark_schema(table.schema))


def spread(
    spark: SparkSession,
    items: Sequence[Item],
    read: Callable[[Item], Iterable[pa.RecordBatch]],
    schema: pa.Schema,
    tasks: int,
) -> DataFrame:
    """The rows that `read` makes of each item, on executors."""

    def read_all(batches: Batches) -> Batches:
        for batch in batches:
            for position in batch["id"].to_pylist():
                yield from read(items[position])

    return spark.range(len(items), numPartitions=tasks).mapInArrow(read_all, spark_schema(schema))


def store(frame: DataFrame, root: str, name: str, schema: pa.Schema) -> Table:
    """Compute the frame, and write a segment a partition."""

    def write(batches: Batches) -> Batches:
        checksum = 0

        def without_hashes() -> Batches:
            nonlocal checksum
            for batch in batches:
                checksum += int(batch["_hash"].to_numpy().sum())
                yield batch.drop_columns("_hash").cast(schema)

        segment = write_segment(root, name, schema, without_hashes())
        if segment is not None:
            row = {"path": segment.path, "rows": segment.rows, "bytes": segment.bytes}
            yield pa.RecordBatch.from_pylist([row | {"checksum": checksum % (1 << 63)}])

    # As JSON, since Spark's hash cannot tell in which of two columns a null stands.
    hashed = conform(frame, schema).withColumn("_hash", F.expr("xxhash64(to_json(struct(*)))"))
    written = hashed.mapInArrow(write, _WRITTEN).collect()
    segments = [Segment(path=w.path, rows=w.rows, bytes=w.bytes) for w in written]
    return Table(segments=segments, digest=digest(sum(w.checksum for w in written) % (1 << 63)))


def load(
    spark: SparkSession,
    root: str,
    table: Table,
    schema: pa.Schema,
    columns: Sequence[str] | None = None,
) -> DataFrame:
    wanted = pa.schema([schema.field(name) for name in columns or schema.names])
    if not table.segments:
        return from_arrow(spark, wanted.empty_table())

    def read(segment: Segment) -> Batches:
        for batch in read_segment(root, segment, wanted.names):
            yield batch.select(wanted.names)

    size = sum(segment.bytes for segment in table.segments)
    tasks = max(spark.sparkContext.defaultParallelism, size // _BYTES_A_TASK)
    return spread(spark, table.segments, read, wanted, min(tasks, len(table.segments)))


def store_all(
    frames: Mapping[str, DataFrame], root: str, schema_of: Callable[[str], pa.Schema]
) -> dict[str, Table]:
    """Side by side: short jobs mostly wait for their plan or their turn."""

    @inheritable_thread_target(next(iter(frames.values())).sparkSession)
    def store_one(name: str) -> Table:
        return store(frames[name], root, name, schema_of(name))

    with ThreadPoolExecutor(len(frames)) as pool:
        return dict(zip(frames, pool.map(store_one, frames), strict=True))


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
