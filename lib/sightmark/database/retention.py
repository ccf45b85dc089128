"""Expires old snapshots, and deletes the files that nothing names any more."""

import re
from collections.abc import Callable
from datetime import timedelta
from itertools import pairwise

from pydantic import Field

from sightmark import storage
from sightmark.database.layout import BLOBS, JOURNAL, PURGES, REPORTS, SNAPSHOTS, SPOOL, Layout
from sightmark.database.manifest import Manifest, now
from sightmark.database.segments import DATA
from sightmark.options import Options

_OUR_FILE = re.compile(r"[0-9a-f]{32}\.(parquet|bin)$")


class DatabaseOptions(Options):
    keep_snapshots: int = Field(default=14, ge=1)
    """The most snapshots kept, the current one included."""
    keep_days: float = Field(default=30, ge=0, le=36_500)
    """A snapshot also expires this long after it was replaced. The current one never does."""
    lease_s: float = Field(default=30, ge=1)
    """On S3 and HDFS, a run that has been silent this long counts as dead."""


def expired(manifests: list[Manifest], options: DatabaseOptions) -> list[Manifest]:
    """Of `manifests`, oldest first, those beyond either limit."""
    surplus = len(manifests) - options.keep_snapshots
    cutoff = now() - timedelta(days=options.keep_days)
    return [
        manifest
        for place, (manifest, successor) in enumerate(pairwise(manifests))
        if place < surplus or (successor.report.finished or successor.report.started) <= cutoff
    ]


def collect(layout: Layout, options: DatabaseOptions | None, check: Callable[[], None]) -> None:
    """Without `options`, no snapshot expires. `check` raises unless we are still the writer.

    Files are listed before a check and deleted after it. So however long we stall, they include
    nothing that a later writer has made or can reach.
    """
    folders = (DATA, BLOBS)
    stored = {f"{f}/{name}" for f in folders for name in storage.list_names(layout.uri(f), True)}
    staged = [
        layout.uri(folder, name) if folder else layout.uri(name)
        for folder in ("", SNAPSHOTS, PURGES, REPORTS)
        for name in storage.list_names(layout.uri(folder))
        if name.startswith(storage.TEMPORARY_PREFIX)
    ]
    staged += [layout.uri(SPOOL, name) for name in storage.list_names(layout.uri(SPOOL))]
    manifests, journal = layout.manifests(), layout.journal()
    leaving = {manifest.number for manifest in expired(manifests, options)} if options else set()
    check()
    for number in sorted(leaving):
        storage.delete(layout.numbered(SNAPSHOTS, number))
    if journal is None:
        storage.delete(layout.uri(JOURNAL))
    for manifest in [*manifests, *([journal] if journal else [])]:
        if manifest.number not in leaving:
            stored -= manifest.files()
    check()
    for uri in [*staged, *(layout.uri(path) for path in stored if _OUR_FILE.search(path))]:
        storage.delete(uri)
