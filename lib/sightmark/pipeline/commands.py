"""`run` and `locate`, from a checked request to a committed snapshot."""

from pyspark.sql import SparkSession

from sightmark.database.manifest import RunReport
from sightmark.database.snapshots import Database
from sightmark.engine.session import session
from sightmark.errors import InputError
from sightmark.pipeline import extraction, intake, matching, placing
from sightmark.pipeline.preview import described_inputs, preview
from sightmark.pipeline.progress import Progress
from sightmark.pipeline.request import Request
from sightmark.pipeline.run import Run
from sightmark.stages.ingest.context import estimated_rows
lazy from sightmark.vision.deep import load_network


def execute(
    given: SparkSession | None, database: Database, request: Request, dry_run: bool, shown: bool
) -> RunReport:
    settings, latest = request.settings, database.latest()
    if latest and ("catalog" in latest.stages) != (request.photos is not None):
        other = "locate" if request.photos else "run"
        raise InputError(f"`sightmark {other}` built {database.root}. Choose another --out.")
    if settings.deep.enabled and request.photos and not dry_run:
        load_network(settings.deep.model)  # a clear error now, and a single download
    if dry_run:
        with session(given, settings.spark, settings.jars) as spark:
            return preview(spark, database, request)
    rows = max(estimated_rows(request.metadata), latest.stored("photos").rows if latest else 0)
    jvm_rows = rows if request.photos else 0  # `locate` keeps its rows in Python
    report = RunReport(command=request.command)
    with (
        database.begin(settings.database, report) as transaction,
        session(given, settings.spark, settings.jars, jvm_rows) as spark,
    ):
        _run_stages(Run(spark, transaction, request, Progress(spark.sparkContext, shown)), rows)
        transaction.commit(settings.model_dump(mode="json") | {"inputs": described_inputs(request)})
    return report


def _run_stages(run: Run, rows: int) -> None:
    request = run.request
    if request.photos is None:
        with run.stage("ingest", rows):
            intake.ingest_records(run)
        placing.place_records(run)
        return
    with run.stage("ingest", rows):
        intake.ingest_photos(run, request.photos)
    extraction.extract_features(run)
    matching.find_pairs(run)
    placing.find_clusters(run)
    placing.place_clusters(run)
