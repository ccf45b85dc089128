"""The public tables as users see them: without the POIs that are withheld."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database import schemas
from sightmark.database.snapshots import Snapshot
from sightmark.errors import InputError

PUBLIC_TABLES = {
    "photos": schemas.PHOTOS,
    "members": schemas.MEMBERS,
    "pois": schemas.POIS,
    "edges": schemas.EDGES,
    "changes": schemas.CHANGES,
    "retired": schemas.RETIRED,
}


def public_schema(table: str) -> pa.Schema:
    if table not in PUBLIC_TABLES:
        raise InputError(f"There is no table '{table}'. Choose from {', '.join(PUBLIC_TABLES)}.")
    return PUBLIC_TABLES[table]


def visible_batches(
    snapshot: Snapshot, table: str, include_hidden: bool = False
) -> Iterator[pa.RecordBatch]:
    """Stream a public table. Hidden POIs leave `pois`, `members` and `changes`.

    `photos` keeps every row and its `poi_id`: it accounts for the user's whole input.
    """
    schema = public_schema(table)
    batches = snapshot.batches(table, columns=schema.names)
    if include_hidden:
        return batches
    if "hidden" in schema.names:
        return (batch.filter(batch["hidden"].is_null()) for batch in batches)
    if table == "members":
        hidden = _hidden_ids(snapshot)
        return (batch.filter(pc.invert(pc.is_in(batch["poi_id"], hidden))) for batch in batches)
    return batches


def _hidden_ids(snapshot: Snapshot) -> pa.ChunkedArray:
    batches = snapshot.batches("pois", columns=["poi_id", "hidden"])
    chunks = [batch["poi_id"].filter(batch["hidden"].is_valid()) for batch in batches]
    return pa.chunked_array(chunks, pa.string())
