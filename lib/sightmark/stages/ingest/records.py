"""Tables that stand alone: metadata without pixels, and the gazetteer."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from sightmark.database.manifest import Table
from sightmark.database.schemas import GAZETTEER
from sightmark.engine.flows import Batches, buckets_for, regrouped
from sightmark.engine.tables import digest, store
from sightmark.sources.positions import compare_areas, degree_cells
from sightmark.sources.records import KEYED, RECORDS, distinct, keyed
from sightmark.sources.tally import Tally
from sightmark.stages.ingest.context import (
    Ingest,
    Ingested,
    Opened,
    Tallies,
    checked,
    estimated_rows,
    read_rows,
)

_ROWS_A_CORE_OF_A_FRAME = 2_000_000  # whose size is not known


def read_records(
    job: Ingest, metadata: Sequence[Opened], purged_ids: Collection[str] = ()
) -> Ingested:
    """Stores the `RECORDS` table."""
    tallies, purged = Tallies(job.spark), sorted(purged_ids)
    has_tags = ["tags" in item.table.layout.found for item in metadata]

    def with_key(batch: pa.RecordBatch, table: int, _: Tally) -> pa.RecordBatch:
        return keyed(batch, has_tags[table])

    def records_of(bucket: pa.Table) -> Batches:
        with tallies.task("records") as tally:
            rows, checksum = distinct(bucket)
            tally.add("checksum", checksum)
            tally.add("repeated_rows", len(bucket) - len(rows))
            if purged:
                rows = rows.filter(pc.invert(pc.is_in(rows["photo_id"], pa.array(purged))))
            for batch in rows.to_batches():
                tally.add("photos", batch["is_first"].true_count)
                tally.add("geotags", pc.and_(batch["is_first"], batch["lat"].is_valid()).true_count)
                yield batch

    frames = sum(item.frame is not None for item in metadata)
    size = estimated_rows(metadata) + frames * job.tasks * _ROWS_A_CORE_OF_A_FRAME
    rows = read_rows(job, metadata, tallies, KEYED, with_key)
    records = regrouped([rows], "key", buckets_for(job.spark, size), records_of, RECORDS)
    segments = records.write(job.root, "records")

    notes, tally = checked(metadata, tallies), tallies.total()
    table = Table(segments, digest(tally.counts["checksum"] % 2**64, purged))
    counts = {kind: tally.counts[kind] for kind in ("photos", "geotags")}
    sources = {item.table.name: tallies.total(item.table.name).counts["rows"] for item in metadata}
    return Ingested(table, counts, notes + tally.notes(), sources)


def read_places(job: Ingest, gazetteer: Opened, photos: Table) -> Ingested:
    """Stores the `GAZETTEER` table, and checks that it lies where the `photos` do."""
    tallies = Tallies(job.spark)
    order = "lat is null, size(aliases) desc nulls last, name, lat, lon, aliases"
    rows = read_rows(job, [gazetteer], tallies, GAZETTEER).frame()
    rows = rows.repartition(job.tasks, "gazetteer_id")
    rows = rows.selectExpr("*", f"row_number() over (partition by gazetteer_id order by {order}) n")
    # Spark takes quadratic time to turn a run of null lists into Arrow.
    rows = rows.where("n = 1").withColumn("aliases", F.coalesce("aliases", F.array()))
    table = store(rows, job.root, "gazetteer", GAZETTEER)

    name, notes, tally = gazetteer.table.name, checked([gazetteer], tallies), tallies.total()
    tally.add("repeated_rows", tally.counts["rows"] - tally.counts["nameless_places"] - table.rows)
    notes += [f"{name}: {note}" for note in tally.notes()]
    notes += compare_areas(
        name, *(degree_cells(job.stream(stored, ["lat", "lon"])) for stored in (table, photos))
    )
    return Ingested(table, {"places": table.rows}, notes, {name: table.rows})
