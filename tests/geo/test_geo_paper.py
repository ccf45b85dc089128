"""The paper's methods and rankers, against answers worked out by hand."""

import numpy as np
import pyarrow as pa
import pytest

from sightmark.geo.examples import find_examples
from sightmark.geo.options import LocateOptions, PaperOptions
from sightmark.geo.textual import TextRanker
from sightmark.geo.xmeans import x_means
from sightmark.vision import closeup

# East in metres, user, tags, close-up score. The last three are one bulk upload.
STREET = [
    (0, "a", [], 0.9),
    (20, "b", [], 0.8),
    (40, "c", [], 0.1),
    (200, "d", [], 0.7),
    (400, "e", [], 0.65),
    (700, "f", [], 0.2),
    (-600, "g", [], 0.95),
    (1000, "h", ["x", "y"], 0.3),
    (1000, "h", ["y", "x"], 0.3),
    (1000, "h", ["x", "y"], 0.3),
]


@pytest.mark.parametrize("centre", [(48.2, 16.37), (-16.8, 179.998), (89.999, 0)])
@pytest.mark.parametrize(
    ("method", "ranker", "east"),
    [
        ("simple-avg", None, 376),
        ("no-bulk", None, 220),
        ("txt-close", "text_score", -95),  # a, b, d and g are the best 40%
        ("txt-close-iter", "text_score", 220 / 3),  # a to e are the nearest 60%
        ("vis-close", "visual_score", 4),  # e is above 0.6 too
        ("vis-close-iter", "visual_score", 155),
        ("density", "visual_score", 10),
        ("density", "text_score", 10),
    ],
)
def test_each_method_averages_the_photos_that_the_paper_says(
    scene_at, centre, method, ranker, east
):
    scene = scene_at(*centre)
    for metres, user, tags, score in STREET:
        scene.photo(metres, user_id=user, tags=tags, **({ranker: score} if ranker else {}))
    poi = scene.poi(method=method)
    assert scene.off(poi, east) < 0.1
    assert poi["method"] == method


def test_density_ranks_clusters_by_users_then_photos_and_seeds_with_the_best(scene):
    paper = PaperOptions(neighbour_share=1)
    scene.crowd(6, 500, user_id="keen", visual_score=0.9)
    scene.crowd(2, visual_score=0.8)
    assert scene.off(scene.poi(method="density", paper=paper)) < 25
    scene.photo(500, visual_score=0.7)
    assert scene.off(scene.poi(method="density", paper=paper), 500) < 25
    scene.crowd(5, -500, visual_score=0.61)
    few_seeds = PaperOptions(neighbour_share=1, seeds=9)
    assert scene.off(scene.poi(method="density", paper=few_seeds), 500) < 25
    assert scene.off(scene.poi(method="density", paper=paper), -500) < 25


def test_x_means_finds_the_number_of_clusters():
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0], [300, 40], [650, -30], [900, 400], [1300, 0], [1700, 300]])
    planted = np.repeat(np.arange(6), 40)
    points = np.column_stack([rng.normal(centres[planted], 10), np.zeros(240)])
    labels = x_means(points, 3, 10)
    assert len(set(zip(labels, planted, strict=True))) == len(set(labels)) == 6
    assert len(set(x_means(points, 3, 4))) == 4
    assert len(set(x_means(np.zeros((5, 3)), 3, 10))) == 1


def test_x_means_takes_the_largest_cluster(scene):
    for count, east in (40, 0), (15, 400), (15, -400):
        scene.crowd(count, east)
    assert scene.off(scene.poi(method="x-means", paper=PaperOptions(neighbour_share=1))) < 10


def test_word_probabilities_are_close_counts_over_total_counts():
    examples = pa.table(
        {
            "title": ["Door door", "DÓOR view", None, "view"],
            "tags": ["city", None, "city", "city"],
            "close": [True, True, False, False],
        }
    )
    ranker = TextRanker.model_validate_json(TextRanker.train(examples).model_dump_json())
    assert dict(zip(ranker.words, ranker.probabilities, strict=True)) == pytest.approx(
        {"city": 1 / 3, "door": 1, "view": 1 / 2}
    )
    photos = pa.table({"title": ["door view new", "city", "new"], "tags": ["", "", ""]})
    assert ranker.score(photos).to_pylist() == pytest.approx([0.75, 1 / 3, 0.5], abs=1e-5)


def test_examples_come_from_distance_or_else_from_scale(scene):
    scene.crowd(6, spread=5, title="near")
    scene.photo(150, title="between")
    for _ in range(3):
        scene.photo(900, title="far", user_id="bulk")
    for title, scale in ("large", 2.0), ("typical", 1.0), ("small", 0.4):
        scene.photo(title=title, scale=scale)
    examples = find_examples(scene.table(), LocateOptions()).to_pylist()
    assert sorted((row["title"], row["close"]) for row in examples) == [
        ("far", False),
        ("large", True),
        *[("near", True)] * 6,
        ("small", False),
    ]


def test_a_signature_is_the_pyramid_of_max_pooled_soft_codes():
    rng = np.random.default_rng(0)
    codebook = rng.random((128, 128)).astype(np.float32) / 6
    descriptors = closeup.dense_sift(rng.integers(256, size=(56, 56), dtype=np.uint8))
    assert descriptors.shape == (6, 6, 128)
    square = np.square(descriptors[:, :, None] - codebook).sum(-1)
    codes = np.exp(-10 * square) * (square <= np.sort(square)[..., 4:5])
    codes /= codes.sum(-1, keepdims=True)
    cells = [codes.reshape(n, 6 // n, n, 6 // n, 128).max((1, 3)).ravel() for n in (1, 2, 3)]
    expected = np.concatenate(cells) / np.linalg.norm(np.concatenate(cells))
    np.testing.assert_allclose(closeup.signature(descriptors, codebook), expected, atol=1e-4)
    assert np.isfinite(
        closeup.signature(closeup.dense_sift(np.zeros((1, 9), np.uint8)), codebook)
    ).all()
