"""Positions from columns or geometries, and the signs that a table has them wrong."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import shapely

from sightmark.errors import InputError
from sightmark.sources import values
from sightmark.sources.tally import Tally

SWAP_REMEDY = "Swap the two columns' names, or map them with the `columns` setting."


def read_positions(
    cells: Mapping[str, pa.Array], rows: int, tally: Tally
) -> tuple[pa.Array, pa.Array]:
    """Latitudes and longitudes; both null where either is missing or out of range, or at 0, 0."""
    if "lat" in cells and "lon" in cells:
        shown = [cells["lat"], cells["lon"]]
        (lats, bad_lat), (lons, bad_lon) = map(values.numbers, shown)
        lat, lon = (array.to_numpy(zero_copy_only=False) for array in (lats, lons))
        given = pc.or_(bad_lat, bad_lon).to_numpy(zero_copy_only=False)
    elif "geometry" in cells:
        shapes = getattr(cells["geometry"], "storage", cells["geometry"])  # of GeoArrow's type
        shown = [shapes if values.is_bytes(shapes.type) else values.texts(shapes)]
        lat, lon = _centres(shown[0])
        given = (
            pc.greater(pc.binary_length(shown[0]), 0)
            .fill_null(False)
            .to_numpy(zero_copy_only=False)
        )
    else:
        return pa.nulls(rows, pa.float64()), pa.nulls(rows, pa.float64())
    given = (given | ~np.isnan(lat) | ~np.isnan(lon)) & ~((lat == 0) & (lon == 0))
    good = given & (abs(lat) <= 90) & (abs(lon) <= 180)
    if len(bad := np.flatnonzero(given & ~good)):
        example = " ".join(
            values.as_text(column.take(bad[:1]))[0].as_py() or "" for column in shown
        )
        tally.add("bad_positions", len(bad), example)
    tally.add("positions", int(good.sum()))
    tally.add(
        "valid_if_swapped", int(((abs(lat) > 90) & (abs(lat) <= 180) & (abs(lon) <= 90)).sum())
    )
    tally.add("polar_positions", int((good & ((lat < -60) | (lat > 80))).sum()))
    return pa.array(lat, mask=~good), pa.array(lon, mask=~good)


def check_positions(name: str, tally: Tally) -> None:
    """Refuses a table whose faulty positions are too many to be slips."""
    good, bad, swapped = (
        tally.counts[kind] for kind in ("positions", "bad_positions", "valid_if_swapped")
    )
    if swapped > good or (swapped >= 10 and 4 * swapped >= good):
        raise InputError(
            f"{name}: latitude and longitude look swapped: {swapped:,} of {good + bad:,} "
            f"latitudes are beyond 90 degrees. {SWAP_REMEDY}"
        )
    if bad > max(good, 1):
        raise InputError(
            f"{name}: {bad:,} of {good + bad:,} positions are unreadable or out of range, such as "
            f"{tally.examples['bad_positions']!r}. Give WGS 84 degrees, as in 51.0519 and 13.7415."
        )


def polar_notes(name: str, tally: Tally) -> list[str]:
    """The Americas' east and South Asia, swapped, stay in range but land near a pole."""
    if 2 * tally.counts["polar_positions"] <= tally.counts["positions"]:
        return []
    return [f"{name}: most positions are near a pole. Are latitude and longitude swapped?"]


def degree_cells(batches: Iterable[pa.RecordBatch]) -> np.ndarray:
    """Which squares of one degree hold a position, by latitude + 180 and longitude + 180."""
    cells = np.zeros((361, 361), bool)
    for batch in map(pa.RecordBatch.drop_null, batches):
        lat, lon = (np.floor(batch[name].to_numpy()).astype(int) + 180 for name in ("lat", "lon"))
        cells[lat, lon] = True
    return cells


def compare_areas(name: str, places: np.ndarray, photos: np.ndarray) -> list[str]:
    """Refuses a gazetteer that meets the photos only once latitude and longitude are swapped."""
    near = np.any([np.roll(places, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)], 0)
    if (near & photos).any() or not places.any() or not photos.any():
        return []
    if (near.T & photos).any():
        raise InputError(
            f"Latitude and longitude look swapped, in {name} or in the photos' metadata: the "
            f"places lie near the photos only when they are exchanged. {SWAP_REMEDY}"
        )
    return [f"{name}: no place lies near any photo."]


@np.errstate(all="ignore")
def _centres(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The centroids of WKB, WKT or GeoJSON geometries; NaN where there is none."""
    if values.is_bytes(cells.type):
        shapes = shapely.from_wkb(cells.to_numpy(zero_copy_only=False), on_invalid="ignore")
    else:
        is_json = pc.starts_with(cells, "{").fill_null(False).to_numpy(zero_copy_only=False)
        texts = cells.to_numpy(zero_copy_only=False)
        shapes = np.empty(len(texts), object)
        shapes[is_json] = shapely.from_geojson(texts[is_json], on_invalid="ignore")
        shapes[~is_json] = shapely.from_wkt(texts[~is_json], on_invalid="ignore")
    lon, lat, _, _ = shapely.bounds(shapely.centroid(shapes)).T
    return np.ascontiguousarray(lat), np.ascontiguousarray(lon)
