"""Time, memory and size as a synthetic city grows, and the cost of a nightly refresh.

python benchmarks/growth.py OUT [PHOTOS...]
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from measure import SIGHTMARK, measure, show

import sightmark
from sightmark.demo.city import CityOptions
from sightmark.demo.folder import ensure_city
from sightmark.evaluation.landmarks import evaluate_landmarks
from sightmark.vision.options import BlockOptions


def main(out: Path, photos: int) -> None:
    """Builds without 1% of the photos, then adds them, then runs with no change."""
    city, db, later = out / f"city-{photos}", out / f"db-{photos}", out / f"later-{photos}"
    ensure_city(city, CityOptions(n_photos=photos))
    shutil.rmtree(db, ignore_errors=True)
    later.mkdir(exist_ok=True)

    def run(name: str) -> None:
        timing = measure(
            *SIGHTMARK, "run", city / "photos", "--metadata", city / "metadata.csv", "--out", db
        )
        show(
            f"{photos} photos, {name}",
            **timing,
            stages=sightmark.open(db).snapshot.report.stage_seconds,
        )

    for photo in sorted((city / "photos").iterdir())[::100]:
        photo.rename(later / photo.name)
    try:
        run("full build")
        if photos > BlockOptions().photos:
            measure(sys.executable, Path(__file__).with_name("bare_pool.py"), db, shown=True)
    finally:
        for photo in later.iterdir():
            photo.rename(city / "photos" / photo.name)
    run("1% new")
    run("no change")
    snapshot = sightmark.open(db).snapshot
    sizes = {
        name: sum(s.bytes for s in table.segments)
        for name, table in snapshot.manifest.tables().items()
    }
    thumbnails = sizes.pop("thumbnails")
    mean = evaluate_landmarks(snapshot, str(city / "labels.csv"))[-1]
    rows = snapshot.table("photos", ["path", "poi_id"]).to_pandas()
    labelled = pd.read_csv(city / "labels.csv")["file"]
    is_labelled = rows["path"].map(lambda path: Path(path).name).isin(labelled)
    show(
        f"{photos} photos",
        f1=mean["f1"],
        unrelated_in_a_poi=rows["poi_id"][~is_labelled].notna().mean(),
        kb_a_photo=sum(sizes.values()) / photos / 1e3,
        thumbnail_kb=thumbnails / photos / 1e3,
    )
    show("export", **measure(*SIGHTMARK, "export", db, "pois"))


if __name__ == "__main__":
    show("--help", **measure(*SIGHTMARK, "--help"))
    for size in sys.argv[2:] or (1200, 12_000):
        main(Path(sys.argv[1]), int(size))
