"""How `sightmark locate` scales, as whole processes on generated tables.

locate_scale.py many    --rows 10000000 --pois 100000   beside pandas and scikit-learn's DBSCAN
locate_scale.py popular --rows 1000000                  one POI, at a tenth of the rows and at all
locate_scale.py names   --rows 1000000 --pois 1000000   a gazetteer of that many names
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from measure import SIGHTMARK, measure, show

from sightmark.database.snapshots import Database
from sightmark.geo.sphere import EARTH_RADIUS_M, distance_m, to_points

CHUNK_ROWS = 500_000
COMMON_TAGS = pa.array(["travel", "architecture", "night", "sky", "holiday", "city", "straße"])


def make_places(count):
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (count, 9), np.uint8)
    names = pc.utf8_capitalize(pa.array(letters.view("S9").ravel()).cast(pa.string()))
    return pa.table(
        {
            "name": pc.binary_join_element_wise(names, "Tower", " "),
            "lat": rng.uniform(-55, 65, count),
            "lon": rng.uniform(-179, 179, count),
        }
    )


def write_photos(path, places, rows):
    """In random order: 80% lie within about 40 m of their place, the rest kilometres off."""
    rng = np.random.default_rng(1)
    with path.open("wb") as file:
        for first in range(0, rows, CHUNK_ROWS):
            count = min(CHUNK_ROWS, rows - first)
            index = rng.integers(len(places), size=count)
            own = places.take(index)
            spread = np.where(rng.random(count) < 0.8, 0.0003, 0.03)
            tag = pc.replace_substring(pc.utf8_lower(own["name"]), " ", "")
            others = [COMMON_TAGS.take(rng.integers(len(COMMON_TAGS), size=count)) for _ in "abc"]
            users = rng.integers(max(rows // len(places) // 3, 3), size=count)
            chunk = {
                "place": own["name"],
                "photo_id": np.arange(first, first + count) + 10**10,
                "user_id": (index * 7919 + users) % max(rows // 10, 10),
                **{a: np.round(rng.normal(own[a], spread), 6) for a in ("lat", "lon")},
                "tags": pc.binary_join_element_wise(*others, tag, " "),
                "title": pc.if_else(rng.random(count) < 0.4, own["name"], "IMG_0001"),
            }
            options = pyarrow.csv.WriteOptions(include_header=not first)
            pyarrow.csv.write_csv(pa.table(chunk), file, options)


def accuracy(places, found):
    both = places.to_pandas().merge(found.dropna(subset="lat"), on="name")
    errors = distance_m(to_points(both.lat_x, both.lon_x), to_points(both.lat_y, both.lon_y))
    return {"located": len(both), "median_error_m": np.median(errors)}


def locate(label, places, photos, *arguments):
    database = photos.with_suffix(".db")
    timing = measure(*SIGHTMARK, "locate", photos, *arguments, "--out", database)
    snapshot = Database(database).snapshot()
    found = snapshot.table("pois", ["name", "lat", "lon"]).to_pandas()
    show(label, **timing, **accuracy(places, found), stages=snapshot.report.stage_seconds)
    return timing["seconds"]


def peer(photos, to):
    """A POI is the mean of its DBSCAN cluster with the most users."""
    from sklearn.cluster import DBSCAN

    dbscan = DBSCAN(eps=100 / EARTH_RADIUS_M, min_samples=3, metric="haversine")
    rows = []
    for name, group in pd.read_csv(photos).groupby("place"):
        points, users = group[["lat", "lon"]].to_numpy(), group["user_id"].to_numpy()
        labels = dbscan.fit_predict(np.radians(points))
        best = max(set(labels), key=lambda label: (label >= 0, len(set(users[labels == label]))))
        rows.append((name, *points[labels == best].mean(0)))
    pd.DataFrame(rows, columns=["name", "lat", "lon"]).to_csv(to, index=False)


def many(rows, pois, scratch):
    places, photos, answer = make_places(pois), scratch / "photos.csv", scratch / "peer.csv"
    write_photos(photos, places, rows)
    ours = locate("sightmark", places, photos, "--by", "place")
    theirs = measure(sys.executable, __file__, "peer", photos, answer)
    show("pandas and DBSCAN", **theirs, **accuracy(places, pd.read_csv(answer)))
    show("times as fast", locate=theirs["seconds"] / ours)


def popular(rows, _, scratch):
    places = make_places(1)
    for count in (rows // 10, rows):
        write_photos(scratch / f"{count}.csv", places, count)
        locate(f"{count} photos", places, scratch / f"{count}.csv", "--by", "place")


def names(rows, pois, scratch):
    for count in (pois // 10, pois):
        places, photos = make_places(count), scratch / f"{count}.csv"
        write_photos(photos, places.slice(0, max(rows // 100, 1)), rows)
        pyarrow.csv.write_csv(places, scratch / "gazetteer.csv")
        locate(f"{count} names", places, photos, "--gazetteer", scratch / "gazetteer.csv")


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        sys.exit(peer(*sys.argv[2:]))
    benchmarks = {"many": many, "popular": popular, "names": names}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--pois", type=int, default=10_000)
    parsed = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        benchmarks[parsed.benchmark](parsed.rows, parsed.pois, Path(temporary))
