"""Tables that stand alone: metadata without pixels, and the gazetteer."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import asdict
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.manifest import Table
from sightmark.database.schemas import GAZETTEER
from sightmark.database.segments import Segment, write_segment
from sightmark.engine.tables import Batches, digest, store
from sightmark.sources.blocks import COMPRESSED
from sightmark.sources.listing import suffix
from sightmark.sources.positions import compare_areas, degree_cells
from sightmark.sources.records import KEYED, RECORDS, buckets, distinct, keyed
from sightmark.sources.tally import Tally
from sightmark.stages.ingest.context import (
    Ingest,
    Ingested,
    Opened,
    Tallies,
    checked,
    map_batches,
    read_rows,
)

__all__ = ["RECORDS", "read_places", "read_records"]

_PACKETS = pa.schema([("bucket", pa.int32()), ("rows", pa.binary())])
_WRITTEN = pa.schema([("path", pa.string()), ("rows", pa.int64()), ("bytes", pa.int64())])
_BUCKET_BYTES = 64 << 20  # of text; a task holds one bucket at a time
_COMPRESSION = 6  # about what text gains
_BUCKETS_PER_TASK_OF_A_FRAME = 16  # whose size is not known


def read_records(
    job: Ingest, metadata: Sequence[Opened], purged_ids: Collection[str] = ()
) -> Ingested:
    """Stores the `RECORDS` table.

    The rows of a photo must meet. They cross the shuffle as packets of Arrow data, a packet for
    each block and bucket of photos, so that the JVM never handles a row.
    """
    tallies, root, count = Tallies(job.spark), job.root, _bucket_count(job, metadata)
    purged = sorted(purged_ids)

    def pack(batch: pa.RecordBatch, _: int, __: Tally) -> pa.RecordBatch:
        rows = keyed(batch)
        bucket = buckets(rows, count)
        order = np.argsort(bucket, kind="stable")
        numbers, starts, sizes = np.unique(bucket[order], return_index=True, return_counts=True)
        rows = rows.take(order)
        packets = [_packed(rows.slice(*span)) for span in zip(starts, sizes, strict=True)]
        return pa.record_batch([numbers, packets], _PACKETS)

    def unpack(batches: Batches, tally: Tally) -> Batches:
        packets = (packet for batch in batches for packet in batch.to_pylist())
        for _, same in itertools.groupby(packets, itemgetter("bucket")):
            parts = [pa.ipc.open_stream(packet["rows"]).read_next_batch() for packet in same]
            rows, checksum = distinct(pa.Table.from_batches(parts))
            tally.add("checksum", checksum)
            tally.add("repeated_rows", sum(map(len, parts)) - len(rows))
            if purged:
                rows = rows.filter(pc.invert(pc.is_in(rows["photo_id"], pa.array(purged))))
            tally.add("photos", rows["is_first"].true_count)
            tally.add("geotags", pc.and_(rows["is_first"], rows["lat"].is_valid()).true_count)
            yield rows

    def write(batches: Batches) -> Batches:
        with tallies.task("records") as tally:
            if segment := write_segment(root, "records", RECORDS, unpack(batches, tally)):
                yield pa.RecordBatch.from_pylist([asdict(segment)], _WRITTEN)

    packets = read_rows(job, metadata, tallies, _PACKETS, pack)
    together = packets.repartitionById(job.tasks, "bucket").sortWithinPartitions("bucket")
    segments = [Segment(*row) for row in map_batches(together, write, _WRITTEN).collect()]

    notes, tally = checked(metadata, tallies), tallies.total()
    table = Table(segments, digest(tally.counts["checksum"] % 2**64, purged))
    counts = {kind: tally.counts[kind] for kind in ("photos", "geotags")}
    sources = {item.table.name: tallies.total(item.table.name).counts["rows"] for item in metadata}
    return Ingested(table, counts, notes + tally.notes(), sources)


def _packed(rows: pa.RecordBatch) -> bytes:
    packet, options = (
        pa.BufferOutputStream(),
        pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False),
    )
    with pa.ipc.new_stream(packet, KEYED, options=options) as stream:
        stream.write_batch(rows)
    return packet.getvalue().to_pybytes()


def _bucket_count(job: Ingest, metadata: Sequence[Opened]) -> int:
    size = sum(
        file.size * (_COMPRESSION if suffix(file.uri) in {*COMPRESSED, ".parquet"} else 1)
        for item in metadata
        for file in item.table.files
    )
    frames = sum(item.frame is not None for item in metadata)
    per_task = math.ceil(size / _BUCKET_BYTES / job.tasks) + frames * _BUCKETS_PER_TASK_OF_A_FRAME
    return job.tasks * max(per_task, 1)


def read_places(job: Ingest, gazetteer: Opened, photos: Table) -> Ingested:
    """Stores the `GAZETTEER` table, and checks that it lies where the `photos` do."""
    tallies = Tallies(job.spark)
    order = "lat is null, size(aliases) desc nulls last, name, lat, lon, aliases"
    rows = read_rows(job, [gazetteer], tallies, GAZETTEER).repartition(job.tasks, "gazetteer_id")
    rows = rows.selectExpr("*", f"row_number() over (partition by gazetteer_id order by {order}) n")
    table = store(rows.where("n = 1"), job.root, "gazetteer", GAZETTEER)

    name, notes, tally = gazetteer.table.name, checked([gazetteer], tallies), tallies.total()
    tally.add("repeated_rows", tally.counts["rows"] - tally.counts["nameless_places"] - table.rows)
    notes += [f"{name}: {note}" for note in tally.notes()]
    notes += compare_areas(
        name, *(degree_cells(job.stream(stored, ["lat", "lon"])) for stored in (table, photos))
    )
    return Ingested(table, {"places": table.rows}, notes, {name: table.rows})
