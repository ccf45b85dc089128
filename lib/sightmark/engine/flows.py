"""Arrow batches that stay in the Python workers, from one stored table to the next.

Turning a row into the JVM's form and back costs more than most of what is done with it here. So
the steps of a flow run fused in one task, and rows cross a shuffle packed, many to a cell.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from sightmark.database.segments import Segment, gathered, write_segment

type Batches = Iterator[pa.RecordBatch]
type Step = Callable[[Batches], Batches]

_PACKETS = pa.schema([("bucket", pa.int32()), ("side", pa.int8()), ("rows", pa.binary())])
_WRITTEN = pa.schema([("path", pa.string()), ("rows", pa.int64()), ("bytes", pa.int64())])
_PACKED_AT_ONCE_BYTES = 32 << 20
_ROWS_A_BUCKET = 250_000


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


class _Leg(NamedTuple):
    source: DataFrame
    steps: tuple[Step, ...] = ()

    def frame(self, schema: pa.Schema) -> DataFrame:
        steps = self.steps

        def run(batches: Batches) -> Batches:
            batches = remaining = iter(batches)
            for step in steps:
                batches = step(batches)
            yield from batches
            for _ in remaining:  # a step may stop early; Spark expects its input to be used up
                pass

        return self.source.mapInArrow(run, spark_schema(schema)) if steps else self.source


@dataclass(frozen=True)
class Flow:
    """A lazy table: the union of some DataFrames, each passed through some steps."""

    legs: tuple[_Leg, ...]
    schema: pa.Schema

    @classmethod
    def of(cls, frame: DataFrame, schema: pa.Schema, *steps: Step) -> Flow:
        """`schema` is that of the frame after the steps."""
        return cls((_Leg(frame, steps),), schema)

    @property
    def spark(self) -> SparkSession:
        return self.legs[0].source.sparkSession

    def through(self, step: Step, schema: pa.Schema | None = None) -> Flow:
        """`step` gets all the batches of a task, and gives batches of `schema`."""
        legs = tuple(_Leg(leg.source, (*leg.steps, step)) for leg in self.legs)
        return Flow(legs, self.schema if schema is None else schema)

    def map(
        self, function: Callable[[pa.RecordBatch], pa.RecordBatch], schema: pa.Schema | None = None
    ) -> Flow:
        return self.through(lambda batches: map(function, batches), schema)

    def union(self, other: Flow) -> Flow:
        return Flow(self.legs + other.legs, self.schema)

    def frame(self) -> DataFrame:
        return reduce(DataFrame.union, (leg.frame(self.schema) for leg in self.legs))

    def write(self, root: str, name: str) -> list[Segment]:
        """Computes the flow, and writes a segment a task.

        Only the segments that a finished task reports are kept: a retried task's are never read.
        """
        schema = self.schema

        def write(batches: Batches) -> Batches:
            if segment := write_segment(root, name, schema, batches):
                yield pa.RecordBatch.from_pylist([asdict(segment)], _WRITTEN)

        return [Segment(*row) for row in self.through(write, _WRITTEN).frame().collect()]


def spread[Item](
    spark: SparkSession,
    items: Sequence[Item],
    read: Callable[[Item], Batches],
    schema: pa.Schema,
    tasks: int,
) -> Flow:
    """The rows that `read` makes of each item, on executors."""

    def read_all(batches: Batches) -> Batches:
        for batch in batches:
            for position in batch["id"].to_pylist():
                yield from read(items[position])

    return Flow.of(spark.range(len(items), numPartitions=tasks), schema, read_all)


def buckets_for(spark: SparkSession, rows: int) -> int:
    """So many that a task can hold its share of about this many rows, and no core is left over."""
    cores = spark.sparkContext.defaultParallelism
    return cores * (rows // (cores * _ROWS_A_BUCKET) + 1)


def regrouped(
    sides: Sequence[Flow],
    key: str,
    buckets: int,
    combine: Callable[..., Batches],
    schema: pa.Schema,
) -> Flow:
    """Brings the rows with the same text in `key` together, in one of `buckets` tasks.

    There, `combine` gets a table a side, with the rows in no stated order.
    """
    schemas = [side.schema for side in sides]

    def unpack(batches: Batches) -> Batches:
        parts: list[list[pa.RecordBatch]] = [[] for _ in schemas]
        for batch in batches:
            for side, packet in zip(batch["side"].to_pylist(), batch["rows"], strict=True):
                parts[side].extend(_unpacked(packet.as_buffer()))
        if any(parts):
            tables = [_joined(parts.pop(0), schema) for schema in schemas]
            yield from combine(*tables)

    packed = (side.through(_packer(n, key, buckets), _PACKETS) for n, side in enumerate(sides))
    packets = reduce(Flow.union, packed).frame().repartitionById(buckets, "bucket")
    return Flow.of(packets, schema, unpack)


def _packer(side: int, key: str, buckets: int) -> Step:
    def pack(batches: Batches) -> Batches:
        from sightmark.geo.spelling import text_hashes

        for held in gathered(batches, _PACKED_AT_ONCE_BYTES):
            filled = [n for n in held.column_names if held[n].null_count < len(held) or n == key]
            (rows,) = held.select(filled).combine_chunks().to_batches()
            bucket = (text_hashes(rows[key]) >> np.uint64(32)) % np.uint64(buckets)
            bucket = bucket.astype(np.min_scalar_type(buckets))  # narrow numbers sort by radix
            rows, sizes = rows.take(np.argsort(bucket, kind="stable")), np.bincount(bucket)
            numbers, starts = np.flatnonzero(sizes), np.cumsum(sizes) - sizes
            packets = [_packed(rows.slice(starts[n], sizes[n])) for n in numbers]
            yield pa.record_batch([numbers, [side] * len(numbers), packets], _PACKETS)

    return pack


def _packed(rows: pa.RecordBatch) -> bytes:
    packet = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(packet, rows.schema, options=options) as stream:
        stream.write_batch(rows)
    return packet.getvalue().to_pybytes()


def _unpacked(packet: pa.Buffer) -> Iterator[pa.RecordBatch]:
    return iter(pa.ipc.open_stream(packet, options=pa.ipc.IpcReadOptions(use_threads=False)))


def _joined(parts: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """With the columns back that the packets left out, as they held only nulls."""
    tables = [schema.empty_table(), *map(pa.table, parts)]
    return pa.concat_tables(tables, promote_options="default").combine_chunks()
