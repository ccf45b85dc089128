# /// script
# requires-python = "==3.14.*"  # the latest that pycolmap is built for
# dependencies = ["pycolmap==4.2.1", "numpy", "scipy"]
# ///
"""The peer: pycolmap tuned for speed, with connected components over its verified pairs.

    uv run benchmarks/colmap_peer.py PHOTOS OUT_FOLDER

Writes `photos.csv` (path, poi_id) and `seconds.json`, which gives the vocabulary's training time.
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
import pycolmap
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

WORDS, TRAINING_DESCRIPTORS, ITERATIONS, CANDIDATES, MIN_INLIERS = 8192, 400_000, 8, 20, 15


def extract(database: Path, photos: Path) -> None:
    options = pycolmap.FeatureExtractionOptions(max_image_size=1024)
    options.sift.max_num_features = 2048
    options.sift.first_octave = 0
    pycolmap.extract_features(database, photos, extraction_options=options)


def train_vocabulary(database: Path, target: Path) -> None:
    with pycolmap.Database.open(database) as db:
        rows = np.vstack([db.read_descriptors(i.image_id).data for i in db.read_all_images()])
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:TRAINING_DESCRIPTORS]]
    index = pycolmap.VisualIndex.create(128, 64)
    index.build(
        pycolmap.VisualIndex.BuildOptions(
            num_visual_words=WORDS, num_iterations=ITERATIONS, num_rounds=1
        ),
        pycolmap.FeatureDescriptorsFloat(
            pycolmap.FeatureExtractorType.SIFT, sample.astype(np.float32)
        ),
    )
    index.write(target)


def write_components(database: Path, target: Path) -> None:
    with pycolmap.Database.open(database) as db:
        names = {image.image_id: image.name for image in db.read_all_images()}
        pairs = [
            pycolmap.pair_id_to_image_pair(pair)
            for pair, geometry in zip(*db.read_two_view_geometries(), strict=True)
            if len(geometry.inlier_matches) >= MIN_INLIERS
            and geometry.config != pycolmap.TwoViewGeometryConfiguration.WATERMARK
        ]
    graph = coo_array((np.ones(len(pairs)), np.array(pairs).T), shape=(max(names) + 1,) * 2)
    _, component = connected_components(graph, directed=False)
    size = np.bincount(component)
    with target.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "poi_id"])
        for image, name in names.items():
            writer.writerow([name, component[image] if size[component[image]] > 1 else ""])


def main(photos: Path, out: Path) -> None:
    out.mkdir(parents=True)
    database, vocabulary = out / "colmap.db", out / "vocabulary.bin"
    extract(database, photos)
    started = time.perf_counter()
    train_vocabulary(database, vocabulary)
    training = time.perf_counter() - started
    pairing = pycolmap.VocabTreePairingOptions(num_images=CANDIDATES, vocab_tree_path=vocabulary)
    pycolmap.match_vocabtree(database, pairing_options=pairing)
    write_components(database, out / "photos.csv")
    (out / "seconds.json").write_text(json.dumps({"training": training}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
