"""The same jobs through the command line, Python and `spark-submit`, as whole processes.

    python benchmarks/interfaces.py OUT

The Python program starts a session of its own, with Spark's defaults but for a heap of 3 GB.
"""

import shutil
import sys
from pathlib import Path

from locate_scale import make_places, write_photos
from measure import SIGHTMARK, measure, show, submitted

from sightmark.demo.city import CityOptions
from sightmark.demo.folder import ensure_city

PROGRAM = """
import sys
import sightmark
from pyspark.sql import SparkSession

command, source, _, out, option, value = sys.argv[1:]
spark = SparkSession.builder.config("spark.driver.memory", "3g").getOrCreate()
getattr(sightmark, command)(spark, source, out, **{option.lstrip("-"): value})
"""


def compare(name, db, command, source, *option):
    seconds = {}
    for interface, start in {
        "cli": (*SIGHTMARK, command),
        "python": (sys.executable, "-c", PROGRAM, command),
        "spark-submit": submitted(command),
    }.items():
        shutil.rmtree(db, ignore_errors=True)
        seconds[interface] = measure(*start, source, "--out", db, *option)["seconds"]
    show(name, **seconds)


def main(out):
    db, table = out / "interfaces", out / "interfaces.csv"
    for photos in (30, 1200):
        city = out / f"city-{photos}"
        ensure_city(city, CityOptions(n_photos=photos))
        metadata = ("--metadata", city / "metadata.csv")
        compare(f"run, {photos} photos", db, "run", city / "photos", *metadata)
    for rows in (10_000, 1_000_000):
        write_photos(table, make_places(rows // 100), rows)
        compare(f"locate, {rows} rows", db, "locate", table, "--by", "place")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
