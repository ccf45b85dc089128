"""`--dry-run`: what a run would do. Lists the sources, reads no photo and writes nothing."""

from pyspark.sql import SparkSession

from sightmark.database.manifest import RunReport
from sightmark.database.snapshots import Database
from sightmark.engine.tables import digest
from sightmark.pipeline.extraction import reason_to_train
from sightmark.pipeline.request import Request
from sightmark.pipeline.run import SECTIONS
from sightmark.stages.ingest import context, files


def preview(spark: SparkSession, database: Database, request: Request) -> RunReport:
    settings, previous = request.settings, database.latest()
    report = RunReport(command=request.command, status="dry run")
    notes, stages = (
        report.notes,
        list(SECTIONS) if request.photos else ["ingest", "pois", "publish"],
    )
    if previous is None:
        notes.append(f"Would build {database.root}.")
    if request.photos:
        job = context.Ingest(spark, database.root, settings.images, settings.tables)
        counts = files.preview_files(
            job, request.photos, previous.stored("files") if previous else None
        )
        report.counts |= counts
        notes.append(
            f"Would read {counts['read']:,} new or changed files, keep {counts['unchanged']:,} "
            f"and drop {counts['removed']:,}."
        )
        present = counts["read"] + counts["unchanged"]
        if present < (1 - settings.refresh.max_loss) * (counts["unchanged"] + counts["removed"]):
            notes.append("So many files are gone that the run would need --allow-loss.")
        model = previous.stages["vocabulary"] if previous else None
        if reason := reason_to_train(model, present, settings, request.retrain):
            notes.append(f"Would train a model, as {reason}, and extract every photo's features.")
    if previous is None:
        return report
    if previous.settings["inputs"] != described_inputs(request):
        notes.append("The metadata, gazetteer or overrides have changed, and would be read again.")
    now = settings.model_dump(mode="json")
    for place, stage in enumerate(stages):
        if changed := [name for name in SECTIONS[stage] if previous.settings[name] != now[name]]:
            notes.append(
                f"The settings of [{'], ['.join(changed)}] have changed: would redo {stage}, and "
                f"then what it changes of {', '.join(stages[place + 1 :]) or 'nothing else'}."
            )
    return report


def described_inputs(request: Request) -> str:
    """Changes when one of the request's tables does."""
    tables = [*request.metadata, *filter(None, [request.gazetteer])]
    return digest(context.fingerprint(tables), request.by, request.overrides)
