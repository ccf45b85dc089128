"""Cuts a text file into blocks of whole rows, so that tasks can share it and memory is bounded.

A cut is the first row start after a multiple of `BLOCK_BYTES`. It depends on the bytes alone, so
the task before a cut and the task after it agree without talking.
"""

import itertools
import lzma
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from sightmark.errors import InputError
from sightmark.sources.listing import suffix
from sightmark.sources.photos import open_file

BLOCK_BYTES = 8 << 20
BLOCKS_PER_PART = 4

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = frozenset({*_CODECS, ".xz", ".zip"})
_LINE_END = re.compile(rb"[\r\n]+")
_LINES_TRIED = 1000


class Part(NamedTuple):
    """A file's bytes from `start` to `stop`: one task's share of the rows."""

    uri: str
    start: int = 0
    stop: float = float("inf")


def split(uri: str, size: int) -> list[Part]:
    if suffix(uri) in COMPRESSED:
        return [Part(uri)]
    step = BLOCK_BYTES * BLOCKS_PER_PART
    return [Part(uri, start, start + step) for start in range(0, max(size, 1), step)]


def open_stream(uri: str) -> Any:
    """The file's bytes, decompressed as its extension says."""
    file, extension = open_file(uri), suffix(uri)
    if extension == ".xz":
        return lzma.LZMAFile(file)
    if extension == ".zip":
        archive = zipfile.ZipFile(file)
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not re.search(r"(?i)readme|__MACOSX", member.filename)
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError("The archive is encrypted, or is not of one table. Unpack it first.")
        return archive.open(members[0])
    return pa.CompressedInputStream(file, _CODECS[extension]) if extension in _CODECS else file


def blocks(
    part: Part, first_row: int, max_row_mb: float, rows: Sequence[re.Pattern[bytes]] = ()
) -> Iterator[bytes]:
    """Where cells may hold line breaks, `rows` are patterns for a row start, the surest first."""
    limit = int(max_row_mb * 1e6)
    with open_stream(part.uri) as stream:
        if part.start:
            stream.seek(part.start)
        buffer = stream.read(BLOCK_BYTES + limit)
        skip = _row_start(buffer, 0, limit, rows) if part.start else first_row
        for position in itertools.count(part.start + BLOCK_BYTES, BLOCK_BYTES):
            cut = _row_start(buffer, BLOCK_BYTES, limit, rows)
            block = buffer[skip:cut]
            _check_lines(block, limit)
            yield block
            if position >= part.stop or len(buffer) <= BLOCK_BYTES:
                return
            buffer, skip = buffer[BLOCK_BYTES:] + stream.read(BLOCK_BYTES), cut - BLOCK_BYTES


def _row_start(buffer: bytes, at: int, limit: int, rows: Sequence[re.Pattern[bytes]]) -> int:
    stop = min(at + limit, len(buffer))
    line_ends = itertools.islice(_LINE_END.finditer(buffer, at, stop), _LINES_TRIED)
    starts = [end.end() for end in line_ends]
    if not starts:
        if stop == at + limit:
            raise _too_long(limit)
        return stop
    near = [start for start in starts if start <= at + BLOCK_BYTES]  # cuts must not cross
    sure = (start for pattern in rows for start in near if pattern.match(buffer, start, stop))
    return next(sure, starts[0])


def _check_lines(block: bytes, limit: int) -> None:
    start = 0
    while len(block) - start > limit:
        end = max(block.rfind(mark, start, start + limit + 1) for mark in (b"\n", b"\r"))
        if end < 0:
            raise _too_long(limit)
        start = end + 1


def _too_long(limit: int) -> InputError:
    return InputError(
        f"A line is longer than {limit / 1e6:g} MB. If this is a table, raise max_row_mb."
    )
