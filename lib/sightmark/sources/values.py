"""Cells to ids, numbers, dates and lists, a column at a time.

The usual spellings are read by Arrow's kernels; only the others pass through Python.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
lazy from dateutil import parser

from sightmark.errors import InputError

ITEM = "\x1f"
"""Starts each item of a list that is held as text."""

_NOTHING = r"(?i)^(n/?a|nan|nat|null|none|\\N|-+|0000[-:]00[-:]00.*)$"
_PLAIN_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_DEGREES = re.compile(
    r"([-+(NSEW]?) ?(\d+\.?\d*) ?(?:°|deg|o|mm|(?= )|(?=[-)NSEW]?$)) ?"
    r"(?:(\d+\.?\d*) ?['′’]? ?)?(?:(\d+\.?\d*) ?(?:\"|''|′′|”)? ?)?([-)NSEW]?)"
)
_ISO_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)?)?$"
_SLASHED_DATE = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d)\b")


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as strings, unchanged; a list's items each follow an `ITEM`."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return as_text(cells.dictionary_decode())
    if pa.types.is_map(kind):
        return as_text(
            pa.array([pairs and [value for _, value in pairs] for pairs in cells.to_pylist()])
        )
    if pa.types.is_nested(kind):
        if pa.types.is_nested(getattr(kind, "value_type", kind)):
            return pa.nulls(len(cells), pa.string())
        lists = cells.cast(pa.list_(kind.value_type))
        lists = pa.ListArray.from_arrays(lists.offsets, as_text(lists.values).fill_null(""))
        return pc.binary_join_element_wise("", pc.binary_join(lists, ITEM), ITEM)
    if is_bytes(kind):  # as older writers of Parquet store text
        return pa.array([b and b.decode(errors="replace") for b in cells.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType):  # such as a UUID
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    return cells.cast(pa.string())


def is_bytes(kind: pa.DataType) -> bool:
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def texts(cells: pa.Array) -> pa.Array:
    """Trimmed, with composed accents, plain spaces and no NUL; null where empty."""
    cells = pc.utf8_trim_whitespace(substituted(as_text(cells), "\0", ""))
    if not _all_bytes(cells).isascii():
        foreign = pc.invert(pc.string_is_ascii(cells)).fill_null(False)
        composed = pc.utf8_normalize(substituted(cells.filter(foreign), "\xa0", " "), "NFC")
        cells = pc.replace_with_mask(cells, foreign, composed)
    return keep(cells, pc.not_equal(cells, ""))


def substituted(cells: pa.Array, old: str, new: str) -> pa.Array:
    """Looks first, which is far quicker: most columns hold no `old` at all."""
    return pc.replace_substring(cells, old, new) if old.encode() in _all_bytes(cells) else cells


def _all_bytes(cells: pa.Array) -> bytes:
    """The cells' text end to end, perhaps with more around it."""
    return bytes(cells.buffers()[2] or b"")


def ids(cells: pa.Array, column: str) -> pa.Array:
    """Exact text. Refuses ids whose digits a spreadsheet or a float has already lost."""
    if pa.types.is_floating(cells.type):
        cells = keep(cells, pc.is_finite(cells))
        exact = 2.0 ** (53 if cells.type == pa.float64() else 24)
        rounded = pc.greater(pc.abs(cells), exact)
        if pc.all(pc.equal(pc.floor(cells), cells)).as_py() and not pc.any(rounded).as_py():
            cells = cells.cast(pa.int64())
        cells = texts(cells)
    else:
        cells = texts(cells)
        if _all_bytes(cells).isalnum():
            return cells
        rounded = pc.match_substring_regex(cells, r"^\d([.,]\d+)?[eE]\+\d+$")
        if pc.any(pc.ends_with(cells, ".0")).as_py():  # pandas writes so a column that has gaps
            cells = pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
    if pc.any(rounded).as_py():
        raise InputError(
            f"Column {column!r} holds {first(cells, rounded)}: an id that was saved as a number "
            "and has lost digits. Export the column again, as text."
        )
    return cells


def numbers(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The values, and which cells held something else. Decimal commas and 51°3'N are read."""
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        values = cells.cast(pa.float64(), safe=False)
        return keep(values, pc.is_finite(values)), pc.is_inf(values).fill_null(False)
    cells = substituted(pc.utf8_trim_whitespace(as_text(cells)), ",", ".")
    plain = keep(cells, pc.match_substring_regex(cells, _PLAIN_NUMBER))
    return _with_the_rest(plain.cast(pa.float64()), cells, _number)


def times(cells: pa.Array, day_first: bool | None) -> tuple[pa.Array, pa.Array]:
    """The wall-clock times, to the second, and which cells held something else."""
    if pa.types.is_timestamp(cells.type):
        cells = pc.local_timestamp(cells).cast(pa.timestamp("s"), safe=False)
    cells = pc.utf8_trim_whitespace(as_text(cells))
    iso = keep(cells, pc.match_substring_regex(cells, _ISO_DATE))
    day = pc.utf8_slice_codeunits(iso, 0, 10)
    clock = pc.if_else(pc.equal(day, iso), "00:00:00", pc.utf8_slice_codeunits(iso, 11, 19))
    joined = pc.binary_join_element_wise(day, clock, " ")
    values = pc.strptime(joined, "%Y-%m-%d %H:%M:%S", "us", error_is_null=True)
    values = keep(values, pc.greater(pc.year(values), 1))
    return _with_the_rest(values, cells, lambda text: parse_time(text, day_first))


def parse_time(text: str, day_first: bool | None = None) -> datetime | None:
    """A date as EXIF, Unix, a spreadsheet or a person writes it."""
    try:
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            seconds = round(float(text.replace(",", ".")) * 86400)
            return datetime(1899, 12, 30) + timedelta(seconds=seconds)
        if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{12,13}", text):
            seconds = int(text[:-3]) if text[:12].isdigit() and len(text) > 11 else int(float(text))
            return datetime(1970, 1, 1) + timedelta(seconds=seconds)
        if slashed := _SLASHED_DATE.match(text):
            day_first = day_first if day_first is not None else _order_shown(slashed)
            if day_first is None and int(slashed[1]) != int(slashed[2]):
                return None
        else:
            day_first = bool(re.match(r"\d\d?\.", text))
        text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text[:64])
        # What the text leaves out comes from the default; year 1 shows that the year was left out.
        time = parser.parse(text, default=datetime.min, dayfirst=bool(day_first), ignoretz=True)
    except ValueError, ArithmeticError:
        return None
    return time.replace(microsecond=0) if time.year > 1 else None


def infer_day_first(cells: pa.Array, column: str) -> bool | None:
    """The order that dates such as 31/01/2024 show; None if the column has none of that form."""
    dates = [m for text in texts(cells).to_pylist() if (m := _SLASHED_DATE.match(text or ""))]
    orders = {_order_shown(date) for date in dates} - {None}
    unclear = [date[0] for date in dates if int(date[1]) != int(date[2])]
    if len(orders) != 1 and unclear:
        raise InputError(
            f"Column {column!r} holds dates such as {unclear[0]}, and does not show whether the "
            "day or the month comes first. Set day_first to true or false, or write 2024-01-31."
        )
    return orders.pop() if orders else None


def lists(cells: pa.Array, separators: Sequence[str]) -> pa.Array:
    """Lists of trimmed items, split at any of the separators; null where there is none."""
    raw = as_text(cells)
    cells = texts(raw)
    # A list as JSON or pandas prints it.
    printed = pc.match_substring_regex(cells, r"^\[(\s*['\"].*['\"]\s*)?\]$")
    split = cells
    for separator in separators:
        split = substituted(split, separator, ITEM)
    if pc.any(printed).as_py():
        marks = r"^\[\s*['\"]?|['\"]?\s*\]$|['\"],?\s*['\"]"
        split = pc.if_else(printed, pc.replace_substring_regex(cells, marks, ITEM), split)
    if (is_list := pc.starts_with(raw, ITEM)).true_count:
        split = pc.if_else(is_list, cells, split)
    parts = pc.split_pattern(split.fill_null(""), ITEM)
    items = pc.utf8_trim_whitespace(parts.values)
    if b"#" in _all_bytes(items):
        items = pc.utf8_ltrim(items, "#")
    filled = pc.not_equal(items, "")
    before = pa.concat_arrays([pa.array([0], pa.int32()), filled.cast(pa.int32())])
    result = pa.ListArray.from_arrays(
        pc.cumulative_sum(before).take(parts.offsets), items.filter(filled)
    )
    return keep(result, pc.greater(pc.list_value_length(result), 0))


def infer_separators(cells: pa.Array) -> list[str]:
    """What parts a column's tags: the mark in a quarter or more of its lists, else spaces."""
    cells = texts(cells)
    several = pc.match_substring_regex(cells, r"[\s;,|]").true_count
    count, mark = max((pc.match_substring(cells, mark).true_count, mark) for mark in ",;|")
    return [mark] if count and 4 * count >= several else [" ", "\t", "\n", "\u3000"]


def keep(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """The cells, null where the mask is not true."""
    if mask.true_count == len(cells):
        return cells
    return pc.if_else(mask, cells, pa.scalar(None, cells.type))


def first(cells: pa.Array, mask: pa.Array) -> str | None:
    """The text of the first cell where the mask is true, or None."""
    position = pc.index(mask, True).as_py()
    return as_text(cells.slice(position, 1))[0].as_py() if position >= 0 else None


def replaced(values: pa.Array, mask: pa.Array, cells: pa.Array, read: Callable) -> pa.Array:
    """The values, with `read` of the cell where the mask is true; once for each distinct cell."""
    mask = mask.fill_null(False)
    distinct = cells.filter(mask).dictionary_encode()
    results = pa.array([read(text) for text in distinct.dictionary.to_pylist()], values.type)
    return pc.replace_with_mask(values, mask, results.take(distinct.indices))


def _with_the_rest(values: pa.Array, cells: pa.Array, read: Callable) -> tuple[pa.Array, pa.Array]:
    rest = pc.and_(values.is_null(), pc.not_equal(cells, "")).fill_null(False)
    if rest.true_count:
        rest = pc.and_not(rest, pc.match_substring_regex(cells, _NOTHING)).fill_null(False)
        values = replaced(values, rest, cells, read)
    return values, pc.and_(rest, values.is_null())


def _number(text: str) -> float | None:
    match = _DEGREES.fullmatch(unicodedata.normalize("NFKC", text[:64]).replace("−", "-"))
    if not match:
        return None
    before, degrees, minutes, seconds, after = match.groups(default="0")
    if max(float(minutes), float(seconds)) >= 60 or (match[3] and "." in degrees):
        return None
    value = float(degrees) + float(minutes) / 60 + float(seconds) / 3600
    return -value if {before, after} & set("-(SW") else value


def _order_shown(date: re.Match[str]) -> bool | None:
    early, late = int(date[1]) > 12, int(date[2]) > 12
    return early if early != late else None
