import io

import cv2
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sightmark.database.schemas import FEATURES
from sightmark.vision.keypoints import unpack_photos
from sightmark.vision.model import Model, train_model
from sightmark.vision.options import DeepOptions, FeatureOptions, SearchOptions, VocabularyOptions
from sightmark.vision.pairs import inlier_points
from sightmark.vision.reading import features_row, read_pixels
from sightmark.vision.search import Block

WIDTH, HEIGHT = 640, 480


def wall(seed):
    """Shapes of all sizes, which no other seed shares."""
    random = np.random.default_rng(seed)
    pixels = np.full((1200, 1600), 128, np.uint8)
    for size in np.sort(np.exp(random.uniform(1.3, 4.6, 4000) ** 1.0) * random.random(4000))[::-1]:
        corners = random.uniform(0, (1600, 1200)) + random.normal(0, size + 3, (3, 2))
        cv2.fillPoly(pixels, [corners.astype(np.int32)], int(random.integers(256)), cv2.LINE_AA)
    return cv2.GaussianBlur(pixels, (0, 0), 0.9)


def view(seed, zoom=1.0, roll=0.0, yaw=0.0):
    cos, sin = np.cos(roll) * zoom / 2, np.sin(roll) * zoom / 2
    centred = np.array([[cos, -sin, 0], [sin, cos, 0], [yaw / 1600, 0, 1]])
    moved = [[1, 0, WIDTH / 2], [0, 1, HEIGHT / 2], [0, 0, 1]] @ centred
    homography = moved @ [[1, 0, -800], [0, 1, -600], [0, 0, 1]]
    return Image.fromarray(cv2.warpPerspective(wall(seed), homography, (WIDTH, HEIGHT))).convert(
        "RGB"
    )


def read(image):
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=85)
    return read_pixels(Image.open(saved), FeatureOptions(side_px=WIDTH), DeepOptions())


@pytest.fixture(scope="module")
def model():
    descriptors = np.vstack([read(view(100 + n)).features.descriptors for n in range(30)])
    return Model.from_bytes(train_model(descriptors, VocabularyOptions()).to_bytes())


def search(model, *images):
    rows = [features_row(number, read(image), model) for number, image in enumerate(images)]
    photos = unpack_photos([pa.RecordBatch.from_pylist(rows, FEATURES)])
    pairs = Block(photos, model.vocabulary.idf, SearchOptions()).search(photos)
    return {(pair["query"], pair["photo"]): pair for pair in pairs}


@pytest.mark.parametrize("zoom", [1.2, 2.0, 3.5])
def test_finds_the_other_view_and_its_scale(model, zoom):
    found = search(model, view(1), view(2), view(1, zoom, roll=0.1, yaw=0.2), view(3))

    assert set(found) == {(0, 2), (2, 0)}
    assert not found[0, 2]["is_copy"]
    scale = np.sqrt(np.linalg.det(found[0, 2]["transform"].reshape(2, 3)[:, :2]))
    assert scale == pytest.approx(zoom, rel=0.08)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_photo_on_its_side_still_matches(model, degrees):
    other = view(1, 1.3, roll=0.05, yaw=0.2)
    found = search(model, view(1), other, other.rotate(degrees, expand=True))

    assert found[0, 2]["inliers"] > 0.3 * found[0, 1]["inliers"]
    assert found[1, 2]["is_copy"]


def test_resized_and_cropped_copies_are_copies(model):
    original = view(1)
    found = search(model, original, original.resize((400, 300)), original.crop((60, 40, 600, 420)))
    assert found[0, 1]["is_copy"]
    assert found[0, 2]["is_copy"]


def watermark(image, alpha=255, corner=False):
    layer = Image.new("RGBA", image.size)
    at = (image.width - 340, image.height - 130) if corner else (110, 170)
    ImageDraw.Draw(layer).multiline_text(
        at, "Acme Stock 4821\n(c) do not copy", (255, 255, 255, alpha), ImageFont.load_default(42),
        stroke_width=3, stroke_fill=(0, 0, 0, alpha),
    )  # fmt: skip
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def caption(image):
    framed = ImageOps.expand(image, (0, 0, 0, 70), "white")
    font = ImageFont.load_default(30)
    ImageDraw.Draw(framed).text(
        (10, image.height + 15), "Greetings from our holiday, 2019", "black", font
    )
    return framed


def frame(image):
    ornament = Image.fromarray(wall(99)[: image.height, : image.width]).convert("RGB")
    ornament.paste(image.crop((50, 50, image.width - 50, image.height - 50)), (50, 50))
    return ornament


OVERLAYS = {
    "watermark": watermark,
    "translucent": lambda image: watermark(image, alpha=150),
    "corner": lambda image: watermark(image, corner=True),
    "caption": caption,
    "frame": frame,
    "padding": lambda image: ImageOps.pad(image, (WIDTH, WIDTH)),
}


@pytest.mark.parametrize("overlay", OVERLAYS.values(), ids=OVERLAYS)
def test_a_shared_overlay_links_nothing_and_hides_nothing(model, overlay):
    unrelated = [view(10 + n) for n in range(5)] + [view(20).rotate(90, expand=True)]
    found = search(model, *map(overlay, [view(1), view(1, 1.3, 0.08, 0.2), *unrelated]))

    assert set(found) == {(0, 1), (1, 0)}
    assert not found[0, 1]["is_copy"]


def test_inlier_points_follow_the_planted_zoom(model):
    rows = [features_row(0, read(image), model) for image in (view(1), view(1, 2.0, roll=0.02))]
    points = inlier_points(*rows)

    assert len(points) > 30
    assert np.median(np.abs((points[:, :2] - 0.5) * 2 - (points[:, 2:] - 0.5))) < 0.01


@pytest.mark.parametrize("size", [(640, 480), (1, 1), (3, 900), (900, 20)])
def test_flat_and_tiny_photos_are_featureless(size):
    assert read(Image.new("RGB", size, "grey")).reason == "featureless"
