"""Tables that stand alone: metadata without pixels, and the gazetteer."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from sightmark.database.manifest import Table
from sightmark.database.schemas import CATALOG, DESCRIPTION, GAZETTEER
from sightmark.engine.tables import store
from sightmark.sources.metadata import METADATA
from sightmark.sources.positions import compare_areas, degree_cells
from sightmark.stages.ingest.catalog import without_purged
from sightmark.stages.ingest.context import Ingest, Ingested, Opened, Tallies, checked, read_rows

# One row a photo and place. `is_first` is true on exactly one row of each photo.
RECORDS = pa.schema([*CATALOG, ("place", pa.string()), ("is_first", pa.bool_())])


def read_records(
    job: Ingest, metadata: Sequence[Opened], purged_ids: Collection[str] = ()
) -> Ingested:
    """Stores the `RECORDS` table.

    A row with no id and no path gets an id from its content. Such rows that are alike in every
    cell, as in a bulk upload, are still so many photos.
    """
    tallies = Tallies(job.spark)
    described = [name for name, _ in DESCRIPTION]
    rows = read_rows(job, metadata, tallies, METADATA).selectExpr(
        "*",
        "coalesce(photo_id, path) as given_id",
        f"xxhash64(place, path, {', '.join(described)}) as content",
        f"{' + '.join(f'int({name} is null)' for name in described)} as gaps",
    )
    rows = rows.selectExpr("*", "coalesce(given_id, concat('row-', lower(hex(content)))) as key")
    same = "over (partition by key order by place nulls last, lat is null, gaps, content)"
    rows = rows.repartition(job.tasks, "key").selectExpr(
        "*", f"row_number() {same} as nth", f"lag(place) {same} as place_above"
    )
    rows = rows.where("given_id is null or nth = 1 or not place <=> place_above").selectExpr(
        "if(given_id is null and nth > 1, concat(key, '-', nth), key) as photo_id",
        "given_id is null or nth = 1 as is_first",
        "path",
        "place",
        *described,
    )
    table = store(without_purged(rows, purged_ids), job.root, "records", RECORDS)

    notes, tally = checked(metadata, tallies), tallies.total()
    counts = {"photos": 0, "geotags": 0}
    for batch in job.stream(table, ["lat", "is_first"]):
        lat = batch["lat"].filter(batch["is_first"])
        counts["photos"] += len(lat)
        counts["geotags"] += len(lat) - lat.null_count
    if not purged_ids:
        tally.add("repeated_rows", tally.counts["rows"] - table.rows)
    sources = {item.table.name: tallies.total(item.table.name).counts["rows"] for item in metadata}
    return Ingested(table, counts, notes + tally.notes(), sources)


def read_places(job: Ingest, gazetteer: Opened, photos: Table) -> Ingested:
    """Stores the `GAZETTEER` table, and checks that it lies where the `photos` do."""
    tallies = Tallies(job.spark)
    order = "lat is null, size(aliases) desc nulls last, name, lat, lon, aliases"
    rows = read_rows(job, [gazetteer], tallies, GAZETTEER).repartition(job.tasks, "gazetteer_id")
    rows = rows.selectExpr("*", f"row_number() over (partition by gazetteer_id order by {order}) n")
    table = store(rows.where("n = 1"), job.root, "gazetteer", GAZETTEER)

    name, notes, tally = gazetteer.table.name, checked([gazetteer], tallies), tallies.total()
    tally.add("repeated_rows", tally.counts["rows"] - tally.counts["nameless_places"] - table.rows)
    notes += [f"{name}: {note}" for note in tally.notes()]
    notes += compare_areas(
        name, *(degree_cells(job.stream(stored, ["lat", "lon"])) for stored in (table, photos))
    )
    return Ingested(table, {"places": table.rows}, notes, {name: table.rows})
