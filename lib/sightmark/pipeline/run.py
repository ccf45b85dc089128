"""One run's state, and the rule by which a stage is reused or redone."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sightmark.config import Settings
from sightmark.database import schemas
from sightmark.database.manifest import StageRecord, Table
from sightmark.database.transaction import Transaction
from sightmark.engine import tables
from sightmark.engine.flows import Flow
from sightmark.engine.session import sized_for
from sightmark.geo.tables import LOCATED
from sightmark.pipeline.progress import Progress
from sightmark.pipeline.request import Request
from sightmark.sources.records import RECORDS
from sightmark.stages.ingest.context import Ingest

_SCHEMAS = {"records": RECORDS, "located": LOCATED}
_ATTEMPTS = 3
# Graph iterations checkpoint on the executors. That is fast, but Spark cannot recompute it.
_LOST_EXECUTOR = "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND"

# The sections of the settings on which each stage's result depends.
SECTIONS = {
    "ingest": ("images", "tables"),
    "vocabulary": ("features", "deep", "vocabulary"),
    "features": ("images",),
    "edges": ("blocks", "search"),
    "clusters": ("clusters",),
    "pois": ("locate",),
    "publish": ("identity",),
}


def settings_of(stage: str, settings: Settings) -> list[str]:
    return [getattr(settings, section).model_dump_json() for section in SECTIONS[stage]]


def schema_of(table: str) -> pa.Schema:
    return _SCHEMAS[table] if table in _SCHEMAS else getattr(schemas, table.upper())


class Run:
    def __init__(
        self, spark: SparkSession, transaction: Transaction, request: Request, progress: Progress
    ) -> None:
        self.spark, self.transaction, self.request = spark, transaction, request
        self.root, self.report, self.settings = (
            transaction.root,
            transaction.report,
            request.settings,
        )
        self.ingest = Ingest(spark, self.root, self.settings.images, self.settings.tables)
        self.tables: dict[str, Table] = {}
        """Those of the coming snapshot, so far."""
        self._progress = progress

    def fingerprint(self, stage: str, *inputs: Any) -> str:
        """Of the stage's settings and `inputs`. None among them stands for what cannot be known."""
        known = [uuid.uuid4() if item is None else item for item in inputs]
        return tables.digest(settings_of(stage, self.settings), *known)

    def digests(self, *names: str) -> list[str]:
        return [self.tables.get(name, Table()).digest for name in names]

    def step(self, name: str, fingerprint: str, compute: Callable[[], StageRecord]) -> StageRecord:
        """The earlier record if it has this fingerprint, else a new one."""
        record = self.transaction.latest(name)
        if record is None or record.fingerprint != fingerprint:
            record = replace(_surviving_lost_executors(compute), fingerprint=fingerprint)
        return self.record(name, record)

    def record(self, name: str, record: StageRecord) -> StageRecord:
        self.transaction.record(name, record)
        self.tables |= record.tables
        return record

    def earlier(self, step: str, table: str) -> Table | None:
        record = self.transaction.latest(step)
        return record.tables.get(table) if record else None

    def scan(self, name: str, *columns: str, table: Table | None = None) -> Flow:
        stored = self.tables.get(name, Table()) if table is None else table
        return tables.scan(self.spark, self.root, stored, schema_of(name), columns)

    def load(self, name: str, *columns: str, table: Table | None = None) -> DataFrame:
        return self.scan(name, *columns, table=table).frame()

    def gazetteer(self) -> pa.Table:
        """Whole, on the driver, which indexes its names."""
        batches = self.ingest.stream(self.tables["gazetteer"], schemas.GAZETTEER.names)
        return pa.Table.from_batches(
            (batch.cast(schemas.GAZETTEER) for batch in batches), schemas.GAZETTEER
        )

    def store(self, **rows: DataFrame | Flow) -> dict[str, Table]:
        return tables.store_all(self.spark, rows, self.root, schema_of)

    def note(self, *notes: str) -> None:
        for note in notes:
            self.report.notes.append(note)
            self._progress.say(f"Note: {note}")

    @contextmanager
    def stage(self, name: str, rows: int) -> Iterator[None]:
        """Shows and times a stage whose largest table has about this many rows."""
        started = time.perf_counter()
        with self._progress.stage(name), sized_for(self.spark, rows):
            yield
        self.report.stage_seconds[name] = round(time.perf_counter() - started, 2)
        self._progress.say(f"{name}: {self.report.stage_seconds[name]:.1f} s")


def _surviving_lost_executors(compute: Callable[[], StageRecord]) -> StageRecord:
    for _ in range(_ATTEMPTS - 1):
        try:
            return compute()
        except Exception as error:
            if _LOST_EXECUTOR not in str(error):
                raise
    return compute()
