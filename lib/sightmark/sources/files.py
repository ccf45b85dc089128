"""Reads a listed file or shard into `FILES` rows: hash, header check and EXIF, but no pixels."""

import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from sightmark.database.schemas import DESCRIPTION
from sightmark.errors import InputError
from sightmark.sources import documents, exif, shards, tables
from sightmark.sources.columns import TableOptions
from sightmark.sources.images import ImageOptions, Unreadable, opened
from sightmark.sources.listing import SHARD_SUFFIXES, Entry, find_source, list_photos, suffix
from sightmark.sources.metadata import MetadataLayout
from sightmark.sources.photos import content_hash, load_photos
from sightmark.sources.shards import Member
from sightmark.sources.tally import Tally

# One row a photo found in the sources, as last read.
FILES = pa.schema(
    [
        ("uri", pa.string()),  # the file, or the shard that holds the photo
        ("locator", pa.string()),  # the photo's place in its shard; empty for a plain file
        ("stamp", pa.string()),  # changes when the file does; null if it is to be read again
        ("path", pa.string()),  # what users see: the URI, and after a `/` the name in the shard
        ("relative_path", pa.string()),  # from the source, or in the shard
        ("own_id", pa.string()),  # the id that a shard gives the photo
        ("content_hash", pa.int64()),  # null if the bytes were not read
        ("reason", pa.string()),
        ("flaws", pa.list_(pa.string())),  # kinds of the tally, so that every night counts them
        *DESCRIPTION,
    ]
)

type Row = dict[str, Any]


def is_shard(uri: str) -> bool:
    return suffix(uri) in SHARD_SUFFIXES


def read_entry(entry: Entry, images: ImageOptions, options: TableOptions) -> list[Row]:
    """The rows of a file, without their stamp. Raises `OSError` if it cannot be read now."""
    if not is_shard(entry.uri):
        return [rejected(entry, None) | _inspect(_load(entry, images), images)]
    members, rows = [], []
    try:
        for member in _members(entry, images, options):
            rows.append(_inspect(_checked(member), images))
            member.data = b""
            members.append(member)
    except tarfile.TarError, pa.ArrowInvalid:
        damaged = [rejected(entry, "damaged_shard")]
    else:
        damaged = []
    with tables.blamed_on(entry.uri):
        sidecars = _described([member.sidecar or {} for member in members], options)
    return [
        _member_row(entry, *found) for found in zip(members, rows, sidecars, strict=True)
    ] + damaged


def rejected(entry: Entry, reason: str | None) -> Row:
    return {
        "uri": entry.uri,
        "locator": entry.locator,
        "path": entry.uri,
        "relative_path": entry.relative_path,
        "reason": reason,
    }


def overlaid(under: Row, over: Row) -> Row:
    """`under`, with each value that `over` has."""
    return under | {field: value for field, value in over.items() if value is not None}


def read_photos(
    locations: Iterable[str | Path], options: ImageOptions | None = None
) -> Iterator[tuple[str, bytes | Unreadable]]:
    """The path and bytes of each photo in these files, folders, globs and shards, without Spark."""
    options = options or ImageOptions()
    for location, source in [(location, find_source(location)) for location in locations]:
        entries = sorted(list_photos(source, Tally()))
        if not entries:
            raise InputError(f"{location} holds no photo. Give a photo, or a folder of photos.")
        for entry in entries:
            try:
                if is_shard(entry.uri):
                    for member in _members(entry, options, TableOptions()):
                        yield f"{entry.uri}/{_name(member, {})}", _checked(member)
                else:
                    yield entry.uri, _load(entry, options)
            except tarfile.TarError, pa.ArrowInvalid:
                yield entry.uri, Unreadable("damaged_shard")
            except OSError:
                yield entry.uri, Unreadable("read_error")


def _load(entry: Entry, options: ImageOptions) -> bytes | Unreadable:
    if not entry.stamp:
        raise OSError(f"{entry.uri} cannot be reached")
    if entry.size > options.max_file_bytes:
        return Unreadable("too_large")
    (data,) = load_photos([(entry.uri, entry.locator)])
    if isinstance(data, OSError):
        raise data
    return data


def _members(entry: Entry, images: ImageOptions, options: TableOptions) -> Iterator[Member]:
    if suffix(entry.uri) == ".tar":
        return shards.read_tar(entry.uri, images)
    return shards.read_parquet(entry.uri, options)


def _checked(member: Member) -> bytes | Unreadable:
    return Unreadable(member.reason) if member.reason else member.data


def _inspect(data: bytes | Unreadable, options: ImageOptions) -> Row:
    if isinstance(data, Unreadable):
        return {"reason": data.reason}
    try:
        with opened(data, options) as image:
            row, broken = exif.describe(image, data)
    except Unreadable as error:
        row, broken = {"reason": error.reason}, []
    return row | {"content_hash": content_hash(data), "flaws": ["bad_exif"] if broken else []}


def _described(sidecars: list[documents.Record], options: TableOptions) -> list[Row]:
    # The constant keeps a row for a photo without a sidecar.
    batches = list(documents.to_batches(sidecar | {"row": ""} for sidecar in sidecars))
    layout = MetadataLayout(options)
    layout.learn(batches[:1])
    return [row for batch in batches for row in layout.convert(batch, Tally()).to_pylist()]


def _name(member: Member, sidecar: Row) -> str:
    row_number = member.locator.split(":")[1].lstrip("0") or "0"
    return member.name or sidecar.get("path") or sidecar.get("photo_id") or row_number


def _member_row(entry: Entry, member: Member, row: Row, sidecar: Row) -> Row:
    flaws = set(row.get("flaws", ()))
    if member.sidecar is None:
        flaws.add("bad_sidecars")
    elif printed := member.sidecar.get("exif"):
        description, broken = exif.describe_printed(printed)
        row = overlaid(description, row)
        flaws |= {"bad_exif"} if broken else set()
    name = _name(member, sidecar)
    is_named = member.name or sidecar["path"] or sidecar["photo_id"]
    return overlaid(row, sidecar) | {
        "uri": entry.uri,
        "locator": member.locator,
        "path": f"{entry.uri}/{name}",
        "relative_path": name if is_named else f"{entry.relative_path}/{name}",
        "own_id": sidecar["photo_id"] or member.key,
        "flaws": sorted(flaws),
    }
