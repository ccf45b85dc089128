"""Our verifier beside OpenCV's, on the same matches of the same shortlists.

    python benchmarks/verification.py DB LABELS.csv

Five photos of each landmark are the queries. Each method ranks a query's 100 best candidates by
its count of distinct inliers; ours is also ranked by strength, as the product does.
"""

import csv
import sys
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pyarrow.compute as pc
from measure import show

import sightmark
from sightmark.evaluation.landmarks import average_precision
from sightmark.vision import verification
from sightmark.vision.index import build_index, find_hits
from sightmark.vision.keypoints import PHOTO_COLUMNS, unpack_photos
from sightmark.vision.matching import lay_out, rank_candidates
from sightmark.vision.model import Model
from sightmark.vision.options import SearchOptions
from sightmark.vision.pairs import workspace

QUERIES, CANDIDATES, TOLERANCE_PX = 5, 100, 8.0


def hough(matches: np.ndarray, count: int, _: float) -> np.ndarray:
    inlier = np.zeros(count, bool)
    return inlier & bool(verification.verify(matches, count, inlier, np.zeros(6, np.float32)))


def opencv(method: int):
    def verify(matches: np.ndarray, count: int, diagonal_px: float) -> np.ndarray:
        points = matches[:4, :count].T * diagonal_px
        _, mask = cv2.findHomography(points[:, :2], points[:, 2:], method, TOLERANCE_PX)
        return np.zeros(count, bool) if mask is None else mask.ravel() > 0

    return verify


def main(db: str, labels: str) -> None:
    cv2.setNumThreads(1)
    snapshot = sightmark.open(db).snapshot
    table = snapshot.table("features", PHOTO_COLUMNS, pc.field("reason").is_null())
    block, idf = (
        unpack_photos(table.to_batches()),
        Model.from_bytes(snapshot.blob("model")).vocabulary.idf,
    )
    index, (matches, ends, _) = build_index(block), workspace()
    numbers = {hashed: number for number, hashed in enumerate(block.hashes)}
    number_of = {
        Path(p["path"]).name: numbers.get(p["content_hash"])
        for p in snapshot.table("photos").to_pylist()
    }
    positives, junk = defaultdict(list), defaultdict(list)
    with Path(labels).open() as file:
        for row in csv.DictReader(file):
            (junk if row["label"] == "junk" else positives)[row["landmark"]].append(
                number_of[row["file"]]
            )

    methods = {"hough": hough, "USAC_MAGSAC": opencv(cv2.USAC_MAGSAC), "RANSAC": opencv(cv2.RANSAC)}
    seconds, precisions, pairs = defaultdict(float), defaultdict(list), 0
    hough(np.ones_like(matches), 8, 1)
    for landmark, own in positives.items():
        for query in own[:QUERIES]:
            asked = unpack_photos(table.slice(query, 1).to_batches())
            masked = np.zeros(len(asked.keypoints), bool)
            hits = find_hits(asked, index, SearchOptions().max_hamming_bits)
            candidates = rank_candidates(asked.keypoints, hits, masked, block, idf)
            order = [p for p in np.argsort(-candidates.scores) if p != query][:CANDIDATES]
            merits = defaultdict(lambda: defaultdict(float))
            for photo in order:
                theirs = block.keypoints[block.starts[photo] : block.starts[photo + 1]]
                count = lay_out(asked.keypoints, theirs, candidates, photo, masked, matches, ends)
                pairs += count >= 4
                for name, verify in methods.items() if count >= 4 else ():
                    started = time.perf_counter()
                    inlier = verify(matches, count, block.frames[photo, 2])
                    seconds[name] += time.perf_counter() - started
                    merits[name][photo] = min(len(set(end[:count][inlier])) for end in ends)
                    if name == "hough" and inlier.any():
                        weight = matches[verification.WEIGHT, :count][inlier].mean()
                        merits["hough, by strength"][photo] = weight * merits[name][photo]
            for name, merit in merits.items():
                ranked = sorted(order, key=lambda photo, merit=merit: -merit[photo])
                precisions[name].append(
                    average_precision(ranked, set(own) - {query}, set(junk[landmark]))
                )
    for name, values in precisions.items():
        spent = seconds[name.partition(",")[0]]
        show(
            name,
            pairs=pairs,
            microseconds=spent / pairs * 1e6,
            times_ours=spent / seconds["hough"],
            map=float(np.mean(values)),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
