"""What a photo says about itself, in EXIF and XMP. A broken field costs only itself."""

import json
import math
import unicodedata
from collections.abc import Callable, Mapping
from datetime import datetime
from fractions import Fraction
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from sightmark.sources.images import DAMAGE

type Description = dict[str, Any]

_DC = "{http://purl.org/dc/elements/1.1/}"
_ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
_POSITION_TAGS = (GPS.GPSLatitude, GPS.GPSLatitudeRef, GPS.GPSLongitude, GPS.GPSLongitudeRef)


def describe(image: Image.Image, data: bytes) -> tuple[Description, list[str]]:
    """The `DESCRIPTION` fields that an opened photo gives, and the names of the broken ones."""

    def exif() -> Image.Exif:
        # Pillow decodes a PNG to look for EXIF behind its pixels.
        if image.format == "PNG" and b"eXIf" not in data and b"Raw profile type" not in data:
            return Image.Exif()
        return image.getexif()

    return _gathered(
        keywords=lambda: _from_xmp(image.info.get("xmp")),
        position=lambda: _position(*map(exif().get_ifd(IFD.GPSInfo).get, _POSITION_TAGS)),
        date=lambda: _taken(exif().get_ifd(IFD.Exif).get(Base.DateTimeOriginal)),
        focal_length=lambda: _focal(exif().get_ifd(IFD.Exif).get(Base.FocalLengthIn35mmFilm)),
        artist=lambda: {"author": _text(exif().get(Base.Artist))},
    )


def describe_printed(printed: str) -> tuple[Description, list[str]]:
    """The same from the `exif` field of an img2dataset sidecar, which is exifread's output."""

    def tags() -> Mapping[str, str]:
        return dict(json.loads(printed) or {})

    def angle(name: str) -> tuple[list[Fraction] | None, str | None]:
        text = tags().get(f"GPS {name}")
        parts = [Fraction(part[:32]) for part in str(text).strip("[]").split(",")] if text else None
        return parts, tags().get(f"GPS {name}Ref")

    return _gathered(
        position=lambda: _position(*angle("GPSLatitude"), *angle("GPSLongitude")),
        date=lambda: _taken(tags().get("EXIF DateTimeOriginal")),
        focal_length=lambda: _focal(tags().get("EXIF FocalLengthIn35mmFilm")),
    )


def _gathered(**readers: Callable[[], Description]) -> tuple[Description, list[str]]:
    description: Description = {}
    broken = []
    for name, read in readers.items():
        try:
            description |= {field: value for field, value in read().items() if value is not None}
        except DAMAGE:
            broken.append(name)
    return description, broken


def _position(lat: Any, north_south: Any, lon: Any, east_west: Any) -> Description:
    if lat is None and lon is None:
        return {}
    lat, lon = _degrees(lat, _text(north_south), "S"), _degrees(lon, _text(east_west), "W")
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise ValueError("not a position")
    return {"lat": lat, "lon": lon} if lat or lon else {}


def _degrees(parts: Any, hemisphere: str | None, negative: str) -> float:
    numbers = [
        # Phones write 0/0 for seconds that they don't use, and throughout when they have no fix.
        0.0 if getattr(part, "numerator", None) == 0 else float(part)
        for part in (parts if isinstance(parts, tuple | list) else [parts])
    ]
    if math.isnan(numbers[0]) or (not numbers[0] and _is_undefined(parts) and any(numbers)):
        raise ValueError("no degrees")
    size = sum(abs(number) / 60**place for place, number in enumerate(numbers[:3]))
    return -size if min(numbers) < 0 or (hemisphere or "").upper().startswith(negative) else size


def _is_undefined(parts: Any) -> bool:
    return getattr(parts[0], "denominator", 1) == 0


def _taken(value: Any) -> Description:
    digits = "".join(filter(str.isdigit, (_text(value) or "")[:19]))
    if not digits.strip("0"):
        return {}
    year, rest = int(digits[:4]), (int(digits[i : i + 2] or 0) for i in range(4, 14, 2))
    return {"taken": datetime(year, *rest)}  # type: ignore[arg-type]


def _focal(value: Any) -> Description:
    return {"focal_35mm": float(value)} if value and 0 < float(value) < 1e5 else {}


def _text(value: Any) -> str | None:
    if value is None:
        return None
    # Pillow reads EXIF text as Latin-1, and cameras and editors write UTF-8.
    raw = value if isinstance(value, bytes) else str(value).encode("latin-1", "replace")
    return raw.partition(b"\0")[0].decode(errors="replace").strip() or None


def _from_xmp(packet: bytes | str | None) -> Description:
    data = packet.encode() if isinstance(packet, str) else packet
    if not isinstance(data, bytes) or not data.strip(b"\0 \n"):
        return {}
    root: Element = ElementTree.fromstring(data[: data.rfind(b">") + 1])

    def items(name: str) -> list[str]:
        found = (item.text or "" for item in root.iterfind(f".//{_DC}{name}//{_ITEM}"))
        return [unicodedata.normalize("NFC", text.strip()) for text in found if text.strip()]

    return {
        "title": next(iter(items("title")), None),
        "tags": items("subject") or None,
        "author": next(iter(items("creator")), None),
    }
