"""Streams a public table to CSV, GeoJSON or GeoParquet.

`pa.array`, `pa.scalar` and `to_numpy` each import pandas, which would double the start-up time,
so this module makes its arrays from buffers.
"""

import json
import math
import os
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyarrow import fs

from sightmark import storage
from sightmark.database.snapshots import Snapshot
from sightmark.database.visible import public_schema, visible_batches
from sightmark.errors import InputError, SightmarkError

type Batches = Iterable[pa.RecordBatch]

_SUFFIXES = {
    ".csv": "csv",
    ".geojson": "geojson",
    ".json": "geojson",
    ".parquet": "geoparquet",
    ".geoparquet": "geoparquet",
}
_FORMULA = r"('*(?:\s*[=+@-]|[\t\r]))"  # leading quotes count, so the escape can be undone
_NEGATIVE_NUMBER = r"-\d+(?:\.\d+)?"
_WKB_POINT = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])


def export(
    snapshot: Snapshot,
    table: str,
    format: str | None = None,
    to: str | Path | None = None,
    include_hidden: bool = False,
) -> None:
    """Write a public table to a file, which appears whole or not at all, or to standard output.

    Without `format`, the file's suffix decides; standard output gets CSV.
    """
    schema, to = public_schema(table), None if to == "-" else to
    write = _writer(format, to)
    try:
        with _standard_output() if to is None else _file(storage.absolute(to)) as sink:
            if write is _write_geoparquet and sink.isatty():
                raise InputError("GeoParquet is binary. Give a file with --to, or use a pipe.")
            write(sink, schema, visible_batches(snapshot, table, include_hidden))
    except OSError as error:
        raise SightmarkError(f"Cannot export to {to or 'standard output'}: {error}") from error


def _writer(
    format: str | None, to: str | Path | None
) -> Callable[[BinaryIO, pa.Schema, Batches], None]:
    writers = {"csv": _write_csv, "geojson": _write_geojson, "geoparquet": _write_geoparquet}
    suffix = Path(to or "").suffix.lower()
    if format is None and suffix and suffix not in _SUFFIXES:
        raise InputError(
            f"Cannot tell the format from '{suffix}'. End the name in .csv, .geojson or .parquet, "
            "or give --format."
        )
    format = format or _SUFFIXES.get(suffix, "csv")
    if format not in writers:
        raise InputError(f"There is no format '{format}'. Choose from {', '.join(writers)}.")
    return writers[format]


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    sys.stdout.flush()
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _file(uri: str) -> Iterator[BinaryIO]:
    if not storage.is_local(uri):
        # Arrow completes an upload when its stream is dropped, so only a finished file is sent.
        with tempfile.NamedTemporaryFile() as spool:
            yield spool.file  # type: ignore[misc]
            spool.flush()
            system, path = storage.filesystem(uri)
            fs.copy_files(spool.name, path, destination_filesystem=system)
        return
    target = Path(uri)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file.")
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f"{storage.TEMPORARY_PREFIX}{uuid.uuid4().hex}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise InputError(
            f"Cannot write in {target.parent}: {error.strerror}. Choose another folder."
        ) from error
    try:
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_csv(sink: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    sink.write(f"{','.join(schema.names)}\n".encode())
    options = pyarrow.csv.WriteOptions(include_header=False)
    for batch in batches:
        cells = pa.RecordBatch.from_arrays(
            [_cells(column) for column in batch.columns], schema.names
        )
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(cells, text, options)
        sink.write(text.getvalue())


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return _as_text(column, start="^")
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    if pa.types.is_list(column.type):
        offsets = pa.py_buffer(np.array([0, 1], np.int32))
        semicolon = pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(b";")])[0]
        joined = pc.binary_join(column.cast(pa.list_(pa.string())), semicolon)
        if pa.types.is_string(column.type.value_type):
            return _as_text(joined, start="^|;")
        # A list of numbers may start with a minus sign, and is no number itself.
        return pc.replace_substring_regex(joined, r"(?s)^(.+)$", r"[\1]")
    return column


def _as_text(texts: pa.Array, start: str) -> pa.Array:
    """Put a quote before what a spreadsheet would run as a formula. `-12` is harmless."""
    quoted = pc.replace_substring_regex(texts, f"({start}){_FORMULA}", r"\1'\2")
    return pc.replace_substring_regex(quoted, f"^'({_NEGATIVE_NUMBER})$", r"\1")


def _points(batch: pa.RecordBatch) -> np.ndarray:
    """(n, 2) of longitude and latitude, NaN for none. A change lies where its POI last was."""
    points = np.full((batch.num_rows, 2), np.nan)
    for suffix in ("", "_before", "_after"):
        if f"lat{suffix}" in batch.schema.names:
            axes = [batch[f"{axis}{suffix}"].to_pylist() for axis in ("lon", "lat")]
            found = np.array(axes, dtype=float).T
            known = np.isfinite(found).all(axis=1)
            points[known] = found[known]
    return points


def _write_geojson(sink: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
    sink.write(b'{"type":"FeatureCollection","features":[')
    separator = "\n"
    for batch in batches:
        rows = zip(*map(_json_values, batch.columns), strict=True)
        for row, point in zip(rows, _points(batch).tolist(), strict=True):
            geometry = None if math.isnan(point[0]) else {"type": "Point", "coordinates": point}
            properties = dict(zip(schema.names, row, strict=True))
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            sink.write(f"{separator}{encode(feature)}".encode())
            separator = ",\n"
    sink.write(b"\n]}\n")


def _json_values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        return [moment and moment.isoformat() for moment in column.to_pylist()]
    if pa.types.is_floating(column.type):
        # Through text, a 32-bit 0.1 stays 0.1.
        values = column.cast(pa.string()).cast(pa.float64()).to_pylist()
        return [value if value is not None and math.isfinite(value) else None for value in values]
    return column.to_pylist()


def _write_geoparquet(sink: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    # Without a `crs`, the specification's default holds: WGS 84, longitude first.
    geometry = {"encoding": "WKB", "geometry_types": ["Point"]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    schema = schema.append(pa.field("geometry", pa.binary()))
    schema = schema.with_metadata({"geo": json.dumps(geo)})
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for batch in batches:
            if batch.num_rows:
                columns = [*batch.columns, _wkb(_points(batch))]
                writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))


def _wkb(points: np.ndarray) -> pa.Array:
    records = np.ones(len(points), _WKB_POINT)  # 1 means little-endian, and a point
    records["x"], records["y"] = points.T
    known = np.packbits(~np.isnan(points[:, 0]), bitorder="little")
    buffers = [pa.py_buffer(known), pa.py_buffer(records.tobytes())]
    return pa.Array.from_buffers(pa.binary(_WKB_POINT.itemsize), len(points), buffers).cast(
        pa.binary()
    )
