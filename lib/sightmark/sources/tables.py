"""Any table that a user brings, as batches of cells under normalized column names."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from sightmark.errors import InputError
from sightmark.sources import blocks, columns, delimited, documents, values
from sightmark.sources.blocks import Part
from sightmark.sources.columns import TableOptions
from sightmark.sources.listing import Entry, find_source, suffix, walk
from sightmark.sources.photos import open_parquet
from sightmark.sources.tally import Tally

_HEAD_BYTES = 256 << 10
_PARQUET_BATCH_ROWS = 50_000
_DELIMITED = frozenset({".csv", ".tsv", ".tab"})
_JSON_LINES = frozenset({".jsonl", ".ndjson", ".geojsonl", ".geojsons", ".geojsonseq"})
_TABLES = _DELIMITED | _JSON_LINES | {".json", ".geojson", ".xml", ".parquet", ".geoparquet"}
_OTHER_FORMATS = {
    b"PK\3\4": "a spreadsheet's own file or an archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet's own file",
    b"SQLite": "an SQLite database",
    b"\xff\xd8\xff": "a photo",
    b"\x89PNG": "a photo",
    b"\x1f\x8b": "compressed, but its name does not end in .gz",
}


def read_table(
    uri: str | Path, expected: Iterable[str] = (), options: TableOptions | None = None
) -> Iterator[pa.RecordBatch]:
    """A small table in which every row matters, as trimmed text; empty cells are null.

    `expected` names some of its columns, which tells the header from a title above it.
    """
    names = columns.known(columns.METADATA, columns.GAZETTEER, {"": list(expected)})
    tally = Tally()
    for entry in table_files(uri):
        for batch in read_part(Part(entry.uri), names, options or TableOptions(), tally):
            if tally.counts["bad_rows"]:
                break
            yield pa.record_batch(list(map(values.texts, batch.columns)), batch.schema.names)
        if tally.counts["bad_rows"]:
            raise unreadable_rows(entry.uri, tally)


def table_files(location: str | Path) -> list[Entry]:
    """The file; or a folder's or a glob's tables, which count as one."""
    source, tally = find_source(location), Tally()
    entries = sorted(
        entry
        for entry in walk(source, tally)
        if source.file
        or (
            not entry.relative_path.rpartition("/")[2].startswith((".", "_"))
            and (source.pattern or _format_suffix(entry.uri) in _TABLES)
        )
    )
    if tally.counts["unlisted_folders"]:
        raise InputError(
            f"Cannot list {tally.examples['unlisted_folders']}. Check its permissions."
        )
    if not entries:
        raise InputError(f"{location} holds no CSV, TSV, Parquet, JSON or XML file. Name the file.")
    return entries


def read_part(
    part: Part,
    expected: frozenset[str],
    options: TableOptions,
    tally: Tally,
    every_column: bool = True,
) -> Iterator[pa.RecordBatch]:
    """The part's rows. Without `every_column`, Parquet reads only the `expected` ones."""
    with blamed_on(part.uri):
        with blocks.open_stream(part.uri) as stream:
            head = stream.read(_HEAD_BYTES)
        extension = _format_suffix(part.uri)
        text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        for magic, what in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise InputError(f"This is {what}. Give a CSV, TSV, Parquet, JSON or XML table.")
        if not text:
            return
        if head.startswith(b"PAR1"):
            yield from _read_parquet(part, None if every_column else expected)
        elif extension == ".xml" or (extension not in _DELIMITED and text.startswith(b"<")):
            if not part.start:
                yield from documents.read_xml(part.uri, options.max_document_mb)
        else:
            delimited.check_encoding(head)
            is_json = "json" in extension or re.match(rb"[{\x1e]|\[\s*[{\]]|jsonFlickrApi", text)
            if extension in _DELIMITED or not is_json:
                yield from delimited.read_delimited(part, head, expected, options.max_row_mb, tally)
            elif (extension in _JSON_LINES and text[:1] != b"[") or documents.is_json_lines(text):
                yield from documents.read_json_lines(part, options.max_row_mb, tally)
            elif not part.start:
                yield from documents.read_json(part.uri, options.max_document_mb, tally)


def flattened(batch: pa.RecordBatch) -> pa.RecordBatch:
    """With normalized names, and a struct's fields as columns such as `names_primary`."""
    table = pa.table(batch)
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    names = list(map(columns.normalize, table.column_names))
    return pa.record_batch([column.combine_chunks() for column in table.columns], names)


def unreadable_rows(name: str, tally: Tally) -> InputError:
    return InputError(
        f"{name}: {tally.counts['bad_rows']:,} rows cannot be read, such as "
        f"{tally.examples['bad_rows']!r}. In a CSV file each row needs as many cells as the "
        "header, with quotes around a cell that holds the separator or a decimal comma; in JSON "
        "Lines, each line is one object."
    )


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Puts the table's name before a message, and makes one of a failure to read it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (
        OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile,
        pa.ArrowInvalid, pa.ArrowNotImplementedError,
    ) as error:  # fmt: skip
        raise InputError(
            f"{name} cannot be read: {error}. Check that it is whole, and its permissions."
        ) from None


def _format_suffix(uri: str) -> str:
    return suffix(uri.rpartition(".")[0] if suffix(uri) in blocks.COMPRESSED else uri)


def _read_parquet(part: Part, expected: frozenset[str] | None) -> Iterator[pa.RecordBatch]:
    file = open_parquet(part.uri)
    groups = [
        group
        for group in range(file.num_row_groups)
        if part.start <= file.metadata.row_group(group).column(0).data_page_offset < part.stop
    ]
    leaves = [file.schema.column(i) for i in range(len(file.schema))]
    wanted = {
        path
        for leaf in leaves
        for path in [re.sub(r"\.(list|key_value|array|bag)\b.*", "", leaf.path)]
        if expected is None or columns.squash(path) in expected
        if leaf.logical_type.type == "STRING" or path not in columns.PHOTO_BYTES
    }
    # With no known column, all are read, so that the message can list them.
    chosen = sorted(wanted) if expected and wanted else None
    if not file.metadata.num_rows:
        yield flattened(pa.RecordBatch.from_pylist([], file.schema_arrow))
    elif groups:
        yield from map(
            flattened, file.iter_batches(_PARQUET_BATCH_ROWS, groups, chosen, use_threads=False)
        )
