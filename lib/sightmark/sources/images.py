"""Bytes to upright RGB pixels, at no more than the size that is needed."""

import functools
import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image
from pydantic import Field
lazy import pillow_heif

from sightmark.options import Options

# Named, so that no file reaches Pillow's rarer decoders or the programs that they start.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF", "PPM")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ENDED_EARLY = ("truncated", "end of file", "not enough")

# What Pillow's parsers raise on damaged data, besides OSError.
DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    TypeError,
    LookupError,
    ArithmeticError,
    struct.error,
)


class ImageOptions(Options):
    """Limits on one photo. Past them it is rejected as `too_large`, without being decoded."""

    max_megapixels: float = Field(default=210, gt=0)
    """The most pixels in a photo, in millions. The largest phone sensors have 200."""

    max_file_mb: float = Field(default=256, gt=0, le=2000)
    """The largest photo file, in megabytes."""

    @property
    def max_file_bytes(self) -> int:
        return int(self.max_file_mb * 1e6)


class Unreadable(Exception):
    """These bytes give no picture: `empty`, `truncated`, `unreadable` or `too_large`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def decode(data: bytes, max_side_px: int, options: ImageOptions | None = None) -> Image.Image:
    """The photo, upright, in RGB, with a long side of at most `max_side_px`, and no metadata.

    A JPEG is decoded at a half, a quarter or an eighth of its size where that is enough, and a
    HEIC from an embedded preview that is large enough. Transparent parts become white, and an
    animation gives its first frame.
    """
    with opened(data, options or ImageOptions()) as image:
        size = _fitted(image.size, max_side_px)
        image.draft("RGB", size)
        image.load()
        # Only now: loading a TIFF turns it upright and removes the tag.
        turn = _UPRIGHT.get(_orientation(image))
        image = _eight_bit(image)
        if image.size != size:
            # Hamming costs as little as bilinear and keeps more of the detail that features need.
            image = image.resize(size, Image.Resampling.HAMMING, reducing_gap=2.0)
        if turn is not None:
            image = image.transpose(turn)
        if image.mode != "RGB":
            image = image.convert("RGB")
        image.info = {}
        return image


@contextmanager
def opened(data: bytes, options: ImageOptions) -> Iterator[Image.Image]:
    """The image with its header read and checked. Damage met in the block raises `Unreadable`."""
    if not data:
        raise Unreadable("empty")
    if len(data) > options.max_file_bytes:
        raise Unreadable("too_large")
    if _container_is_cut(data):
        raise Unreadable("truncated")
    max_pixels = int(options.max_megapixels * 1e6)
    if Image.MAX_IMAGE_PIXELS is not None:
        # Pillow's own limit, which it refuses at twice this value, is below a phone's sensor.
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels // 2 + 1)
    formats = _with_heif() if data[4:8] == b"ftyp" else _FORMATS
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=formats)
            if image.width * image.height > max_pixels:
                raise Unreadable("too_large")
            yield image
    except (Image.DecompressionBombError, MemoryError) as error:
        raise Unreadable("too_large") from error
    except DAMAGE as error:
        ended_early = any(words in str(error).lower() for words in _ENDED_EARLY)
        raise Unreadable("truncated" if ended_early else "unreadable") from error


def _container_is_cut(data: bytes) -> bool:
    """Whether a WebP, HEIC or AVIF file ends early: libheif would paint the lost tiles black."""
    if data[:4] == b"RIFF":
        return int.from_bytes(data[4:8], "little") > len(data)
    if data[4:8] != b"ftyp":
        return False
    start = 0
    for _ in range(16):  # the pixels' box is among the first few
        size, kind = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8]
        start += int.from_bytes(data[start + 8 : start + 16]) if size == 1 else size
        if kind == b"mdat":
            break
    return start > len(data)


@functools.cache
def _with_heif() -> tuple[str, ...]:
    pillow_heif.register_heif_opener(decode_threads=1, depth_images=False, aux_images=False)
    return ("AVIF", "HEIF")


def _fitted(size: tuple[int, int], max_side_px: int) -> tuple[int, int]:
    scale = min(1.0, max_side_px / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except DAMAGE:
        return 1  # Broken EXIF must not cost the pixels; ingest has counted it.


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image in mode L or RGB, which resize well."""
    if image.mode.startswith(("I", "F")):
        # Pillow's conversion would clip. Files of 10 or 12 bits also come in these modes.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        white = 2.0 ** math.ceil(math.log2(max(float(values.max()), 1.0)))
        values *= 255 / white
        return Image.fromarray(values.clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
