"""Spark's Python daemon for local mode, which forks workers that are ready to work."""

import sys
from importlib import import_module


def main() -> None:
    # Spark puts zipped copies of the installed PySpark on the path. They hold no bytecode, and
    # every task would read their directories again: together, most of a short task's time.
    sys.path[:] = [
        entry for entry in sys.path if not entry.endswith(("pyspark.zip", "-src.zip", ".jar"))
    ]
    for module in ("pandas", "pyarrow.parquet", "numba", "sightmark.engine.tables"):
        import_module(module)
    import_module("pyspark.daemon").manager()


if __name__ == "__main__":
    main()
