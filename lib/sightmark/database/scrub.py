"""Takes purged photos out of stored rows, whatever the table: the columns' names say where."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sightmark import storage
from sightmark.database.layout import JOURNAL, SNAPSHOTS, Layout
from sightmark.database.manifest import Manifest, Purge, Table, merge_purges, to_json
from sightmark.database.reader import Snapshot
from sightmark.database.segments import Segment, read_segment, segment_schema, write_segment

_ID_COLUMNS = ("photo_id", "src", "dst")
_HASH_COLUMNS = ("content_hash", "src_hash", "dst_hash")
_FILE_ID_COLUMNS = ("relative_path", "own_id")  # all that identifies a file that was never read
_REFERENCE_COLUMNS = ("cover_photo", "duplicate_of")
_ID_LIST = "photo_ids"  # only in intermediate tables, which the next run computes anew
_KEY_COLUMNS = (*_ID_COLUMNS, *_HASH_COLUMNS, *_FILE_ID_COLUMNS, *_REFERENCE_COLUMNS, _ID_LIST)


def without_photos(batch: pa.RecordBatch, purge: Purge) -> pa.RecordBatch:
    """Drops the rows about purged photos, and empties references to them."""
    ids = pa.array(purge.photo_ids | purge.copy_ids, pa.string())
    hashes = pa.array(purge.content_hashes, pa.int64())
    for place, field in enumerate(batch.schema):
        if field.name not in _KEY_COLUMNS:
            continue
        column = batch.column(place)
        if field.name == _ID_LIST:
            holders = pc.list_parent_indices(column).filter(pc.is_in(column.flatten(), ids))
            named = pc.is_in(pa.array(range(len(column)), pa.int64()), holders)
        else:
            named = pc.is_in(column, hashes if pa.types.is_integer(field.type) else ids)
        if field.name in _REFERENCE_COLUMNS:
            batch = batch.set_column(place, field, pc.if_else(named, None, column))
            continue
        if field.name in _FILE_ID_COLUMNS and "content_hash" in batch.schema.names:
            named = pc.and_(named, pc.is_null(batch["content_hash"]))
        batch = batch.filter(pc.invert(named))
    return batch


def apply_purges(layout: Layout, check: Callable[[], None]) -> None:
    """Brings every snapshot and the journal up to date with the purges. Safe to repeat."""
    purges = layout.purges()
    if not purges:
        return
    stale = {layout.numbered(SNAPSHOTS, m.number): m for m in layout.manifests()}
    if journal := layout.journal():
        stale[layout.uri(JOURNAL)] = journal
    scrubbers: dict[int, _Scrubber] = {}
    for uri, manifest in reversed(stale.items()):
        if manifest.purges < len(purges):
            fresh = _Scrubber(layout.root, merge_purges(purges[manifest.purges :]))
            clean = scrubbers.setdefault(manifest.purges, fresh).manifest(manifest)
            check()
            storage.write_bytes(uri, to_json(replace(clean, purges=len(purges))))


class _Scrubber:
    """Rewrites a segment once, so that the snapshots that shared it still do."""

    def __init__(self, root: str, purge: Purge) -> None:
        self._root, self._purge = root, purge
        self._done: dict[tuple[Segment, str], Segment | None] = {}

    def manifest(self, manifest: Manifest) -> Manifest:
        mended = _mended_pois(Snapshot(self._root, manifest), self._purge)
        stages = {}
        for stage, record in manifest.stages.items():
            tables = {
                name: self._table(name, table, mended if name == "pois" else {})
                for name, table in record.tables.items()
            }
            stages[stage] = replace(record, tables=tables)
        return replace(manifest, stages=stages)

    def _table(self, name: str, table: Table, mended: dict[str, dict[str, Any]]) -> Table:
        keys = [(segment, repr(mended)) for segment in table.segments]
        for key in keys:
            if key not in self._done:
                self._done[key] = self._segment(name, key[0], mended)
        segments = [segment for key in keys if (segment := self._done[key])]
        if segments == table.segments:
            return table
        seed = repr((table.digest, sorted(self._purge.photo_ids)))
        return Table(segments, hashlib.sha256(seed.encode()).hexdigest()[:32])

    def _segment(
        self, name: str, segment: Segment, mended: dict[str, dict[str, Any]]
    ) -> Segment | None:
        schema = segment_schema(self._root, segment)
        keys = [column for column in schema.names if column in _KEY_COLUMNS]
        probes = read_segment(self._root, segment, keys) if keys else ()
        if not mended and all(without_photos(b, self._purge).equals(b) for b in probes):
            return segment
        batches = (without_photos(b, self._purge) for b in read_segment(self._root, segment))
        return write_segment(self._root, name, schema, (_mend(b, mended) for b in batches))


def _mend(pois: pa.RecordBatch, mended: dict[str, dict[str, Any]]) -> pa.RecordBatch:
    if not mended:
        return pois
    rows = pois.to_pylist()
    for row in rows:
        if loss := mended.get(row["poi_id"]):
            row["cover_photo"] = row["cover_photo"] or loss["closest"]
            for count in ("n_photos", "n_users"):
                row[count] = row[count] and max(0, row[count] - loss[count])
    return pa.RecordBatch.from_pylist(rows, pois.schema)


def _mended_pois(snapshot: Snapshot, purge: Purge) -> dict[str, dict[str, Any]]:
    """For each POI that loses members: how many photos and users, and its closest other photo."""

    def rows(table: str, columns: list[str], key: str, values: Iterable[str]) -> list[Any]:
        wanted = pc.field(key).isin(pa.array(values, pa.string()))
        return snapshot.table(table, columns, wanted).to_pylist()

    gone = purge.photo_ids | purge.copy_ids
    losses = Counter(row["poi_id"] for row in rows("members", ["poi_id"], "photo_id", gone))
    if not losses:
        return {}
    members = rows("members", ["poi_id", "photo_id", "closeness"], "poi_id", list(losses))
    photos = rows("photos", ["photo_id", "user_id"], "photo_id", {m["photo_id"] for m in members})
    user_of = {photo["photo_id"]: photo["user_id"] for photo in photos}
    ranked: dict[str, list[str]] = {poi_id: [] for poi_id in sorted(losses)}
    for member in sorted(members, key=lambda m: (-(m["closeness"] or 0), m["photo_id"])):
        ranked[member["poi_id"]].append(member["photo_id"])
    mended = {}
    for poi_id, photo_ids in ranked.items():
        kept = [photo_id for photo_id in photo_ids if photo_id not in gone]
        users_lost = set(map(user_of.get, photo_ids)) - set(map(user_of.get, kept)) - {None}
        mended[poi_id] = {
            "n_photos": losses[poi_id],
            "n_users": len(users_lost),
            "closest": kept[0] if kept else None,
        }
    return mended
