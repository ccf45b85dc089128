"""The Python interface. The command line is a thin layer over it."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy from pyspark.sql import DataFrame, SparkSession

from sightmark.database.manifest import RunReport
from sightmark.database.snapshots import Database, Snapshot
from sightmark.database.visible import public_schema, visible_batches
lazy from sightmark.config import FAST, Config, load_settings
lazy from sightmark.database.export import export
lazy from sightmark.database.reports import reporting_refusal
lazy from sightmark.engine.flows import spread
lazy from sightmark.geo.methods import Method
lazy from sightmark.identification import Identified, identify
lazy from sightmark.pipeline.commands import execute
lazy from sightmark.pipeline.request import open_request
lazy from sightmark.report.site import write_report

type Source = str | Path | DataFrame


def run(
    spark: SparkSession | None,
    photos: Source | Sequence[Source],
    out: str | Path,
    *,
    metadata: Source | Sequence[Source] | None = None,
    gazetteer: Source | None = None,
    inventory: Source | None = None,
    overrides: str | Path | None = None,
    config: Config | Sequence[Config] = None,
    method: Method | None = None,
    deep: bool = False,
    fast: bool = False,
    retrain: bool = False,
    allow_loss: bool = False,
    dry_run: bool = False,
    progress: bool = False,
) -> RunReport:
    """Builds or refreshes the database `out` from the whole current collection of photos.

    The session stays running, with its settings as they were; given None, a local one is started
    and stopped. `config` is a TOML file, nested dicts, or several of them, the later winning.
    """
    flags = {"deep": {"enabled": True}} if deep else None
    return _execute(
        spark,
        out,
        [FAST if fast else None, *_listed(config), flags],
        method,
        dry_run,
        progress,
        photos=_listed(photos),
        inventory=inventory,
        metadata=_listed(metadata),
        gazetteer=gazetteer,
        overrides=overrides,
        retrain=retrain,
        allow_loss=allow_loss,
    )


def locate(
    spark: SparkSession | None,
    metadata: Source | Sequence[Source],
    out: str | Path,
    *,
    by: str | None = None,
    gazetteer: Source | None = None,
    overrides: str | Path | None = None,
    config: Config | Sequence[Config] = None,
    method: Method | None = None,
    retrain: bool = False,
    allow_loss: bool = False,
    dry_run: bool = False,
    progress: bool = False,
) -> RunReport:
    """As `run`, from metadata alone: a place is a value of column `by`, or a gazetteer's entry."""
    return _execute(
        spark,
        out,
        _listed(config),
        method,
        dry_run,
        progress,
        metadata=_listed(metadata),
        by=by,
        gazetteer=gazetteer,
        overrides=overrides,
        retrain=retrain,
        allow_loss=allow_loss,
    )


def open(db: str | Path, snapshot: int | None = None) -> Landmarks:
    """The database's current snapshot, or a kept one. Needs no JVM."""
    return Landmarks(Database(db).snapshot(snapshot))


class Landmarks:
    """One snapshot. Hidden POIs (one user's, or suppressed) are left out unless asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def table(self, name: str, include_hidden: bool = False) -> pa.Table:
        """`photos`, `members`, `pois`, `edges`, `changes` or `retired`, in memory."""
        schema = public_schema(name)
        return pa.Table.from_batches(visible_batches(self.snapshot, name, include_hidden), schema)

    def dataframe(self, spark: SparkSession, name: str, include_hidden: bool = False) -> DataFrame:
        """The same table, read by the session's executors."""
        schema, parts = public_schema(name), self.snapshot.split(name)
        return spread(
            spark,
            parts,
            lambda part: visible_batches(part, name, include_hidden),
            schema,
            len(parts),
        ).frame()

    def export(
        self,
        table: str,
        to: str | Path | None = None,
        format: str | None = None,
        include_hidden: bool = False,
    ) -> None:
        """To `csv`, `geojson` or `geoparquet`; by default as the suffix says, or CSV to stdout."""
        export(self.snapshot, table, format, to, include_hidden)

    def report(self, to: str | Path, config: Config | Sequence[Config] = None) -> Path:
        """Writes the static site, and returns the path of its first page."""
        return write_report(self.snapshot, to, load_settings(*_listed(config)).report)

    def identify(
        self, photos: str | Path | Sequence[str | Path], include_hidden: bool = False
    ) -> list[Identified]:
        """Which POI each photo shows, if any."""
        return identify(self.snapshot, _listed(photos), include_hidden)


def _execute(
    spark: SparkSession | None,
    out: str | Path,
    layers: list[Config],
    method: Method | None,
    dry_run: bool,
    progress: bool,
    **inputs: Any,
) -> RunReport:
    database, command = Database(out), "run" if "photos" in inputs else "locate"
    with nullcontext() if dry_run else reporting_refusal(database.layout, command):
        settings = load_settings(*layers, {"locate": {"method": method}} if method else None)
        request = open_request(settings, **inputs)
    return execute(spark, database, request, dry_run, progress)


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]
