"""Joins the files with their metadata, and gives every photo an id of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sightmark.database.manifest import Table
from sightmark.database.schemas import CATALOG, DESCRIPTION
from sightmark.database.segments import Segment, read_segment
from sightmark.engine.flows import Batches, spread
from sightmark.engine.tables import load, store
from sightmark.errors import InputError
from sightmark.sources import matching
from sightmark.sources.files import FILES, Row, overlaid
from sightmark.sources.metadata import METADATA
from sightmark.sources.positions import SWAP_REMEDY
from sightmark.sources.tally import Tally
from sightmark.stages.ingest.context import (
    Ingest,
    Ingested,
    Opened,
    Tallies,
    checked,
    map_groups,
    read_rows,
)

_KEYS = [("name", pa.string()), ("key", pa.string())]
_KEYED_FILES = pa.schema([*FILES, *_KEYS])
_KEYED_ROWS = pa.schema([*METADATA, *_KEYS, ("table", pa.int32())])
_TAKEN_FROM_ROWS = ("photo_id", *(name for name, _ in DESCRIPTION))
_SAME_SPOT_DEGREES = 0.1
_MATCHED = "matched "


def build_catalog(
    job: Ingest,
    files: Table,
    metadata: Sequence[Opened],
    previous: Table | None = None,
    purged_ids: Collection[str] = (),
) -> Ingested:
    """Stores the `CATALOG` table. `previous` is the last one: its photos keep their ids."""
    has_paths = any("path" in item.table.layout.found for item in metadata)
    # A table's paths may be those of another machine's files, while its ids name these.
    for by_path in (has_paths, not has_paths):
        tallies = Tallies(job.spark)
        photos = _with_unique_ids(job, _described(job, files, metadata, by_path, tallies), previous)
        table = store(_without_purged(photos, purged_ids), job.root, "catalog", CATALOG)
        notes, tally = checked(metadata, tallies), tallies.total()
        if not files.rows or not tally.counts["rows"] or tally.counts["described"]:
            break
    else:
        raise _no_match(job, files, metadata, tally)
    if tally.counts["swapped_from_exif"] > tally.counts["as_in_exif"]:
        raise InputError(
            "The metadata's latitude and longitude look swapped: for "
            f"{tally.counts['swapped_from_exif']:,} photos they are the EXIF position's, "
            f"exchanged. {SWAP_REMEDY}"
        )
    matched = {
        item.table.name: tally.counts[f"{_MATCHED}{number}"] for number, item in enumerate(metadata)
    }
    notes += [f"No row of {name} matches a photo." for name, count in matched.items() if not count]
    if metadata and not any(item.table.layout.has_positions for item in metadata):
        notes.append(f"Positions come from EXIF alone. {metadata[0].table.layout.missing('them')}")
    if metadata and (bare := files.rows - tally.counts["described"]):
        notes.append(f"Photos that no metadata row describes: {bare:,}.")
    geotags = sum(len(batch) - batch["lat"].null_count for batch in job.stream(table, ["lat"]))
    counts = {"photos": table.rows, "geotags": geotags}
    return Ingested(table, counts, notes + tally.notes(), matched)


def _without_purged(photos: DataFrame, purged_ids: Collection[str]) -> DataFrame:
    if not purged_ids:
        return photos
    purged = photos.sparkSession.createDataFrame(pa.table({"photo_id": sorted(purged_ids)}))
    return photos.join(F.broadcast(purged), "photo_id", "left_anti")


def _described(
    job: Ingest, files: Table, metadata: Sequence[Opened], by_path: bool, tallies: Tallies
) -> DataFrame:
    """`CATALOG` rows, whose `photo_id` is the one that they would like."""
    if not metadata:
        photos = load(job.spark, job.root, files, FILES)
        return photos.withColumn("photo_id", F.coalesce("own_id", "relative_path"))
    root = job.root

    def keyed_files(segment: Segment) -> Batches:
        for batch in read_segment(root, segment, FILES.names):
            path = batch["relative_path"]
            yield _keyed(batch, path if by_path else pc.coalesce(batch["own_id"], path))

    def keyed_rows(batch: pa.RecordBatch, table: int, tally: Tally) -> pa.RecordBatch:
        order = ("path", "photo_id") if by_path else ("photo_id", "path")
        names = pc.coalesce(*(batch[name] for name in (*order, "source_url")))
        tally.add("unmatched_rows", names.null_count)
        batch = _keyed(batch.filter(names.is_valid()), names.drop_null())
        return batch.append_column("table", pa.repeat(pa.scalar(table, pa.int32()), len(batch)))

    rows = read_rows(job, metadata, tallies, _KEYED_ROWS, keyed_rows).frame()
    if by_path and not all("path" in item.table.layout.found for item in metadata):
        rows = _with_paths_by_id(rows)
    tasks = max(1, len(files.segments))
    photos = spread(job.spark, files.segments, keyed_files, _KEYED_FILES, tasks).frame()
    together = photos.unionByName(rows, allowMissingColumns=True).drop("stamp", "flaws", "place")
    return map_groups(job, together, "key", _joined, CATALOG, tallies)


def _keyed(batch: pa.RecordBatch, names: pa.Array) -> pa.RecordBatch:
    keys = pa.array([matching.key(name) for name in names.to_pylist()], pa.string())
    return batch.append_column("name", names).append_column("key", keys)


def _with_paths_by_id(rows: DataFrame) -> DataFrame:
    """Lets a table that has ids alone reach the photos through one that also has their paths."""
    same_id = "over (partition by coalesce(photo_id, name))"
    known = f"min(if(path is null, null, struct(name, key))) {same_id}"
    return (
        rows.withColumn("known", F.expr(f"if(path is null, {known}, null)"))
        .withColumns({name: F.coalesce(f"known.{name}", name) for name in ("name", "key")})
        .drop("known")
    )


def _joined(group: Iterable[Row], tally: Tally) -> Iterator[Row]:
    """The photos that share a key, each with what the rows that share it say."""
    photos, rows = list[Row](), defaultdict[str, list[Row]](list)
    for row in group:
        (photos if row["table"] is None else rows[row["name"]]).append(row)
    matches = matching.match([matching.Photo(p["name"], p["path"]) for p in photos], set(rows))
    used = set()
    for photo, names in zip(photos, matches.names, strict=True):
        best: dict[int, Row] = {}
        for name in names:
            for table in {row["table"] for row in rows[name]} - best.keys():
                rivals = [row for row in rows[name] if row["table"] == table]
                if name != photo["name"] and len({row["photo_id"] for row in rivals}) > 1:
                    matches.ambiguous.add(name)  # several photos had this name; which is here?
                    continue
                best[table] = max(rivals, key=_completeness)
                tally.add("repeated_rows", len(rivals) - 1, name)
                used.add(name)
        result = photo | {"photo_id": photo["own_id"] or photo["relative_path"]}
        for table, row in sorted(best.items(), reverse=True):  # so the first table's values win
            _compare_with_exif(photo, row, tally)
            tally.add(f"{_MATCHED}{table}")
            result = overlaid(result, {name: row[name] for name in _TAKEN_FROM_ROWS})
        tally.add("described", bool(best))
        yield result
    for name in rows.keys() - used:
        kind = "ambiguous_rows" if name in matches.ambiguous else "unmatched_rows"
        tally.add(kind, len(rows[name]), name)


def _completeness(row: Row) -> tuple[bool, int, str]:
    cells = [row[name] for name in _TAKEN_FROM_ROWS]
    return row["lat"] is not None, sum(cell is not None for cell in cells), repr(cells)


def _compare_with_exif(photo: Row, row: Row, tally: Tally) -> None:
    if photo["lat"] is None or row["lat"] is None:
        return
    if abs(photo["lat"] - row["lat"]) + abs(photo["lon"] - row["lon"]) < _SAME_SPOT_DEGREES:
        tally.add("as_in_exif")
    elif abs(photo["lat"] - row["lon"]) + abs(photo["lon"] - row["lat"]) < _SAME_SPOT_DEGREES:
        tally.add("swapped_from_exif")


def _with_unique_ids(job: Ingest, photos: DataFrame, previous: Table | None) -> DataFrame:
    """Photos that want the same id each get it with `~` and a hash of their place behind it.

    A photo keeps the form that it had, so neither a newcomer nor a deletion renames it.
    """
    photos = photos.withColumnRenamed("photo_id", "wanted").withColumn("is_present", F.lit(True))
    held = "null"
    if previous is not None and previous.segments:
        before = load(job.spark, job.root, previous, CATALOG, ["photo_id", "uri", "path"])
        before = before.selectExpr(
            "regexp_replace(photo_id, '~[0-9a-f]{12}$', '') as wanted", "photo_id", "uri", "path"
        )
        photos = photos.unionByName(before, allowMissingColumns=True)
        # Rows of one shard may share a path; their ids then come from their locators each time.
        same = "over (partition by wanted, uri, path)"
        held = f"if(count(is_present) {same} = 1, min(photo_id) {same}, null)"
    place = "substr(sha2(concat(uri, '/', locator), 256), 1, 12)"
    is_alone = "count(is_present) over (partition by wanted) = 1"
    unique = f"coalesce({held}, if({is_alone}, wanted, concat(wanted, '~', {place})))"
    photos = photos.repartition(job.tasks, "wanted").withColumn("photo_id", F.expr(unique))
    return photos.where("is_present")


def _no_match(job: Ingest, files: Table, metadata: Sequence[Opened], tally: Tally) -> InputError:
    photo = next(iter(job.stream(files, ["relative_path"])))["relative_path"][0].as_py()
    if name := tally.examples.get("ambiguous_rows"):
        cause = f"{name!r} could be any of several photos. Give each row its photo's folders too."
    else:
        cause = (
            f"Its rows name photos such as {tally.examples.get('unmatched_rows', '')!r}, and the "
            f"photos have names such as {photo!r}. Give it a `path` column, or name the column "
            "that holds the file names in the `columns` setting."
        )
    return InputError(f"No row of {metadata[0].table.name} matches a photo. {cause}")
