"""Which POI a new photo shows. Runs in this process, against a few exemplars of each POI."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.schemas import FEATURES, POIS
from sightmark.database.snapshots import Snapshot
from sightmark.database.visible import visible_batches
from sightmark.sources.files import read_photos
from sightmark.sources.images import ImageOptions, Unreadable, decode
from sightmark.vision import options
from sightmark.vision.keypoints import PHOTO_COLUMNS, unpack_photos
from sightmark.vision.model import Model
from sightmark.vision.reading import decoded_side_px, features_row, read_pixels
from sightmark.vision.routing import unit_routes
from sightmark.vision.search import QUERIES_AT_ONCE, Block

_EXEMPLARS_A_POI = 80
_BLOCK_EXEMPLARS = 4000  # past this many, a photo is searched for among the nearest only
_NEAREST_EXEMPLARS = _BLOCK_EXEMPLARS // QUERIES_AT_ONCE * 4
_BEST_PAIRS = 3  # of a POI, which together are its support


@dataclass(frozen=True)
class Identified:
    path: str
    status: str
    """`match`, `no match`, or why the photo was rejected."""
    poi_id: str | None = None
    name: str | None = None
    lat: float | None = None
    lon: float | None = None
    error_m: float | None = None
    inliers: int | None = None
    """With the POI's best-matching photo."""
    matched_photo: str | None = None


def identify(
    snapshot: Snapshot, locations: Sequence[str | Path], include_hidden: bool = False
) -> list[Identified]:
    identifier = _Identifier(snapshot, include_hidden)
    photos = read_photos(locations, identifier.images)
    answers: list[Identified] = []
    while some := [identifier.read(*photo) for photo in itertools.islice(photos, QUERIES_AT_ONCE)]:
        answers.extend(identifier.answer(some))
    return answers


class _Identifier:
    def __init__(self, snapshot: Snapshot, include_hidden: bool) -> None:
        self._snapshot, self._model = snapshot, Model.from_bytes(snapshot.blob("model"))
        settings = snapshot.settings
        self.images = ImageOptions(**settings["images"])
        self._features = options.FeatureOptions(**settings["features"] | {"thumbnail_px": 0})
        self._deep = options.DeepOptions(**settings["deep"])
        self._search = options.SearchOptions(**settings["search"])
        self._needed = options.ClusterOptions(**settings["clusters"]).link_strength
        columns = ["poi_id", "name", "lat", "lon", "error_m"]
        visible = visible_batches(snapshot, "pois", include_hidden)
        pois = (batch.select(columns) for batch in visible)
        self._pois = pa.Table.from_batches(pois, POIS.empty_table().select(columns).schema)
        self._exemplars = _exemplars(snapshot, self._pois["poi_id"].combine_chunks())
        self._hashes = self._exemplars["content_hash"].to_numpy()
        self._whole: Block | None = None
        if 0 < len(self._hashes) <= _BLOCK_EXEMPLARS:
            self._whole = self._block(self._hashes)

    def read(self, path: str, data: bytes | Unreadable) -> tuple[str, dict[str, Any]]:
        try:
            if isinstance(data, Unreadable):
                raise data
            image = decode(data, decoded_side_px(self._features), self.images)
        except Unreadable as error:
            return path, {"reason": error.reason}
        # Under no real hash, so that a photo of the database also finds itself.
        return path, features_row(0, read_pixels(image, self._features, self._deep), self._model)

    def answer(self, photos: list[tuple[str, dict[str, Any]]]) -> Iterator[Identified]:
        rows = [row for _, row in photos if row["reason"] is None]
        if rows and len(self._hashes):
            block = self._whole or self._block(self._nearest(rows))
            pairs = block.search(unpack_photos([pa.RecordBatch.from_pylist(rows, FEATURES)]))
            for number, row in enumerate(rows):
                own = pairs[pairs["query"] == number]
                row["found"] = self._best(own, block.photos.hashes[own["photo"]])
        for path, row in photos:
            found = row.get("found", {})
            yield Identified(path, row["reason"] or ("match" if found else "no match"), **found)

    def _best(self, pairs: np.ndarray, hashes: np.ndarray) -> dict[str, Any]:
        matched = self._exemplars.take(np.searchsorted(self._hashes, hashes)).to_pylist()
        by_poi = defaultdict(list)
        for k in np.argsort(-pairs["strength"], kind="stable"):
            by_poi[matched[k]["poi"]].append(k)
        support = {poi: pairs["strength"][ks[:_BEST_PAIRS]].sum() for poi, ks in by_poi.items()}
        poi = max(support, key=support.__getitem__, default=None)
        if poi is None or support[poi] < self._needed:
            return {}
        best = by_poi[poi][0]
        match = {"inliers": int(pairs["inliers"][best]), "matched_photo": matched[best]["photo_id"]}
        return self._pois.slice(poi, 1).to_pylist()[0] | match

    def _nearest(self, rows: list[dict[str, Any]]) -> np.ndarray:
        """The exemplars whose routes are nearest to any of the rows'."""
        routes = unit_routes([row["route"] for row in rows])
        hashes: np.ndarray = np.empty((len(rows), 0), np.int64)
        closeness: np.ndarray = np.empty((len(rows), 0))
        for batch in self._snapshot.batches("features", ["content_hash", "route"]):
            stored = batch["content_hash"].to_numpy()
            places = np.searchsorted(self._hashes, stored)
            batch = batch.filter(self._hashes.take(places, mode="clip") == stored)
            if not len(batch):
                continue
            hashes = np.hstack([hashes, np.tile(batch["content_hash"], (len(rows), 1))])
            closeness = np.hstack([closeness, routes @ unit_routes(batch["route"].to_pylist()).T])
            kept = np.argsort(-closeness, axis=1)[:, :_NEAREST_EXEMPLARS]
            hashes, closeness = (np.take_along_axis(a, kept, 1) for a in (hashes, closeness))
        return np.unique(hashes)

    def _block(self, hashes: np.ndarray) -> Block:
        wanted = pc.field("content_hash").isin(hashes)
        photos = unpack_photos(list(self._snapshot.batches("features", PHOTO_COLUMNS, wanted)))
        return Block(photos, self._model.vocabulary.idf, self._search)


def _exemplars(snapshot: Snapshot, poi_ids: pa.Array) -> pa.Table:
    """`content_hash`, in order, with `photo_id` and `poi`, its place in `poi_ids`.

    Hashes are as good as random, so the lowest sample a POI's views in their true proportions.
    """
    is_original = (pc.field("role") != "hub") & pc.field("duplicate_of").is_null()
    photos = snapshot.table("photos", ["poi_id", "content_hash", "photo_id"], is_original)
    photos = photos.set_column(0, "poi", pc.index_in(photos["poi_id"], poi_ids)).drop_null()
    photos = photos.sort_by([("poi", "ascending"), ("content_hash", "ascending")])
    poi = photos["poi"].to_numpy()
    rank = np.arange(len(poi)) - np.searchsorted(poi, poi)
    return photos.filter(rank < _EXEMPLARS_A_POI).sort_by("content_hash")
