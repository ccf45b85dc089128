"""A tiny city, the command line, and the tables to compare."""

import json
import subprocess
import sys
from pathlib import Path

from sightmark import storage
from sightmark.database.snapshots import Database
from sightmark.database.visible import PUBLIC_TABLES


def sightmark(*arguments, code=0):
    command = [Path(sys.executable).with_name("sightmark"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == code, result.stderr
    return result


def inputs(city):
    return [f"{city}/photos", "--metadata", f"{city}/metadata.csv"]


def tables(database):
    """The public tables in one order, without the column that says where the photos lie."""
    snapshot = Database(database).snapshot()
    return {
        name: sorted(
            snapshot.table(name, [c for c in schema.names if c != "path"]).to_pylist(), key=repr
        )
        for name, schema in PUBLIC_TABLES.items()
    }


def latest_report(database):
    return json.loads(storage.read_bytes(f"{database}/reports/latest.json"))
