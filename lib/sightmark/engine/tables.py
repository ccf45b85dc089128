"""Moves tables between Spark and Parquet segments.

Executors read and write through `storage`, not Hadoop, so one set of credentials serves all.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sightmark.database.manifest import Table
from sightmark.database.segments import Segment, read_segment, write_segment
from sightmark.engine.flows import Batches, Flow, spark_schema, spread

_BYTES_A_TASK = 64 << 20
_WRITTEN = "path string, rows long, bytes long, checksum long"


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


def flow_of(frame: DataFrame, schema: pa.Schema) -> Flow:
    return Flow.of(conform(frame, schema), schema)


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    return spark.createDataFrame(table, spark_schema(table.schema))


def store(rows: DataFrame | Flow, root: str, name: str, schema: pa.Schema) -> Table:
    """Computes the rows, and writes a segment a partition.

    A frame's digest comes from its rows, so later stages can tell that nothing has changed.
    """
    if isinstance(rows, Flow):
        return of_segments(rows.write(root, name))

    def write(batches: Batches) -> Batches:
        checksum = 0

        def without_hashes() -> Batches:
            nonlocal checksum
            for batch in batches:
                checksum += int(batch["_hash"].to_numpy().sum())
                yield batch.drop_columns("_hash")

        segment = write_segment(root, name, schema, without_hashes())
        if segment is not None:
            row = {"path": segment.path, "rows": segment.rows, "bytes": segment.bytes}
            yield pa.RecordBatch.from_pylist([row | {"checksum": checksum % (1 << 63)}])

    # As JSON, since Spark's hash cannot tell in which of two columns a null stands.
    hashed = conform(rows, schema).withColumn("_hash", F.expr("xxhash64(to_json(struct(*)))"))
    written = hashed.mapInArrow(write, _WRITTEN).collect()
    segments = [Segment(path=w.path, rows=w.rows, bytes=w.bytes) for w in written]
    return Table(segments=segments, digest=digest(sum(w.checksum for w in written) % (1 << 63)))


def store_all(
    spark: SparkSession,
    tables: Mapping[str, DataFrame | Flow],
    root: str,
    schema_of: Callable[[str], pa.Schema],
) -> dict[str, Table]:
    """Side by side: short jobs mostly wait for their plan or their turn."""

    @inheritable_thread_target(spark)
    def store_one(name: str) -> Table:
        return store(tables[name], root, name, schema_of(name))

    with ThreadPoolExecutor(len(tables)) as pool:
        return dict(zip(tables, pool.map(store_one, tables), strict=True))


def scan(
    spark: SparkSession,
    root: str,
    table: Table,
    schema: pa.Schema,
    columns: Sequence[str] | None = None,
) -> Flow:
    wanted = pa.schema([schema.field(name) for name in columns or schema.names])
    if not table.segments:
        return Flow.of(from_arrow(spark, wanted.empty_table()), wanted)

    def read(segment: Segment) -> Batches:
        for batch in read_segment(root, segment, wanted.names):
            yield batch.select(wanted.names)

    size = sum(segment.bytes for segment in table.segments)
    cores = spark.sparkContext.defaultParallelism
    tasks = cores * (size // (cores * _BYTES_A_TASK) + 1)
    return spread(spark, table.segments, read, wanted, min(tasks, len(table.segments)))


def load(
    spark: SparkSession,
    root: str,
    table: Table,
    schema: pa.Schema,
    columns: Sequence[str] | None = None,
) -> DataFrame:
    return scan(spark, root, table, schema, columns).frame()


def of_segments(segments: Iterable[Segment]) -> Table:
    """Segments never change, so their names serve as the digest."""
    kept = list(segments)
    return Table(kept, digest(sorted(segment.path for segment in kept)))


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
