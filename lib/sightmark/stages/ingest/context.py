"""What the steps of ingest share: their settings, the opened tables, and counts from executors."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
from pyspark import AccumulatorParam, TaskContext
from pyspark.sql import DataFrame, SparkSession

from sightmark.database.manifest import Table
from sightmark.database.segments import read_segment
from sightmark.engine.flows import Batches, Flow, Step, spread
from sightmark.engine.tables import digest
from sightmark.errors import InputError
from sightmark.sources import columns
from sightmark.sources.blocks import COMPRESSED, Part
from sightmark.sources.columns import TableOptions
from sightmark.sources.files import Row
from sightmark.sources.gazetteers import GazetteerLayout
from sightmark.sources.images import ImageOptions
from sightmark.sources.layouts import SAMPLE_ROWS, Layout, UserTable, open_table
from sightmark.sources.listing import suffix
from sightmark.sources.metadata import MetadataLayout
from sightmark.sources.positions import polar_notes
from sightmark.sources.tables import flattened
from sightmark.sources.tally import Tally

Given = str | Path | DataFrame

_ROWS_PER_BATCH = 2_000
_BYTES_A_ROW, _COMPRESSION = 150, 6


@dataclass(frozen=True)
class Ingest:
    spark: SparkSession
    root: str
    """The database, into which the steps write their segments."""
    images: ImageOptions = field(default_factory=ImageOptions)
    tables: TableOptions = field(default_factory=TableOptions)

    @property
    def tasks(self) -> int:
        return self.spark.sparkContext.defaultParallelism

    def stream(self, table: Table, names: Sequence[str]) -> Batches:
        """Narrow columns of a stored table, through the driver: quicker than a Spark job."""
        for segment in table.segments:
            yield from read_segment(self.root, segment, names)


@dataclass(frozen=True)
class Ingested:
    table: Table
    counts: dict[str, int]
    notes: list[str]
    sources: dict[str, int] = field(default_factory=dict)
    """The photos under each source's folder, or the usable rows of each table."""


class Tallies:
    """Brings the tasks' counts and `InputError`s to the driver, with the job that made them."""

    def __init__(self, spark: SparkSession) -> None:
        self._tallies = spark.sparkContext.accumulator({}, _LatestWins())

    @contextmanager
    def task(self, label: str, item: object = None) -> Iterator[Tally]:
        """On an executor. A task that is run again replaces its counts, not doubles them."""
        tally, context = Tally(), TaskContext.get()
        try:
            yield tally
        except InputError as error:
            tally.error = str(error)
        self._tallies.add({(label, context and context.partitionId(), item): tally})

    def total(self, label: str | None = None) -> Tally:
        """On the driver, after the action. Raises a task's `InputError`."""
        total = Tally()
        for (name, _, _), tally in self._tallies.value.items():
            if label in (None, name):
                total.merge(tally)
        if total.error:
            raise InputError(total.error)
        return total


class _LatestWins(AccumulatorParam):
    def zero(self, value: dict) -> dict:
        return {}

    def addInPlace(self, value1: dict, value2: dict) -> dict:
        value1.update(value2)
        return value1


@dataclass(frozen=True)
class Opened:
    """A user's table, in files or in a DataFrame, whose first rows have passed the checks."""

    table: UserTable
    frame: DataFrame | None = None


def open_metadata(
    given: Sequence[Given],
    options: TableOptions,
    by: str | None = None,
    need_positions: bool = False,
) -> list[Opened]:
    """The tables in the order of their names, so that the order given plays no part.

    With `need_positions` they stand alone; else they describe photos, and must name them.
    """
    paths = sorted({str(item) for item in given if not isinstance(item, DataFrame)})
    frames = [item for item in given if isinstance(item, DataFrame)]
    opened = [open_given(path, MetadataLayout(options, by)) for path in paths] + [
        open_given(frame, MetadataLayout(options, by), f"metadata DataFrame {number}")
        for number, frame in enumerate(frames, 1)
    ]
    for table in (item.table for item in opened):
        if not need_positions and not {"photo_id", "path", "source_url"} & set(table.layout.found):
            raise InputError(f"{table.name}: {table.layout.missing('photo_id or path')}")
    layouts = [item.table.layout for item in opened]
    if need_positions and opened and not any(layout.has_positions for layout in layouts):
        raise InputError(f"{opened[0].table.name}: {layouts[0].missing('lat and lon')}")
    _check_mapping(opened, options.columns.values(), "columns")
    return opened


def open_gazetteer(given: Given, options: TableOptions) -> Opened:
    opened = open_given(given, GazetteerLayout(options), "gazetteer DataFrame")
    _check_mapping([opened], options.gazetteer_columns.values(), "gazetteer_columns")
    return opened


def open_given(given: Given, layout: Layout, frame_name: str = "DataFrame") -> Opened:
    if not isinstance(given, DataFrame):
        return Opened(open_table(given, layout))
    table, sample = UserTable(frame_name, layout), given.limit(SAMPLE_ROWS).toArrow()
    batches = sample.to_batches() or [pa.RecordBatch.from_pylist([], sample.schema)]
    table.learn([flattened(batch) for batch in batches])
    return Opened(table, given)


def fingerprint(opened: Sequence[Opened]) -> str | None:
    """Changes when a file does. None if a table is a DataFrame, whose changes cannot be seen."""
    if any(item.frame is not None for item in opened):
        return None
    return digest(*([(file.uri, file.stamp) for file in item.table.files] for item in opened))


def estimated_rows(opened: Sequence[Opened]) -> int:
    """From the files' sizes. A DataFrame counts for nothing."""
    size = sum(
        file.size * (_COMPRESSION if suffix(file.uri) in {*COMPRESSED, ".parquet"} else 1)
        for item in opened
        for file in item.table.files
    )
    return size // _BYTES_A_ROW


def read_rows(
    job: Ingest,
    opened: Sequence[Opened],
    tallies: Tallies,
    schema: pa.Schema,
    finish: Callable[[pa.RecordBatch, int, Tally], pa.RecordBatch] = lambda batch, *_: batch,
) -> Flow:
    """The tables' converted rows, each batch passed through `finish` with its table's number."""
    tables = [item.table for item in opened]

    def read_part(item: tuple[int, Part]) -> Batches:
        number, part = item
        with tallies.task(tables[number].name, part) as tally:
            yield from (finish(batch, number, tally) for batch in tables[number].read(part, tally))

    def frame_reader(number: int) -> Step:
        def read_frame(batches: Batches) -> Batches:
            with tallies.task(tables[number].name) as tally:
                for batch in tables[number].convert(map(flattened, batches), tally):
                    yield finish(batch, number, tally)

        return read_frame

    parts = [(number, part) for number, table in enumerate(tables) for part in table.parts()]
    rows = spread(job.spark, parts, read_part, schema, max(1, min(len(parts), 4 * job.tasks)))
    for number, item in enumerate(opened):
        if item.frame is not None:
            rows = rows.union(Flow.of(item.frame, schema, frame_reader(number)))
    return rows


def map_groups(
    job: Ingest,
    frame: DataFrame,
    key: str,
    function: Callable[[Iterable[Row], Tally], Iterable[Row]],
    schema: pa.Schema,
    tallies: Tallies,
) -> DataFrame:
    """The rows that `function` makes of each group. Unlike a grouped UDF, it suits tiny groups."""

    def run(batches: Batches) -> Batches:
        rows = (row for batch in batches for row in batch.to_pylist())
        with tallies.task(f"by {key}") as tally:
            groups = itertools.groupby(rows, itemgetter(key))
            yield from to_batches(
                (row for _, same in groups for row in function(same, tally)), schema
            )

    ordered = frame.repartition(job.tasks, key).sortWithinPartitions(key)
    return Flow.of(ordered, schema, run).frame()


def to_batches(rows: Iterator[Row], schema: pa.Schema) -> Batches:
    while chunk := list(itertools.islice(rows, _ROWS_PER_BATCH)):
        yield pa.RecordBatch.from_pylist(chunk, schema)


def checked(opened: Sequence[Opened], tallies: Tallies) -> list[str]:
    """Applies to the whole tables the checks that their first rows passed. Returns any notes."""
    notes = []
    for table in (item.table for item in opened):
        tally = tallies.total(table.name)
        table.check(tally)
        notes += polar_notes(table.name, tally)
    return notes


def _check_mapping(opened: Sequence[Opened], mapped: Iterable[str], setting: str) -> None:
    present = dict.fromkeys(name for item in opened for name in item.table.layout.present)
    for name in filter(None, mapped):
        if opened and columns.squash(name) not in map(columns.squash, present):
            raise InputError(
                f"The setting `{setting}` names a column {name!r}, which {opened[0].table.name} "
                f"lacks. Choose one of: {columns.listed(present)}."
            )
