"""Spark's Python daemon for local mode, which forks workers that are ready to work."""

import gc
import sys
from importlib import import_module

_ZIPPED = ("pyspark.zip", "-src.zip", ".jar")
_PRELOADED = ("pandas", "pyarrow.parquet", "pyarrow.compute", "sightmark.engine.tables")


def main() -> None:
    # Spark puts zipped copies of the installed PySpark on the path. They hold no bytecode, and
    # every task would read their directories again: together, most of a short task's time.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(_ZIPPED)]
    sys.path_importer_cache.clear()
    for module in _PRELOADED:
        import_module(module)
    # What each worker would do before it could load its first kernel.
    import_module("numba.core.registry").cpu_target.target_context.refresh()
    daemon = import_module("pyspark.daemon")
    gc.freeze()  # a worker collects garbage after every task, and would walk through all of this
    daemon.manager()


if __name__ == "__main__":
    main()
