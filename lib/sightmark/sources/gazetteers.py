"""Known places: CSV, GeoJSON, GeoParquet such as Overture's, and GeoNames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.schemas import GAZETTEER
from sightmark.sources import columns, values
from sightmark.sources.columns import TableOptions
from sightmark.sources.layouts import Layout, open_table
from sightmark.sources.positions import read_positions
from sightmark.sources.tally import Tally


class GazetteerLayout(Layout):
    """Gives `GAZETTEER` rows. A place without an id is known by its name and position."""

    def __init__(self, options: TableOptions) -> None:
        names = columns.with_mapping(columns.GAZETTEER, options.gazetteer_columns.items())
        super().__init__(names, options)
        self.alias_separators = [";", "|"]

    def learn(self, sample: Sequence[pa.RecordBatch]) -> None:
        super().learn(sample)
        if "name" not in self.found:
            raise self.missing("the places' names", "gazetteer_columns")
        aliases = self.sampled(sample, "aliases")
        # "Frauenkirche, Dresden" is one name, so a comma parts them only where no space follows.
        marks, commas = (
            pc.match_substring_regex(aliases, mark).true_count for mark in ("[;|]", r",\S")
        )
        if commas > marks:
            self.alias_separators = [","]

    def convert(self, batch: pa.RecordBatch, tally: Tally) -> pa.RecordBatch:
        cells = self.cells(batch)
        lat, lon = read_positions(cells, len(batch), tally)
        blank = pa.nulls(len(batch), pa.string())
        name = values.texts(cells.get("name", blank))
        ids = values.ids(cells.get("gazetteer_id", blank), self.found.get("gazetteer_id", "id"))
        if ids.null_count:
            where = [values.as_text(pc.round(degrees, 4)) for degrees in (lat, lon)]
            made = pc.binary_join_element_wise(name, pc.binary_join_element_wise(*where, ","), "@")
            ids = pc.coalesce(ids, made, name)
        aliases = values.lists(cells.get("aliases", blank), self.alias_separators)
        tally.add("nameless_places", name.null_count)
        return pa.record_batch([ids, name, aliases, lat, lon], GAZETTEER).filter(name.is_valid())


def read_gazetteer(
    uri: str | Path, options: TableOptions | None = None, tally: Tally | None = None
) -> Iterator[pa.RecordBatch]:
    """A gazetteer's `GAZETTEER` rows, without Spark."""
    table = open_table(uri, GazetteerLayout(options or TableOptions()))
    for part in table.parts():
        yield from table.read(part, tally or Tally())
