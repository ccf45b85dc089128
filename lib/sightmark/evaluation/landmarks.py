"""Scores discovered landmarks, and the verified lists behind them, against labelled photos."""

from collections import Counter, defaultdict
from statistics import mean
from typing import Any

from sightmark.database.snapshots import Snapshot
from sightmark.errors import InputError
from sightmark.sources.tables import read_table

_COLUMNS = {
    "file": ("file", "filename", "path", "photo", "photo_id", "image"),
    "landmark": ("landmark", "name", "place", "poi"),
    "label": ("label", "quality"),
}


def evaluate_landmarks(snapshot: Snapshot, labels_uri: str) -> list[dict[str, Any]]:
    """A row a landmark, then their mean. Photos labelled `junk` count neither for nor against.

    A landmark is judged by the POI that holds most of its photos. `map` is the mean average
    precision of its photos' verified lists, strongest first, with unlisted photos as misses.
    """
    photos = snapshot.table("photos", ["photo_id", "path", "poi_id"]).to_pylist()
    positives, junk = _read_labels(labels_uri, photos)
    poi_of = {photo["photo_id"]: photo["poi_id"] for photo in photos if photo["poi_id"]}
    lists = _verified_lists(snapshot, set().union(*positives.values()))
    return landmark_rows(poi_of, positives, junk, lists)


def landmark_rows(
    poi_of: dict[str, str],
    positives: dict[str, set[str]],
    junk: dict[str, set[str]],
    lists: dict[str, list[str]],
) -> list[dict[str, Any]]:
    sizes = Counter(poi_of.values())
    rows: list[dict[str, Any]] = []
    for landmark, own in sorted(positives.items()):
        found = Counter(poi_of[photo] for photo in sorted(own) if photo in poi_of)
        poi_id, hits = found.most_common(1)[0] if found else ("", 0)
        unsure = junk.get(landmark, set()) - own
        ignored = sum(poi_of.get(photo, "") == poi_id for photo in unsure)
        precision, recall = hits / max(sizes[poi_id] - ignored, 1), hits / len(own)
        precisions = [average_precision(lists.get(p, []), own - {p}, unsure) for p in own]
        rows.append(
            {
                "landmark": landmark,
                "photos": len(own),
                "precision": precision,
                "recall": recall,
                "f1": 2 * precision * recall / (precision + recall) if hits else 0.0,
                "map": mean(precisions),
            }
        )
    means = {name: mean(row[name] for row in rows) for name in ("precision", "recall", "f1", "map")}
    return [*rows, {"landmark": "mean", "photos": sum(row["photos"] for row in rows), **means}]


def average_precision(ranked: list[Any], relevant: set[Any], ignored: set[Any]) -> float:
    hits, total = 0, 0.0
    for rank, photo in enumerate((p for p in ranked if p in relevant or p not in ignored), 1):
        if photo in relevant:
            hits += 1
            total += hits / rank
    return total / max(len(relevant), 1)


def _verified_lists(snapshot: Snapshot, queries: set[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for batch in snapshot.batches("edges", ["src", "dst", "strength"]):
        for src, dst, strength in zip(*batch.to_pydict().values(), strict=True):
            for query, other in ((src, dst), (dst, src)):
                if query in queries:
                    found[query].append((-strength, other))
    return {query: [other for _, other in sorted(found[query])] for query in queries}


def _read_labels(
    uri: str, photos: list[dict[str, str]]
) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Each landmark's positives and junk. A photo is named by its id, path or unique base name."""
    by_name = defaultdict(set)
    for photo in photos:
        for name in (photo["path"], (photo["path"] or "").rpartition("/")[2]):
            by_name[name].add(photo["photo_id"])
    by_name.update({photo["photo_id"]: {photo["photo_id"]} for photo in photos})
    positives: dict[str, set[str]] = defaultdict(set)
    junk: dict[str, set[str]] = defaultdict(set)
    matched = 0
    for row in (row for batch in read_table(uri, _COLUMNS) for row in batch.to_pylist()):
        file, landmark, label = (
            next((row[name] for name in names if row.get(name)), "") for names in _COLUMNS.values()
        )
        if not file or not landmark:
            raise InputError(f"{uri}: each row needs a `file` and a `landmark`, unlike {row}.")
        if len(by_name[file]) > 1:
            raise InputError(f"{uri}: several photos are called {file}. Give its id or full path.")
        matched += len(by_name[file])
        # A photo that is not in the database still counts as missed.
        (junk if label.casefold() == "junk" else positives)[landmark].update(
            by_name[file] or [file]
        )
    if not matched or not positives:
        raise InputError(f"{uri} labels no photo of this database. Its column `file` names them.")
    return positives, junk
