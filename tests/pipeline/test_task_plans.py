import io
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import sightmark
from sightmark.database.schemas import FEATURES, PAIRS
from sightmark.engine.flows import regrouped, spread
from sightmark.engine.session import sized_for
from sightmark.engine.tables import load
from sightmark.stages.edges.search import plan_tasks, search_blocks, strongest
from sightmark.stages.edges.seats import for_first_round, in_one_block
from sightmark.vision.options import BlockOptions, SearchOptions

ROWS = pa.schema([("key", pa.string()), ("value", pa.int64()), ("unused", pa.string())])
SUMS = pa.schema([("key", pa.string()), ("side", pa.int64()), ("value_sum", pa.int64())])


@pytest.mark.parametrize("buckets", [1, 5])
def test_regrouping_brings_each_key_whole_to_one_task(spark, buckets):
    random, keys = np.random.default_rng(buckets), ["", "é", *map(str, range(40))]
    sides = [
        [{"key": str(random.choice(keys)), "value": int(n)} for n in random.integers(99, size=size)]
        for size in (900, 25)
    ]

    def sums(*tables):
        for side, table in enumerate(tables):
            assert table.column_names == ["key", "value", "unused"]
            summed = table.group_by("key").aggregate([("value", "sum")])
            yield from summed.add_column(1, "side", pa.repeat(side, len(summed))).to_batches()

    parts = [[pa.RecordBatch.from_pylist(rows[n::3], ROWS) for n in range(3)] for rows in sides]
    flows = [spread(spark, batches, lambda batch: [batch], ROWS, 3) for batches in parts]
    found = regrouped(flows, "key", buckets, sums, SUMS).frame().collect()
    expected = Counter()
    for side, rows in enumerate(sides):
        for row in rows:
            expected[row["key"], side] += row["value"]
    assert sorted(map(tuple, found)) == sorted((*key, total) for key, total in expected.items())


def planned(cores, *blocks):
    """Blocks are (members, queries, guests), and are numbered in their order."""
    columns = [range(len(blocks)), *zip(*blocks, strict=True)]
    sizes = pa.table(list(map(list, columns)), ["block", "members", "queries", "guests"])
    return [tuple(task.values()) for task in plan_tasks(sizes, cores).to_pylist()]


def test_the_longest_blocks_start_first():
    blocks = [(1000, 1000, 0), (2000, 2000, 0), (1500, 1500, 0)]
    assert planned(1, *blocks) == [(1, 0, 1), (2, 1, 1), (0, 2, 1)]


def test_a_single_block_is_shared_among_all_cores():
    assert planned(8, (4000, 4000, 0)) == [(0, 0, 8)]


def test_a_block_that_very_many_probe_is_sharded_to_bound_its_memory():
    assert planned(1, (4000, 64_000, 60_000), (10, 10, 0)) == [(0, 0, 10), (1, 10, 1)]


def test_the_plan_for_millions_of_photos_finds_the_same_pairs(spark, built):
    snapshot, millions = sightmark.open(built.db).snapshot, 5_000_000
    features = load(spark, snapshot.root, snapshot.stored("features"), FEATURES)
    photos = features.where("reason is null").selectExpr("content_hash", "true as is_query")
    with sized_for(spark, millions):
        found = search_blocks(
            features, in_one_block(photos), millions, snapshot.blob("model"), SearchOptions()
        )
        pairs = strongest(found).select(*PAIRS.names).toArrow().to_pylist()
    assert sorted(pairs, key=repr) == sorted(snapshot.table("pairs").to_pylist(), key=repr)


@pytest.mark.parametrize(("cells", "untagged_seats"), [(29, 3), (30, 4), (300, 5)])
def test_a_photo_with_no_geotag_probes_more_of_many_cells(spark, cells, untagged_seats):
    """Each photo is the centre of a cell. Two share a position, and so a map cell."""
    routes, router = np.random.default_rng(0).integers(-99, 99, (cells, 32), np.int8), io.BytesIO()
    np.save(router, routes / np.linalg.norm(routes, axis=1, keepdims=True))
    photos = spark.createDataFrame(
        [(number, True, route.tobytes()) for number, route in enumerate(routes)],
        "content_hash long, is_query boolean, route binary",
    )
    owners = spark.createDataFrame(
        [(0, 50.0, 8.0), (1, 50.0, 8.0), (2, None, None)],
        "content_hash long, lat double, lon double",
    )
    seats = for_first_round(
        photos.drop("route"),
        photos.drop("is_query"),
        owners,
        router.getvalue(),
        cells,
        BlockOptions(),
    )
    counts = Counter(seat.content_hash for seat in seats.collect())
    assert counts == dict.fromkeys(range(cells), untagged_seats) | {0: 3 + 1, 1: 3 + 1}
