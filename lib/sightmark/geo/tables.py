"""The columns that localization reads and writes."""

from collections.abc import Callable
from typing import Any, Literal

import pyarrow as pa

Origin = Literal["column", "gazetteer", "discovered"]

# Tags travel as one text, which costs far less than a list wherever rows are copied.
SEPARATOR = "\x1f"

# One row a photo of a group. A gazetteer entry adds a row without a photo_id, which holds its
# name as the title, its aliases as the tags, and its known position.
GROUPS = pa.schema(
    [
        ("group_id", pa.string()),
        ("photo_id", pa.string()),
        ("user_id", pa.string()),
        ("lat", pa.float64()),
        ("lon", pa.float64()),
        ("accuracy", pa.int32()),
        ("title", pa.string()),
        ("tags", pa.string()),
        ("focal_35mm", pa.float32()),
        ("scale", pa.float32()),
        ("typicality", pa.float32()),
        ("text_score", pa.float32()),
        ("visual_score", pa.float32()),
    ]
)

# What groups of clustered photos carry as well: where to read each photo.
PIXELS = pa.schema([("uri", pa.string()), ("locator", pa.string())])

# One row a POI: its published columns, then its members as parallel arrays.
LOCATED = pa.schema(
    [
        ("poi_id", pa.string()),
        ("name", pa.string()),
        ("aliases", pa.list_(pa.string())),
        ("status", pa.string()),
        ("reason", pa.string()),
        ("origin", pa.string()),
        ("gazetteer_id", pa.string()),
        ("gazetteer_distance_m", pa.float64()),
        ("lat", pa.float64()),
        ("lon", pa.float64()),
        ("error_m", pa.float64()),
        ("radius_m", pa.float64()),
        ("runner_up_lat", pa.float64()),
        ("runner_up_lon", pa.float64()),
        ("method", pa.string()),
        ("n_photos", pa.int64()),
        ("n_users", pa.int64()),
        ("cover_photo", pa.string()),
        ("hidden", pa.string()),
        ("terms", pa.string()),  # a discovered cluster's candidate names, as JSON
        ("photo_ids", pa.list_(pa.string())),
        ("closeness", pa.list_(pa.float32())),
        ("scales", pa.list_(pa.float32())),
    ]
)


def columns_of(rows: pa.Table | pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(rows.column_names, rows.columns, strict=True))


def with_schema(columns: dict[str, pa.Array], schema: pa.Schema, make: Callable = pa.table) -> Any:
    """A table or a batch of the schema, in which the columns that are not given are null."""
    rows = len(next(iter(columns.values())))
    arrays = [columns[f.name] if f.name in columns else pa.nulls(rows, f.type) for f in schema]
    return make(arrays, schema=schema)
