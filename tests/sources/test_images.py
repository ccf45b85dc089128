import io
import struct
import zlib
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
from PIL import Image, JpegImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from sightmark.sources import exif
from sightmark.sources.images import ImageOptions, Unreadable, decode, opened

pillow_heif.register_heif_opener()

# Four plain quarters: any turn, flip or exchange of channels shows.
COLOURS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 220]]], np.uint8)
SCENE = COLOURS.repeat(32, 0).repeat(48, 1)


def saved(image, format, **parameters):
    stream = io.BytesIO()
    image.save(stream, format, **parameters)
    return stream.getvalue()


def quarters(image):
    pixels, (width, height) = np.asarray(image), image.size
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def reason(data, options=None):
    with pytest.raises(Unreadable) as caught:
        decode(data, 100, options)
    return caught.value.reason


@pytest.mark.parametrize(
    ("format", "mode", "parameters"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "CMYK", {}),
        ("PNG", "RGBA", {}),
        ("PNG", "P", {}),
        ("WEBP", "RGB", {}),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}),
        ("AVIF", "RGB", {}),
        ("HEIF", "RGB", {}),
    ],
)
def test_each_format_gives_the_scene_at_the_size_asked(format, mode, parameters):
    scene = Image.fromarray(SCENE).convert(mode, palette=Image.Palette.ADAPTIVE)
    data = saved(scene, format, **parameters)
    image = decode(data, 48)
    assert (image.mode, image.size, image.info) == ("RGB", (48, 32), {})
    assert abs(quarters(image) - COLOURS).max() < 12
    assert decode(data, 500).size == (96, 64)


def test_sixteen_bits_are_scaled_not_clipped():
    grey = (SCENE[..., 0].astype(np.uint16)) * 257
    image = decode(saved(Image.fromarray(grey), "PNG"), 96)
    assert abs(quarters(image)[..., 1] - COLOURS[..., 0]).max() <= 1


def test_transparent_parts_are_white():
    image = decode(saved(Image.new("RGBA", (8, 8), (9, 9, 9, 0)), "PNG"), 8)
    assert np.asarray(image).min() == 255


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(format, orientation):
    stored = {
        1: SCENE,
        2: SCENE[:, ::-1],
        3: SCENE[::-1, ::-1],
        4: SCENE[::-1],
        5: SCENE.swapaxes(0, 1),
        6: np.rot90(SCENE),
        7: SCENE[::-1, ::-1].swapaxes(0, 1),
        8: np.rot90(SCENE, -1),
    }[orientation]
    tags = Image.Exif()
    tags[Base.Orientation] = orientation
    image = decode(saved(Image.fromarray(stored), format, exif=tags), 48)
    assert image.size == (48, 32)
    assert abs(quarters(image) - COLOURS).max() < 12


def test_a_large_jpeg_is_never_decoded_whole(monkeypatch):
    data, sizes = saved(Image.new("L", (8000, 6000)), "JPEG"), []
    prepare = JpegImagePlugin.JpegImageFile.load_prepare
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile,
        "load_prepare",
        lambda image: sizes.append(image.size) or prepare(image),
    )
    assert decode(data, 800).size == (800, 600)
    assert sizes == [(1000, 750)]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_a_cut_file_is_truncated(format):
    noise = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
    data = saved(Image.fromarray(noise), format)
    assert reason(data[: len(data) * 2 // 3]) == "truncated"


def test_what_is_no_picture_has_a_reason(jpeg):
    assert reason(b"") == "empty"
    assert reason(b"<!DOCTYPE html><title>Photo unavailable</title>") == "unreadable"
    assert reason(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n") == "unreadable"
    assert reason(jpeg(), ImageOptions(max_file_mb=0.0001)) == "too_large"


@pytest.mark.parametrize("side", [14_500, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(saved(Image.new("1", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert reason(bytes(data)) == "too_large"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "HEIF"])
def test_damage_never_raises_anything_else(format):
    tags, rng, outcomes = Image.Exif(), np.random.default_rng(1), set()
    tags[IFD.GPSInfo] = {GPS.GPSLatitude: (1, 2, 3), GPS.GPSLongitude: (4, 5, 6)}
    whole = np.frombuffer(saved(Image.fromarray(SCENE), format, exif=tags.tobytes()), np.uint8)
    options = ImageOptions(max_megapixels=1)
    for _ in range(60):
        data = whole.copy()
        data[rng.integers(0, min(len(data), 300), 3)] = rng.integers(0, 256, 3)
        try:
            described(data.tobytes(), options)
            outcomes.add(decode(data.tobytes(), 32, options).mode)
        except Unreadable as error:
            outcomes.add(error.reason)
    assert outcomes <= {"RGB", "truncated", "unreadable", "too_large"}
    assert len(outcomes) > 1


def described(data, options=None):
    with opened(data, options or ImageOptions()) as image:
        return exif.describe(image, data)


def with_tags(gps, format="JPEG", date="2019:06:30 18:05:09", **parameters):
    tags = Image.Exif()
    tags[IFD.GPSInfo] = dict(enumerate(gps, 1))
    tags[IFD.Exif] = {Base.DateTimeOriginal: date, Base.FocalLengthIn35mmFilm: 28}
    return saved(Image.fromarray(SCENE), format, exif=tags.tobytes(), **parameters)


REST = {"taken": datetime(2019, 6, 30, 18, 5, 9), "focal_35mm": 28}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_exif_gives_position_date_and_focal_length(format):
    data = with_tags(["S", (33, 51, 36), "W", (70, 30, 0)], format)
    assert described(data) == (REST | {"lat": pytest.approx(-33.86), "lon": -70.5}, [])


def test_a_broken_field_costs_only_itself():
    undefined, infinite = IFDRational(0, 0), IFDRational(5, 0)
    assert described(with_tags(["N", (infinite, 0, 0), "E", (1, 0, 0)])) == (REST, ["position"])
    assert described(with_tags(["N", (95, 0, 0), "E", (1, 0, 0)])) == (REST, ["position"])
    assert described(with_tags(["N", (undefined,) * 3, "E", (undefined,) * 3])) == (REST, [])
    gps, position = ["N", (51, 30, undefined), "E", (7, 0, 0)], {"lat": 51.5, "lon": 7}
    assert described(with_tags(gps, xmp=b"<x:xmpmeta><rdf")) == (REST | position, ["keywords"])
    assert described(with_tags(gps, date="2019:13:45 00:00:00"))[1] == ["date"]
    assert described(with_tags(gps, date="0000:00:00 00:00:00"))[1] == []


def test_a_negative_value_in_the_south_is_not_turned_north():
    printed = (
        '{"GPS GPSLatitude": "[-33, 30, 0]", "GPS GPSLatitudeRef": "S",'
        ' "GPS GPSLongitude": "[151, 25/2, 0]", "GPS GPSLongitudeRef": "E"}'
    )
    assert exif.describe_printed(printed)[0] == {"lat": -33.5, "lon": pytest.approx(151.208333)}


def test_xmp_gives_title_and_keywords():
    xmp = """<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/"
      xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:RDF><rdf:Description>
      <dc:title><rdf:Alt><rdf:li>Brücke</rdf:li></rdf:Alt></dc:title>
      <dc:subject><rdf:Bag><rdf:li>old town</rdf:li><rdf:li>Elbe</rdf:li></rdf:Bag></dc:subject>
      </rdf:Description></rdf:RDF></x:xmpmeta>"""
    data = saved(Image.fromarray(SCENE), "JPEG", xmp=xmp.encode())
    assert described(data) == ({"title": "Brücke", "tags": ["old town", "Elbe"]}, [])
