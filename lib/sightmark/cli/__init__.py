"""The command line. Commands import lazily, so that `--help` is quick."""

import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from sightmark.cli import building, reading, upkeep
from sightmark.errors import InputError, SightmarkError

app = typer.Typer(
    help="Turns photos and their geotags into a database of points of interest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (building, reading, upkeep):
    app.add_typer(module.commands)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exits with 0 when done, 2 on bad usage or input, and 1 if the run failed."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and slow Spark
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # names come in any script, whatever the locale
    try:
        app(arguments, prog_name="sightmark")
    except SightmarkError as error:
        print(f"sightmark: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    sys.exit(0)
