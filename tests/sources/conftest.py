import io

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD

from sightmark.sources.columns import TableOptions
from sightmark.sources.layouts import open_table
from sightmark.sources.metadata import MetadataLayout
from sightmark.sources.tally import Tally


@pytest.fixture
def jpeg():
    """Makes a small JPEG that differs for each seed, with EXIF GPS if asked."""

    def make(seed=0, lat=None, lon=None, exif=None):
        pixels = np.random.default_rng(seed).integers(0, 255, (24, 32, 3), np.uint8)
        exif = exif or Image.Exif()
        if lat is not None:
            exif[IFD.GPSInfo] = {
                GPS.GPSLatitudeRef: "N" if lat >= 0 else "S",
                GPS.GPSLatitude: (abs(lat), 0, 0),
                GPS.GPSLongitudeRef: "E" if lon >= 0 else "W",
                GPS.GPSLongitude: (abs(lon), 0, 0),
            }
        stream = io.BytesIO()
        Image.fromarray(pixels).save(stream, "JPEG", exif=exif)
        return stream.getvalue()

    return make


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes below the test's folder, and returns the path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read_metadata():
    """A table's rows, without their null fields, and its tally."""

    def read(path, by=None, **settings):
        table, tally = open_table(path, MetadataLayout(TableOptions(**settings), by)), Tally()
        batches = [batch for part in table.parts() for batch in table.read(part, tally)]
        rows = [row for batch in batches for row in batch.to_pylist()]
        return [{k: v for k, v in row.items() if v is not None} for row in rows], tally

    return read
