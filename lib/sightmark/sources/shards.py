"""The photos in WebDataset tar shards and in Parquet files with a column of bytes."""

import itertools
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from sightmark.sources import columns, documents, tables, values
from sightmark.sources.documents import Record
from sightmark.sources.images import ImageOptions
from sightmark.sources.listing import PHOTO_SUFFIXES, suffix
from sightmark.sources.photos import (
    PHOTOS_PER_BATCH,
    cell_bytes,
    open_file,
    open_parquet,
    row_locator,
    tar_locator,
)

_MAX_SIDECAR_BYTES = 4 << 20
_TAR_END = bytes(tarfile.BLOCKSIZE)


@dataclass
class Member:
    """One photo of a shard."""

    name: str | None
    """Its path in the shard, if it has one."""
    locator: str
    data: bytes = b""
    reason: str | None = None
    """Why its bytes were not read."""
    sidecar: Record | None = field(default_factory=dict)
    """Its metadata, which a tar may give only later: read it at the shard's end. None if broken."""
    key: str | None = None
    """The name that it shares with its sidecars."""


def read_tar(uri: str, options: ImageOptions) -> Iterator[Member]:
    """Raises `tarfile.ReadError` after the last whole photo of a damaged shard."""
    members: dict[str, list[Member]] = {}
    sidecars: dict[str, Record | None] = {}
    with open_file(uri) as file, tarfile.open(fileobj=file, mode="r:", errors="replace") as tar:
        try:
            for info in tar:
                name = info.name.removeprefix("./")
                key, extension = name.rpartition(".")[0], suffix(name)
                if not info.isfile() or name.rpartition("/")[2].startswith("._"):
                    continue
                if info.offset_data + info.size > file.size():
                    raise tarfile.ReadError("the shard ends early")
                if extension in PHOTO_SUFFIXES:
                    member = Member(name, tar_locator(info.offset_data, info.size))
                    if info.size > options.max_file_bytes:
                        member.reason = "too_large"
                    else:
                        member.data = file.read_at(info.size, info.offset_data)
                    members.setdefault(key, []).append(member)
                    yield member
                elif extension in (".json", ".txt"):
                    data = file.read_at(min(info.size, _MAX_SIDECAR_BYTES), info.offset_data)
                    sidecars[key] = _with_sidecar(sidecars.get(key, {}), extension, data)
            # tarfile takes a damaged or missing header for the archive's end.
            if file.read_at(tarfile.BLOCKSIZE, min(tar.offset, file.size())) != _TAR_END:
                raise tarfile.ReadError("the shard ends early")
        finally:
            for key, photos in members.items():
                for member in photos:
                    if key in sidecars:
                        member.sidecar, member.key = sidecars[key], key


def read_parquet(uri: str, options: columns.TableOptions) -> Iterator[Member]:
    """Its photos; for img2dataset's own table, also those that it failed to download."""
    file = open_parquet(uri)
    photo = photo_column(file.schema_arrow)
    is_download_log = {"key", "status", "error_message"} <= set(file.schema_arrow.names)
    if photo is None and not is_download_log:
        return
    known = columns.known(columns.with_mapping(columns.METADATA, options.columns.items()))
    known |= {"exif", "status"}
    rows = itertools.count()
    for batch in file.iter_batches(PHOTOS_PER_BATCH, use_threads=False):
        cells = batch[photo].to_pylist() if photo else [None] * len(batch)
        rest = tables.flattened(batch.drop_columns([photo] if photo else []))
        texts = {
            name: values.as_text(column).to_pylist()
            for name, column in zip(rest.schema.names, rest.columns, strict=True)
            if columns.squash(name) in known and not _is_bytes(column.type)
        }
        for i, cell in enumerate(cells):
            sidecar = {name: column[i] for name, column in texts.items() if column[i] is not None}
            name = cell.get("path") if isinstance(cell, dict) else None
            member = Member(
                name, row_locator(next(rows), photo or ""), cell_bytes(cell), None, sidecar
            )
            if is_download_log and sidecar.get("status") != "success":
                member.reason = "download_failed"
            if photo or member.reason:
                yield member


def photo_column(schema: pa.Schema) -> str | None:
    """The column of photos: one of the usual names, else the first of bytes that is no geometry."""
    candidates = [
        column.name
        for column in schema
        if _is_bytes(column.type) and column.name.lower() not in columns.METADATA["geometry"]
    ]
    usual = [name for name in candidates if name.lower() in columns.PHOTO_BYTES]
    return next(iter(usual or candidates), None)


def _is_bytes(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return "bytes" in kind.names and _is_bytes(kind.field("bytes").type)
    return values.is_bytes(kind)


def _with_sidecar(record: Record | None, extension: str, data: bytes) -> Record | None:
    if record is None:
        return None
    if extension == ".txt":
        return {"caption": data.decode(errors="replace")} | record
    try:
        fields = documents.parse_json(data)
    except ValueError:
        return None
    return record | documents.flatten(fields) if isinstance(fields, dict) else None
