"""Makes an earlier snapshot's contents current again, as a new snapshot."""

import hashlib
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from sightmark import storage
from sightmark.database.changes import COMPARED, ChangeOptions, Row, describe_changes
from sightmark.database.manifest import RunReport, Table
from sightmark.database.schemas import RETIRED
from sightmark.database.segments import DATA, write_segment
from sightmark.database.snapshots import Database, Snapshot
from sightmark.errors import InputError


def rollback(
    database: Database, number: int | None = None, options: ChangeOptions | None = None
) -> Snapshot:
    """Without `number`, undoes the last run; once more, the run before.

    POIs that exist only since then are retired, and `changes` tells what differs from the
    snapshot that was current. The finished stages of an unfinished run are dropped.
    """
    database.snapshot(number)  # refuses a mistake before anything is written
    with database.begin(report=RunReport("rollback")) as transaction:
        current = database.snapshot()
        target = _target(database, current, number)
        before, after = _states(current), _states(target)
        successors = _successors(current, target, before.keys() - after.keys())
        fates = [
            {
                "poi_id": poi_id,
                "before": before.get(poi_id),
                "after": after.get(poi_id),
                "successor_id": successors.get(poi_id),
                "split_from": None,
            }
            for poi_id in sorted(before.keys() | after.keys())
        ]
        tables = {
            "changes": describe_changes(fates, options or ChangeOptions()),
            "retired": _retired(current, target, set(after), successors, transaction.number),
        }
        stored = {name: _store(database.root, name, rows) for name, rows in tables.items()}
        transaction.report.notes.append(f"Rolled back to snapshot {target.number}.")
        return transaction.commit_copy(target.manifest.with_tables(stored))


def _target(database: Database, current: Snapshot, number: int | None) -> Snapshot:
    number = number or current.manifest.parent
    if number is None:
        raise InputError(f"{database.root} has no earlier run to go back to; see its history.")
    if number == current.number:
        raise InputError(f"Snapshot {number} is the current one. Name an earlier one.")
    target = database.snapshot(number)
    present = {f"{DATA}/{name}" for name in storage.list_names(database.layout.uri(DATA), True)}
    if missing := target.manifest.files() - present - set(target.manifest.blobs().values()):
        raise InputError(f"Snapshot {number} has lost {min(missing)}. Choose another snapshot.")
    return target


def _states(snapshot: Snapshot) -> dict[str, Row]:
    return {row["poi_id"]: row for row in snapshot.table("pois", ["poi_id", *COMPARED]).to_pylist()}


def _successors(current: Snapshot, target: Snapshot, leaving: set[str]) -> dict[str, str | None]:
    """For each POI that goes, the restored one that holds most of its photos."""

    def members(snapshot: Snapshot, column: str, values: list[str]) -> list[Row]:
        wanted = pc.field(column).isin(pa.array(values, pa.string()))
        return snapshot.table("members", ["poi_id", "photo_id"], wanted).to_pylist()

    holders = defaultdict(list)
    for member in members(current, "poi_id", list(leaving)):
        holders[member["photo_id"]].append(member["poi_id"])
    shared: dict[str, Counter[str]] = {poi_id: Counter() for poi_id in leaving}
    for member in members(target, "photo_id", list(holders)):
        for poi_id in holders[member["photo_id"]]:
            shared[poi_id][member["poi_id"]] += 1
    return {
        poi_id: max(sorted(counts), key=counts.__getitem__, default=None)
        for poi_id, counts in shared.items()
    }


def _retired(
    current: Snapshot,
    target: Snapshot,
    live: set[str],
    successors: dict[str, str | None],
    number: int,
) -> pa.RecordBatch:
    """Every id that either snapshot knows and that is not live, with a live successor or none."""
    rows = {row["poi_id"]: row for row in current.table("retired").to_pylist()}
    for row in rows.values():
        row["successor_id"] = successors.get(row["successor_id"], row["successor_id"])
    for poi_id, successor_id in successors.items():
        rows[poi_id] = {"poi_id": poi_id, "successor_id": successor_id, "snapshot": number}
    rows |= {row["poi_id"]: row for row in target.table("retired").to_pylist()}
    return pa.RecordBatch.from_pylist([rows[key] for key in sorted(rows.keys() - live)], RETIRED)


def _store(root: str, name: str, rows: pa.RecordBatch) -> Table:
    segment = write_segment(root, name, rows.schema, [rows])
    return Table([segment] if segment else [], hashlib.sha256(rows.serialize()).hexdigest()[:32])
