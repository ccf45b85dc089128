"""Records in JSON, JSON Lines, GeoJSON and XML, with Flickr's and MediaEval's wrappings.

Nested fields get joined names, as in `location_latitude`. Numbers stay as they are written.
"""

import codecs
import functools
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import pyarrow as pa
from defusedxml import DefusedXmlException, ElementTree

from sightmark.errors import InputError
from sightmark.sources.blocks import Part, blocks, open_stream
from sightmark.sources.columns import MAX_COLUMNS, normalize
from sightmark.sources.tally import Tally
from sightmark.sources.values import ITEM

type Record = dict[str, str]

_RECORDS_PER_BATCH = 5_000
_MAX_NESTING = 100
_MAX_DEPTH = 4
_WRAPPERS = ("features", "photos", "photoset", "photo", "items", "results", "records", "data")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_column_name = functools.lru_cache(4096)(normalize)


def is_json_lines(head: bytes) -> bool:
    """Whether the first line is an object by itself, and more follow."""
    line, _, rest = head.strip().partition(b"\n")
    return bool(rest) and line.rstrip().endswith(b"}") and rest.lstrip()[:1] == b"{"


def read_json_lines(part: Part, max_row_mb: float, tally: Tally) -> Iterator[pa.RecordBatch]:
    def records() -> Iterator[Record]:
        for block in blocks(part, 0, max_row_mb):
            for line in filter(bytes.strip, block.splitlines()):
                try:
                    value = parse_json(line.rstrip(b", "))
                except ValueError:
                    tally.add("bad_rows", example=line[:200].decode(errors="replace"))
                else:
                    yield from _unwrapped(value, tally)

    return to_batches(records())


def read_json(uri: str, max_document_mb: float, tally: Tally) -> Iterator[pa.RecordBatch]:
    data = _whole(uri, max_document_mb).removeprefix(codecs.BOM_UTF8).strip()
    if data.startswith(b"jsonFlickrApi("):
        data = data.removeprefix(b"jsonFlickrApi(").rstrip(b");")
    try:
        document = parse_json(data)
    except ValueError as error:
        raise InputError(
            f"This is not valid JSON: {error}. Repair it or export it again."
        ) from None
    return to_batches(_unwrapped(document, tally))


def read_xml(uri: str, max_document_mb: float) -> Iterator[pa.RecordBatch]:
    """One record for each `photo` element."""

    def records() -> Iterator[Record]:
        shared: Record = {}
        depth = 0
        data = io.BytesIO(_whole(uri, max_document_mb).lstrip())
        for event, element in ElementTree.iterparse(data, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > _MAX_NESTING:
                raise InputError(
                    f"The XML is nested over {_MAX_NESTING} deep. Is it photo metadata?"
                )
            if event == "start" and (monument := element.get("monument")):
                shared = {"monument": monument, "place": monument}
            elif event == "end" and _tag(element) == "photo":
                yield shared | flatten(_as_json(element))
                element.clear()
            elif event == "end" and _tag(element) == "err":
                raise _flickr_failure(element.get("msg"))

    try:
        yield from to_batches(records())
    except DefusedXmlException:
        raise InputError(
            "The XML declares entities, which are never expanded. Remove its DOCTYPE."
        ) from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"This is not valid XML: {error}. Repair it or export it again.") from None


def parse_json(data: bytes) -> Any:
    try:
        return _DECODER.decode(data.decode("utf-8-sig").lstrip("\x1e"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def flatten(fields: dict[str, Any], prefix: str = "", depth: int = 0) -> Record:
    record: Record = {}
    for key, value in fields.items():
        name = prefix.rstrip("_") if key == "_content" else prefix + _column_name(key)
        if isinstance(value, str):
            record[name] = value
        elif isinstance(value, list):
            record[name] = "".join(ITEM + _item_text(item) for item in value)
        elif isinstance(value, bool):
            record[name] = str(value).lower()
        elif name == "geometry" and value:
            record[name] = _geometry_text(value)
        elif name == "names_common" and value:
            record[name] = "".join(ITEM + _item_text(item) for item in value.values())
        elif value and depth < _MAX_DEPTH:
            record |= flatten(value, f"{name}_", depth + 1)
    return record


def to_batches(records: Iterable[Record]) -> Iterator[pa.RecordBatch]:
    remaining = iter(records)
    while chunk := list(itertools.islice(remaining, _RECORDS_PER_BATCH)):
        names = dict.fromkeys(name for record in chunk for name in record)
        if len(names) > MAX_COLUMNS:
            raise InputError("The records share no fields. Give a list of records, one a photo.")
        yield pa.record_batch(
            {name: _column([record.get(name) for record in chunk]) for name in names}
        )


def _column(cells: list[str | None]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # half of an emoji, as text cut to a length leaves
        return pa.array([cell and cell.encode(errors="ignore") for cell in cells], pa.string())


def _unwrapped(value: Any, tally: Tally, depth: int = 0) -> Iterator[Record]:
    if depth > _MAX_NESTING:
        raise InputError(f"The JSON is nested over {_MAX_NESTING} deep. Is it photo metadata?")
    if isinstance(value, list):
        for item in value:
            yield from _unwrapped(item if isinstance(item, dict) else str(item), tally, depth + 1)
    elif not isinstance(value, dict):
        tally.add("bad_rows", example=value)
    elif value.get("stat") == "fail":
        raise _flickr_failure(value.get("message"))
    elif "properties" in value or value.get("type") == "Feature":
        properties = value.get("properties")
        own = {key: value.get(key) for key in ("id", "geometry")}
        yield flatten(properties if isinstance(properties, dict) else {}) | flatten(own)
    elif wrapper := next((key for key in _WRAPPERS if _wraps(value, key)), None):
        inner = value[wrapper]
        if wrapper == "photoset" and isinstance(inner, dict):  # has an id of its own
            inner = inner.get("photo", [])
        yield from _unwrapped(inner, tally, depth + 1)
    else:
        yield flatten(value)


def _wraps(value: dict[str, Any], key: str) -> bool:
    """Whether the field holds the records, and is not a part of one."""
    inner = value.get(key)
    if isinstance(inner, list):
        return "id" not in value and (not inner or isinstance(inner[0], dict))
    return isinstance(inner, dict) and ("stat" in value or len(value) == 1)


def _item_text(item: Any) -> str:
    text = item.get("raw") or item.get("_content") if isinstance(item, dict) else item
    return text if isinstance(text, str) else ""


def _geometry_text(geometry: dict[str, Any]) -> str:
    """GeoJSON again, with its numbers as numbers."""
    return re.sub(r'"(-?\d[\d.eE+-]*)"', r"\1", json.dumps(geometry))


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _as_json(element: Element) -> dict[str, Any]:
    """The element as Flickr's JSON would have it."""
    fields: dict[str, Any] = dict(element.attrib)
    repeated: dict[str, list[Any]] = {}
    for child in element:
        if _tag(child) == "tag" or _tag(element) == "urls":
            fields[_tag(child)] = repeated.setdefault(_tag(child), [])
            fields[_tag(child)].append(_as_json(child))
        else:
            fields[_tag(child)] = _as_json(child)
    if text := (element.text or "").strip():
        fields["_content"] = text
    return fields


def _flickr_failure(message: object) -> InputError:
    return InputError(f"This is an error from Flickr's API: {message}. Download the page again.")


def _whole(uri: str, max_document_mb: float) -> bytes:
    limit = int(max_document_mb * 1e6)
    with open_stream(uri) as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(
            f"The document is larger than {max_document_mb:g} MB. Split it, convert it to JSON "
            "Lines, CSV or Parquet, or raise max_document_mb."
        )
    return data
