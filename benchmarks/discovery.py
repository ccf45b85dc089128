"""Accuracy and speed on labelled photos, beside the pycolmap peer.

    python benchmarks/discovery.py DATA OUT [EXPERIMENT...]

DATA holds `photos/` and `labels.csv` (file, landmark, label). Each experiment leaves its database
in OUT. `default` must have run before `steps` and `blocks`.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from measure import SIGHTMARK, measure, show, submitted
from PIL import Image, ImageDraw, ImageFont

import sightmark
from sightmark.engine.session import local_session
from sightmark.evaluation.landmarks import evaluate_landmarks, landmark_rows

DATA, OUT = Path(sys.argv[1]), Path(sys.argv[2])
PHOTOS = sorted((DATA / "photos").iterdir())
with (DATA / "labels.csv").open() as file:
    LABELS = list(csv.DictReader(file))


def pois_by_file(rows: list[dict]) -> dict[str, str]:
    return {Path(row["path"]).name: row["poi_id"] for row in rows if row["poi_id"]}


def scores(poi_of: dict[str, str]) -> dict[str, float]:
    """`fused`: landmarks that share a main POI. `fragments`: their other POIs, of five or more."""
    positives, junk = {}, {}
    for row in LABELS:
        (junk if row["label"] == "junk" else positives).setdefault(row["landmark"], set()).add(
            row["file"]
        )
    mean = landmark_rows(poi_of, positives, junk, {})[-1]
    found = [
        Counter(filter(None, map(poi_of.get, own))).most_common() for own in positives.values()
    ]
    mains = Counter(counts[0][0] for counts in found if counts)
    unrelated = {photo.name for photo in PHOTOS} - {row["file"] for row in LABELS}
    return {name: mean[name] for name in ("precision", "recall", "f1")} | {
        "fused": sum(count for count in mains.values() if count > 1),
        "fragments": sum(count >= 5 for counts in found for _, count in counts[1:]),
        "unrelated": len(unrelated & poi_of.keys()) / len(unrelated),
    }


def found_in(db: Path) -> dict[str, str]:
    return pois_by_file(sightmark.open(db).table("photos").to_pylist())


def ours(
    name: str, *flags: str, photos: Path = DATA / "photos", command: tuple = (*SIGHTMARK, "run")
) -> float:
    db = OUT / name
    shutil.rmtree(db, ignore_errors=True)
    timing = measure(*command, photos, "--out", db, *flags)
    show(
        name,
        **timing,
        **scores(found_in(db)),
        stages=sightmark.open(db).snapshot.report.stage_seconds,
    )
    return timing["seconds"]


def altered(name: str, one_in: int, change: Callable[[Image.Image], Image.Image]) -> None:
    """A run in which a share of the photos, chosen by name, has been changed."""
    folder = OUT / f"{name}-photos"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for photo in PHOTOS:
        if zlib.crc32(photo.name.encode()) % one_in:
            shutil.copyfile(photo, folder / photo.name)
        else:
            change(Image.open(photo).convert("RGB")).save(folder / photo.name, quality=88)
    ours(name, photos=folder)


def watermark(image: Image.Image) -> Image.Image:
    """Translucent, outlined text across the middle."""
    layer, font = Image.new("RGBA", image.size), ImageFont.load_default(64)
    outline = {"stroke_width": 3, "stroke_fill": (0, 0, 0, 170)}
    middle = (image.width / 2, image.height / 2)
    ImageDraw.Draw(layer).text(
        middle, "Acme Stock Photos", (255, 255, 255, 170), font, "mm", **outline
    )
    image.paste(layer, mask=layer)
    return image


def three_stamps(image: Image.Image) -> Image.Image:
    """The watermark, a caption bar below and a date in a corner."""
    draw, (width, height), font = (
        ImageDraw.Draw(watermark(image), "RGBA"),
        image.size,
        ImageFont.load_default,
    )
    outline = {"stroke_width": 3, "stroke_fill": (0, 0, 0, 170)}
    draw.rectangle((0, height - 60, width, height), "black")
    draw.text(
        (15, height - 48), "(c) 2019 www.example.com - all rights reserved", "white", font(30)
    )
    draw.text((width - 20, 20), "2019/07/14 16:42", "orange", font(40), "ra", **outline)
    return image


def peer() -> None:
    """Side by side. The peer's vocabulary training does not count: its users download one."""
    default, fast = ours("default"), ours("fast", "--fast")
    shutil.rmtree(OUT / "colmap", ignore_errors=True)
    script = Path(__file__).with_name("colmap_peer.py")
    subprocess.run([os.environ["UV"], "sync", "--script", script], check=True)
    found = [os.environ["UV"], "python", "find", "--script", script]
    python = subprocess.check_output(found, text=True).strip()
    timing = measure(python, script, DATA / "photos", OUT / "colmap")
    timing["seconds"] -= json.loads((OUT / "colmap/seconds.json").read_text())["training"]
    with (OUT / "colmap/photos.csv").open() as file:
        show("pycolmap", **timing, **scores(pois_by_file(list(csv.DictReader(file)))))
    show("times as fast", default=timing["seconds"] / default, fast=timing["seconds"] / fast)


def copy_of_default(name: str) -> Path:
    shutil.rmtree(OUT / name, ignore_errors=True)
    return shutil.copytree(OUT / "default", OUT / name)


def blocks() -> None:
    """Forced into many blocks, which are half full, with each photo probing a quarter of them."""
    spark = local_session()
    for count in (16, 32, 64):
        db, settings = (
            copy_of_default("blocks"),
            {"photos": 2 * len(PHOTOS) // count, "probes": count // 4},
        )
        sightmark.run(spark, DATA / "photos", db, config={"blocks": settings})
        show(f"{count} blocks", **scores(found_in(db)))
    spark.stop()


def steps() -> None:
    """What each step of clustering adds, on the default run's pairs."""
    no_focus, no_merging = {"min_focus": 0}, {"merge_bridges": 2}
    variants = {
        "components": no_focus | no_merging | {"k": 100, "epsilon": 0.001, "mu": 1},
        "knn-scan": no_focus | no_merging,
        "with focus": no_merging,
        "with merging": {},
        "with status sharing": {"status_sharing": 0.8},
    }
    spark, db = local_session(), copy_of_default("steps")
    for name, settings in variants.items():
        report = sightmark.run(spark, DATA / "photos", db, config={"clusters": settings})
        saved = 1 - report.counts["similarities"] / report.counts["similarities_unpruned"]
        show(
            name,
            **scores(found_in(db)),
            similarities=report.counts["similarities"],
            saved=saved,
            stage_seconds=report.stage_seconds["clusters"],
        )
    show(
        "verified lists",
        map=evaluate_landmarks(sightmark.open(db).snapshot, str(DATA / "labels.csv"))[-1]["map"],
    )
    spark.stop()


def identify() -> None:
    """Leaves out every fifth photo of each landmark, and half of the unrelated ones."""
    labelled, positives = {row["file"] for row in LABELS}, {}
    for row in sorted(LABELS, key=lambda row: row["file"]):
        if row["label"] != "junk":
            positives.setdefault(row["landmark"], []).append(row["file"])
    queries = {file: landmark for landmark, files in positives.items() for file in files[::5]}
    unrelated = [photo.name for photo in PHOTOS if photo.name not in labelled][::2]
    left_out, db = [*queries, *unrelated], OUT / "identify"
    shutil.rmtree(db, ignore_errors=True)
    measure(
        *SIGHTMARK, "run", *(photo for photo in PHOTOS if photo.name not in left_out), "--out", db
    )
    poi_of = found_in(db)
    main = {
        name: Counter(filter(None, map(poi_of.get, files))).most_common(1)
        for name, files in positives.items()
    }
    show("identify, whole process, one photo", **measure(*SIGHTMARK, "identify", db, PHOTOS[0]))
    started = time.perf_counter()
    answers = sightmark.open(db).identify([DATA / "photos" / name for name in left_out])
    seconds = (time.perf_counter() - started) / len(left_out)
    said = {Path(answer.path).name: answer.poi_id for answer in answers}
    right = sum(
        bool(main[name]) and said[file] == main[name][0][0] for file, name in queries.items()
    )
    matched = sum(said[name] is not None for name in unrelated)
    show(
        "identify",
        right=right,
        of=len(queries),
        unrelated_matched=matched,
        of_unrelated=len(unrelated),
        seconds_a_photo=seconds,
    )


def small(image: Image.Image) -> Image.Image:
    image.thumbnail((500, 500), Image.Resampling.LANCZOS)
    return image


EXPERIMENTS = {
    "default": lambda: ours("default"),
    "peer": peer,
    "steps": steps,
    "blocks": blocks,
    "watermark": lambda: altered("watermark", 3, watermark),
    "three-stamps": lambda: altered("three-stamps", 3, three_stamps),
    "sideways": lambda: altered("sideways", 5, lambda image: image.rotate(90, expand=True)),
    "small": lambda: altered("small", 1, small),
    "identify": identify,
    "submit": lambda: ours("submit", command=submitted("run")),
    "deep": lambda: ours("deep", "--deep"),
}

if __name__ == "__main__":
    for experiment in sys.argv[3:] or [name for name in EXPERIMENTS if name != "default"]:
        EXPERIMENTS[experiment]()
