"""How the edges stage grows, on stored features with planted neighbours.

    python benchmarks/edges_scale.py DB OUT [PHOTOS...]

DB is a database of up to 4,000 photos, which were searched exhaustively. Each synthetic city is a
copy of its features in which every word is swapped for another of about the same frequency, and
the routes are turned about their mean. So cities do not match each other, while within each, a
photo's best neighbours in DB are planted, the weak ones too. The stage first runs without
1% of the photos, and then again with them.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import measure, show

from sightmark.config import Settings
from sightmark.database.manifest import StageRecord
from sightmark.database.schemas import CATALOG, FEATURES
from sightmark.database.segments import write_segment
from sightmark.database.snapshots import Database
from sightmark.engine.session import session
from sightmark.engine.tables import of_segments
from sightmark.geo.tables import columns_of, with_schema
from sightmark.pipeline import matching
from sightmark.pipeline.progress import Progress
from sightmark.pipeline.request import Request
from sightmark.pipeline.run import Run
from sightmark.vision.keypoints import KEYPOINT, unpack_photos
from sightmark.vision.routing import as_route, unit_routes

MOST_CITIES = 128  # words rotate within groups of this many
SEGMENT_PHOTOS = 500
METRE = 1 / 111_195


class Cities:
    def __init__(self, db, photos):
        self.source = Database(db).snapshot()
        rows = self.source.table("features")
        (self.rows,) = rows.filter(rows["reason"].is_null()).combine_chunks().to_batches()
        self.photos = unpack_photos([self.rows])
        self.count = round(photos / len(self.rows))
        assert self.count <= MOST_CITIES
        self.hashes = np.random.default_rng(0).integers(
            -(2**63), 2**63, (self.count, len(self.rows))
        )

    def features(self, city):
        keypoints = self.photos.keypoints.copy()
        word, turn = np.divmod(keypoints["word"], 4)
        counts = np.bincount(word, minlength=word.max() // MOST_CITIES * MOST_CITIES + MOST_CITIES)
        alike, swapped = np.argsort(counts).reshape(-1, MOST_CITIES), np.empty_like(counts)
        swapped[alike] = np.roll(alike, city, axis=1)
        keypoints["word"] = swapped[word] * 4 + turn
        offsets = (self.photos.starts * KEYPOINT.itemsize).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(keypoints.view(np.uint8))]
        routes = unit_routes(self.rows["route"].to_pylist())
        mean, random = routes.mean(0), np.random.default_rng(city)
        turned = (routes - mean) @ np.linalg.qr(random.normal(size=2 * mean.shape))[0] + mean
        changed = {
            "content_hash": self.hashes[city],
            "keypoints": pa.Array.from_buffers(pa.binary(), len(self.rows), buffers),
            "route": [as_route(route).tobytes() for route in turned],
        }
        return with_schema(columns_of(self.rows) | changed, FEATURES, pa.record_batch)

    def catalog(self, city, geotags):
        """A POI's photos lie within about 60 m of it, and all else anywhere in 10 km."""
        photos = self.source.table("photos", ["content_hash", "poi_id"]).to_pandas()
        poi_ids = photos.groupby("content_hash")["poi_id"].first()[self.photos.hashes]
        poi, random = pd.factorize(poi_ids)[0], np.random.default_rng(city)
        anywhere = random.uniform(0, 10_000, (len(poi), 2))
        metres = np.where(poi[:, None] < 0, anywhere, random.normal(anywhere[poi], 60))
        columns = {"content_hash": self.hashes[city], "photo_id": self.hashes[city].astype(str)}
        if geotags:
            columns |= {"lat": metres[:, 0] * METRE, "lon": city + metres[:, 1] * METRE}
        return with_schema(columns, CATALOG, pa.record_batch)

    def planted(self, options):
        """Both hashes of each photo's K strongest links, in every city."""
        pairs = self.source.table("pairs").to_pandas().query(f"strength >= {options.link_strength}")
        back = pairs.rename(columns={"src_hash": "dst_hash", "dst_hash": "src_hash"})
        ranked = pd.concat([pairs, back]).sort_values("strength", ascending=False)
        best = ranked.groupby("src_hash").head(options.k)
        number = pd.Index(self.photos.hashes).get_indexer
        return [self.hashes[:, number(best[end])].ravel() for end in ("src_hash", "dst_hash")]


def write_features(cities, db):
    """The last segment holds every hundredth photo."""
    shutil.rmtree(db, ignore_errors=True)
    with Database(db).begin() as transaction:
        write = partial(write_segment, transaction.root, "features", FEATURES)
        is_late, late, segments = np.arange(len(cities.rows)) % 100 == 0, [], []
        for rows in map(cities.features, range(cities.count)):
            late.append(rows.filter(is_late))
            early = rows.filter(~is_late)
            starts = range(0, len(early), SEGMENT_PHOTOS)
            segments += [write([early.slice(at, SEGMENT_PHOTOS)]) for at in starts]
        segments.append(write(late))
        model = {"model": transaction.write_blob("model", cities.source.blob("model"))}
        transaction.record("vocabulary", StageRecord("", blobs=model, facts={"id": ""}))
        transaction.record("features", StageRecord("", {"features": of_segments(segments)}))
        transaction.commit({})


def run_stages(source, db, photos, geotags):
    """The edges stage, as `sightmark run` calls it. Prints its figures, and keeps nothing."""
    cities, settings = Cities(source, int(photos)), Settings()
    request = Request(settings, None, [], None, None, {}, False, False)
    with (
        Database(db).begin() as transaction,
        session(None, settings.spark, settings.jars, cities.hashes.size) as spark,
    ):
        run = Run(spark, transaction, request, Progress(spark.sparkContext, shown=False))
        rows = (cities.catalog(city, geotags == "with") for city in range(cities.count))
        catalog = of_segments([write_segment(run.root, "catalog", CATALOG, rows)])
        run.report.counts["geotags"] = geotags == "with"
        segments, figures = transaction.previous.stored("features").segments, {}
        for name, present in (("build", segments[:-1]), ("1% new", segments)):
            run.tables |= {"features": of_segments(present), "catalog": catalog}
            matching.find_pairs(run)
            figures[name] = run.report.stage_seconds["edges"], run.report.counts["searched"]
        pairs = run.load("pairs", "src_hash", "dst_hash").toArrow()
        Path(db, "journal.json").unlink()
    src, dst = cities.planted(settings.clusters)
    found = np.isin(src ^ dst, pairs["src_hash"].to_numpy() ^ pairs["dst_hash"].to_numpy())
    show(
        f"{cities.hashes.size} photos {geotags} geotags",
        edges_seconds_and_photos=figures,
        planted_found=found.mean(),
        pairs=len(pairs),
    )


if __name__ == "__main__":
    if sys.argv[1] == "stages":
        sys.exit(run_stages(*sys.argv[2:]))
    source, db = sys.argv[1], Path(sys.argv[2], "planted")
    for size in sys.argv[3:] or (10_000, 100_000):
        write_features(Cities(source, int(size)), db)
        for geotags in ("with", "without"):
            whole = measure(
                sys.executable, __file__, "stages", source, db, size, geotags, shown=True
            )
            show("  whole process", **whole)
    shutil.rmtree(db)
