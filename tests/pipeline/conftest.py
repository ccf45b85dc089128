import csv
from dataclasses import dataclass
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

import sightmark
from sightmark.demo.city import CityOptions
from sightmark.demo.folder import write_city


@dataclass
class Built:
    city: Path
    db: Path
    report: object

    def rows(self, name):
        with (self.city / name).open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def run(self, spark, out, photos=None, **options):
        options = {"metadata": self.city / "metadata.csv"} | options
        return sightmark.run(spark, photos or self.city / "photos", out, **options)


def add_odd_files(city):
    """What a real heap also holds."""
    with (city / "labels.csv").open(encoding="utf-8") as file:
        first = next(row for row in csv.DictReader(file) if row["label"] == "good")
    photo, odd = city / "photos" / first["file"], city / "photos" / "odd"
    odd.mkdir()
    (odd / "empty.jpg").write_bytes(b"")
    (odd / "page.jpg").write_text("<html>This photo is gone</html>")
    (odd / "cut.jpg").write_bytes(photo.read_bytes()[:9000])
    (odd / "_exact: copy.JPG").write_bytes(photo.read_bytes())
    Image.new("RGB", (400, 300), "white").save(odd / "blank.png")
    with Image.open(photo) as image:
        image.rotate(90, expand=True).save(odd / "sideways.jpg", quality=90)
    notice = Image.new("RGB", (500, 374), "white")
    text, font = "This photo is\nno longer\navailable", ImageFont.load_default(60)
    ImageDraw.Draw(notice).multiline_text((60, 60), text, "grey", font)
    for number in range(6):
        notice.resize((500 - 30 * number, 374 - 22 * number)).save(odd / f"gone{number}.jpg")


@pytest.fixture(scope="session")
def built(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    options = CityOptions(seed=3, n_photos=170, n_landmarks=5, long_side_px=640)
    write_city(folder / "city", options)
    add_odd_files(folder / "city")
    built = Built(folder / "city", folder / "db", None)
    built.report = built.run(spark, built.db)
    return built


@pytest.fixture
def tables():
    def read(db, names=("photos", "members", "pois", "edges")):
        opened = sightmark.open(db)
        return {
            n: sorted(opened.table(n, include_hidden=True).to_pylist(), key=repr) for n in names
        }

    return read
