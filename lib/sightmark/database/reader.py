"""Reads one snapshot, with no JVM."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from sightmark import storage
from sightmark.database import schemas
from sightmark.database.manifest import Manifest, Purge, Table
from sightmark.database.segments import read_segment, segment_schema
from sightmark.errors import InputError
lazy from sightmark.database.scrub import without_photos


class Snapshot:
    """One whole state of a database; later runs don't change what it reads."""

    def __init__(self, root: str, manifest: Manifest, unapplied: Purge | None = None) -> None:
        """`unapplied`: what a purge has decided, but not yet taken out of these files."""
        self.root = root
        self.manifest = manifest
        self.number = manifest.number
        self.stages = manifest.stages
        self.settings = manifest.settings
        self.report = manifest.report
        self._unapplied = unapplied

    def __repr__(self) -> str:
        return f"<Snapshot {self.number} of {self.root}>"

    def stored(self, table: str) -> Table:
        return self.manifest.tables().get(table, Table())

    def files(self, table: str) -> list[str]:
        """The table's Parquet files, for other tools."""
        return [storage.join(self.root, segment.path) for segment in self.stored(table).segments]

    def split(self, table: str) -> list[Snapshot]:
        """Views that each hold one segment of the table, for reading it in parallel."""
        tables = [Table([segment]) for segment in self.stored(table).segments] or [Table()]
        manifests = (self.manifest.with_tables({table: part}) for part in tables)
        return [Snapshot(self.root, manifest, self._unapplied) for manifest in manifests]

    def schema(self, table: str) -> pa.Schema:
        if segments := self.stored(table).segments:
            return segment_schema(self.root, segments[0])
        known = getattr(schemas, table.upper(), None)
        return known if isinstance(known, pa.Schema) else pa.schema([])

    def batches(
        self, table: str, columns: Sequence[str] | None = None, filter: Any = None
    ) -> Iterator[pa.RecordBatch]:
        """The rows, in no stated order and in bounded memory. `filter` is an Arrow expression."""
        for segment in self.stored(table).segments:
            if self._unapplied is None:
                yield from read_segment(self.root, segment, columns, filter)
                continue
            for batch in read_segment(self.root, segment, None, filter):
                kept = without_photos(batch, self._unapplied)
                yield kept if columns is None else kept.select(list(columns))

    def table(
        self, table: str, columns: Sequence[str] | None = None, filter: Any = None
    ) -> pa.Table:
        if batches := list(self.batches(table, columns, filter)):
            return pa.Table.from_batches(batches)
        schema = self.schema(table)
        empty = pa.Table.from_batches([], schema)
        return empty.select(list(columns)) if columns is not None and schema.names else empty

    def blob(self, name: str) -> bytes:
        path = self.manifest.blobs().get(name)
        if path is None:
            raise InputError(
                f"Snapshot {self.number} of {self.root} has no {name}. Use a database that "
                "`sightmark run` has built from photos."
            )
        return storage.read_bytes(storage.join(self.root, path))
