"""The columns of every table, stored or passed between stages."""

import pyarrow as pa

_TEXT, _TEXTS = pa.string(), pa.list_(pa.string())
_INT, _LONG, _FLOAT, _DOUBLE = pa.int32(), pa.int64(), pa.float32(), pa.float64()

# What a metadata row, a shard's sidecar or EXIF can say about a photo. All may be null.
DESCRIPTION = [
    ("user_id", _TEXT),
    ("lat", _DOUBLE),
    ("lon", _DOUBLE),
    ("accuracy", _INT),  # Flickr's level: 1 is the world, 11 a city, 16 a street
    ("taken", pa.timestamp("us")),  # the camera's wall clock
    ("title", _TEXT),
    ("tags", _TEXTS),
    ("author", _TEXT),
    ("licence", _TEXT),
    ("source_url", _TEXT),
    ("focal_35mm", _FLOAT),
]

# One row a photo, with its metadata joined: what ingest hands to the later stages.
CATALOG = pa.schema(
    [
        ("photo_id", _TEXT),
        ("path", _TEXT),
        ("uri", _TEXT),
        ("locator", _TEXT),
        ("content_hash", _LONG),
        ("reason", _TEXT),
        *DESCRIPTION,
    ]
)

GAZETTEER = pa.schema(
    [
        ("gazetteer_id", _TEXT),
        ("name", _TEXT),
        ("aliases", _TEXTS),
        ("lat", _DOUBLE),
        ("lon", _DOUBLE),
    ]
)

# One row a distinct file content. Width and height are those at which features were extracted.
FEATURES = pa.schema(
    [
        ("content_hash", _LONG),
        ("reason", _TEXT),
        ("width", _INT),
        ("height", _INT),
        ("keypoints", pa.binary()),
        ("sketch", pa.binary()),
        ("route", pa.binary()),
        ("embedding", pa.binary()),
    ]
)

THUMBNAILS = pa.schema([("content_hash", _LONG), ("jpeg", pa.binary())])

_GEOMETRY = [
    ("inliers", _INT),
    ("strength", _FLOAT),  # the inliers' weight: rare and unrepeated features weigh most
    ("transform", pa.list_(_FLOAT)),  # 2 x 3 affine from src to dst, in frame diagonals
    ("src_region", _LONG),  # the cells of an 8 x 8 grid that hold inliers, a bit each
    ("dst_region", _LONG),
]

# Every verified pair of file contents, once, the lower hash first.
PAIRS = pa.schema(
    [
        ("src_hash", _LONG),
        ("dst_hash", _LONG),
        *_GEOMETRY,
        ("share", _FLOAT),  # inliers over the features of the photo that has fewer
        ("is_copy", pa.bool_()),
    ]
)

# The contents whose pairs have been looked for.
SEARCHED = pa.schema([("content_hash", _LONG)])

# A near copy or a frame of a burst (dst), and the content that stands for it (src).
COPIES = pa.schema([("src_hash", _LONG), ("dst_hash", _LONG)])

# A row for each cluster that a content shows.
CLUSTERS = pa.schema(
    [
        ("content_hash", _LONG),
        ("group_id", _TEXT),
        ("role", _TEXT),
        ("is_best", pa.bool_()),
        ("scale", _FLOAT),
        ("typicality", _FLOAT),
    ]
)

# The photos of each group, before the group is a POI with a lasting id.
GROUPED = pa.schema(
    [
        ("group_id", _TEXT),
        ("photo_id", _TEXT),
        ("scale", _FLOAT),  # the landmark's size, in frame diagonals, over its size in the cover
        ("typicality", _FLOAT),  # the highest is the cover; null, like scale, without pixels
    ]
)

PHOTOS = pa.schema(
    [
        ("photo_id", _TEXT),
        ("path", _TEXT),
        ("content_hash", _LONG),
        *DESCRIPTION,
        ("poi_id", _TEXT),
        ("role", _TEXT),
        ("reason", _TEXT),
        ("duplicate_of", _TEXT),
    ]
)

MEMBERS = pa.schema(
    [
        ("poi_id", _TEXT),
        ("photo_id", _TEXT),
        ("closeness", _FLOAT),  # from 0 to 1; higher is closer
        ("scale", _FLOAT),
    ]
)

POIS = pa.schema(
    [
        ("poi_id", _TEXT),
        ("name", _TEXT),
        ("aliases", _TEXTS),
        ("status", _TEXT),  # located, uncertain, ambiguous, area or unlocated
        ("reason", _TEXT),
        ("origin", _TEXT),  # column, gazetteer, discovered (no gazetteer), linked or new
        ("gazetteer_id", _TEXT),
        ("gazetteer_distance_m", _DOUBLE),
        ("lat", _DOUBLE),
        ("lon", _DOUBLE),
        ("error_m", _DOUBLE),
        ("radius_m", _DOUBLE),
        ("runner_up_lat", _DOUBLE),
        ("runner_up_lon", _DOUBLE),
        ("method", _TEXT),
        ("n_photos", _LONG),
        ("n_users", _LONG),
        ("cover_photo", _TEXT),
        ("hidden", _TEXT),  # why it is withheld: single_user or suppressed; null if it is shown
    ]
)

EDGES = pa.schema([("src", _TEXT), ("dst", _TEXT), *_GEOMETRY])

CHANGES = pa.schema(
    [
        ("poi_id", _TEXT),
        ("change", _TEXT),
        ("successor_id", _TEXT),
        ("name_before", _TEXT),
        ("name_after", _TEXT),
        ("lat_before", _DOUBLE),
        ("lon_before", _DOUBLE),
        ("lat_after", _DOUBLE),
        ("lon_after", _DOUBLE),
        ("moved_m", _DOUBLE),
        ("hidden", _TEXT),
    ]
)

RETIRED = pa.schema([("poi_id", _TEXT), ("successor_id", _TEXT), ("snapshot", _INT)])
