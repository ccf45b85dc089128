"""Reads pixels and labels for the close-up rankers, and trains the visual one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from sightmark.errors import InputError, SightmarkError
from sightmark.geo.examples import has_both_classes
from sightmark.sources.images import Unreadable, decode
from sightmark.sources.photos import load_photos
from sightmark.sources.tables import read_table
from sightmark.vision import closeup

type Address = tuple[str, str | None]
type Reader = Callable[[Iterable[Address]], Iterator[np.ndarray]]
# Applies a reader to addresses, here or on executors, and keeps their order.
type Runner = Callable[[Reader, list[Address]], Iterable[np.ndarray]]

_CODEBOOK_PHOTOS, _DESCRIPTORS_A_PHOTO = 200, 150


def read_labels(uri: str) -> pa.Table:
    """The user's examples, as `photo_id` and `close`."""
    labels = {}
    for batch in read_table(uri, ("photo_id", "label")):
        if not {"photo_id", "label"} <= set(batch.schema.names):
            raise InputError(f"{uri} needs the columns photo_id and label (close or far).")
        for row in batch.to_pylist():
            label = (row["label"] or "").lower()
            if label not in ("close", "far") or row["photo_id"] is None:
                raise InputError(
                    f"{uri} labels the photo {row['photo_id']!r} as {row['label']!r}. "
                    "Give each row a photo_id, and the label close or far."
                )
            labels[row["photo_id"]] = label == "close"
    schema = pa.schema([("photo_id", pa.string()), ("close", pa.bool_())])
    return pa.table([list(labels), list(labels.values())], schema=schema).sort_by("photo_id")


def check_labelled(examples: pa.Table, uri: str) -> None:
    if not has_both_classes(np.asarray(examples["close"])):
        raise InputError(
            f"{uri} needs both close and far examples among the photos of the POIs, and "
            f"{len(examples)} of its photos are among them. Check its photo_id column."
        )


def addresses(photos: pa.Table | pa.RecordBatch) -> list[Address]:
    return list(zip(photos["uri"].to_pylist(), photos["locator"].to_pylist(), strict=True))


def train_classifier(
    examples: pa.Table, most_a_class: int, run: Runner
) -> closeup.CloseupClassifier:
    """From the first examples of each class; they have `uri`, `locator` and `close`."""
    close = np.asarray(examples["close"])
    rows = np.concatenate([np.flatnonzero(close == side)[:most_a_class] for side in (True, False)])
    chosen = examples.take(rows).sort_by([("uri", "ascending"), ("locator", "ascending")])
    photos = addresses(chosen)
    some = photos[:: -(-len(photos) // _CODEBOOK_PHOTOS)]
    codebook = closeup.train_codebook(np.concatenate(list(run(_descriptors, some))))
    signatures = np.array(list(run(partial(_signatures, codebook), photos)))
    return closeup.CloseupClassifier.train(codebook, signatures, np.asarray(chosen["close"]))


def visual_scores(classifier: closeup.CloseupClassifier, photos: Iterable[Address]) -> pa.Array:
    return pa.array(map(classifier.score, _pixels(photos)), pa.float32())


def _descriptors(photos: Iterable[Address]) -> Iterator[np.ndarray]:
    for gray in _pixels(photos):
        grid = closeup.dense_sift(gray).reshape(-1, 128)
        yield np.random.default_rng(0).permutation(grid)[:_DESCRIPTORS_A_PHOTO]


def _signatures(codebook: np.ndarray, photos: Iterable[Address]) -> Iterator[np.ndarray]:
    return (closeup.signature(closeup.dense_sift(gray), codebook) for gray in _pixels(photos))


def _pixels(photos: Iterable[Address]) -> Iterator[np.ndarray]:
    photos = list(photos)
    for (uri, _), data in zip(photos, load_photos(photos), strict=True):
        try:
            if isinstance(data, OSError):
                raise data
            yield np.asarray(decode(data, closeup.SIDE_PX).convert("L"))
        except (OSError, Unreadable) as error:
            raise SightmarkError(
                f"The visual close-up classifier cannot read {uri} any more ({error}). "
                "Put the photo back, or run again on the collection as it is now."
            ) from error
