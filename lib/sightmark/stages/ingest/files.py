"""Lists the photos, and reads those that are new or changed.

One shuffle brings each listed file together with its rows of the night before, and also spreads
the reading evenly.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType

from sightmark import storage
from sightmark.database.layout import SPOOL
from sightmark.database.manifest import Table
from sightmark.engine.flows import Batches, Flow, spread
from sightmark.engine.tables import digest, load, store
from sightmark.errors import InputError
from sightmark.sources import columns, listing
from sightmark.sources.columns import TableOptions
from sightmark.sources.files import FILES, Row, is_shard, read_entry, rejected
from sightmark.sources.images import ImageOptions
from sightmark.sources.inventories import InventoryLayout
from sightmark.sources.listing import Entry, Source
from sightmark.sources.photos import content_hash
from sightmark.sources.tally import Tally
from sightmark.stages.ingest.context import (
    Given,
    Ingest,
    Ingested,
    Opened,
    Tallies,
    map_groups,
    open_given,
    read_rows,
    to_batches,
)

_LISTED = pa.schema(
    [*map(FILES.field, ("uri", "relative_path")), ("size", pa.int64())]
    + [(name, pa.string()) for name in ("stamp", "locator", "source")]
)
_MAX_LISTING_TASKS = 16  # each of them reads the names in a source's top folder
_SOURCE = "source "
_IN_FRAME = "DataFrame"


@dataclass(frozen=True)
class Photos:
    """Where the photos are."""

    sources: list[Source]
    inventory: Opened | None
    frames: list[DataFrame]
    """Each with a column `path`, and perhaps one of bytes."""


def find_photos(
    given: Sequence[Given], inventory: Given | None = None, options: TableOptions | None = None
) -> Photos:
    """Checks that each source exists. An inventory lists the files in place of the storage."""
    paths = sorted({str(item) for item in given if not isinstance(item, DataFrame)})
    sources = [listing.find_source(path) for path in paths]
    name = sources[0].file if len(given) == 1 and sources else None
    if name and "." in name and not listing.holds_photos(name, Tally()):
        raise InputError(
            f"{paths[0]} is not a photo, a .tar shard or a .parquet shard. Unpack an archive "
            "first; give a table with --metadata."
        )
    if inventory is not None and not sources:
        raise InputError("An inventory needs the folder that it lists: give that as the photos.")
    layout = InventoryLayout(options or TableOptions())
    return Photos(
        sources,
        None if inventory is None else open_given(inventory, layout, "inventory DataFrame"),
        [_with_path(item) for item in given if isinstance(item, DataFrame)],
    )


def described(photos: Photos) -> list[DataFrame]:
    """The DataFrames of photos that also have columns of metadata, without their bytes."""
    return [
        frame.drop(*_bytes_columns(frame))
        for frame in photos.frames
        if len(columns.resolve(frame.columns, columns.METADATA)) > 1
    ]


def scan_files(
    job: Ingest, photos: Photos, previous: Table | None, purged_hashes: Collection[int] = ()
) -> Ingested:
    """Stores the `FILES` table."""
    tallies = Tallies(job.spark)
    scan = _Scan(photos, job.images, job.tables, frozenset(purged_hashes), reads=True)
    table = store(_scanned(job, photos, previous, scan, tallies), job.root, "files", FILES)
    tally = _total(photos, tallies)
    sources = {
        kind.removeprefix(_SOURCE): count
        for kind, count in tally.counts.items()
        if kind.startswith(_SOURCE)
    }
    return Ingested(table, {"photos": table.rows} | _changes(tally), tally.notes(), sources)


def preview_files(job: Ingest, photos: Photos, previous: Table | None) -> dict[str, int]:
    """How many files and shards would be read, kept and removed. Reads and writes none."""
    tallies = Tallies(job.spark)
    scan = _Scan(photos, job.images, job.tables, frozenset(), reads=False)
    _scanned(job, photos, previous, scan, tallies).count()
    return _changes(_total(photos, tallies))


class _Scan:
    """Decides a file's rows from its listing and its previous rows."""

    def __init__(
        self,
        photos: Photos,
        images: ImageOptions,
        tables: TableOptions,
        purged: frozenset[int],
        reads: bool,
    ) -> None:
        self.walked = [] if photos.inventory else [s for s in photos.sources if not s.file]
        self.images, self.tables, self.purged, self.reads = images, tables, purged, reads
        # Settings that change a file's rows are part of its stamp.
        self.file_settings = digest(images.model_dump_json())[:6]
        self.shard_settings = digest(images.model_dump_json(), tables.model_dump_json())[:6]

    def rows(self, group: Iterable[Row], tally: Tally) -> list[Row]:
        listed, before = list[Row](), list[Row]()
        for row in group:
            (before if row.get("source") is None else listed).append(row)
        if listed:
            # Of sources that overlap, the outermost names the photo.
            own = max(listed, key=lambda row: (len(row["relative_path"]), row["source"]))
            rows = self._listed(Entry(*itemgetter(*Entry._fields)(own)), before, tally)
            if own["source"] == _IN_FRAME and f"/{SPOOL}/" in own["uri"]:
                rows = [row | {"path": own["relative_path"]} for row in rows]
            tally.add(_SOURCE + own["source"], len(rows))
        else:
            rows = self._unlisted(before, tally)
        for row in rows:
            for flaw in row.get("flaws") or ():
                tally.add(flaw, example=row["path"])
        return [row for row in rows if row.get("content_hash") not in self.purged]

    def _listed(self, entry: Entry, before: list[Row], tally: Tally) -> list[Row]:
        in_shard = is_shard(entry.uri)
        stamp = f"{entry.stamp}:{self.shard_settings if in_shard else self.file_settings}"
        if not in_shard:
            before = [row | {"relative_path": entry.relative_path} for row in before]
        if before and before[0]["stamp"] == stamp:
            tally.add("unchanged")
            return before
        tally.add("read")
        if not self.reads:
            return []
        try:
            return [row | {"stamp": stamp} for row in read_entry(entry, self.images, self.tables)]
        except OSError as error:
            if not before or before[0]["stamp"] is None:
                return [rejected(entry, "read_error")]
            tally.add("kept_files", example=error)
            return before  # with the old stamp, so the next run tries again

    def _unlisted(self, before: list[Row], tally: Tally) -> list[Row]:
        uri = before[0]["uri"]
        source = next((source for source in self.walked if source.relative(uri)), None)
        if source is None or listing.is_gone(uri):
            tally.add("removed")
            return []
        tally.add("kept_files", example=uri)  # its folder could not be listed
        tally.add(_SOURCE + source.root, len(before))
        return before


def _scanned(
    job: Ingest, photos: Photos, previous: Table | None, scan: _Scan, tallies: Tallies
) -> DataFrame:
    rows = _listed(job, photos, tallies, scan.reads)
    if previous is not None and previous.segments:
        before = load(job.spark, job.root, previous, FILES)
        rows = rows.unionByName(before, allowMissingColumns=True)
    return map_groups(job, rows, "uri", scan.rows, FILES, tallies)


def _listed(job: Ingest, photos: Photos, tallies: Tallies, spools: bool) -> DataFrame:
    sources, root = photos.sources, job.root
    shares = min(job.tasks, _MAX_LISTING_TASKS)

    def walk(share: int) -> Batches:
        with tallies.task("listing") as tally:
            found = (
                entry._asdict() | {"source": source.root}
                for source in sources
                for entry in listing.list_photos(source, tally, root, (share, shares))
            )
            yield from to_batches(found, _LISTED)

    def in_sources(uri: str, _: str, tally: Tally) -> Iterator[tuple[str, str]]:
        for source in sources:
            path = source.relative(uri)
            if path and not Source(root).relative(uri) and listing.holds_photos(path, tally):
                yield source.root, path

    if photos.inventory:
        finish = _entries_of(sources[0].root, in_sources)
        rows = read_rows(job, [photos.inventory], tallies, _LISTED, finish)
    else:
        rows = spread(job.spark, range(shares), walk, _LISTED, shares)
    for number, frame in enumerate(photos.frames, 1):
        if bytes_columns := _bytes_columns(frame):
            spool = _spooler(storage.join(root, SPOOL), spools)
            more = Flow.of(frame.select("path", bytes_columns[0]), _LISTED, spool)
        else:
            opened = open_given(frame, InventoryLayout(job.tables), f"photos DataFrame {number}")
            finish = _entries_of(str(Path.cwd()), lambda _, given, __: [(_IN_FRAME, given)])
            more = read_rows(job, [opened], tallies, _LISTED, finish)
        rows = rows.union(more)
    return rows.frame()


def _entries_of(
    folder: str, names: Callable[[str, str, Tally], Iterable[tuple[str, str]]]
) -> Callable[[pa.RecordBatch, int, Tally], pa.RecordBatch]:
    """Lists an inventory's rows. `names` gives a URI's sources and its path from each."""

    def finish(batch: pa.RecordBatch, _: int, tally: Tally) -> pa.RecordBatch:
        rows = []
        for row in batch.to_pylist():
            given = row["uri"]
            is_absolute = given.startswith(("/", "file:/")) or "://" in given
            uri = storage.absolute(given if is_absolute else storage.join(folder, given))
            for source, path in names(uri, given, tally):
                known = row["stamp"] and Entry(uri, path, row["size"], row["stamp"])
                rows.append((known or listing.look_up(uri, path))._asdict() | {"source": source})
        return pa.RecordBatch.from_pylist(rows, _LISTED)

    return finish


def _spooler(folder: str, writes: bool) -> Callable[[Batches], Batches]:
    """Writes a DataFrame's photos to files named by their content, where later stages find them."""

    def spool(batches: Batches) -> Batches:
        for batch in batches:
            rows = []
            for path, cell in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                data = cell or b""
                name = digest(path, content_hash(data))
                entry = Entry(storage.join(folder, name), path, len(data), name)
                if writes:
                    storage.write_bytes(entry.uri, data)
                rows.append(entry._asdict() | {"source": _IN_FRAME})
            yield pa.RecordBatch.from_pylist(rows, _LISTED)

    return spool


def _with_path(frame: DataFrame) -> DataFrame:
    """The frame with a column `path`: for bytes without one, their id or else their hash."""
    found = columns.resolve(frame.columns, columns.METADATA)
    bytes_columns = _bytes_columns(frame)
    names = [
        F.col(f"`{found[field]}`").cast("string")
        for field in ("path", "photo_id")
        if field in found and found[field] not in bytes_columns
    ]
    if bytes_columns:
        hashed = F.substring(F.sha2(F.col(f"`{bytes_columns[0]}`"), 256), 1, 16)
        return frame.withColumn("path", F.coalesce(*names, hashed, F.lit("empty")))
    if "path" not in found:
        raise InputError(
            "A DataFrame of photos needs a column `path`, or a column of bytes. Its columns are: "
            f"{columns.listed(frame.columns)}."
        )
    return frame.withColumnRenamed(found["path"], "path")


def _bytes_columns(frame: DataFrame) -> list[str]:
    return [
        column.name
        for column in frame.schema
        if isinstance(column.dataType, BinaryType)
        and column.name.lower() not in columns.METADATA["geometry"]
    ]


def _total(photos: Photos, tallies: Tallies) -> Tally:
    if photos.inventory:
        photos.inventory.table.check(tallies.total(photos.inventory.table.name))
    return tallies.total()


def _changes(tally: Tally) -> dict[str, int]:
    return {kind: tally.counts[kind] for kind in ("read", "unchanged", "removed")}
