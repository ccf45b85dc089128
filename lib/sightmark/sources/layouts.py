"""A user's table, opened: its files, and how its columns map to one of our schemas."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sightmark.errors import InputError
from sightmark.sources import blocks, columns, tables, values
from sightmark.sources.blocks import Part
from sightmark.sources.columns import Names, TableOptions
from sightmark.sources.listing import Entry
from sightmark.sources.positions import check_positions
from sightmark.sources.tally import Tally

SAMPLE_ROWS = 5_000
_SAMPLE_FILES = 20

type Cells = dict[str, pa.Array]


class Layout(ABC):
    """Turns a table's cells into rows of ours. What it must infer, it learns from a sample."""

    def __init__(self, names: Names, options: TableOptions) -> None:
        self.names = names
        self.options = options
        self.present: list[str] = []
        self.found: dict[str, str] = {}

    def learn(self, sample: Sequence[pa.RecordBatch]) -> None:
        seen = dict.fromkeys(name for batch in sample for name in batch.schema.names)
        self.present = list(seen)
        self.found = columns.resolve(self.present, self.names)
        axes = {field: self.found[field] for field in ("lat", "lon") if field in self.found}
        if set(axes.values()) <= {"x", "y"} and (len(axes) == 1 or "geometry" in self.found):
            self.names = {**self.names, "lat": [], "lon": []}  # likely something else
            self.found = columns.resolve(self.present, self.names)
        elif len(axes) == 1 and "geometry" not in self.found:
            raise self.missing("lat" if "lon" in axes else "lon")
        # The sample's choices come first, so that all files and batches agree.
        self.names = columns.with_mapping(self.names, self.found.items())

    @abstractmethod
    def convert(self, batch: pa.RecordBatch, tally: Tally) -> pa.RecordBatch: ...

    def cells(self, batch: pa.RecordBatch) -> Cells:
        found = columns.resolve(batch.schema.names, self.names)
        return {field: batch[column] for field, column in found.items()}

    def sampled(self, sample: Sequence[pa.RecordBatch], field: str) -> pa.Array:
        """The field's cells in the sample, as text."""
        found = [cells[field] for cells in map(self.cells, sample) if field in cells]
        return pa.concat_arrays([pa.array([], pa.string()), *map(values.as_text, found)])

    @property
    def has_positions(self) -> bool:
        return "geometry" in self.found or {"lat", "lon"} <= self.found.keys()

    def missing(self, what: str, setting: str = "columns") -> InputError:
        return InputError(
            f"No column gives {what}. The columns are: {columns.listed(self.present)}. Rename "
            f"one, or name it in the `{setting}` setting."
        )


@dataclass(frozen=True)
class UserTable:
    name: str
    layout: Layout
    files: Sequence[Entry] = ()

    def parts(self) -> list[Part]:
        return [part for file in self.files for part in blocks.split(file.uri, file.size)]

    def read(self, part: Part, tally: Tally) -> Iterator[pa.RecordBatch]:
        return self.convert(self.cells(part, tally), tally)

    def convert(self, batches: Iterable[pa.RecordBatch], tally: Tally) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            tally.add("rows", len(batch))
            with tables.blamed_on(self.name):
                converted = self.layout.convert(batch, tally)
            yield converted

    def learn(self, sample: Sequence[pa.RecordBatch]) -> None:
        """Settles the layout, and refuses the table if its first rows are already wrong."""
        with tables.blamed_on(self.name):
            self.layout.learn(sample)
        tally = Tally()
        for _ in self.convert(sample, tally):
            pass
        self.check(tally)

    def check(self, tally: Tally, rows: int = 0) -> None:
        if tally.counts["bad_rows"] > rows + tally.counts["rows"]:
            raise tables.unreadable_rows(self.name, tally)
        check_positions(self.name, tally)

    def cells(self, part: Part, tally: Tally) -> Iterator[pa.RecordBatch]:
        expected = columns.known(self.layout.names)
        return tables.read_part(part, expected, self.layout.options, tally, every_column=False)


def open_table(location: str | Path, layout: Layout) -> UserTable:
    """Finds the table's files and reads its first rows, so that mistakes show before the work."""
    table = UserTable(str(location), layout, tables.table_files(location))
    tally, sample, rows = Tally(), list[pa.RecordBatch](), 0
    for batch in itertools.chain.from_iterable(
        table.cells(Part(file.uri), tally) for file in table.files[:_SAMPLE_FILES]
    ):
        sample.append(batch.slice(0, SAMPLE_ROWS))
        rows += len(batch)
        if rows + tally.counts["bad_rows"] >= SAMPLE_ROWS:
            break
    if not sample and not tally.counts["bad_rows"]:
        raise InputError(f"{location} is empty: it holds no header and no record. Export it again.")
    table.check(tally, rows)
    table.learn(sample)
    return table
