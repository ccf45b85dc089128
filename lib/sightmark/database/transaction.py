"""Writes the next snapshot: journalled stage by stage, then committed in one step."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sightmark import storage
from sightmark.database import locks
from sightmark.database.layout import BLOBS, JOURNAL, PURGES, SNAPSHOTS, Layout
from sightmark.database.manifest import (
    Manifest,
    Purge,
    RunReport,
    StageRecord,
    merge_purges,
    now,
    to_json,
)
from sightmark.database.reader import Snapshot
from sightmark.database.reports import close_abandoned_report, save_report
from sightmark.database.retention import DatabaseOptions, collect
from sightmark.database.scrub import apply_purges
from sightmark.errors import InputError, SightmarkError

log = logging.getLogger(__name__)
# Matched as text, because the error may have come from an executor or the JVM.
_DISK_FULL = ("No space left on device", "Disk quota exceeded")


class Transaction:
    """The one writer of a database. Until `commit`, readers see nothing of its work."""

    def __init__(
        self, layout: Layout, lock: locks.LocalLock | locks.Lease, report: RunReport
    ) -> None:
        self.root = layout.root
        self.report = report
        self.committed: Snapshot | None = None
        self._layout, self._lock = layout, lock
        self._recorded: dict[str, StageRecord] = {}
        self._load()

    def _load(self) -> None:
        apply_purges(self._layout, self.check)
        self._purges = self._layout.purges()
        last = max(self._layout.numbers(SNAPSHOTS), default=0)
        self.number = last + 1
        self.previous = Snapshot(self.root, self._layout.manifest(last)) if last else None
        journal = self._layout.journal()
        self._journalled = dict(journal.stages) if journal else {}

    def latest(self, stage: str) -> StageRecord | None:
        """This run's or an unfinished run's record of the stage, else the previous snapshot's."""
        earlier = self.previous.stages if self.previous else {}
        return self._journalled.get(stage) or earlier.get(stage)

    def record(self, stage: str, record: StageRecord) -> None:
        """Puts the stage in the coming snapshot. If this run dies, the next one finds it."""
        if record != self.latest(stage):
            self._journalled[stage] = record
            self._write_journal(self.number)
        self._recorded[stage] = record

    def write_blob(self, name: str, data: bytes) -> str:
        path = f"{BLOBS}/{name}-{uuid.uuid4().hex}.bin"
        with storage.open_output(self._layout.uri(path)) as stream:
            stream.write(data)
        return path

    def read_blob(self, path: str) -> bytes:
        return storage.read_bytes(self._layout.uri(path))

    def purged(self) -> Purge:
        """The `photo_ids` and `content_hashes` that must stay out."""
        return merge_purges(self._purges)

    def add_purge(self, purge: Purge) -> None:
        """Readers stop seeing the photos as soon as the purge's own file exists."""
        self._create(PURGES, len(self._purges) + 1, to_json(purge))
        self._load()

    def commit(self, settings: dict[str, Any], report: RunReport | None = None) -> Snapshot:
        """Switches readers to a snapshot of the stages recorded in this run."""
        self.report = report or self.report
        parent = self.previous.number if self.previous else None
        return self.commit_copy(
            Manifest(
                number=self.number,
                parent=parent,
                report=self.report,
                settings=settings,
                stages=self._recorded,
            )
        )

    def commit_copy(self, source: Manifest, keep_journal: bool = False) -> Snapshot:
        """Commits the stages, settings and parent of `source` as the coming snapshot."""
        outcome = replace(self.report, status="succeeded", finished=now(), snapshot=self.number)
        manifest = replace(source, number=self.number, purges=len(self._purges), report=outcome)
        if keep_journal and self._journalled:
            self._write_journal(self.number + 1)
        self._create(SNAPSHOTS, self.number, to_json(manifest))
        self.report.status, self.report.finished = outcome.status, outcome.finished
        self.report.snapshot = self.number
        self.committed = Snapshot(self.root, manifest)
        return self.committed

    def check(self) -> None:
        if not self._lock.is_held():
            raise self._overtaken()

    def _create(self, folder: str, number: int, data: bytes) -> None:
        self.check()
        if not storage.create_if_absent(self._layout.numbered(folder, number), data):
            raise self._overtaken()

    def _write_journal(self, number: int) -> None:
        journal = Manifest(
            number=number, purges=len(self._purges), report=self.report, stages=self._journalled
        )
        self.check()
        storage.write_bytes(self._layout.uri(JOURNAL), to_json(journal))

    def _overtaken(self) -> SightmarkError:
        return SightmarkError(
            f"Another run took over {self.root} while this one was stalled, so this one has "
            "stopped. The database is intact."
        )


@contextmanager
def begin(
    layout: Layout, options: DatabaseOptions | None, report: RunReport
) -> Iterator[Transaction]:
    lock = _lock(layout, options or DatabaseOptions(), report)
    transaction = None
    try:
        if not lock.can_be_lost:
            # Room first, for a full disk. Under a lease only a commit makes deleting safe: it
            # takes the number under which a stalled run could still commit those files.
            collect(layout, options, lambda: None)
        close_abandoned_report(layout)
        save_report(layout, report)
        transaction = Transaction(layout, lock, report)
        yield transaction
        if transaction.committed or not lock.can_be_lost or report.command == "purge":
            collect(layout, options, transaction.check)
        if not transaction.committed:
            report.status, report.finished = "succeeded", now()
        save_report(layout, transaction.report)
    except BaseException as error:
        explained = _explained(layout, error)
        _close_failed(layout, lock, transaction.report if transaction else report, explained)
        if explained is error:
            raise
        raise explained from error
    finally:
        lock.release()


def _lock(
    layout: Layout, options: DatabaseOptions, report: RunReport
) -> locks.LocalLock | locks.Lease:
    try:
        layout.create()
        return locks.acquire(layout, options.lease_s)
    except locks.Busy as error:
        report.status, report.finished, report.error = "refused", now(), str(error)
        save_report(layout, report, as_latest=False)
        raise
    except OSError as error:
        if (explained := _explained(layout, error)) is not error:
            raise explained from error
        raise InputError(
            f"Cannot write to {layout.root}: {error}. Check the location and your access to it."
        ) from error


def _explained(layout: Layout, error: BaseException) -> BaseException:
    if not any(symptom in str(error) for symptom in _DISK_FULL):
        return error
    return SightmarkError(
        f"No space left on the disk of {layout.root}, or on Spark's scratch disk. The last "
        "snapshot is intact. Free some space and run again: finished stages are not repeated."
    )


def _close_failed(
    layout: Layout, lock: locks.LocalLock | locks.Lease, report: RunReport, error: BaseException
) -> None:
    report.status = "refused" if isinstance(error, InputError) else "failed"
    report.finished, report.error = now(), str(error) or type(error).__name__
    try:
        if not lock.can_be_lost:
            collect(layout, None, lambda: None)
        save_report(layout, report, as_latest=lock.is_held())
    except (OSError, SightmarkError) as second:
        log.warning("Could not tidy up after the failure: %s", second)
