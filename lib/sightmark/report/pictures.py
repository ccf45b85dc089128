"""Thumbnails, and the drawing of a matched pair. Each takes one pass over its table."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from sightmark.database.schemas import FEATURES
from sightmark.database.snapshots import Snapshot
from sightmark.report.selection import Row
lazy from sightmark.vision.pairs import inlier_points

_HEIGHT, _GAP = 300, 12  # of the drawing, in its own units
_MAX_DOTS, _MAX_LINES = 120, 30


def thumbnail_path(content_hash: int) -> str:
    return f"thumbnails/{content_hash % 2**64:016x}.jpg"


def write_thumbnails(snapshot: Snapshot, hashes: set[int], site: Path) -> None:
    (site / "thumbnails").mkdir()
    for content_hash, row in _rows_of(snapshot, "thumbnails", hashes):
        jpeg = _without_metadata(row["jpeg"][0].as_py())
        (site / thumbnail_path(content_hash)).write_bytes(jpeg)


def _without_metadata(jpeg: bytes) -> bytes:
    """Reports get published, so what a thumbnail carries is checked here rather than trusted."""
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    if all(marker == "APP0" for marker, _ in image.applist):  # type: ignore[attr-defined]
        return jpeg
    image.info = {}
    clean = io.BytesIO()
    image.save(clean, "JPEG", quality="keep")
    return clean.getvalue()


def _rows_of(
    snapshot: Snapshot, table: str, hashes: set[int]
) -> Iterator[tuple[int, pa.RecordBatch]]:
    if not hashes:
        return
    for batch in snapshot.batches(table, filter=pc.field("content_hash").isin(hashes)):
        for index, content_hash in enumerate(batch["content_hash"].to_pylist()):
            yield content_hash, batch.slice(index, 1)


@dataclass(frozen=True)
class PairDrawing:
    """Two photos side by side at one height, and their inliers as x_a, y_a, x_b, y_b."""

    width: float
    height: float
    frames: list[tuple[float, float]]  # each photo's left edge and width
    dots: list[list[float]]
    lines: list[list[float]]


class PairDrawer:
    """Keeps the features of the paired photos on disk: thousands of them would fill memory."""

    def __init__(self, snapshot: Snapshot, hashes: set[int], scratch: Path) -> None:
        self._file = str(scratch / "features.arrow")
        self._batch_of: dict[int, int] = {}
        with pa.ipc.new_file(self._file, FEATURES) as writer:
            for index, (content_hash, row) in enumerate(_rows_of(snapshot, "features", hashes)):
                writer.write_batch(row.cast(FEATURES))
                self._batch_of[content_hash] = index
        self._source = pa.OSFile(self._file)
        self._reader = pa.ipc.open_file(self._source)

    def close(self) -> None:
        self._source.close()

    def draw(self, pair: list[Row]) -> PairDrawing | None:
        if not pair:
            return None
        a, b = (
            self._reader.get_batch(self._batch_of[photo["content_hash"]]).to_pylist()[0]
            for photo in pair
        )
        fractions = np.asarray(inlier_points(a, b), dtype=float)
        if not len(fractions):
            return None
        width_a, width_b = (round(_HEIGHT * row["width"] / row["height"]) for row in (a, b))
        left_b = width_a + _GAP
        points = fractions * [width_a, _HEIGHT, width_b, _HEIGHT] + [0, 0, left_b, 0]
        points = points[np.argsort(points[:, 1], kind="stable")].round(1)
        dots = _spread(points, _MAX_DOTS)
        return PairDrawing(
            width=left_b + width_b,
            height=_HEIGHT,
            frames=[(0, width_a), (left_b, width_b)],
            dots=dots.tolist(),
            lines=_spread(dots, _MAX_LINES).tolist(),
        )


def _spread(points: np.ndarray, most: int) -> np.ndarray:
    return points[np.linspace(0, len(points) - 1, min(most, len(points))).astype(int)]
