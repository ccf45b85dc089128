"""Chooses what the report shows. DuckDB does the joins, and spills to disk past a memory cap."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from sightmark.database.schemas import THUMBNAILS
from sightmark.database.snapshots import Snapshot
from sightmark.database.visible import public_schema, visible_batches
from sightmark.report.options import ReportOptions

type Row = dict[str, Any]

_MEMORY_LIMIT = "1GB"
_POIS_A_QUERY = 250
_CAMERAS_A_POI = 800
_BACKDROP_DOTS = 20_000
_CHANGES_A_KIND = 200
_LICENCES_LISTED = 50


@dataclass(frozen=True)
class Place:
    """All that one POI's page shows."""

    poi: Row
    photos: list[Row]  # from close to far
    cover: Row | None
    pair: list[Row]  # two photos, or none
    cameras: list[Row]  # one row a distinct position
    changes: list[Row]


class Selection:
    """The public tables in a scratch database, narrowed by `selection.sql`."""

    def __init__(self, snapshot: Snapshot, options: ReportOptions, scratch: Path) -> None:
        self._db = duckdb.connect(
            str(scratch / "report.duckdb"), config={"memory_limit": _MEMORY_LIMIT, "threads": 2}
        )
        self._db.execute("SET enable_progress_bar = false")
        for table in ("pois", "members", "photos", "edges", "changes"):
            batches = visible_batches(snapshot, table, options.include_hidden)
            self._load(table, public_schema(table), batches)
        hashes = pa.schema([THUMBNAILS.field("content_hash")])
        self._load("thumbnails", hashes, snapshot.batches("thumbnails", columns=hashes.names))

        n_pois = min(self.rows("SELECT count(*) AS n FROM pois")[0]["n"], options.max_pois)
        share = max(2, options.max_photos // max(n_pois, 1))
        variables = {
            "licences": [licence.strip().lower() for licence in options.licences],
            "max_pois": options.max_pois,
            "photos_per_poi": min(options.photos_per_poi, share),
            "cameras_per_poi": _CAMERAS_A_POI,
        }
        for name, value in variables.items():
            self._db.execute(f"SET VARIABLE {name} = ?", [value])
        self._db.execute((files(__package__) / "selection.sql").read_text(encoding="utf-8"))
        self.n_places: int = n_pois

    def close(self) -> None:
        self._db.close()

    def _load(self, table: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        # Neither JSON nor a map can hold a NaN or an infinity.
        columns = ", ".join(
            f"if(isfinite({field.name}), {field.name}, NULL) AS {field.name}"
            if pa.types.is_floating(field.type)
            else field.name
            for field in schema
        )
        self._db.register("batch", schema.empty_table())
        self._db.execute(f"CREATE TABLE {table} AS SELECT {columns} FROM batch")
        for batch in batches:
            self._db.register("batch", batch)
            self._db.execute(f"INSERT INTO {table} SELECT {columns} FROM batch")

    def rows(self, query: str, *parameters: object) -> list[Row]:
        result = self._db.execute(query, parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def pictured_hashes(self) -> set[int]:
        return self._hashes("pictured")

    def paired_hashes(self) -> set[int]:
        return self._hashes("use = 'pair'")

    def _hashes(self, condition: str) -> set[int]:
        rows = self.rows(f"SELECT DISTINCT content_hash FROM shown WHERE {condition}")
        return {row["content_hash"] for row in rows}

    def places(self) -> Iterator[Place]:
        for first in range(1, self.n_places + 1, _POIS_A_QUERY):
            pois = self._by_number("places", first, "number")
            shown = self._by_number("shown", first, "turn")
            cameras = self._by_number("cameras", first, "turn")
            changes = self._by_number("told", first, "change, successor_id")
            for number, (poi,) in pois.items():
                uses = defaultdict(list)
                for photo in shown[number]:
                    uses[photo["use"]].append(photo)
                cover = uses["cover"][0] if uses["cover"] else None
                yield Place(
                    poi, uses["strip"], cover, uses["pair"], cameras[number], changes[number]
                )

    def _by_number(self, table: str, first: int, order: str) -> dict[int, list[Row]]:
        query = f"FROM {table} WHERE number >= ? AND number < ? ORDER BY {order}"
        grouped = defaultdict(list)
        for row in self.rows(query, first, first + _POIS_A_QUERY):
            grouped[row["number"]].append(row)
        return grouped

    def backdrop(self) -> list[Row]:
        """A sample of camera positions. Photos outside the POIs that are shown stay private."""
        query = "SELECT lat, lon FROM cameras ORDER BY hash(lat, lon), lat, lon LIMIT ?"
        return self.rows(query, _BACKDROP_DOTS)

    def changes(self) -> list[Row]:
        """The largest changes of each kind, each with the `total` of its kind."""
        query = """
            SELECT *, count(*) OVER (PARTITION BY change) AS total, row_number() OVER (
                PARTITION BY change ORDER BY moved_m DESC, number, poi_id, successor_id) AS turn
            FROM told QUALIFY turn <= ? ORDER BY turn"""
        return self.rows(query, _CHANGES_A_KIND)

    def roles(self) -> dict[str, int]:
        rows = self.rows("SELECT role, count(*) AS n FROM photos GROUP BY role")
        return {row["role"]: row["n"] for row in rows}

    def rejects(self) -> list[Row]:
        return self.rows("""
            SELECT coalesce(reason, 'unknown') AS reason, count(*) AS n,
                   min(photo_id, 3) AS examples
            FROM photos WHERE role = 'rejected' GROUP BY ALL""")

    def licences(self) -> list[Row]:
        query = """
            SELECT min(licence_name(licence)) AS licence, allowed, count(DISTINCT photo_id) AS n
            FROM views GROUP BY lower(licence_name(licence)), allowed ORDER BY n DESC, 1 LIMIT ?"""
        return self.rows(query, _LICENCES_LISTED)

    def totals(self) -> Row:
        return self.rows("""
            SELECT (SELECT count(*) FROM pois) AS pois,
                   (SELECT count(*) FROM photos) AS photos,
                   (SELECT count(DISTINCT user_id) FROM photos) AS users,
                   (SELECT count(*) FROM changes) AS changes,
                   (SELECT count(DISTINCT photo_id) FROM views) AS members,
                   (SELECT count(lat) FROM places) AS mapped,
                   (SELECT median(error_m) FROM places WHERE status = 'located') AS error_m""")[0]
