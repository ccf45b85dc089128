"""Metadata rows that stand for photos: their ids, and one row for each photo and place."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.schemas import CATALOG, DESCRIPTION
from sightmark.geo.tables import columns_of, with_schema
from sightmark.sources import values
from sightmark.sources.metadata import METADATA
lazy from sightmark.geo.spelling import HASH_FACTOR, text_hashes

# One row a photo and place. `is_first` is true on exactly one row of each photo.
RECORDS = pa.schema([*CATALOG, ("place", pa.string()), ("is_first", pa.bool_())])
KEYED = METADATA.append(pa.field("key", pa.string()))


def keyed(rows: pa.RecordBatch, has_tags: bool) -> pa.RecordBatch:
    """Adds the photo's `key`: its id, else its path, else a name made of all its cells."""
    key = pc.coalesce(rows["photo_id"], rows["path"])
    if key.null_count:
        made_up = _made_up_ids(rows.filter(key.is_null()), has_tags)
        key = pc.replace_with_mask(key, key.is_null(), made_up)
    return rows.append_column("key", key)


def _made_up_ids(rows: pa.RecordBatch, has_tags: bool) -> pa.Array:
    """Users purge by these ids, so the bytes that are hashed must never change."""
    cells = [
        values.as_text(column) if has_tags or name != "tags" else ""
        for name, column in columns_of(rows).items()
    ]
    lines = pc.binary_join_element_wise(*cells, "\0", null_handling="replace").cast(pa.binary())
    hashes = b"".join([hashlib.blake2b(line, digest_size=8).digest() for line in lines.to_pylist()])
    return pc.binary_join_element_wise(
        "row", values.as_text(pa.array(np.frombuffer(hashes, "<u8"))), "-"
    )


def distinct(rows: pa.Table) -> tuple[pa.Table, int]:
    """The `RECORDS` of these `KEYED` rows, and a checksum of them that ignores their order."""
    key = _row_hashes(rows.select(["key"]))
    rows = rows.append_column("content", pa.array(_row_hashes(rows)))
    rows = rows.append_column("is_first", pa.repeat(True, len(rows)))
    ordered = np.sort(key)
    if (repeats := np.isin(key, ordered[1:][ordered[1:] == ordered[:-1]])).any():
        rows = pa.concat_tables([rows.filter(~repeats), _most_complete(rows.filter(repeats))])
    columns = columns_of(rows) | {"photo_id": rows["key"]}
    return with_schema(columns, RECORDS), int(rows["content"].to_numpy().sum())


def _most_complete(rows: pa.Table) -> pa.Table:
    """Of the rows of one photo and place, the most complete stays.

    Rows with neither id nor path that are alike in every cell, as in a bulk upload, are still so
    many photos.
    """
    gaps = sum(
        rows[name].is_null().to_numpy() * (100 if name == "lat" else 1) for name, _ in DESCRIPTION
    )
    order = ("key", "place", "gaps", "content")
    ranked = rows.append_column("gaps", pa.array(gaps)).sort_by([(by, "ascending") for by in order])
    key = ranked["key"].combine_chunks()
    is_new_key, is_new_place = _starts(key), _starts(ranked["place"].combine_chunks().fill_null(""))
    is_copy = pc.coalesce(ranked["photo_id"], ranked["path"]).is_null().to_numpy() & ~is_new_key
    position = np.arange(len(ranked))
    nth = position - np.maximum.accumulate(position * is_new_key) + 1
    numbered = pc.binary_join_element_wise(key, values.as_text(pa.array(nth)), "-")
    named = {"key": pc.if_else(is_copy, numbered, key), "is_first": is_new_key | is_copy}
    stays = is_new_key | is_new_place | is_copy
    return with_schema(columns_of(ranked) | named, rows.schema).filter(stays)


def _row_hashes(rows: pa.Table) -> np.ndarray:
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.columns:
        if column.null_count == len(column):
            pass
        elif pa.types.is_list(column.type):
            hashes += text_hashes(pc.binary_join(column, values.ITEM))
        elif pa.types.is_string(column.type):
            hashes += text_hashes(column)
        else:
            hashes += column.fill_null(0).to_numpy().view(f"u{column.type.byte_width}")
        hashes *= HASH_FACTOR
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _starts(cells: pa.Array) -> np.ndarray:
    return np.r_[True, pc.not_equal(cells[1:], cells[:-1]).to_numpy(False)]
