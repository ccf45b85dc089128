"""Names discovered clusters, links them to the gazetteer, and hides those of a single user."""

from itertools import product

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sightmark.engine.flows import spark_schema
from sightmark.geo.options import LocateOptions
from sightmark.geo.sphere import EARTH_RADIUS_M
from sightmark.geo.tables import LOCATED, SEPARATOR
lazy from sightmark.geo.gazetteer import NameIndex
lazy from sightmark.geo.naming import Background

# A cluster's surroundings are the photos in its cube of space, or just outside of it.
_REGION_M, _MARGIN_M = 40_000, 5_000
_PHOTOS_A_SAMPLE = 10_000


def name_clusters(
    located: DataFrame,
    catalog: DataFrame,
    options: LocateOptions,
    gazetteer: pa.Table | None = None,
) -> DataFrame:
    """Runs one job to sample the collection."""
    photos = catalog.where(F.col("reason").isNull()).select(
        "photo_id", "user_id", "lat", "lon", "title", F.array_join("tags", SEPARATOR).alias("tags")
    )
    sample = _sample_of_all_users(photos)
    many_users = len(sample["user_id"].drop_null().unique()) > 1
    if any(text for column in ("title", "tags") for text in sample[column].to_pylist()):
        located = _with_names(located, photos, sample, options, gazetteer)
    elif gazetteer is not None:
        located = located.withColumn("origin", F.lit("new"))
    # Photos of unknown owners may all be one person's, so they do not lift the veil.
    return located.withColumn(
        "hidden", F.when(F.lit(many_users) & (F.col("n_users") < 2), "single_user")
    )


def _has_text() -> Column:
    return F.concat_ws("", "title", "tags") != ""


def _sample_of_all_users(photos: DataFrame) -> pa.Table:
    """Takes a photo from each user in turn, so two users show however few photos one has."""
    order = [F.xxhash64("photo_id"), F.col("photo_id")]
    turn = F.row_number().over(Window.partitionBy("user_id").orderBy(~_has_text(), *order))
    ranked = photos.withColumn("turn", turn).where(F.col("turn") <= _PHOTOS_A_SAMPLE // 10)
    return ranked.orderBy("turn", *order).limit(_PHOTOS_A_SAMPLE).toArrow()


def _with_names(
    located: DataFrame,
    photos: DataFrame,
    sample: pa.Table,
    options: LocateOptions,
    gazetteer: pa.Table | None,
) -> DataFrame:
    from sightmark.geo.regions import Gazetteer, name_region

    entries = None
    if gazetteer is not None:
        entries = Gazetteer(NameIndex.of(gazetteer), gazetteer.select(["gazetteer_id", "name"]))
    shared: Broadcast = photos.sparkSession.sparkContext.broadcast((Background(sample), entries))

    def name(clusters: pa.Table, around: pa.Table) -> pa.Table:
        everywhere, known = shared.value
        return name_region(clusters, around, everywhere, known, options.naming)

    corners = [_region(shift) for shift in product((-_MARGIN_M, _MARGIN_M), repeat=3)]
    spread = photos.where(_has_text()).withColumn(
        "region", F.explode(F.array_distinct(F.array(*corners)))
    )
    rank = F.row_number().over(
        Window.partitionBy("region").orderBy(F.xxhash64("photo_id"), "photo_id")
    )
    around = spread.withColumn("rank", rank).where(F.col("rank") <= _PHOTOS_A_SAMPLE)
    clusters = located.withColumn("region", _region((0, 0, 0)))
    both = clusters.groupBy("region").cogroup(around.groupBy("region"))
    return both.applyInArrow(name, spark_schema(LOCATED))


def _region(shift_m: tuple[int, ...]) -> Column:
    """The number of the cube that holds the shifted position; -1 without a position."""
    north, east = "radians(lat)", "radians(lon)"
    axes = [f"cos({north}) * cos({east})", f"cos({north}) * sin({east})", f"sin({north})"]
    cube = " + ".join(
        f"{1000**i} * (500 + floor(({EARTH_RADIUS_M} * {axis} + {shift}) / {_REGION_M}))"
        for i, (axis, shift) in enumerate(zip(axes, shift_m, strict=True))
    )
    return F.expr(f"coalesce({cube}, -1)")
