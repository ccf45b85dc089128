"""Trains the paper's close-up rankers on a bounded sample, and scores the photos with them."""

from collections.abc import Iterable, Iterator
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
lazy import numpy as np

from sightmark.engine.tables import digest, from_arrow
from sightmark.geo.methods import ranker_of
from sightmark.geo.options import LocateOptions
lazy from sightmark.geo.examples import PHOTOS_A_GROUP, find_examples, has_both_classes
lazy from sightmark.geo.textual import TextRanker
lazy from sightmark.sources.closeups import (
    Address,
    Reader,
    check_labelled,
    read_labels,
    train_classifier,
)


class _Stored(BaseModel):
    labels: str | None = None  # a digest of the user's labels
    rankers: dict[Literal["text", "visual"], str] = {}  # each as JSON


def needed(options: LocateOptions, pixels: bool) -> bool:
    """Whether the method has a ranker. Raises `InputError` if it needs pixels that are absent."""
    return ranker_of(options.method, pixels) is not None


def train(
    groups: DataFrame, options: LocateOptions, pixels: bool, stored: bytes | None = None
) -> bytes:
    """The `stored` rankers, with the method's own added if it is missing or its labels changed.

    A collection without both close and far examples trains nothing: all photos then rank alike.
    """
    kind = ranker_of(options.method, pixels)
    labels = read_labels(options.closeup_labels) if options.closeup_labels else None
    source = None if labels is None else digest(labels.to_pydict())
    model = _Stored.model_validate_json(stored or "{}")
    if model.labels != source:
        model = _Stored(labels=source)
    if kind is not None and kind not in model.rankers:
        examples = _examples(groups, labels, options)
        if has_both_classes(examples["close"].to_numpy()):
            model.rankers[kind] = _fit(groups, kind, examples, options).model_dump_json()
    return model.model_dump_json().encode()


def score(groups: DataFrame, rankers: bytes, options: LocateOptions, pixels: bool) -> DataFrame:
    """The groups with the scores of the method's ranker. Only the visual one reads photos."""
    kind = ranker_of(options.method, pixels)
    model = kind and _Stored.model_validate_json(rankers).rankers.get(kind)
    if not model:
        return groups
    shared = groups.sparkSession.sparkContext.broadcast(model)

    def add_scores(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from sightmark.geo.textual import TextRanker
        from sightmark.sources.closeups import addresses, visual_scores
        from sightmark.vision.closeup import CloseupClassifier

        ranker = (TextRanker if kind == "text" else CloseupClassifier).model_validate_json(
            shared.value
        )
        for batch in batches:
            if isinstance(ranker, TextRanker):
                scores = ranker.score(batch)
            else:
                scores = visual_scores(ranker, addresses(batch))
            column = f"{kind}_score"
            yield batch.set_column(batch.schema.get_field_index(column), column, scores)

    if kind == "visual":
        # Spark sizes tasks by their bytes, and cannot know that each row costs a decoded photo.
        tasks = 2 * groups.sparkSession.sparkContext.defaultParallelism
        groups = groups.repartition(tasks, "photo_id").sortWithinPartitions("uri", "locator")
    return groups.mapInArrow(add_scores, groups.schema)


def _examples(groups: DataFrame, labels: pa.Table | None, options: LocateOptions) -> pa.Table:
    photos = groups.where(F.col("photo_id").isNotNull())
    order = [F.xxhash64("photo_id"), F.col("photo_id")]
    most = options.paper.training_photos
    if labels is not None:
        given = F.broadcast(from_arrow(groups.sparkSession, labels))
        labelled = photos.join(given, "photo_id", "inner").dropDuplicates(["photo_id"])
        examples = labelled.orderBy(*order).limit(most).toArrow()
        check_labelled(examples, str(options.closeup_labels))
        return examples
    rank = F.row_number().over(Window.partitionBy("group_id").orderBy(*order))
    capped = photos.withColumn("rank", rank).where(F.col("rank") <= PHOTOS_A_GROUP)
    sample = capped.orderBy(F.xxhash64("group_id"), "group_id", "rank").limit(most)
    return find_examples(sample.toArrow(), options)


def _fit(groups: DataFrame, kind: str, examples: pa.Table, options: LocateOptions) -> BaseModel:
    if kind == "text":
        return TextRanker.train(examples)
    context = groups.sparkSession.sparkContext

    def on_executors(read: Reader, photos: list[Address]) -> list[np.ndarray]:
        return context.parallelize(photos, context.defaultParallelism).mapPartitions(read).collect()

    return train_classifier(examples, options.paper.visual_examples, on_executors)
