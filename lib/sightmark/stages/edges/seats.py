"""Which photos meet in which block.

A seat puts a photo in a block, as a member of its inverted file, as a query against it, or both.
Only hashes move here; the features follow once.
"""

import io
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sightmark.engine.flows import Batches
from sightmark.engine.graphs import components
from sightmark.geo.sphere import EARTH_RADIUS_M
from sightmark.vision.options import BlockOptions
lazy from sightmark.vision import routing

SEAT = ("content_hash", "block", "is_member", "is_query")

_FILL = 0.5  # of a block, on average, so that few are hot enough to split
_ROUTER_PHOTOS_A_CELL, _ROUTER_PHOTOS = 200, 60_000
_GUIDING_PAIRS = 4


def cells_for(photos: int, options: BlockOptions) -> int:
    return 1 if photos <= options.photos else math.ceil(photos / (options.photos * _FILL))


def train_router(routes: DataFrame, cells: int) -> bytes:
    """k-means on the routes of a bounded sample, chosen by hash."""
    wanted = max(min(cells * _ROUTER_PHOTOS_A_CELL, _ROUTER_PHOTOS), 4 * cells)
    sample = routes.orderBy("content_hash").limit(wanted).toArrow()
    saved = io.BytesIO()
    np.save(saved, routing.train_router(routing.unit_routes(sample["route"].to_pylist()), cells))
    return saved.getvalue()


def in_one_block(photos: DataFrame) -> DataFrame:
    """`photos`, here and below, has `content_hash` and `is_query`."""
    return photos.withColumns({"block": F.lit(0), "is_member": F.lit(True)}).select(*SEAT)


def for_first_round(
    photos: DataFrame,
    routes: DataFrame,
    owners: DataFrame | None,
    router: bytes,
    cells: int,
    options: BlockOptions,
) -> DataFrame:
    """By route, and by position if there are `owners` with geotags."""
    if owners is None or not options.geo_cell_m:
        return by_route(photos.withColumn("has_place", F.lit(False)), routes, router, options)
    places = owners.select("content_hash", "lat", "lon")
    photos = photos.join(places, "content_hash", "left")
    photos = photos.withColumn("has_place", F.col("lat").isNotNull()).localCheckpoint()
    routed = by_route(photos, routes, router, options)
    return routed.union(by_position(photos.where("has_place"), cells, options))


def by_route(
    photos: DataFrame, routes: DataFrame, router: bytes, options: BlockOptions
) -> DataFrame:
    """A member of its nearest cell, and a query there and in the next few.

    Those are an ever smaller share of a growing collection. So a photo that `has_place` in no map
    cell probes one more for each tenfold by which the cells outnumber them.
    """
    shared = photos.sparkSession.sparkContext.broadcast(router)
    probes = options.probes - 1  # the last is `by_matches`

    def route(batches: Batches) -> Batches:
        from sightmark.vision.routing import nearest_cells, unit_routes

        centres = np.load(io.BytesIO(shared.value))
        most = probes + int(math.log10(max(len(centres) / probes, 1)))
        for batch in batches:
            cells = nearest_cells(unit_routes(batch["route"].to_pylist()), centres, max(most, 2))
            for rank in range(min(most, len(centres))):
                # A hot cell is cut by its photos' other cell, which keeps alike photos together.
                seats = batch.select(["content_hash", "is_query"])
                seats = seats.append_column("cell", pa.array(cells[:, rank]))
                seats = seats.append_column("key", pa.array(cells[:, 0 if rank else 1]))
                seats = seats.append_column("is_member", pa.repeat(rank == 0, len(batch)))
                yield seats if rank < probes else seats.filter(pc.invert(batch["has_place"]))

    schema = "content_hash long, is_query boolean, cell long, key long, is_member boolean"
    routed = photos.select("content_hash", "is_query", "has_place").join(routes, "content_hash")
    seats = routed.mapInArrow(route, schema)
    return _in_blocks(seats.where("is_member or is_query"), "route", options)


def by_position(photos: DataFrame, cells: int, options: BlockOptions) -> DataFrame:
    """With the other photos of its map cell. Needs `lat` and `lon`."""
    rows_a_degree = math.radians(EARTH_RADIUS_M) / options.geo_cell_m
    row = F.floor(F.col("lat") * rows_a_degree)
    column = F.floor(F.col("lon") * rows_a_degree * F.cos(F.radians(row / rows_a_degree)))
    return _together(photos, F.xxhash64(row, column), cells, "position", options)


def by_matches(photos: DataFrame, pairs: DataFrame, cells: int, options: BlockOptions) -> DataFrame:
    """With its matches' matches, wherever routing put them.

    Only each photo's strongest pairs count, or a few false ones would join a whole city.
    """
    ends = F.explode(F.array("src_hash", "dst_hash")).alias("end")
    order = Window.partitionBy("end").orderBy(F.desc("strength"), "src_hash", "dst_hash")
    ranked = pairs.select("*", ends).withColumn("rank", F.row_number().over(order))
    strongest = ranked.where(F.col("rank") <= _GUIDING_PAIRS)
    groups = components(strongest.selectExpr("src_hash as src", "dst_hash as dst"))
    matched = photos.join(groups.withColumnRenamed("id", "content_hash"), "content_hash", "inner")
    return _together(matched, F.col("component"), cells, "matches", options)


def _together(
    photos: DataFrame, key: Column, cells: int, kind: str, options: BlockOptions
) -> DataFrame:
    """Packs the groups of equal `key` into blocks, but for those in which nobody would search."""
    group = Window.partitionBy("key")
    keyed = photos.select("content_hash", "is_query", key.alias("key"))
    busy = F.max("is_query").over(group) & (F.count("*").over(group) > 1)
    seats = keyed.withColumn("busy", busy).where("busy")
    cell = F.pmod(F.xxhash64("key"), cells)
    return _in_blocks(seats.withColumns({"cell": cell, "is_member": F.lit(True)}), kind, options)


def _in_blocks(seats: DataFrame, kind: str, options: BlockOptions) -> DataFrame:
    """Cuts each `cell` into equal blocks within the cap, in the order of `key`."""
    cell, members = Window.partitionBy("cell"), F.sum(F.col("is_member").cast("long"))
    seats = seats.withColumns(
        {"size": members.over(cell), "place": members.over(cell.orderBy("key", "content_hash"))}
    ).where("size > 0")
    parts = F.ceil(F.col("size") / options.photos)
    part = F.floor(F.greatest(F.col("place") - 1, F.lit(0)) * parts / F.col("size"))
    seats = seats.withColumn("block", F.xxhash64(F.lit(kind), "cell", part))
    is_searched = F.max("is_query").over(Window.partitionBy("cell", "block"))
    return seats.withColumn("searched", is_searched).where("searched").select(*SEAT)
