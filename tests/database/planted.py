"""Small databases with known contents, and ways to look inside them."""

import io
import zlib

import pyarrow as pa
import pyarrow.parquet as pq

from sightmark import storage
from sightmark.database import schemas
from sightmark.database.manifest import StageRecord, Table
from sightmark.database.retention import DatabaseOptions
from sightmark.database.segments import write_segment


def content_of(photo_id):
    return zlib.crc32(photo_id.removesuffix("-copy").encode())


def pixels_of(photo_id):
    return f"pixels of <{photo_id.removesuffix('-copy')}>".encode()


def stored(root, name, rows):
    schema = getattr(schemas, name.upper())
    segment = write_segment(root, name, schema, [pa.RecordBatch.from_pylist(rows, schema)])
    return Table([segment] if segment else [], str(zlib.crc32(repr(rows).encode())))


def pixel_stage(root, photo_ids):
    contents = {content_of(photo_id): pixels_of(photo_id) for photo_id in photo_ids}
    tables = {
        "catalog": [{"photo_id": each, "content_hash": content_of(each)} for each in photo_ids],
        "features": [{"content_hash": key, "keypoints": data} for key, data in contents.items()],
        "thumbnails": [{"content_hash": key, "jpeg": data} for key, data in contents.items()],
    }
    return StageRecord("pixels", {name: stored(root, name, rows) for name, rows in tables.items()})


def poi_stage(root, pois, extra=None):
    """`pois`: photo ids by poi_id. Each photo has a user of its own, and the first is the cover."""
    pairs = [(poi_id, photo_id) for poi_id, photo_ids in pois.items() for photo_id in photo_ids]
    tables = {
        "photos": [
            {"photo_id": each, "content_hash": content_of(each), "user_id": each, "poi_id": poi_id}
            for poi_id, each in pairs
        ],
        "members": [
            {"poi_id": poi_id, "photo_id": each, "closeness": 1 / (1 + pois[poi_id].index(each))}
            for poi_id, each in pairs
        ],
        "pois": [
            {"poi_id": poi_id, "name": poi_id.title(), "lat": 51.0, "lon": -1.0}
            | {"n_photos": len(ids), "n_users": len(ids), "cover_photo": ids[0]}
            | (extra or {}).get(poi_id, {})
            for poi_id, ids in pois.items()
        ],
        "edges": [{"src": ids[0], "dst": each} for ids in pois.values() for each in ids[1:]],
        "changes": [],
        "retired": [],
    }
    return StageRecord("pois", {name: stored(root, name, rows) for name, rows in tables.items()})


def night(database, pois, extra=None, **options):
    with database.begin(DatabaseOptions(**options)) as transaction:
        photo_ids = [photo_id for ids in pois.values() for photo_id in ids]
        transaction.record("pixels", pixel_stage(database.root, photo_ids))
        transaction.record("pois", poi_stage(database.root, pois, extra))
        return transaction.commit({})


def column(snapshot, table, name):
    return sorted(snapshot.table(table, [name])[name].to_pylist())


def data_files(database):
    return {f"data/{name}" for name in storage.list_names(database.layout.uri("data"), True)}


def named_files(database):
    return {path for snapshot in database.history() for path in snapshot.manifest.files()}


def on_disk(database, photo_id):
    """Whether any Parquet file, named by a manifest or not, has the photo's id or pixels."""
    for path in data_files(database):
        data = storage.read_bytes(database.layout.uri(path))
        if pixels_of(photo_id) in data:
            return True
        if data[4:].endswith(b"PAR1"):
            rows = pq.ParquetFile(io.BytesIO(data)).read().to_pylist()
            if any(photo_id in (row.get(key) for key in row if key != "user_id") for row in rows):
                return True
    return False
