"""The records that a database keeps as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter

from sightmark.database.segments import Segment
from sightmark.errors import InputError, SightmarkError

FORMAT_VERSION = 1


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Table:
    segments: list[Segment] = field(default_factory=list)
    digest: str = ""
    """Changes when the rows do, whatever their order."""

    @property
    def rows(self) -> int:
        return sum(segment.rows for segment in self.segments)


@dataclass(frozen=True)
class StageRecord:
    fingerprint: str
    """Of the stage's inputs and settings."""
    tables: dict[str, Table] = field(default_factory=dict)
    blobs: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass
class RunReport:
    """What one command did, for people and for monitoring."""

    command: str = "run"
    status: str = "running"
    """Then succeeded, failed, refused (bad input, or another run) or killed."""
    started: datetime = field(default_factory=now)
    finished: datetime | None = None
    counts: dict[str, int] = field(default_factory=dict)
    rejected: dict[str, int] = field(default_factory=dict)
    stage_seconds: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    snapshot: int | None = None
    """The one that it committed."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A snapshot; or, as the journal, the finished part of the coming one."""

    format_version: int = FORMAT_VERSION
    number: int
    parent: int | None = None
    """Where a rollback without a number goes."""
    purges: int = 0
    """How many of the database's purges its files already reflect."""
    report: RunReport
    settings: dict[str, Any] = field(default_factory=dict)
    stages: dict[str, StageRecord]

    def tables(self) -> dict[str, Table]:
        return {name: t for stage in self.stages.values() for name, t in stage.tables.items()}

    def blobs(self) -> dict[str, str]:
        return {name: p for stage in self.stages.values() for name, p in stage.blobs.items()}

    def files(self) -> set[str]:
        tables = (table for stage in self.stages.values() for table in stage.tables.values())
        blobs = (path for stage in self.stages.values() for path in stage.blobs.values())
        return {*(segment.path for table in tables for segment in table.segments), *blobs}

    def with_tables(self, tables: Mapping[str, Table]) -> Manifest:
        """With these tables in place of those of the same names."""
        stages = {
            name: replace(
                stage, tables={key: tables.get(key, t) for key, t in stage.tables.items()}
            )
            for name, stage in self.stages.items()
        }
        return replace(self, stages=stages)


@dataclass(frozen=True)
class Purge:
    """Photos that stay out of the database, under these ids or with these contents."""

    photo_ids: frozenset[str] = frozenset()
    content_hashes: frozenset[int] = frozenset()
    copy_ids: frozenset[str] = frozenset()
    """The ids under which byte-for-byte copies were stored at the time."""


def merge_purges(purges: list[Purge]) -> Purge:
    return Purge(
        frozenset().union(*(purge.photo_ids for purge in purges)),
        frozenset().union(*(purge.content_hashes for purge in purges)),
        frozenset().union(*(purge.copy_ids for purge in purges)),
    )


def to_json(record: Any) -> bytes:
    return TypeAdapter(type(record)).dump_json(record, indent=1) + b"\n"


def from_json[Record](kind: type[Record], data: bytes, source: str) -> Record:
    """Checks the format version first: a newer record need not look like ours."""
    try:
        fields = json.loads(data)
        version = fields.get("format_version", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{source} has format version {version}, and this Sightmark reads up to version "
                f"{FORMAT_VERSION}. Upgrade Sightmark."
            )
        return TypeAdapter(kind).validate_python(fields)
    except (ValueError, AttributeError, TypeError) as error:
        raise SightmarkError(
            f"{source} is damaged ({str(error).splitlines()[0]}). Restore it from a backup, or "
            "move it out of the database."
        ) from error
