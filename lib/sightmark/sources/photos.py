"""The bytes of photos, wherever they lie: in files, tar shards or Parquet shards.

A photo's address is a URI and a locator. The locator is empty for a plain file, else one of
`tar:OFFSET:SIZE`, `row:NUMBER:COLUMN` and, for a name that is not UTF-8, `raw:QUOTED_PATH`.
Numbers are padded, so that sorted addresses follow the order of the bytes in storage.
"""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import pyarrow as pa
lazy import pyarrow.parquet as pq

from sightmark import storage

PHOTOS_PER_BATCH = 16


def content_hash(data: bytes) -> int:
    """The first 8 bytes of the SHA-256, as a signed 64-bit number."""
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "big", signed=True)


def tar_locator(offset: int, size: int) -> str:
    return f"tar:{offset:014d}:{size}"


def row_locator(row: int, column: str) -> str:
    return f"row:{row:010d}:{column}"


def raw_locator(path: str) -> str:
    return f"raw:{quote(os.fsencode(path))}"


def load_photos(refs: Iterable[tuple[str, str | None]]) -> Iterator[bytes | OSError]:
    """For each (uri, locator), in order, the photo's bytes or the error that reading gave.

    Any order works. Sorted addresses open each shard once and read it forwards.
    """
    for uri, group in itertools.groupby(refs, key=lambda ref: ref[0]):
        reader = _Reader(uri)
        for _, locator in group:
            try:
                yield reader.read(locator or "")
            except (OSError, pa.ArrowException) as error:
                reader = _Reader(uri)
                yield error if isinstance(error, OSError) else OSError(f"{uri}: {error}")


def open_file(uri: str) -> pa.NativeFile:
    """The file, open for random access."""
    filesystem, path = storage.filesystem(uri)
    return filesystem.open_input_file(path)


def open_parquet(uri: str) -> Any:
    """A `ParquetFile` that streams, instead of holding a whole row group."""
    return pq.ParquetFile(open_file(uri), buffer_size=1 << 20, pre_buffer=False)


def cell_bytes(cell: bytes | dict[str, Any] | None) -> bytes:
    """The photo in a Parquet cell, which Hugging Face's datasets wrap with its path."""
    return (cell["bytes"] if isinstance(cell, dict) else cell) or b""


class _Reader:
    """Reads from one URI, and keeps its place in it."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._file: Any = None
        self._cells: Iterator[pa.Scalar] = iter(())
        self._ahead = range(0)  # the rows that `_cells` has yet to give

    def read(self, locator: str) -> bytes:
        kind, _, place = locator.partition(":")
        if not kind:
            return storage.read_bytes(self._uri)
        if kind == "raw":
            return Path(os.fsdecode(unquote_to_bytes(place))).read_bytes()
        number, _, detail = place.partition(":")
        if kind == "tar":
            self._file = self._file or open_file(self._uri)
            return self._file.read_at(int(detail), int(number))
        return self._row(int(number), detail)

    def _row(self, row: int, column: str) -> bytes:
        if row not in self._ahead:
            self._enter_row_group(row, column)
        skipped = row - self._ahead.start
        self._ahead = self._ahead[skipped + 1 :]
        return cell_bytes(next(itertools.islice(self._cells, skipped, None)).as_py())

    def _enter_row_group(self, row: int, column: str) -> None:
        self._file = self._file or open_parquet(self._uri)
        first = 0
        for group in range(self._file.num_row_groups):
            self._ahead = range(first, first + self._file.metadata.row_group(group).num_rows)
            if row in self._ahead and column in self._file.schema_arrow.names:
                batches = self._file.iter_batches(
                    PHOTOS_PER_BATCH, [group], [column], use_threads=False
                )
                self._cells = (cell for batch in batches for cell in batch.column(0))
                return
            first = self._ahead.stop
        raise OSError(f"{self._uri} no longer has row {row} of column {column}")
