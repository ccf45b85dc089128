"""CSV and TSV as spreadsheets save them, and the headerless tables of YFCC100M and GeoNames.

Arrow parses each block that is well-formed. A block with a faulty row goes through Python's `csv`
instead, which can go back a line, so that a stray quote costs one row and not those after it.
"""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sightmark.errors import InputError
from sightmark.geo.tables import columns_of
from sightmark.sources import values
from sightmark.sources.blocks import Part, blocks
from sightmark.sources.columns import MAX_COLUMNS, normalize, squash
from sightmark.sources.tally import Tally

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 100
_MAX_LINES_PER_ROW = 500  # in a faulty block, where each open quote makes the parser look ahead
_TOTALS = r"(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt):?\s*$"
_UNIT = r"(?i)^\s*[\[(]?(°[NE]?|deg(rees?)?|mm?|km|kg|s|%|-)[\])]?\s*$"
_YFCC = (
    "photo_id user_nsid user_nickname date_taken date_uploaded device title description user_tags "
    "machine_tags longitude latitude accuracy page_url download_url license_name license_url "
    "server farm secret original_secret extension is_video"
)
_GEONAMES = (
    "geonameid name asciiname alternatenames latitude longitude feature_class feature_code "
    "country_code cc2 admin1 admin2 admin3 admin4 population elevation dem timezone modified"
)
_HEADERLESS = {
    19: _GEONAMES.split(),
    23: _YFCC.split(),
    25: ["line", "photo_id", "hash", *_YFCC.split()[1:]],
}


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    names: list[str]
    header: list[str] | None
    """The names as they are written; None for the headerless tables, which quote nothing."""
    first_row: int
    """In bytes."""

    def row_pattern(self) -> str:
        """A well-formed row, for Python's `re` and for Arrow's RE2 alike."""
        mark = f"[{self.delimiter}]"
        cell = f'(?:"[^"]*(?:""[^"]*)*"|[^"\\r\\n{self.delimiter}]*)'
        return f"{cell}(?:{mark}{cell})*"


def read_delimited(
    part: Part, head: bytes, expected: frozenset[str], max_row_mb: float, tally: Tally
) -> Iterator[pa.RecordBatch]:
    """The part's rows, as text. The header is the row of `head` with most `expected` names."""
    dialect = _find_dialect(head, expected)
    # From inside a quoted cell, the text ahead does not read as rows of the table's width.
    cell = f'(?: *+"(?:[^"]++|"")*+"|[^"\\r\\n{dialect.delimiter}]*+)'
    row = f"{cell}(?:[{dialect.delimiter}]{cell}){{{len(dialect.names) - 1}}}"
    rows = [
        re.compile(f"(?:{row}(?:[\\r\\n]++|\\Z)|\\Z){{{count}}}".encode())
        for count in ((32, 4) if dialect.header else ())
    ]
    for block in blocks(part, dialect.first_row, max_row_mb, rows):
        batch = _parse_well_formed(block, dialect) or _parse_by_line(block, dialect, tally)
        batch = _data_rows(batch, dialect.header or dialect.names, tally)
        if not dialect.header:
            is_numbered = pc.ascii_is_decimal(batch.column(0))
            odd = values.first(batch.column(0), pc.invert(is_numbered))
            tally.add("bad_rows", is_numbered.false_count, odd)
            batch = batch.filter(is_numbered)
            batch = (
                _from_yfcc(batch, tally) if "is_video" in dialect.names else _from_geonames(batch)
            )
        yield batch


def _find_dialect(head: bytes, expected: frozenset[str]) -> _Dialect:
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    lines = head[start:].splitlines(keepends=True)[:_HEADER_SEARCH_LINES]
    text = [line.decode(errors="ignore") for line in lines]
    candidates = []
    for number, delimiter in itertools.product(range(len(lines)), _DELIMITERS):
        header, used = _row_at(text, number, delimiter, strict=False)
        # A row of data may hold a word such as "title", but a header holds no decimals.
        is_data = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in header)
        known = 0 if is_data else len(expected.intersection(map(squash, header)))
        rank = (known, not is_data and sum(map(bool, header)) > 1, -number, len(header))
        candidates.append((rank, delimiter, header, number + used))
    (known, *_), delimiter, header, stop = max(candidates, key=lambda candidate: candidate[0])
    if known < 2 and (names := next(filter(None, map(_headerless_names, text)), None)):
        return _Dialect("\t", names, None, start)
    if not known and any(re.search(r"\d[.,]\d", cell) for cell in header):
        raise InputError(
            "No row of column names was found. Add one, such as `photo_id,lat,lon`; only YFCC100M "
            "and GeoNames files, unedited, need none."
        )
    if len(header) > MAX_COLUMNS:
        raise InputError(f"The table has over {MAX_COLUMNS:,} columns. Leave out those not needed.")
    names = [normalize(name) or f"column_{i + 1}" for i, name in enumerate(header)]
    return _Dialect(delimiter, names, header, start + sum(map(len, lines[:stop])))


def _headerless_names(line: str) -> list[str] | None:
    cells = line.rstrip().split("\t")
    if len(cells) not in _HEADERLESS or not cells[0].isdecimal():
        return None
    fits = re.fullmatch(r"-?[\d.]+", cells[4]) if len(cells) == 19 else "@N" in line
    return _HEADERLESS[len(cells)] if fits else None


def _parse_well_formed(block: bytes, dialect: _Dialect) -> pa.RecordBatch | None:
    if dialect.header and b'"' in block:
        row = dialect.row_pattern()
        if not pc.match_substring_regex(pa.array([block]), f"^(?:{row}[\\r\\n])*{row}$")[0].as_py():
            return None
    positions = [str(i) for i in range(len(dialect.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(block) + 1, column_names=positions
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char='"' if dialect.header else False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return pa.record_batch([column.combine_chunks() for column in table.columns], dialect.names)


def _parse_by_line(block: bytes, dialect: _Dialect, tally: Tally) -> pa.RecordBatch:
    lines = io.StringIO(block.decode(errors="replace"), newline="").readlines()
    width, rows, number = len(dialect.names), [], 0
    csv.field_size_limit(max(csv.field_size_limit(), len(block)))
    while number < len(lines):
        line = lines[number].rstrip("\r\n")
        if not line.strip():
            number += 1
            continue
        row, used = _row_at(lines, number, dialect.delimiter) if dialect.header else ([], 1)
        if len(row) < width or any(row[width:]):
            row, used = line.split(dialect.delimiter), 1  # its quotes may be plain text
        number += used
        if len(row) >= width and not any(row[width:]):
            rows.append(row[:width])
            tally.add("bad_text", "\ufffd" in line, line)
        elif line.strip().strip(dialect.delimiter):
            tally.add("bad_rows", example=line)
    columns = list(zip(*rows, strict=True)) or [()] * width
    return pa.record_batch([pa.array(column, pa.string()) for column in columns], dialect.names)


def _row_at(
    lines: list[str], number: int, delimiter: str, strict: bool = True
) -> tuple[list[str], int]:
    """The row that starts at this line, and how many lines it takes. Empty if it is malformed."""
    ahead = (lines[i] for i in range(number, min(number + _MAX_LINES_PER_ROW, len(lines))))
    reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 1


def _data_rows(batch: pa.RecordBatch, header: list[str], tally: Tally) -> pa.RecordBatch:
    """Without blank rows, repeats of the header, units below it and totals at the end."""
    blank = repeat = pa.repeat(True, len(batch))
    for column, name in zip(batch.columns, header, strict=True):
        if not blank.true_count and not repeat.true_count:
            break
        cells = pc.utf8_trim(column, " \t\ufeff")
        blank = pc.and_(blank, pc.equal(cells, ""))
        repeat = pc.and_(repeat, pc.equal(cells, name.strip()))
    tally.add("summary_rows", repeat.true_count)
    if blank.true_count or repeat.true_count:
        batch = batch.filter(pc.invert(pc.or_(blank, repeat)))

    def filled(row: int) -> list[str]:
        return [text for column in batch.columns if (text := column[row].as_py().strip())]

    if len(batch) and re.match(_TOTALS, (filled(-1) or [""])[0]):
        tally.add("summary_rows", example=" ".join(filled(-1)))
        batch = batch.slice(0, len(batch) - 1)
    if len(batch) and all(re.match(_UNIT, text) for text in filled(0)):
        tally.add("summary_rows", example=" ".join(filled(0)))
        batch = batch.slice(1)
    return batch


def _from_yfcc(batch: pa.RecordBatch, tally: Tally) -> pa.RecordBatch:
    is_video = pc.equal(batch["is_video"], "1")
    tally.add("videos", is_video.true_count)
    batch = batch.filter(pc.invert(is_video))
    columns = columns_of(batch)
    columns["user_tags"] = _items(columns["user_tags"])  # first: a tag may hold an encoded comma
    for name in ("user_nickname", "title", "user_tags"):
        spaced = pc.replace_substring(columns[name], "+", " ")
        columns[name] = values.replaced(spaced, pc.match_substring(spaced, "%"), spaced, unquote)
    return pa.record_batch(columns)


def _from_geonames(batch: pa.RecordBatch) -> pa.RecordBatch:
    position = batch.schema.get_field_index("alternatenames")
    return batch.set_column(position, "alternatenames", _items(batch.column(position)))


def _items(cells: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(
        "", pc.replace_substring(cells, ",", values.ITEM), values.ITEM
    )


def check_encoding(head: bytes) -> None:
    try:
        codecs.utf_8_decode(head, "strict", False)
    except UnicodeDecodeError as error:
        line = head.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} is not UTF-8 text. Save the table with the encoding UTF-8 (in a "
            'spreadsheet, as "CSV UTF-8").'
        ) from None
