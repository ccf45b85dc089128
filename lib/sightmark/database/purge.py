"""Takes photos out of every snapshot at once, and keeps them out."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.manifest import Purge, RunReport, Table
from sightmark.database.segments import Segment, read_segment, segment_schema
from sightmark.database.snapshots import Database
from sightmark.errors import InputError


def purge(database: Database, photo_ids: Iterable[str], allow_unknown: bool = False) -> RunReport:
    """Removes the photos and their exact copies: rows, edges, features and thumbnails.

    An id that the database does not know is taken for a slip, and nothing is purged; with
    `allow_unknown` it is kept out from now on.
    """
    wanted = frozenset([photo_ids] if isinstance(photo_ids, str) else photo_ids)
    if not wanted:
        raise InputError("There is nothing to purge. Give at least one photo_id.")
    if not database.layout.exists():
        raise InputError(f"There is no Sightmark database at {database.root}. Check the path.")
    with database.begin(report=RunReport("purge")) as transaction:
        new = wanted - transaction.purged().photo_ids
        segments = _photo_segments(database)
        named = _photos(database.root, segments, "photo_id", pa.array(new, pa.string()))
        unknown = sorted(new - {photo_id for photo_id, _ in named})
        if unknown and not allow_unknown:
            raise InputError(
                f"{database.root} has no photo {', '.join(map(repr, unknown[:5]))}, so nothing "
                "was purged. Give ids as in the photo_id column of `sightmark export DB photos`, "
                "or --allow-unknown to keep out a photo that is not there yet."
            )
        hashes = frozenset(content for _, content in named if content is not None)
        alike = _photos(database.root, segments, "content_hash", pa.array(hashes, pa.int64()))
        copies = frozenset(photo_id for photo_id, _ in alike) - wanted
        if new:
            transaction.add_purge(Purge(new, hashes, copies))
        transaction.report.counts = {"purged": len(new), "copies": len(copies)}
        if transaction.previous:
            cleaned = transaction.previous.manifest.with_tables({"changes": Table()})
            transaction.commit_copy(cleaned, keep_journal=True)
        return transaction.report


def _photo_segments(database: Database) -> list[Segment]:
    """Those that pair photo ids with contents, in any snapshot or the journal."""
    manifests = [*database.layout.manifests(), *filter(None, [database.layout.journal()])]
    segments = {s for m in manifests for table in m.tables().values() for s in table.segments}
    return [
        segment
        for segment in segments
        if {"photo_id", "content_hash"} <= set(segment_schema(database.root, segment).names)
    ]


def _photos(
    root: str, segments: list[Segment], column: str, values: pa.Array
) -> set[tuple[str, int | None]]:
    columns, wanted = ["photo_id", "content_hash"], pc.field(column).isin(values)
    return {
        (row["photo_id"], row["content_hash"])
        for segment in segments
        for batch in read_segment(root, segment, columns, wanted)
        for row in batch.to_pylist()
    }
