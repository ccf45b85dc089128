"""The commands that read a database. None starts a JVM."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from sightmark.cli.shared import (
    AsJson,
    Assignments,
    ConfigFile,
    Db,
    IncludeHidden,
    SnapshotNumber,
    layers,
    print_rows,
)
from sightmark.errors import InputError
lazy from sightmark import api
lazy from sightmark.evaluation.landmarks import evaluate_landmarks
lazy from sightmark.evaluation.positions import compare_methods, evaluate_positions
lazy from sightmark.geo.options import LocateOptions

commands = typer.Typer()


@commands.command()
def export(
    db: Db,
    table: Annotated[
        str,
        typer.Argument(metavar="TABLE", help="pois, photos, members, edges, changes or retired."),
    ],
    format: Annotated[
        str | None, typer.Option(help="csv, geojson or geoparquet.  [default: by the suffix]")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="FILE", help="[default: CSV to standard output]")
    ] = None,
    snapshot: SnapshotNumber = None,
    include_hidden: IncludeHidden = False,
) -> None:
    """Write one table as CSV, GeoJSON or GeoParquet."""
    api.open(db, snapshot).export(table, to, format, include_hidden)


@commands.command()
def report(
    db: Db,
    to: Annotated[str, typer.Option(metavar="DIR", help="The site's folder.")],
    licence: Annotated[
        list[str] | None, typer.Option(help="Show only photos under this licence; repeatable.")
    ] = None,
    tiles: Annotated[bool, typer.Option("--tiles", help="Open with map tiles on.")] = False,
    snapshot: SnapshotNumber = None,
    include_hidden: IncludeHidden = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Write a static site with a map, a gallery and a page for each POI."""
    flags = {"licences": licence, "tiles_on": tiles, "include_hidden": include_hidden}
    given = {"report": {name: value for name, value in flags.items() if value}}
    print(api.open(db, snapshot).report(to, [*layers(config, assignments), given]))


@commands.command()
def identify(
    db: Db,
    photos: Annotated[list[str], typer.Argument(metavar="PHOTO...", help="Photos, or folders.")],
    include_hidden: IncludeHidden = False,
    as_json: AsJson = False,
) -> None:
    """Say which POI each photo shows, and where that is."""
    print_rows([asdict(found) for found in api.open(db).identify(photos, include_hidden)], as_json)


@commands.command()
def evaluate(
    db: Db,
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Photos' landmarks: file, landmark, label.")
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="FILE", help="True positions: name, lat, lon.")
    ] = None,
    methods: Annotated[
        bool, typer.Option("--methods", help="With --truth, compare all methods of localization.")
    ] = False,
    pixels: Annotated[bool, typer.Option(help="With --methods, read the photos.")] = True,
    as_json: AsJson = False,
) -> None:
    """Score the landmarks against labels, or their positions against the truth."""
    if (labels is None) == (truth is None):
        raise InputError("Give either --labels FILE or --truth FILE.")
    snapshot = api.open(db).snapshot
    rows: list[Any]
    if truth is None:
        rows = evaluate_landmarks(snapshot, str(labels))
    else:
        options = LocateOptions(**snapshot.settings["locate"])
        rows = (
            compare_methods(snapshot, truth, options, pixels)
            if methods
            else evaluate_positions(snapshot, truth)
        )
    print_rows(rows, as_json)
