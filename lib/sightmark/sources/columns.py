"""The usual names of columns, and the settings for reading tables."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import Field

from sightmark.errors import InputError
from sightmark.options import Options

Names = Mapping[str, Sequence[str]]

MAX_COLUMNS = 5_000

# For each field, its names from the most to the least preferred. Case and punctuation are ignored.
_POSITION = {
    "lat": "lat latitude gps_latitude gps_lat location_latitude location_lat geo_lat "
    "geo_latitude decimal_latitude lat_deg latitude_deg geometry_y y",
    "lon": "lon lng long longitude gps_longitude gps_lon gps_lng location_longitude location_lon "
    "location_lng geo_lon geo_lng geo_longitude decimal_longitude lon_deg longitude_deg "
    "geometry_x x",
    "geometry": "geometry geom wkt the_geom wkb_geometry",
}
_METADATA = {
    "photo_id": "photo_id image_id img_id flickr_id guid post_guid id key",
    "path": "path relative_path file_path image_path photo_path file file_name source_file uri "
    "image_name image photo",
    "user_id": "user_id user_guid user_nsid owner_nsid owner_id owner uid user username "
    "photographer author",
    **_POSITION,
    "accuracy": "accuracy geo_accuracy location_accuracy",
    "taken": "taken date_taken dates_taken taken_at date_time_original captured_at "
    "post_create_date date_time timestamp date created_at",
    "title": "title post_title caption post_body",
    "tags": "tags tags_tag user_tags hashtags keywords",
    "author": "author photographer owner_name owner_username creator artist user_nickname username",
    "licence": "licence license license_name licence_name license_url",
    "source_url": "source_url page_url photo_url post_url urls_url url url_o url_b url_l url_c "
    "url_z url_m image_url download_url",
    "focal_35mm": "focal_35mm focal_length_35mm focal_length_in_35mm_film "
    "focal_length_in_35mm_format",
}
_GAZETTEER = {
    "gazetteer_id": "gazetteer_id id geoname_id place_id poi_id osm_id @id wikidata",
    "name": "name names_primary place_name poi_name place title label",
    "aliases": "aliases alias alternate_names alt_names alt_name names_common",
    **_POSITION,
}
_INVENTORY = {
    "uri": "uri url path key file",
    "bucket": "bucket",
    "size": "size length bytes",
    "version": "etag last_modified_date last_modified modification_time mtime",
}
METADATA, GAZETTEER, INVENTORY = (
    {field: names.split() for field, names in table.items()}
    for table in (_METADATA, _GAZETTEER, _INVENTORY)
)
PHOTO_BYTES = ("jpg", "jpeg", "png", "webp", "image", "img", "photo", "bytes", "content", "data")

MetadataField = Literal[
    "photo_id", "path", "user_id", "lat", "lon", "geometry", "accuracy", "taken", "title", "tags",
    "author", "licence", "source_url", "focal_35mm",
]  # fmt: skip
GazetteerField = Literal["gazetteer_id", "name", "aliases", "lat", "lon", "geometry"]


class TableOptions(Options):
    """How metadata, gazetteers and other tables are read."""

    columns: dict[MetadataField, str] = Field(default_factory=dict)
    """Metadata columns with unusual names, as field = "column". An empty name ignores a field."""

    gazetteer_columns: dict[GazetteerField, str] = Field(default_factory=dict)
    """The same for the gazetteer."""

    tag_separator: str | None = Field(default=None, min_length=1)
    """What stands between tags. By default `;`, `,`, `|` or spaces, as the first rows show."""

    day_first: bool | None = None
    """Whether 01/02/2024 is in February. Needed only where no date shows the order."""

    max_row_mb: float = Field(default=4, gt=0, le=512)
    """The longest line of a CSV, TSV or JSON Lines file, in megabytes."""

    max_document_mb: float = Field(default=256, gt=0)
    """The largest JSON or XML document, in megabytes after decompression."""


def normalize(name: str) -> str:
    """`Photo ID ` becomes `photo_id`."""
    return re.sub(r"[^\w@]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")


def squash(name: str) -> str:
    return normalize(name).replace("_", "")


def known(*tables: Names) -> frozenset[str]:
    """Every name in these tables, squashed."""
    return frozenset(squash(name) for table in tables for names in table.values() for name in names)


def with_mapping(usual: Names, mapping: Iterable[tuple[str, str]]) -> Names:
    """The usual names, behind those that the user gave."""
    return dict(usual) | {
        field: [name, *usual.get(field, ())] if name else [] for field, name in mapping
    }


def resolve(present: Sequence[str], names: Names) -> dict[str, str]:
    """The column that holds each field."""
    by_key = {squash(column): column for column in reversed(present)}
    found = {}
    for field, candidates in names.items():
        column = next((by_key[key] for key in map(squash, candidates) if key in by_key), None)
        if column is None:
            continue
        if present.count(column) > 1:
            raise InputError(f"Two columns are named {column!r}. Rename or remove one.")
        found[field] = column
    return found


def listed(columns: Iterable[str]) -> str:
    """Column names for a message."""
    return ", ".join(columns)[:400] or "none"
