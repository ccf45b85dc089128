"""Reads photos' pixels on executors: a sample for the vocabulary, then all, quantized."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
lazy import cv2

from sightmark.database.schemas import FEATURES, THUMBNAILS
from sightmark.database.segments import Segment, write_segment
from sightmark.engine.flows import Batches
from sightmark.sources.images import ImageOptions, Unreadable, decode
from sightmark.sources.photos import content_hash, load_photos
from sightmark.vision.options import DeepOptions, FeatureOptions, VocabularyOptions
lazy from sightmark.vision.model import train_model
lazy from sightmark.vision.patches import DIMENSIONS
lazy from sightmark.vision.reading import Reading, decoded_side_px, read_pixels

_PHOTOS_A_TASK = 500
_TASKS_A_CORE = 4  # so that the cores finish together, and progress shows
_SAMPLED = "content_hash long, reading binary, training binary"


@dataclass(frozen=True)
class Reader:
    images: ImageOptions
    features: FeatureOptions
    deep: DeepOptions

    def read(self, rows: list[dict]) -> Iterator[tuple[int, Reading]]:
        """Leaves out a photo that could not be read or has just changed: the next run retries."""
        cv2.setNumThreads(1)  # Spark runs a task a core already
        loaded = load_photos((row["uri"], row["locator"]) for row in rows)
        for row, data in zip(rows, loaded, strict=True):
            if isinstance(data, OSError) or content_hash(data) != row["content_hash"]:
                continue
            try:
                image = decode(data, decoded_side_px(self.features), self.images)
            except Unreadable as error:
                yield row["content_hash"], Reading(error.reason)
            else:
                yield row["content_hash"], read_pixels(image, self.features, self.deep)


def contents(catalog: DataFrame) -> DataFrame:
    """Each distinct readable content, with one place to read it from."""
    places = catalog.where("reason is null").groupBy("content_hash")
    return places.agg(F.min(F.struct("uri", "locator")).alias("at")).select("content_hash", "at.*")


def read_sample(wanted: DataFrame, reader: Reader, options: VocabularyOptions) -> DataFrame:
    """The readings of the photos with the lowest hashes, cached so that they are made once."""

    def read(batches: Batches) -> Batches:
        for hashed, reading in reader.read(_rows(batches)):
            training = training_bytes(reading, options)
            row = {"content_hash": hashed, "reading": pickle.dumps(reading), "training": training}
            yield pa.RecordBatch.from_pylist([row])

    sample = wanted.orderBy("content_hash").limit(options.sample_photos)
    tasks = min(wanted.sparkSession.sparkContext.defaultParallelism, options.sample_photos)
    return sample.repartition(tasks).mapInArrow(read, _SAMPLED).persist()


def train(sample: DataFrame, options: VocabularyOptions) -> tuple[bytes, int]:
    """The model, and how many photos it has learned from."""
    rows = sample.select("content_hash", "training").toArrow().sort_by("content_hash")
    return trained_on(rows["training"].to_pylist(), options)


def training_bytes(reading: Reading, options: VocabularyOptions) -> bytes:
    """A sampled photo's share of the descriptors."""
    if not reading.features:
        return b""
    descriptors, quota = (
        reading.features.descriptors,
        -(-options.descriptors // options.sample_photos),
    )
    return descriptors[:: max(1, len(descriptors) // quota)].tobytes()


def trained_on(shares: list[bytes], options: VocabularyOptions) -> tuple[bytes, int]:
    pieces = [share for share in shares if share]
    descriptors = np.frombuffer(b"".join(pieces) or bytes(DIMENSIONS), np.uint8)
    return train_model(descriptors.reshape(-1, DIMENSIONS), options).to_bytes(), len(pieces)


def extract(
    wanted: DataFrame, count: int, sample: DataFrame | None, reader: Reader, model: bytes, root: str
) -> dict[str, list[Segment]]:
    """Writes the features and thumbnails of about `count` wanted photos, and of the sample.

    Tasks write their own segments, so features never cross into the JVM.
    """
    context = wanted.sparkSession.sparkContext
    shared = context.broadcast(model)
    cores = context.defaultParallelism
    tasks = max(min(cores * _TASKS_A_CORE, cores * (1 + count // 200)), count // _PHOTOS_A_TASK)
    # In ranges, so that a shard's photos are read together.
    rows = wanted.repartitionByRange(tasks, "uri", "locator").sortWithinPartitions("uri", "locator")
    if sample is not None:
        rows = rows.unionByName(sample.drop("training"), allowMissingColumns=True)

    def write(batches: Batches) -> Batches:
        from sightmark.vision.model import Model
        from sightmark.vision.reading import features_row

        trained, given = Model.from_bytes(shared.value), _rows(batches)
        sampled = [(r["content_hash"], pickle.loads(r["reading"])) for r in given if not r["uri"]]
        features, thumbnails = [], []
        for hashed, reading in chain(sampled, reader.read([row for row in given if row["uri"]])):
            features.append(features_row(hashed, reading, trained))
            if reading.thumbnail:
                thumbnails.append({"content_hash": hashed, "jpeg": reading.thumbnail})
        for name, schema, made in (
            ("features", FEATURES, features),
            ("thumbnails", THUMBNAILS, thumbnails),
        ):
            segment = write_segment(root, name, schema, [pa.RecordBatch.from_pylist(made, schema)])
            if segment:
                yield pa.RecordBatch.from_pylist([{"table": name, **asdict(segment)}])

    written: dict[str, list[Segment]] = {"features": [], "thumbnails": []}
    for row in rows.mapInArrow(write, "table string, path string, rows long, bytes long").collect():
        written[row.table].append(Segment(row.path, row.rows, row.bytes))
    shared.unpersist()
    return written


def _rows(batches: Iterable[pa.RecordBatch]) -> list[dict]:
    return [row for batch in batches for row in batch.to_pylist()]
