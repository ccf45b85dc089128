"""The photos of many POIs in flat arrays, so that no step pays a Python call a POI."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.geo.spelling import text_hashes
from sightmark.geo.sphere import to_points


@dataclass(frozen=True)
class Groups:
    """Sorted by group, user and geotag, whatever the order of the input."""

    ids: pa.Array
    entries: pa.Table  # a row a group: its gazetteer entry, or nulls
    photos: pa.Table
    group: np.ndarray  # a photo's index into `ids`
    user: np.ndarray  # a hash; 0 if the user is unknown
    spot: np.ndarray  # a hash of the exact geotag
    photo: np.ndarray  # a hash of the photo's id, to break ties without favouring anyone

    @classmethod
    def of(cls, table: pa.Table) -> Groups:
        """From rows of `tables.GROUPS`."""
        encoded = pc.dictionary_encode(table["group_id"].combine_chunks())
        group = encoded.indices.to_numpy().astype(np.int64)
        is_entry = table["photo_id"].is_null().to_numpy()
        entry_row = np.full(len(encoded.dictionary), -1)
        entry_row[group[is_entry]] = np.flatnonzero(is_entry)
        lat, lon = (np.nan_to_num(numbers(table, name)).view(np.uint64) for name in ("lat", "lon"))
        keys = {
            "group": group,
            "user": text_hashes(table["user_id"]),
            "spot": (lat ^ (lat >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93) + lon,
            "photo": text_hashes(table["photo_id"]),
        }
        order = pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]).to_numpy()
        order = order[~is_entry[order]]
        return cls(
            encoded.dictionary,
            table.take(pa.array(entry_row, mask=entry_row < 0)),
            table.take(order),
            **{name: values[order] for name, values in keys.items()},
        )

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def points(self) -> np.ndarray:
        return points_of(self.photos)

    @cached_property
    def geotagged(self) -> np.ndarray:
        """The indices of the photos that have a position."""
        return np.flatnonzero(~np.isnan(self.points[:, 0]))

    @cached_property
    def voter(self) -> np.ndarray:
        """Numbers the users of each group. Without a user, each distinct geotag stands for one."""
        return run_numbers(self.group, self.user, np.where(self.user == 0, self.spot, self.user))

    @cached_property
    def scale(self) -> np.ndarray:
        """NaN where it is unknown."""
        scale = numbers(self.photos, "scale")
        return np.where(np.isfinite(scale) & (scale > 0), scale, np.nan)

    def starts(self, photos: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Where each group starts among these photos, and where the last ends."""
        return np.searchsorted(self.group[photos], np.arange(len(self) + 1))

    def count_users(self) -> np.ndarray:
        first = run_starts(self.group, self.user) & (self.user != 0)
        return np.bincount(self.group[first], minlength=len(self))


def numbers(table: pa.Table | pa.RecordBatch, name: str) -> np.ndarray:
    """A column as doubles, with NaN for null."""
    return np.asarray(table[name].cast(pa.float64()))


def points_of(table: pa.Table | pa.RecordBatch) -> np.ndarray:
    return to_points(numbers(table, "lat"), numbers(table, "lon"))


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """True where any of the sorted keys differs from the row before."""
    first = np.zeros(len(keys[0]), bool)
    first[:1] = True
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def run_numbers(*keys: np.ndarray) -> np.ndarray:
    return np.cumsum(run_starts(*keys)) - 1
