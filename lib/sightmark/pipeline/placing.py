"""The stages after the pairs: clusters, POIs, and the tables that are published."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import pyarrow.compute as pc

from sightmark import storage
from sightmark.database.manifest import StageRecord, Table
from sightmark.database.schemas import POIS
from sightmark.engine.flows import Flow
from sightmark.engine.tables import digest, flow_of
from sightmark.geo.tables import LOCATED, Origin
from sightmark.pipeline.run import Run
from sightmark.stages import groups, names, photos, pois, rankers
from sightmark.stages.clusters.landmarks import find_landmarks
from sightmark.stages.clusters.links import owners_of
from sightmark.stages.edges.search import edge_rows
from sightmark.stages.identity.settling import settle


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
    def grouped() -> Flow:
        catalog = run.load("catalog")
        return groups.of_clusters(photos.grouped_photos(run.load("clusters"), catalog), catalog)

    def photo_rows() -> Flow:
        verdicts = run.load("features", "content_hash", "reason")
        return photos.clustered_photos(
            run.load("catalog"), verdicts, run.load("clusters"), run.load("copies")
        )

    _locate(run, grouped, "discovered", "catalog", "clusters")
    _publish(run, photo_rows, "catalog", "clusters", "copies", "features")


def place_records(run: Run) -> None:
    def grouped() -> Flow:
        records = run.scan("records", *groups.RECORD_COLUMNS)
        if run.request.by is not None:
            return groups.by_column(records)
        return groups.by_gazetteer(records, run.scan("gazetteer"), run.gazetteer())

    def photo_rows() -> Flow:
        records = run.scan("records", *photos.RECORD_COLUMNS)
        return photos.placed_photos(records, _memberships(run), run.tables["records"].rows)

    _locate(run, grouped, "gazetteer" if run.request.by is None else "column", "records")
    _publish(run, photo_rows, "records")


def _memberships(run: Run) -> Flow:
    return pois.memberships(run.scan("located", *pois.MEMBER_COLUMNS))


def _locate(run: Run, grouped: Callable[[], Flow], origin: Origin, *inputs: str) -> None:
    options, pixels, rows = run.settings.locate, origin == "discovered", run.tables[inputs[0]].rows
    earlier = run.transaction.latest("pois")

    def compute() -> StageRecord:
        flow, blobs = grouped(), dict(earlier.blobs if earlier and not run.request.retrain else {})
        if rankers.needed(options, pixels):
            stored = run.transaction.read_blob(blobs["rankers"]) if blobs else None
            trained = rankers.train(flow.frame(), options, pixels, stored)
            if trained != stored:
                blobs["rankers"] = run.transaction.write_blob("rankers", trained)
            flow = Flow.of(rankers.score(flow.frame(), trained, options, pixels), flow.schema)
        located = pois.locate(flow, options, origin, rows)
        if pixels:
            gazetteer = run.gazetteer() if run.request.gazetteer else None
            named = names.name_clusters(located.frame(), run.load("catalog"), options, gazetteer)
            located = flow_of(named, LOCATED)
        return StageRecord("", run.store(located=located), blobs)

    labels = options.closeup_labels
    taught = digest(storage.read_bytes(storage.absolute(labels))) if labels else ""
    retrained = None if run.request.retrain else ""
    with run.stage("pois", rows):
        known = run.digests(*inputs, "gazetteer")
        run.step("pois", run.fingerprint("pois", origin, known, taught, retrained), compute)


def _publish(run: Run, photo_rows: Callable[[], Flow], *inputs: str) -> None:
    transaction, overrides = run.transaction, run.request.overrides

    def compute() -> StageRecord:
        settled = settle(
            *(run.scan("located", *POIS.names), _memberships(run), photo_rows()),
            previous=transaction.previous,
            root=run.root,
            number=transaction.number,
            by_group=run.request.photos is None,
            overrides=overrides,
            options=run.settings.identity,
        )
        run.note(*settled.notes)
        return StageRecord("", settled.tables, facts=settled.facts)

    with run.stage("publish", run.tables["catalog" if run.request.photos else "located"].rows):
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
            found = pc.value_counts(batch[0].drop_null()).to_pylist()
            counts.update({item["values"]: item["counts"] for item in found})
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
