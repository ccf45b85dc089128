"""How the pages word values. Everything here returns plain text, which the templates escape."""

import hashlib
import re
from datetime import datetime

STATUSES = {
    "located": "The photos agree on one place.",
    "uncertain": "The evidence for this position is weak.",
    "ambiguous": "Two distant places compete for this name. This is the one with more support.",
    "area": "This name covers a whole area, not one spot.",
    "unlocated": "There is too little evidence for a position.",
}

ORIGINS = {
    "column": "Grouped by a column of the metadata",
    "gazetteer": "From the gazetteer; its names are sought in tags and titles",
    "discovered": "Discovered from the photos",
    "linked": "Discovered from the photos, and linked to the gazetteer",
    "new": "Discovered from the photos; not in the gazetteer",
}

ROLES = {
    "core": "At the heart of a place",
    "border": "At the edge of a place",
    "hub": "Between two places",
    "outlier": "Of no place",
    "rejected": "Rejected",
}

WITHHELD = {
    "single_user": "the photos are all by one user",
    "suppressed": "suppressed by an override",
}

COUNTS = {
    "photos": "Photos in the collection",
    "read": "Files read",
    "unchanged": "Files unchanged",
    "removed": "Files gone",
    "geotags": "Photos with a geotag",
    "places": "Gazetteer entries",
    "extracted": "Photos whose features were extracted",
    "searched": "Photos searched for",
    "pairs": "Verified pairs",
    "similarities": "Similarities computed",
    "similarities_unpruned": "Similarities without pruning",
    "in_pois": "Photos in POIs",
}

CHANGES = ("added", "removed", "moved", "renamed", "merged", "split")


def page_path(poi_id: str) -> str:
    """Lasts as long as the id does, and is a safe file name whatever the id holds."""
    return f"pois/{hashlib.sha256(poi_id.encode()).hexdigest()[:16]}.html"


def poi_name(name: str | None, poi_id: str) -> str:
    return name or f"Unnamed {poi_id[:8]}"


def web_link(url: str | None) -> str | None:
    """Other schemes could run a script or open a local file."""
    return url if url and re.fullmatch(r"(?i)https?://[^\s/\\]\S*", url) else None


def count(n: int | None, noun: str = "") -> str:
    plural = "s" if noun and n != 1 else ""
    return f"{n or 0:,} {noun}{plural}".strip()


def length(metres: float) -> str:
    if metres < 999.5:
        return f"{metres:.0f} m" if metres >= 0.95 else "<1 m"
    return f"{metres / 1000:.1f} km" if metres < 99_950 else f"{metres / 1000:,.0f} km"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(utc: datetime) -> str:
    return f"{utc.day} {utc:%b %Y, %H:%M} UTC"


def position(lat: float, lon: float) -> str:
    return f"{lat:.5f}, {lon:.5f}"


def sentence(code: str) -> str:
    """`too_few_photos` reads `Too few photos`."""
    text = re.sub(r"\bpois\b", "POIs", code.replace("_", " "))
    return text[:1].upper() + text[1:]
