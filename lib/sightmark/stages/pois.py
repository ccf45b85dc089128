"""Locates every group, and splits the result into the rows of `pois` and `members`."""

from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.schemas import MEMBERS, POIS
from sightmark.engine.tables import conform, spark_schema
from sightmark.geo.options import LocateOptions
from sightmark.geo.tables import GROUPS, LOCATED, Origin

if TYPE_CHECKING:
    import pandas as pd

# A call of a grouped UDF costs milliseconds, so each gets many POIs.
_PHOTOS_A_BUCKET = 100_000


def locate(groups: DataFrame, options: LocateOptions, origin: Origin, n_photos: int) -> DataFrame:
    """A row of `LOCATED` a group. `n_photos`, roughly, sizes the tasks and never the result."""

    def locate_bucket(photos: "pd.DataFrame") -> "pd.DataFrame":
        from sightmark.geo.locate import locate_groups

        table = pa.Table.from_pandas(photos, GROUPS, preserve_index=False, nthreads=1)
        return locate_groups(table, origin, options).to_pandas(use_threads=False)

    tasks = groups.sparkSession.sparkContext.defaultParallelism
    buckets = max(4 * tasks, n_photos // _PHOTOS_A_BUCKET)
    bucketed = groups.select(*GROUPS.names, F.pmod(F.xxhash64("group_id"), buckets).alias("bucket"))
    return bucketed.groupBy("bucket").applyInPandas(locate_bucket, spark_schema(LOCATED))


def poi_rows(located: DataFrame) -> DataFrame:
    return conform(located, POIS)


def member_rows(located: DataFrame) -> DataFrame:
    return conform(_members(located), MEMBERS)


def best_groups(located: DataFrame) -> DataFrame:
    """Each member's `photo_id` and best `poi_id`: a place before an area, then the closest."""
    merit = F.struct(F.col("status") != "area", F.coalesce("closeness", F.lit(-1.0)), "poi_id")
    return _members(located).groupBy("photo_id").agg(F.max(merit)["poi_id"].alias("poi_id"))


def _members(located: DataFrame) -> DataFrame:
    members = F.inline(F.arrays_zip("photo_ids", "closeness", "scales"))
    rows = located.select("poi_id", "status", members.alias("photo_id", "closeness", "scale"))
    # pandas turns a null inside an array into NaN.
    return rows.withColumns({name: F.nanvl(name, F.lit(None)) for name in ("closeness", "scale")})
