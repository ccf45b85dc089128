"""The stages after the pairs: clusters, POIs, and the tables that are published."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import pyarrow.compute as pc
from pyspark.sql import DataFrame

from sightmark import storage
from sightmark.database.manifest import StageRecord, Table
from sightmark.engine.tables import digest
from sightmark.geo.tables import Origin
from sightmark.pipeline.run import Run
from sightmark.stages import groups, identity, names, photos, pois, rankers
from sightmark.stages.clusters.landmarks import find_landmarks
from sightmark.stages.clusters.links import owners_of
from sightmark.stages.edges.search import edge_rows


def find_clusters(run: Run) -> None:
    def compute() -> StageRecord:
        pairs = run.load("pairs").localCheckpoint(eager=False)
        owners = owners_of(run.load("catalog")).localCheckpoint(eager=False)
        found = find_landmarks(pairs, owners, run.tables["searched"].rows, run.settings.clusters)
        stored = run.store(
            clusters=found.clusters, copies=found.copies, edges=edge_rows(pairs, owners)
        )
        return StageRecord("", stored, facts=found.counts)

    with run.stage("clusters", 2 * run.tables["pairs"].rows + run.tables["catalog"].rows):
        fingerprint = run.fingerprint("clusters", run.digests("pairs", "catalog"))
        run.report.counts |= run.step("clusters", fingerprint, compute).facts


def place_clusters(run: Run) -> None:
    def grouped() -> DataFrame:
        catalog = run.load("catalog")
        return groups.of_clusters(photos.grouped_photos(run.load("clusters"), catalog), catalog)

    def photo_rows() -> DataFrame:
        verdicts = run.load("features", "content_hash", "reason")
        return photos.clustered_photos(
            run.load("catalog"), verdicts, run.load("clusters"), run.load("copies")
        )

    _locate(run, grouped, "discovered", "catalog", "clusters")
    _publish(run, photo_rows, "catalog", "clusters", "copies", "features")


def place_records(run: Run) -> None:
    def grouped() -> DataFrame:
        if run.request.by is not None:
            return groups.by_column(run.load("records"))
        return groups.by_gazetteer(run.load("records"), run.load("gazetteer"))

    def photo_rows() -> DataFrame:
        return photos.placed_photos(run.load("records"), pois.best_groups(run.load("located")))

    _locate(run, grouped, "gazetteer" if run.request.by is None else "column", "records")
    _publish(run, photo_rows, "records")


def _locate(run: Run, grouped: Callable[[], DataFrame], origin: Origin, *inputs: str) -> None:
    options, pixels, rows = run.settings.locate, origin == "discovered", run.tables[inputs[0]].rows
    earlier = run.transaction.latest("pois")

    def compute() -> StageRecord:
        frame, blobs = grouped(), dict(earlier.blobs if earlier and not run.request.retrain else {})
        if rankers.needed(options, pixels):
            stored = run.transaction.read_blob(blobs["rankers"]) if blobs else None
            trained = rankers.train(frame, options, pixels, stored)
            if trained != stored:
                blobs["rankers"] = run.transaction.write_blob("rankers", trained)
            frame = rankers.score(frame, trained, options, pixels)
        located = pois.locate(frame, options, origin, rows)
        if pixels:
            gazetteer = run.load("gazetteer") if run.request.gazetteer else None
            located = names.name_clusters(located, run.load("catalog"), options, gazetteer)
        return StageRecord("", run.store(located=located), blobs)

    labels = options.closeup_labels
    taught = digest(storage.read_bytes(storage.absolute(labels))) if labels else ""
    retrained = None if run.request.retrain else ""
    with run.stage("pois", rows):
        known = run.digests(*inputs, "gazetteer")
        run.step("pois", run.fingerprint("pois", origin, known, taught, retrained), compute)


def _publish(run: Run, photo_rows: Callable[[], DataFrame], *inputs: str) -> None:
    transaction, overrides = run.transaction, run.request.overrides

    def compute() -> StageRecord:
        located = run.load("located")
        settled = identity.settle(
            *(pois.poi_rows(located), pois.member_rows(located), photo_rows()),
            previous=transaction.previous,
            root=run.root,
            number=transaction.number,
            by_group=run.request.photos is None,
            overrides=overrides,
            options=run.settings.identity,
        )
        run.note(*settled.notes)
        return StageRecord("", settled.tables, facts=settled.facts)

    with run.stage("publish", run.tables[inputs[0]].rows):
        fingerprint = run.fingerprint("publish", run.digests("located", *inputs), repr(overrides))
        last = transaction.previous.stages["publish"] if transaction.previous else None
        if last and last.fingerprint == fingerprint:
            run.record("publish", replace(last, tables=last.tables | {"changes": Table()}))
        else:
            # Ids and changes hold only for the snapshot that they were made for.
            made = run.step("publish", digest(fingerprint, transaction.number), compute)
            run.record("publish", replace(made, fingerprint=fingerprint))
        _count(run)


def _count(run: Run) -> None:
    def tally(table: str, column: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for batch in run.ingest.stream(run.tables[table], [column]):
            counts.update(
                {
                    v["values"]: v["counts"]
                    for v in pc.value_counts(batch[0].drop_null()).to_pylist()
                }
            )
        return counts

    roles, hidden = tally("photos", "role"), tally("pois", "hidden").total()
    run.report.rejected = dict(tally("photos", "reason").most_common())
    run.report.counts |= {
        "photos": run.tables["photos"].rows,
        "in_pois": roles["core"] + roles["border"] + roles["hub"],
        "pois": run.tables["pois"].rows - hidden,
        "hidden_pois": hidden,
        "changes": run.tables["changes"].rows,
    }
