"""Puts photos into groups, one a future POI: by a column, by gazetteer names, or as clustered."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.schemas import CATALOG
from sightmark.engine.flows import Flow
from sightmark.engine.tables import flow_of
from sightmark.geo.tables import GROUPS, PIXELS, SEPARATOR, columns_of, with_schema
lazy from sightmark.geo.gazetteer import NameIndex

RECORD_COLUMNS = ("place", *(name for name in GROUPS.names if name in CATALOG.names))


def by_column(records: Flow) -> Flow:
    """A group for each value of `place`, which is also its id."""
    return records.map(lambda rows: _as_groups(rows.filter(rows["place"].is_valid())), GROUPS)


def by_gazetteer(records: Flow, gazetteer: Flow, entries: pa.Table) -> Flow:
    """A group for each entry, of the photos whose tags or title name it.

    The index of the names is broadcast, so photos are matched where they are, without a join.
    """
    from sightmark.geo.groups import points_of
    from sightmark.geo.spelling import title_and_tags

    shared = records.spark.sparkContext.broadcast(
        (NameIndex.of(entries), entries["gazetteer_id"].combine_chunks())
    )

    def mentions(batch: pa.RecordBatch) -> pa.RecordBatch:
        (index, ids), rows = shared.value, _as_groups(batch)
        photos, named = index.mentions(title_and_tags(rows), points_of(rows))
        return rows.take(photos).set_column(0, "group_id", ids.take(named))

    def own_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
        names = {"gazetteer_id": "place", "name": "title", "aliases": "tags"}
        return _as_groups(batch.rename_columns(names))

    return records.map(mentions, GROUPS).union(gazetteer.map(own_rows, GROUPS))


def of_clusters(grouped: DataFrame, catalog: DataFrame) -> Flow:
    """The clustered photos with their metadata, and with where their pixels are."""
    accepted = catalog.where("reason is null").withColumn("tags", F.array_join("tags", SEPARATOR))
    return flow_of(grouped.join(accepted, "photo_id", "inner"), pa.schema([*GROUPS, *PIXELS]))


def _as_groups(rows: pa.RecordBatch) -> pa.RecordBatch:
    columns = {"group_id": rows["place"], "tags": pc.binary_join(rows["tags"], SEPARATOR)}
    return with_schema(columns_of(rows) | columns, GROUPS, pa.record_batch)
