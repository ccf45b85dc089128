"""Brings a PostGIS table to a snapshot's POIs, in one transaction."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sightmark.database.schemas import POIS
from sightmark.database.snapshots import Snapshot
from sightmark.database.visible import visible_batches
from sightmark.errors import InputError, SightmarkError

if TYPE_CHECKING:
    from psycopg import Connection

DEFAULT_TABLE = "sightmark_pois"
_OUR_COMMENT = "Written by sightmark publish."
_SQL_TYPES = {
    pa.string(): "text",
    pa.list_(pa.string()): "text[]",
    pa.int64(): "bigint",
    pa.float64(): "double precision",
}
_COLUMNS = ", ".join(POIS.names)
_DEFINITIONS = ", ".join(f"{field.name} {_SQL_TYPES[field.type]}" for field in POIS)


@dataclass(frozen=True)
class Published:
    table: str
    added: int
    updated: int
    removed: int


def publish(
    snapshot: Snapshot, url: str, table: str = DEFAULT_TABLE, include_hidden: bool = False
) -> Published:
    """Writes only the rows that differ, so views, grants and readers are undisturbed.

    `table` is NAME or SCHEMA.NAME. No message repeats the URL, which may hold a password.
    """
    try:
        import psycopg
    except ImportError as error:
        raise InputError(
            "Publishing needs psycopg. Install Sightmark with its postgis extra: "
            'pip install ".[postgis]".'
        ) from error

    with _connect(url) as connection:
        try:
            published = _synchronize(connection, snapshot, table, include_hidden)
            connection.commit()
        except psycopg.errors.InsufficientPrivilege as error:
            raise InputError(
                f"PostgreSQL refused: {error.diag.message_primary}. Nothing was published. Ask for "
                "that right, or choose a table in a schema of your own."
            ) from error
        except psycopg.Error as error:
            raise SightmarkError(f"Publishing to {table} failed: {error}") from error
    return published


def _connect(url: str) -> Connection[Any]:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    malformed = InputError(
        "Cannot read the PostgreSQL URL. Write it as postgresql://USER@HOST:PORT/DATABASE, with "
        "the password in PGPASSWORD or ~/.pgpass; in the URL, its punctuation must be %-encoded."
    )
    # A stray @ or / would move part of the password into the host's name, and so into messages.
    if not re.fullmatch(r"postgres(ql)?://([^@/?]*@)?[^@]*", url):
        raise malformed
    try:
        given: dict[str, Any] = conninfo_to_dict(url)
    except psycopg.Error:
        raise malformed from None
    try:
        return psycopg.connect(**{"connect_timeout": 30, "client_encoding": "UTF8", **given})
    except psycopg.Error as error:
        cause = " ".join(str(error).split())
        if given.get("password"):
            cause = cause.replace(given["password"], "***")
        raise InputError(
            f"Cannot connect to PostgreSQL: {cause} Check the URL and the password."
        ) from None


def _synchronize(
    connection: Connection[Any], snapshot: Snapshot, table: str, include_hidden: bool
) -> Published:
    target = _qualified(connection, table)
    connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"sightmark {target}"])
    _claim(connection, target)
    connection.execute(f"CREATE TEMPORARY TABLE sightmark_incoming ({_DEFINITIONS}) ON COMMIT DROP")
    incoming = "pg_temp.sightmark_incoming"
    with connection.cursor().copy(f"COPY {incoming} FROM STDIN") as copy:
        for batch in visible_batches(snapshot, "pois", include_hidden):
            for row in batch.to_pylist():
                copy.write_row(list(row.values()))
    connection.execute(f"ANALYZE {incoming}")
    old, new = (", ".join(f"{side}.{name}" for name in POIS.names) for side in ("held", "given"))
    same = "held.poi_id = given.poi_id"
    removed, updated, added = (
        connection.execute(statement).rowcount
        for statement in (
            f"DELETE FROM {target} held "
            f"WHERE NOT EXISTS (SELECT FROM {incoming} given WHERE {same})",
            f"UPDATE {target} held SET ({_COLUMNS}) = ({new}) FROM {incoming} given "
            f"WHERE {same} AND ({old}) IS DISTINCT FROM ({new})",
            f"INSERT INTO {target} ({_COLUMNS}) SELECT * FROM {incoming} given "
            f"WHERE NOT EXISTS (SELECT FROM {target} held WHERE {same})",
        )
    )
    return Published(target, added, updated, removed)


def _qualified(connection: Connection[Any], table: str) -> str:
    """SCHEMA.NAME as the server quotes it, safe to put in a statement."""
    *schema, name = parts = table.split(".")
    if len(parts) > 2 or not all(0 < len(part.encode()) < 64 for part in parts):
        raise InputError(f"'{table}' is no table name. Write NAME or SCHEMA.NAME.")
    found = connection.execute(
        "SELECT quote_ident(nspname) || '.' || quote_ident(%s) FROM pg_namespace "
        "WHERE nspname = coalesce(%s, current_schema())",
        [name, schema[0] if schema else None],
    ).fetchone()
    if found is None:
        raise InputError(f"There is no schema for '{table}'. Create it, or name another.")
    return found[0]


def _claim(connection: Connection[Any], target: str) -> None:
    """Creates the table, or makes sure by its comment that we did."""
    found = connection.execute(
        "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass(%s)",
        [target],
    ).fetchone()
    if found is not None:
        if not (found[0] or "").startswith(_OUR_COMMENT):
            raise InputError(
                f"{target} exists and Sightmark did not create it, so it was left alone. "
                "Choose another name with --table."
            )
        return
    postgis = _postgis_schema(connection)
    connection.execute(
        f"CREATE TABLE {target} ({_DEFINITIONS}, PRIMARY KEY (poi_id), "
        f"geom {postgis}.geometry(Point, 4326) GENERATED ALWAYS AS "
        f"({postgis}.ST_SetSRID({postgis}.ST_MakePoint(lon, lat), 4326)) STORED)"
    )
    connection.execute(f"CREATE INDEX ON {target} USING gist (geom)")
    connection.execute(f"COMMENT ON TABLE {target} IS '{_OUR_COMMENT}'")


def _postgis_schema(connection: Connection[Any]) -> str:
    import psycopg

    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS postgis")
    except psycopg.Error as error:
        raise InputError(
            f"This database lacks PostGIS ({error.diag.message_primary}). Install it, and have a "
            "superuser run CREATE EXTENSION postgis."
        ) from error
    return connection.execute(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'postgis'"
    ).fetchall()[0][0]
