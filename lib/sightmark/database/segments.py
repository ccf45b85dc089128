"""Segments: the immutable Parquet files that snapshots share."""

import itertools
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy from pyarrow import dataset

from sightmark import storage
from sightmark.errors import SightmarkError

DATA = "data"
_ROW_GROUP_BYTES = 8 << 20  # also what a reader holds at once
_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Segment:
    path: str
    """Relative to the database's root."""
    rows: int
    bytes: int


def write_segment(
    root: str, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> Segment | None:
    """Streams rows into a file with a name of its own; None if there are no rows.

    What a failed or repeated task leaves is named by no manifest, and is collected later.
    """
    groups = gathered((b.select(schema.names).cast(schema) for b in batches), _ROW_GROUP_BYTES)
    first = next(groups, None)
    if first is None:
        return None
    path, rows = f"{DATA}/{table}/{uuid.uuid4().hex}.parquet", 0
    with storage.open_output(storage.join(root, path)) as stream:
        with pq.ParquetWriter(stream, schema, **_encodings(schema)) as writer:
            for group in itertools.chain([first], groups):
                writer.write_table(group)
                rows += group.num_rows
        size = stream.tell()
    return Segment(path, rows, size)


def read_segment(
    root: str,
    segment: Segment,
    columns: Sequence[str] | None = None,
    filter: Any = None,
) -> Iterator[pa.RecordBatch]:
    """The rows, a row group at a time. `filter`, an Arrow expression, may use any column."""
    names = None if columns is None else list(columns)
    with _open(root, segment) as stream:
        if filter is None:
            file = pq.ParquetFile(stream)
            for group in range(file.num_row_groups):
                yield from file.read_row_group(group, names, use_threads=False).to_batches(
                    _BATCH_ROWS
                )
        else:
            for part in dataset.ParquetFileFormat().make_fragment(stream).split_by_row_group():
                # Counting reads only the filter's columns, and may spare the large ones.
                if part.count_rows(filter=filter, use_threads=False):
                    rows = part.to_table(columns=names, filter=filter, use_threads=False)
                    yield from (batch for batch in rows.to_batches(_BATCH_ROWS) if batch.num_rows)


def segment_schema(root: str, segment: Segment) -> pa.Schema:
    with _open(root, segment) as stream:
        return pq.read_schema(stream)


def _open(root: str, segment: Segment) -> pa.NativeFile:
    system, path = storage.filesystem(storage.join(root, segment.path))
    try:
        return system.open_input_file(path)
    except FileNotFoundError as error:
        raise SightmarkError(
            f"{segment.path} is missing from {root}. If its snapshot expired or was purged while "
            "it was being read, try again; otherwise restore the file, or roll back."
        ) from error


def gathered(batches: Iterable[pa.RecordBatch], size_bytes: int) -> Iterator[pa.Table]:
    """The rows, in tables of about this size."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        step = max(1, batch.num_rows * (size_bytes // 4) // max(1, batch.nbytes))
        for start in range(0, batch.num_rows, step):
            held.append(batch.slice(start, step))
            held_bytes += held[-1].nbytes
            if held_bytes >= size_bytes:
                yield pa.Table.from_batches(held)
                held, held_bytes = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _encodings(schema: pa.Schema) -> dict[str, Any]:
    """Binary columns (features, JPEGs) don't compress, repeat or sort, so they are left raw."""
    encoded = [path for field in schema for path in _encoded_leaves(field.name, field.type)]
    return {
        "compression": dict.fromkeys(encoded, "zstd"),
        "use_dictionary": encoded,
        "dictionary_pagesize_limit": 16 << 10,  # gives up early on ids and positions
        "write_statistics": False,  # rows are in no order, so ranges would skip nothing
        # The writer ends a page only between such batches.
        "write_batch_size": 64 if pa.binary() in schema.types else 1024,
    }


def _encoded_leaves(path: str, kind: pa.DataType) -> Iterator[str]:
    if pa.types.is_list(kind):
        yield from _encoded_leaves(f"{path}.list.element", kind.value_type)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from _encoded_leaves(f"{path}.{field.name}", field.type)
    elif not pa.types.is_binary(kind):
        yield path
