"""The vocabulary and features stages: only contents that the database lacks are read."""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.config import Settings
from sightmark.database.manifest import StageRecord, Table
from sightmark.engine.segments import compacted, retained
from sightmark.engine.tables import digest, of_segments
from sightmark.pipeline.intake import check_loss
from sightmark.pipeline.run import Run, schema_of, settings_of
from sightmark.stages import features

_TABLES = ("features", "thumbnails")
# A model is outgrown when the collection is this many times the one that it was trained for.
_GROWTH, _GROWTH_OF_A_SHORT_SAMPLE = 10, 2


def is_outgrown(model: StageRecord, photos: int, settings: Settings) -> bool:
    is_short = model.facts["photos"] < settings.vocabulary.sample_photos
    return photos >= (_GROWTH_OF_A_SHORT_SAMPLE if is_short else _GROWTH) * model.facts["photos"]


def reason_to_train(
    model: StageRecord | None, photos: int, settings: Settings, asked: bool
) -> str | None:
    if model is None:
        return "there is no model yet"
    if model.fingerprint != digest(settings_of("vocabulary", settings)):
        return "its settings have changed"
    if asked:
        return "--retrain asks for it"
    if model.facts["learned_from"] == 0:
        return "it has seen no readable photo"
    if is_outgrown(model, photos, settings) and photos <= settings.refresh.auto_retrain_photos:
        return "this small collection has outgrown it"
    return None


def extract_features(run: Run) -> None:
    settings, photos = run.settings, run.tables["catalog"].rows
    reader = features.Reader(settings.images, settings.features, settings.deep)
    contents = features.contents(run.load("catalog", "content_hash", "uri", "locator", "reason"))
    with run.stage("vocabulary", photos):
        sample = _ensure_model(run, contents, reader)
    with run.stage("features", photos):
        _ensure_features(run, contents, sample, reader)
    if sample is not None:
        sample.unpersist()


def model_of(run: Run) -> tuple[str, bytes]:
    """The model's identity, and its bytes."""
    record = run.transaction.latest("vocabulary")
    assert record is not None
    return record.facts["id"], run.transaction.read_blob(record.blobs["model"])


def _ensure_model(run: Run, contents: DataFrame, reader: features.Reader) -> DataFrame | None:
    """Returns the sample, if one was read."""
    settings, photos = run.settings, run.tables["catalog"].rows
    model, previous = run.transaction.latest("vocabulary"), run.transaction.previous
    is_resumed = previous is None or model != previous.stages["vocabulary"]
    reason = reason_to_train(model, photos, settings, run.request.retrain and not is_resumed)
    if model is not None and reason is None:
        if is_outgrown(model, photos, settings):
            run.note(
                f"The collection has outgrown its model, trained for {model.facts['photos']:,} "
                "photos. --retrain renews it, and reads every photo again."
            )
        run.record("vocabulary", model)
        return None
    if model is not None:
        run.note(f"Training a new model, as {reason}. Every photo is read again.")
    sample = features.read_sample(contents, reader, settings.vocabulary)
    trained, learned_from = features.train(sample, settings.vocabulary)
    fingerprint = digest(settings_of("vocabulary", settings))
    facts = {"id": digest(fingerprint, trained), "photos": photos, "learned_from": learned_from}
    blobs = {"model": run.transaction.write_blob("model", trained)}
    run.record("vocabulary", StageRecord(fingerprint, blobs=blobs, facts=facts))
    return sample


def _ensure_features(
    run: Run, contents: DataFrame, sample: DataFrame | None, reader: features.Reader
) -> None:
    model_id, model = model_of(run)
    basis, whole = run.fingerprint("features", model_id), run.digests("catalog")
    record = run.transaction.latest("features")
    if record is None or record.facts["basis"] != basis:
        record = StageRecord("", dict.fromkeys(_TABLES, Table()), facts={"basis": basis})
    run.report.counts["extracted"] = 0
    if record.fingerprint == digest(basis, whole):
        run.record("features", record)
        return
    known = run.load("features", "content_hash", table=record.tables["features"])
    if record.tables["features"].rows:
        sample = None  # retraining gave the very same model
    both = contents.join(known.withColumn("known", F.lit(True)), "content_hash", "full").persist()
    live, new, dead = both.selectExpr(
        "count(uri)", "count_if(known is null)", "count_if(uri is null)"
    ).collect()[0]
    if previous := run.transaction.previous:
        check_loss(run, "the readable photos", previous.stored("features").rows, live)

    def save(tables: dict[str, Table], fingerprint: str = "") -> StageRecord:
        return run.record("features", replace(record, fingerprint=fingerprint, tables=tables))

    tables = dict(record.tables)
    for name, table in tables.items():
        if dead:
            table = retained(run.root, name, table, schema_of(name), both.where("uri is not null"))
        tables[name] = compacted(run.spark, run.root, name, table, schema_of(name))
    wanted = both.where("known is null").drop("known")
    if sample is not None:
        wanted = wanted.join(sample.select("content_hash"), "content_hash", "left_anti")
    cores = run.spark.sparkContext.defaultParallelism
    waves = -(-new // (run.settings.refresh.wave_photos * cores))
    for wave in range(waves):
        part = wanted.where(F.pmod(F.xxhash64("uri"), waves) == wave)
        written = features.extract(part, new // waves, sample, reader, model, run.root)
        tables = {name: of_segments([*tables[name].segments, *written[name]]) for name in _TABLES}
        run.report.counts["extracted"] += sum(segment.rows for segment in written["features"])
        save(tables)
        sample = None
    both.unpersist()
    # While a photo could not be read, the stage stays open for the next run.
    save(tables, digest(basis, whole) if tables["features"].rows == live else "")
