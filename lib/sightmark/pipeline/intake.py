"""The ingest stage of both commands, and the guard against a source that has gone missing."""

from collections.abc import Callable

from sightmark.database.manifest import StageRecord, Table
from sightmark.errors import InputError
from sightmark.pipeline.run import Run
from sightmark.stages.ingest import catalog, context, files, records


def ingest_photos(run: Run, photos: files.Photos) -> None:
    purged, metadata = run.transaction.purged(), run.request.metadata
    scanned = files.scan_files(
        run.ingest, photos, run.earlier("files", "files"), purged.content_hashes
    )
    run.note(*scanned.notes)
    run.report.counts |= scanned.counts
    _refuse_loss(run, "files", scanned.sources)
    if scanned.table.rows == 0 and run.transaction.previous is None:
        raise InputError("The sources hold no photos. Check the paths and the files' extensions.")
    run.step("files", scanned.table.digest, lambda: _record(run, "files", scanned))

    def build() -> context.Ingested:
        earlier = run.earlier("catalog", "catalog")
        return catalog.build_catalog(
            run.ingest, run.tables["files"], metadata, earlier, purged.photo_ids
        )

    _ingest_table(run, "catalog", build, scanned.table.digest)
    previous = run.transaction.previous
    if previous and scanned.counts["removed"] > run.settings.refresh.max_loss * scanned.table.rows:
        _refuse_replacement(run, previous.stored("catalog"))
    _ingest_gazetteer(run, "catalog")


def ingest_records(run: Run) -> None:
    def read() -> context.Ingested:
        purged = run.transaction.purged().photo_ids
        return records.read_records(run.ingest, run.request.metadata, purged)

    _ingest_table(run, "records", read, run.request.by or "")
    _ingest_gazetteer(run, "records")


def _ingest_table(run: Run, name: str, make: Callable[[], context.Ingested], *inputs: str) -> None:
    def compute() -> StageRecord:
        made = make()
        run.note(*made.notes)
        return _record(run, name, made)

    purged = sorted(run.transaction.purged().photo_ids)
    tables = context.fingerprint(run.request.metadata)
    facts = run.step(name, run.fingerprint("ingest", tables, purged, *inputs), compute).facts
    run.report.counts |= facts["counts"]
    whole = {f"the collection's {kind}": facts["counts"][kind] for kind in ("photos", "geotags")}
    _refuse_loss(run, name, facts["sources"], whole)


def _ingest_gazetteer(run: Run, photos: str) -> None:
    if (gazetteer := run.request.gazetteer) is None:
        return

    def compute() -> StageRecord:
        made = records.read_places(run.ingest, gazetteer, run.tables[photos])
        run.note(*made.notes)
        return _record(run, "gazetteer", made)

    step = run.step(
        "gazetteer", run.fingerprint("ingest", context.fingerprint([gazetteer])), compute
    )
    run.report.counts |= step.facts["counts"]
    _refuse_loss(run, "gazetteer", step.facts["sources"])


def _purged(run: Run) -> int:
    purged = run.transaction.purged()
    return len(purged.photo_ids | purged.copy_ids)


def _record(run: Run, name: str, made: context.Ingested) -> StageRecord:
    return StageRecord(
        "",
        {name: made.table},
        facts={"counts": made.counts, "sources": made.sources, "purged": _purged(run)},
    )


def _refuse_loss(
    run: Run, step: str, sources: dict[str, int], whole: dict[str, int] | None = None
) -> None:
    """Compares with the last snapshot. A source no longer named counts only in the whole."""
    previous = run.transaction.previous
    if previous is None or step not in previous.stages:
        return
    facts = previous.stages[step].facts
    before = facts["sources"] | {f"the collection's {k}": n for k, n in facts["counts"].items()}
    purged = _purged(run) - facts["purged"]  # since those counts were taken
    for what, count in (sources | (whole or {})).items():
        check_loss(run, what, before.get(what, 0) - purged, count)


def _refuse_replacement(run: Run, earlier: Table) -> None:
    """Many files are gone and as many have come. They may only have been moved or renamed."""
    gone = run.load("catalog", "photo_id", "content_hash", table=earlier)
    for key in ("photo_id", "content_hash"):
        gone = gone.join(run.load("catalog", key), key, "left_anti")
    check_loss(run, "the last snapshot's photos", earlier.rows, earlier.rows - gone.count())


def check_loss(run: Run, what: str, before: int, now: int) -> None:
    if now < (1 - run.settings.refresh.max_loss) * before and not run.request.allow_loss:
        raise InputError(
            f"Only {now:,} of {before:,} are left of {what}. Is a share not mounted, or a table "
            "cut off? The database is unchanged. If the loss is real, run again with --allow-loss."
        )
