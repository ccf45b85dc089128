"""Metadata rows that stand for photos: their ids, and one row for each photo and place."""

import hashlib
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.schemas import CATALOG, DESCRIPTION
from sightmark.sources import values
from sightmark.sources.metadata import METADATA

# One row a photo and place. `is_first` is true on exactly one row of each photo.
RECORDS = pa.schema([*CATALOG, ("place", pa.string()), ("is_first", pa.bool_())])
KEYED = pa.schema([*METADATA, ("key", pa.string()), ("content", pa.uint64())])


def keyed(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Adds a hash of the row, and the photo's `key`: its id, else its path, else that hash."""
    cells = [
        values.as_text(column) if column.null_count < len(column) else "" for column in rows.columns
    ]
    lines = pc.binary_join_element_wise(
        *cells, pa.repeat("\0", len(rows)), null_handling="replace"
    ).cast(pa.binary())
    hashes = b"".join([hashlib.blake2b(line, digest_size=8).digest() for line in lines.to_pylist()])
    content = pa.array(np.frombuffer(hashes, "<u8"))
    key = pc.coalesce(rows["photo_id"], rows["path"])
    if key.null_count:
        key = pc.coalesce(key, pc.binary_join_element_wise("row", values.as_text(content), "-"))
    return pa.record_batch([*rows.columns, key, content], KEYED)


def buckets(rows: pa.RecordBatch, count: int) -> np.ndarray:
    """For each `KEYED` row a number below `count`, the same for all the rows of a photo."""
    keys = rows["key"].cast(pa.binary()).to_pylist()
    return np.fromiter(map(zlib.crc32, keys), np.int64, len(keys)) % count


def distinct(rows: pa.Table) -> tuple[pa.RecordBatch, int]:
    """The `RECORDS` of these `KEYED` rows, and a checksum of them that ignores their order.

    Of the rows of one photo and place, the most complete stays. Rows with neither id nor path
    that are alike in every cell, as in a bulk upload, are still so many photos.
    """
    gaps = sum(
        rows[name].is_null().to_numpy() * (100 if name == "lat" else 1) for name, _ in DESCRIPTION
    )
    order = ("key", "place", "gaps", "content")
    ranked = rows.append_column("gaps", pa.array(gaps)).sort_by([(by, "ascending") for by in order])
    (batch,) = ranked.combine_chunks().to_batches()
    is_new_key, is_new_place = _starts(batch["key"]), _starts(batch["place"].fill_null(""))
    is_nameless = pc.coalesce(batch["photo_id"], batch["path"]).is_null().to_numpy(False)

    position = np.arange(len(batch))
    nth = position - np.maximum.accumulate(position * is_new_key) + 1
    photo_id = batch["key"]
    if (is_copy := is_nameless & ~is_new_key).any():
        numbered = pc.binary_join_element_wise(photo_id, values.as_text(pa.array(nth)), "-")
        photo_id = pc.if_else(is_copy, numbered, photo_id)
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns |= {"photo_id": photo_id, "is_first": pa.array(is_new_key | is_copy)}
    records = pa.record_batch(
        [columns.get(field.name, pa.nulls(len(batch), field.type)) for field in RECORDS], RECORDS
    )
    stays = is_new_key | is_new_place | is_copy
    checksum = int(batch["content"].to_numpy()[stays].sum())
    return (records if stays.all() else records.filter(stays)), checksum


def _starts(cells: pa.Array) -> np.ndarray:
    return np.r_[True, pc.not_equal(cells[1:], cells[:-1]).to_numpy(False)]
