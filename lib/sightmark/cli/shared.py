"""The arguments and the output that several commands share."""

import json
import math
import sys
from typing import Annotated, Any

import typer

lazy from sightmark.config import assignment

Db = Annotated[
    str, typer.Argument(metavar="DB", help="The database: a folder, or an S3 or HDFS URI.")
]
SnapshotNumber = Annotated[
    int | None, typer.Option("--snapshot", help="A kept snapshot, in place of the current one.")
]
IncludeHidden = Annotated[
    bool,
    typer.Option("--include-hidden", help="Also what is private: hidden POIs, a report's notes."),
]
ConfigFile = Annotated[
    str | None, typer.Option("--config", metavar="FILE", help="Settings, as TOML.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="One setting; `sightmark settings` lists all."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON object a line.")]


def layers(config: str | None, assignments: list[str] | None) -> list[Any]:
    return [config, *map(assignment, assignments or [])]


def say(text: str) -> None:
    print(text, file=sys.stderr)


def print_rows(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            finite = {
                k: None if isinstance(v, float) and not math.isfinite(v) else v
                for k, v in row.items()
            }
            print(json.dumps(finite, ensure_ascii=False, default=str))
        return
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, *([_cell(name, row.get(name)) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        )


def _cell(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.{6 if name in ('lat', 'lon') else 1 if name.endswith('_m') else 3}f}"
    # Users' titles reach the terminal as text, never as control sequences.
    return "".join(c if c.isprintable() else " " for c in ("" if value is None else str(value)))
