"""A city in which one landmark has a third of all photos, through `spark-submit`.

    python benchmarks/popular.py OUT [PHOTOS]

Spark's event log tells how long a core waited for another, and how much was shuffled.
"""

import csv
import json
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from measure import measure, show, submitted

import sightmark
from sightmark.demo.city import CityOptions
from sightmark.demo.folder import ensure_city


def task_figures(log):
    """`alone` is the time for which a stage's last task ran on after all its others had ended."""
    ends, shuffled, longest = defaultdict(list), 0, 0
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerTaskEnd":
            start, end = (event["Task Info"][f"{edge} Time"] / 1e3 for edge in ("Launch", "Finish"))
            ends[event["Stage ID"]].append((end, start))
            longest = max(longest, end - start)
            shuffled += event["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"]
    alone = []
    for *others, (end, start) in map(sorted, ends.values()):
        alone.append(end - max(start, others[-1][0] if others else 0))
    return {
        "longest_task_s": longest,
        "longest_alone_s": max(alone),
        "alone_s": sum(alone),
    }, shuffled


def main(out, photos=6000):
    city, db, photos = Path(out, "city-popular"), Path(out, "db-popular"), int(photos)
    ensure_city(city, CityOptions(n_photos=photos, top_share=1 / 3))
    shutil.rmtree(db, ignore_errors=True)
    with tempfile.TemporaryDirectory() as logs:
        settings = ("enabled=true", f"dir={logs}", "compress=false", "rolling.enabled=false")
        job = submitted("run", *(f"--conf=spark.eventLog.{setting}" for setting in settings))
        timing = measure(*job, city / "photos", "--metadata", city / "metadata.csv", "--out", db)
        tasks, shuffled = task_figures(next(Path(logs).glob("local-*")))
    found = sightmark.open(db)
    stages = found.snapshot.report.stage_seconds
    show("popular", **timing, **tasks, shuffle_kb_a_photo=shuffled / photos / 1e3, stages=stages)

    with (city / "labels.csv").open(encoding="utf-8") as file:
        labels = [row for row in csv.DictReader(file) if row["label"] != "junk"]
    ((top, count),) = Counter(row["landmark"] for row in labels).most_common(1)
    poi_of = {Path(row["path"]).name: row["poi_id"] for row in found.table("photos").to_pylist()}
    pois = Counter(poi_of.get(row["file"]) for row in labels if row["landmark"] == top)
    unplaced = pois.pop(None, 0)
    show("its photos", all=count, in_each_poi=sorted(pois.values())[::-1], in_none=unplaced)


if __name__ == "__main__":
    main(*sys.argv[1:])
