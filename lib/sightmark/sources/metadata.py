"""What a table says about photos."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.schemas import DESCRIPTION
from sightmark.errors import InputError
from sightmark.geo.tables import with_schema
from sightmark.sources import columns, values
from sightmark.sources.columns import TableOptions
from sightmark.sources.layouts import Layout
from sightmark.sources.positions import read_positions
from sightmark.sources.tally import Tally

METADATA = pa.schema(
    [("photo_id", pa.string()), ("path", pa.string()), ("place", pa.string()), *DESCRIPTION]
)

# Flickr's API and MediaEval give a licence's number.
_FLICKR_LICENCES = (
    "All Rights Reserved", "CC BY-NC-SA 2.0", "CC BY-NC 2.0", "CC BY-NC-ND 2.0", "CC BY 2.0",
    "CC BY-SA 2.0", "CC BY-ND 2.0", "No known copyright restrictions",
    "United States Government Work", "CC0 1.0", "Public Domain Mark 1.0", "CC BY 4.0",
    "CC BY-SA 4.0", "CC BY-ND 4.0", "CC BY-NC 4.0", "CC BY-NC-SA 4.0", "CC BY-NC-ND 4.0",
)  # fmt: skip
_BEST_ACCURACY = 16


class MetadataLayout(Layout):
    """Gives `METADATA` rows, with the column `by` as their `place`."""

    def __init__(self, options: TableOptions, by: str | None = None) -> None:
        usual = dict(columns.METADATA)
        if by:
            # A column that names the place does not name the photo, even if it is called `id`.
            for field in ("photo_id", "path"):
                usual[field] = [n for n in usual[field] if columns.squash(n) != columns.squash(by)]
            usual["place"] = [by]
        super().__init__(columns.with_mapping(usual, options.columns.items()), options)
        self.by = by
        self.tag_separators = [options.tag_separator or ","]
        self.day_first = options.day_first

    def learn(self, sample: Sequence[pa.RecordBatch]) -> None:
        super().learn(sample)
        if self.by and "place" not in self.found:
            raise InputError(
                f"There is no column {self.by!r} to group by. Choose one of the table's: "
                f"{columns.listed(self.present)}."
            )
        if self.options.tag_separator is None:
            self.tag_separators = values.infer_separators(self.sampled(sample, "tags"))
        if self.day_first is None and "taken" in self.found:
            dates = self.sampled(sample, "taken")
            self.day_first = values.infer_day_first(dates, self.found["taken"])
        accuracies, _ = values.numbers(self.sampled(sample, "accuracy"))
        if 10 * _is_level(accuracies).false_count > len(accuracies) - accuracies.null_count:
            self.names = {**self.names, "accuracy": []}  # a phone's metres, not Flickr's levels

    def convert(self, batch: pa.RecordBatch, tally: Tally) -> pa.RecordBatch:
        cells = self.cells(batch)
        row: dict[str, pa.Array] = {}
        row["lat"], row["lon"] = read_positions(cells, len(batch), tally)
        for field, column in cells.items():
            if field in ("photo_id", "user_id"):
                row[field] = values.ids(column, self.found.get(field, field))
            elif field in ("path", "place", "title", "author", "source_url"):
                row[field] = _plain(column)
            elif field == "licence":
                row[field] = _licences(_plain(column))
            elif field == "tags":
                row[field] = values.lists(column, self.tag_separators)
            elif field == "taken":
                row[field], bad = values.times(column, self.day_first)
                tally.add("bad_dates", bad.true_count, values.first(column, bad))
            elif field == "accuracy":
                levels, _ = values.numbers(column)
                row[field] = values.keep(levels, pc.and_(_is_level(levels), pc.greater(levels, 0)))
            elif field == "focal_35mm":
                lengths, bad = values.numbers(column)
                tally.add("bad_focal_lengths", bad.true_count, values.first(column, bad))
                row[field] = values.keep(
                    lengths, pc.and_(pc.greater(lengths, 0), pc.less(lengths, 1e5))
                )
        return with_schema(row, METADATA, pa.record_batch)


def _plain(cells: pa.Array) -> pa.Array:
    """Text, also where the source gave a list."""
    return values.texts(values.substituted(values.as_text(cells), values.ITEM, " "))


def _is_level(numbers: pa.Array) -> pa.Array:
    is_whole = pc.equal(numbers, pc.floor(numbers))
    return pc.and_(is_whole, pc.less_equal(numbers, _BEST_ACCURACY))


def _licences(cells: pa.Array) -> pa.Array:
    numbers = pa.array([str(number) for number in range(len(_FLICKR_LICENCES))])
    return pc.coalesce(pa.array(_FLICKR_LICENCES).take(pc.index_in(cells, numbers)), cells)
