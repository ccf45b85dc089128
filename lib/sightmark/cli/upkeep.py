"""The commands of an operator. None starts a JVM."""

import json
import textwrap
from itertools import groupby
from typing import Annotated

import typer

from sightmark.cli.shared import (
    AsJson,
    Assignments,
    ConfigFile,
    Db,
    IncludeHidden,
    layers,
    print_rows,
    say,
)
lazy from sightmark.config import described_settings, load_settings
lazy from sightmark.database import postgis
lazy from sightmark.database.purge import purge as purge_photos
lazy from sightmark.database.rollback import rollback as restore
lazy from sightmark.database.snapshots import Database
lazy from sightmark.engine.jars import graphframes_jars

commands = typer.Typer()


@commands.command()
def history(db: Db, as_json: AsJson = False) -> None:
    """List the kept snapshots; the last is the current one."""
    rows = [
        {
            "snapshot": snapshot.number,
            "finished": f"{snapshot.report.finished:%Y-%m-%dT%H:%M:%SZ}",
            "command": snapshot.report.command,
            **{table: snapshot.stored(table).rows for table in ("photos", "pois", "changes")},
        }
        for snapshot in Database(db).history()
    ]
    print_rows(rows, as_json)


@commands.command()
def rollback(
    db: Db,
    snapshot: Annotated[
        int | None, typer.Argument(metavar="[SNAPSHOT]", help="By default, the one before.")
    ] = None,
) -> None:
    """Make an earlier snapshot's tables the current ones."""
    restored = restore(Database(db), snapshot)
    say(" ".join([*restored.report.notes, f"Snapshot {restored.number} is now the current one."]))


@commands.command()
def purge(
    db: Db,
    photo_ids: Annotated[list[str], typer.Argument(metavar="PHOTO_ID...")],
    allow_unknown: Annotated[
        bool, typer.Option("--allow-unknown", help="Also keep out ids that are not there yet.")
    ] = False,
) -> None:
    """Take photos out of every snapshot at once, and keep them out."""
    counts = purge_photos(Database(db), photo_ids, allow_unknown).counts
    say(f"Photos purged: {counts['purged']:,}. Exact copies purged: {counts['copies']:,}.")


@commands.command()
def publish(
    db: Db,
    url: Annotated[str, typer.Argument(metavar="postgresql://...")],
    table: Annotated[str | None, typer.Option(help="The table, as NAME or SCHEMA.NAME.")] = None,
    include_hidden: IncludeHidden = False,
) -> None:
    """Bring a PostGIS table to the current snapshot."""
    done = postgis.publish(
        Database(db).snapshot(), url, table or postgis.DEFAULT_TABLE, include_hidden
    )
    say(f"{done.table}: {done.added:,} added, {done.updated:,} updated, {done.removed:,} removed.")


@commands.command()
def jars(config: ConfigFile = None, assignments: Assignments = None) -> None:
    """Fetch the GraphFrames JARs, and print their paths for `spark-submit --jars`."""
    print(",".join(map(str, graphframes_jars(load_settings(*layers(config, assignments)).jars))))


@commands.command()
def settings() -> None:
    """Print every setting with its default, as a commented TOML file."""
    print("# Sightmark's settings, at their defaults. Give a file like this one with --config.")
    described = described_settings()
    for section, names in groupby(described, lambda name: name.rpartition(".")[0]):
        print(f"\n[{section}]")
        for name in names:
            default, description = described[name]
            print(textwrap.fill(description, 100, initial_indent="# ", subsequent_indent="# "))
            value = "" if default is None else f" {json.dumps(default, ensure_ascii=False)}"
            print(f"# {name.rpartition('.')[2]} ={value}")
