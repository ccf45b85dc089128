"""The edges stage: new photos are searched for among all, and the old pairs stay."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.manifest import StageRecord, Table
from sightmark.pipeline.extraction import model_of
from sightmark.pipeline.run import Run
from sightmark.stages.clusters.links import owners_of
from sightmark.stages.edges import newcomers, search, seats
lazy from sightmark.vision.keypoints import PHOTO_COLUMNS

_PAIRS_A_PHOTO = 30
_ROUTER_DRIFT = 1.5  # blocks are not stored, so a new router costs no search


def find_pairs(run: Run) -> None:
    model_id, model = model_of(run)
    basis = run.fingerprint("edges", model_id)
    earlier = run.transaction.latest("edges")
    if earlier is None or earlier.facts["basis"] != basis:
        earlier = StageRecord(
            "", dict.fromkeys(("pairs", "searched"), Table()), facts={"basis": basis}
        )
    run.report.counts["searched"] = 0
    with run.stage("edges", run.tables["features"].rows * _PAIRS_A_PHOTO):
        fingerprint = run.fingerprint("edges", model_id, run.digests("features"))
        run.step("edges", fingerprint, lambda: _update(run, earlier, model))
    run.report.counts["pairs"] = run.tables["pairs"].rows


def _update(run: Run, earlier: StageRecord, model: bytes) -> StageRecord:
    searched = earlier.tables["searched"]
    old = run.load("searched", table=searched).withColumn("is_query", F.lit(False))
    photos = run.load("features", "content_hash", "reason").where("reason is null")
    photos = photos.join(old, "content_hash", "left").fillna({"is_query": True})
    photos = photos.localCheckpoint(eager=False)
    total, new = photos.selectExpr("count(*)", "count_if(is_query)").collect()[0]
    run.report.counts["searched"] = new
    pairs = run.load("pairs", table=earlier.tables["pairs"])
    if total - new < searched.rows:
        for end in ("src_hash", "dst_hash"):
            pairs = pairs.join(photos.select(F.col("content_hash").alias(end)), end, "left_semi")

    cells, blobs, facts = seats.cells_for(total, run.settings.blocks), earlier.blobs, earlier.facts
    if new and cells == 1:
        pairs = pairs.unionByName(_search(run, seats.in_one_block(photos), model))
    elif 0 < new <= min(newcomers.MAX_NEWCOMERS, total // 2):
        hashes = [row.content_hash for row in photos.where("is_query").collect()]
        found = newcomers.search_newcomers(run.scan("features"), hashes, model, run.settings.search)
        pairs = pairs.unionByName(search.strongest(found))
    elif new:
        routes = run.load("features", "content_hash", "route", "reason")
        routes = routes.where("reason is null").drop("reason")
        if not 1 / _ROUTER_DRIFT < cells / facts.get("cells", 0.5) < _ROUTER_DRIFT:
            router = seats.train_router(routes, cells)
            blobs = {"router": run.transaction.write_blob("router", router)}
            facts = facts | {"cells": cells}
        router, options = run.transaction.read_blob(blobs["router"]), run.settings.blocks
        owners = owners_of(run.load("catalog")) if run.report.counts["geotags"] else None
        seating = seats.for_first_round(photos, routes, owners, router, cells, options)
        pairs = pairs.unionByName(_search(run, seating, model)).localCheckpoint()
        seating = seats.by_matches(photos, pairs, cells, options)
        pairs = search.strongest(pairs.unionByName(_search(run, seating, model)))
    return StageRecord("", run.store(pairs=pairs, searched=photos), blobs, facts)


def _search(run: Run, seating: DataFrame, model: bytes) -> DataFrame:
    features, photos = run.load("features", *PHOTO_COLUMNS), run.tables["features"].rows
    found = search.search_blocks(features, seating, photos, model, run.settings.search)
    return search.strongest(found)
