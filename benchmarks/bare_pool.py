"""A build's own NumPy-level work, in a bare process pool: what it would cost without Spark.

    python benchmarks/bare_pool.py DB

Repeats the hashing, training, extraction and block searches that built DB, with the same functions.
Which photos meet in which block is worked out on Spark, off the clock. Clustering, localization and
writing the database are left out, so their cost counts as Spark's.
"""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import batched, chain
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
from measure import show

from sightmark.config import Settings
from sightmark.database.schemas import CATALOG, FEATURES, PAIRS
from sightmark.database.snapshots import Database
from sightmark.engine.session import WORKERS, session
from sightmark.engine.tables import from_arrow, scan
from sightmark.sources.photos import content_hash, load_photos
from sightmark.stages.clusters.links import owners_of
from sightmark.stages.edges import search, seats
from sightmark.stages.features import Reader, trained_on, training_bytes
from sightmark.vision.keypoints import PHOTO_COLUMNS
from sightmark.vision.model import Model
from sightmark.vision.reading import features_row

SETTINGS = Settings()
READER = Reader(SETTINGS.images, SETTINGS.features, SETTINGS.deep)
PHOTOS_A_TASK = 100
seconds = {}


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    seconds[name] = time.perf_counter() - started


def hash_files(rows):
    return [content_hash(data) for data in load_photos((r["uri"], r["locator"]) for r in rows)]


def read(rows):
    return list(READER.read(rows))


def quantize(model, readings):
    trained = Model.from_bytes(model)
    rows = [features_row(hashed, reading, trained) for hashed, reading in readings]
    return pa.RecordBatch.from_pylist(rows, FEATURES)


def extract(model, rows):
    return quantize(model, READER.read(rows))


def search_block(store, model, block):
    features = pa.ipc.open_file(pa.memory_map(store)).get_batch(0)
    members, queries = (
        features.take(np.searchsorted(features["content_hash"], np.sort(hashes)))
        for hashes in block
    )
    return list(search.pairs_of(search.block_of([members], model, SETTINGS.search), queries))


def search_blocks(pool, name, seating, store, model):
    blocks = [
        (own.content_hash[own.is_member].to_numpy(), own.content_hash[own.is_query].to_numpy())
        for _, own in seating.toArrow().to_pandas().groupby("block")
    ]
    blocks.sort(key=lambda block: -len(block[0]) * len(block[1]))
    with timed(name):
        found = pool.map(partial(search_block, store, model), blocks, chunksize=1)
    return pa.Table.from_batches(chain(*found), PAIRS)


def features_of(pool, catalog, store):
    with timed("hashing"):
        pool.map(hash_files, batched(catalog, PHOTOS_A_TASK, strict=False))
    with timed("features"):
        readable = {row["content_hash"]: row for row in catalog if not row["reason"]}
        rows, count = [readable[key] for key in sorted(readable)], SETTINGS.vocabulary.sample_photos
        sample = pool.map(read, batched(rows[:count], 20, strict=False))
        pieces = [training_bytes(reading, SETTINGS.vocabulary) for _, reading in chain(*sample)]
        model, _ = trained_on(pieces, SETTINGS.vocabulary)
        rest = batched(rows[count:], PHOTOS_A_TASK, strict=False)
        made = pool.map(partial(quantize, model), sample)
        made += pool.map(partial(extract, model), rest, chunksize=1)
        features = pa.concat_batches(made).select(PHOTO_COLUMNS)
        with pa.ipc.new_file(store, features.schema) as file:
            file.write(features)
    routes = pa.concat_batches(
        [b.filter(b["reason"].is_null()).select(["content_hash", "route"]) for b in made]
    )
    return model, pa.table(routes)


def main(db, store):
    snapshot, options = Database(db).snapshot(), SETTINGS.blocks
    catalog = snapshot.table("catalog", ["content_hash", "uri", "locator", "reason"]).to_pylist()
    for key, value in WORKERS.items():
        os.environ[key.removeprefix("spark.executorEnv.")] = value
    with get_context("spawn").Pool() as pool:
        model, routes = features_of(pool, catalog, store)
        with session(None, SETTINGS.spark, SETTINGS.jars) as spark:
            routes, cells = from_arrow(spark, routes), seats.cells_for(len(routes), options)
            photos = routes.selectExpr("content_hash", "true as is_query")
            owners = owners_of(scan(spark, db, snapshot.stored("catalog"), CATALOG).frame())
            router = seats.train_router(routes, cells)
            seating = seats.for_first_round(photos, routes, owners, router, cells, options)
            first = search_blocks(pool, "first search", seating, store, model)
            pairs = search.strongest(from_arrow(spark, first))
            seating = seats.by_matches(photos, pairs, cells, options)
            second = search_blocks(pool, "second search", seating, store, model)
    distinct = pa.concat_tables([first, second]).group_by(["src_hash", "dst_hash"]).aggregate([])
    show(
        "bare pool",
        seconds=sum(seconds.values()),
        **seconds,
        pairs=len(distinct),
        pairs_in_db=snapshot.stored("pairs").rows,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(str(Path(sys.argv[1]).absolute()), f"{scratch}/features.arrow")
