"""Puts photos into groups, one a future POI: by a column, by gazetteer names, or as clustered."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.engine.tables import conform, spark_schema
from sightmark.geo.tables import GROUPS, PIXELS, SEPARATOR


def by_column(rows: DataFrame) -> DataFrame:
    """A group for each value of `place`, which is also its id."""
    placed = _accepted(rows).where(F.trim("place") != "")
    return conform(placed.withColumn("group_id", F.col("place")), GROUPS)


def by_gazetteer(rows: DataFrame, gazetteer: DataFrame) -> DataFrame:
    """A group for each entry, of the photos whose tags or title name it. Runs one job.

    The index of the names is broadcast, so photos are matched where they are, without a join.
    """
    from sightmark.geo.gazetteer import NameIndex
    from sightmark.geo.groups import points_of
    from sightmark.geo.spelling import title_and_tags

    entries = gazetteer.toArrow()
    shared = rows.sparkSession.sparkContext.broadcast(
        (NameIndex.of(entries), entries["gazetteer_id"].combine_chunks())
    )

    def match(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        index, ids = shared.value
        for batch in batches:
            photos, named = index.mentions(title_and_tags(batch), points_of(batch))
            yield batch.take(photos).set_column(0, "group_id", ids.take(named))

    mentions = conform(_accepted(rows), GROUPS).mapInArrow(match, spark_schema(GROUPS))
    own_rows = gazetteer.select(
        F.col("gazetteer_id").alias("group_id"),
        F.col("name").alias("title"),
        F.array_join("aliases", SEPARATOR).alias("tags"),
        "lat",
        "lon",
    )
    return mentions.unionByName(conform(own_rows, GROUPS))


def of_clusters(grouped: DataFrame, catalog: DataFrame) -> DataFrame:
    """The clustered photos with their metadata, and with where their pixels are."""
    described = grouped.join(_accepted(catalog), "photo_id", "inner")
    return conform(described, pa.schema([*GROUPS, *PIXELS]))


def _accepted(photos: DataFrame) -> DataFrame:
    accepted = photos.where(F.col("reason").isNull())
    return accepted.withColumn("tags", F.array_join("tags", SEPARATOR))
