"""The edges stage: new photos are searched for among all, and the old pairs stay."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.manifest import StageRecord, Table
from sightmark.pipeline.extraction import model_of
from sightmark.pipeline.run import Run
from sightmark.stages.clusters.links import owners_of
from sightmark.stages.edges import search, seats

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
    from sightmark.vision.keypoints import PHOTO_COLUMNS

    options, searched = run.settings.blocks, earlier.tables["searched"]
    cells = seats.cells_for(run.tables["features"].rows, options)
    columns = ("content_hash", "reason", *(["route"] if cells > 1 else []))
    old = run.load("searched", table=searched).withColumn("is_query", F.lit(False))
    photos = (
        run.load("features", *columns).where("reason is null").join(old, "content_hash", "left")
    )
    photos = photos.fillna({"is_query": True}).localCheckpoint(eager=False)
    total, new = photos.selectExpr("count(*)", "count_if(is_query)").collect()[0]
    run.report.counts["searched"] = new
    pairs = run.load("pairs", table=earlier.tables["pairs"])
    if total - new < searched.rows:
        for end in ("src_hash", "dst_hash"):
            pairs = pairs.join(photos.select(F.col("content_hash").alias(end)), end, "left_semi")

    def with_search(found: DataFrame, seating: DataFrame, blocks: int) -> DataFrame:
        features = run.load("features", *PHOTO_COLUMNS)
        more = search.search_blocks(features, seating, total, blocks, model, run.settings.search)
        return search.strongest(found.unionByName(more))

    blobs, facts = dict(earlier.blobs), dict(earlier.facts)
    if new and cells == 1:
        pairs = with_search(pairs, seats.in_one_block(photos), 1)
    elif new:
        if not 1 / _ROUTER_DRIFT < cells / facts.get("cells", 0.5) < _ROUTER_DRIFT:
            router = seats.train_router(photos.select("content_hash", "route"), cells)
            blobs["router"], facts["cells"] = run.transaction.write_blob("router", router), cells
        seating = seats.by_route(photos, run.transaction.read_blob(blobs["router"]), options)
        if options.geo_cell_m and run.report.counts["geotags"]:
            tagged = photos.join(owners_of(run.load("catalog")), "content_hash", "inner")
            seating = seating.union(seats.by_position(tagged, cells, options))
        pairs = with_search(pairs, seating, cells).localCheckpoint()
        pairs = with_search(pairs, seats.by_matches(photos, pairs, cells, options), cells)
    return StageRecord("", run.store(pairs=pairs, searched=photos), blobs, facts)
