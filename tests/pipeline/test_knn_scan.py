import math
from datetime import datetime
from itertools import combinations

import numpy as np
import pytest

from sightmark.database.schemas import CATALOG
from sightmark.engine.session import sized_for
from sightmark.engine.tables import conform
from sightmark.stages.clusters import links
from sightmark.stages.clusters.merging import merged, with_rest
from sightmark.stages.clusters.scan import knn_scan
from sightmark.vision.options import ClusterOptions

MEMBERS, EDGES = "id long, cluster long, role string", "src long, dst long, strength float"


def plain_scan(lists, epsilon, mu):
    """SCAN as it is defined, with sets and no pruning."""
    structure = {v: {v, *listed} for v, listed in lists.items()}

    def similar(u, v):
        sizes = math.sqrt(len(structure[u]) * len(structure[v]))
        return len(structure[u] & structure[v]) / sizes >= epsilon - 1e-12

    cores = {u for u in lists if sum(similar(u, v) for v in lists[u]) >= mu}
    alike = {u: set() for u in lists}
    for u, listed in lists.items():
        for v in listed:
            if similar(u, v):
                alike[u].add(v)
                alike[v].add(u)
    found = {}
    for seed in sorted(cores):
        queue = [seed]
        while queue:
            if (u := queue.pop()) not in found:
                found[u] = ("core", seed)
                queue.extend(alike[u] & cores)
    for u in lists.keys() - cores:
        if alike[u] & cores:
            found[u] = ("border", min(found[core][1] for core in alike[u] & cores))
    return found


def random_lists(seed, vertices=300):
    """Neighbours on a plane with clumps, some lists short or empty, under random 64-bit ids."""
    random = np.random.default_rng(seed)
    points = random.normal(random.uniform(0, 12, (9, 2))[random.integers(9, size=vertices)], 0.7)
    ids = random.integers(-(2**63), 2**63 - 1, vertices).tolist()
    apart = np.linalg.norm(points[:, None] - points, axis=2) * random.uniform(1, 2, (vertices,) * 2)
    order = np.argsort(apart, axis=1)
    return {ids[v]: [ids[u] for u in order[v, 1 : random.integers(1, 14)]] for v in range(vertices)}


def distributed(spark, lists, **options):
    with sized_for(spark, len(lists)):
        frame = spark.createDataFrame(list(lists.items()), "id long, neighbours array<long>")
        scan = knn_scan(frame, len(lists), ClusterOptions(**options))
        return {row.id: (row.role, row.cluster) for row in scan.members.collect()}, scan


@pytest.mark.parametrize(
    ("seed", "epsilon", "mu", "part_vertices"),
    [(0, 0.5, 3, 1000), (1, 0.6, 2, 60), (2, 0.7, 3, 40)],
)
def test_equals_plain_scan_on_random_graphs(spark, seed, epsilon, mu, part_vertices):
    lists = random_lists(seed)
    expected = plain_scan(lists, epsilon, mu)

    found, scan = distributed(spark, lists, epsilon=epsilon, mu=mu, part_vertices=part_vertices)

    assert found == expected
    assert len({cluster for _, cluster in expected.values()}) > 2
    assert {role for role, _ in expected.values()} == {"core", "border"}
    assert scan.calculations < scan.plain_calculations == sum(map(len, lists.values()))


def test_a_long_chain_is_one_cluster_and_isolated_vertices_are_in_none(spark):
    chain = {v: [u for u in (v - 1, v + 1) if 0 <= u < 100] for v in range(100)}
    lists = chain | {v: [] for v in range(200, 205)}

    found, _ = distributed(spark, lists, mu=2, part_vertices=10)

    assert found == plain_scan(lists, 0.5, 2)
    assert found == {v: ("core" if 0 < v < 99 else "border", 1) for v in range(100)}


def test_only_isolated_vertices(spark):
    assert distributed(spark, {1: [], 2: []})[0] == {}


def test_status_sharing_saves_calculations_and_loses_no_core(spark):
    lists = random_lists(3)
    exact, exact_scan = distributed(spark, lists)
    shared, shared_scan = distributed(spark, lists, status_sharing=0.8)

    assert shared_scan.calculations < exact_scan.calculations
    assert all(shared[v][0] == "core" for v, (role, _) in exact.items() if role == "core")


def test_the_rest_are_hubs_borders_or_left_out(spark):
    members = spark.createDataFrame([(1, 1, "core"), (2, 2, "core")], MEMBERS)
    edges = [(1, 3, 4.0), (2, 3, 9.0), (1, 4, 3.0), (4, 5, 20.0), (1, 6, 50.0), (2, 6, 3.0)]
    with sized_for(spark, 1):
        placed = with_rest(
            members,
            spark.range(1, 8).selectExpr("id", "double(null) as lat", "double(null) as lon"),
            spark.createDataFrame(edges, EDGES),
            ClusterOptions(),
        )
        rest = {
            (row.id, row.cluster, row.role, row.is_best) for row in placed.collect() if row.id > 2
        }
    assert rest == {
        (3, 1, "hub", False),
        (3, 2, "hub", True),
        (4, 1, "border", True),
        (6, 1, "border", True),
    }


def test_a_member_with_no_geotag_claims_no_far_photo_by_a_weak_pair(spark):
    """Cluster 1 stands at 50° N, despite one stray geotag. Nobody knows where cluster 5 is."""
    members = [(n, 1, "core") for n in (1, 2, 3, 4)] + [(5, 5, "core")]
    lats = {1: None, 2: 50.0, 3: 50.001, 4: 10.0, 5: None}
    lats |= {10: 50.005, 11: 50.02, 12: 50.02, 13: None, 14: 50.02}
    edges = [(1, 10, 3.0), (1, 11, 11.0), (12, 1, 12.0), (1, 13, 3.0), (5, 14, 3.0)]
    with sized_for(spark, 1):
        placed = with_rest(
            spark.createDataFrame(members, MEMBERS),
            spark.createDataFrame(
                [(n, lat, lat and 8.0) for n, lat in lats.items()],
                "id long, lat double, lon double",
            ),
            spark.createDataFrame(edges, EDGES),
            ClusterOptions(),
        )
        rest = {row.id: row.cluster for row in placed.collect() if row.id >= 10}
    assert rest == {10: 1, 12: 1, 13: 1, 14: 5}


def test_a_star_of_weak_pairs_is_no_cluster(spark):
    """Three stars: one closes a loop, one has a strong ray, and one matches only outside itself."""
    members = [(hub + n, hub, "border" if n else "core") for hub in (10, 20, 30) for n in range(4)]
    edges = [(hub, hub + n, 4.0) for hub in (10, 20, 30) for n in (1, 2)]
    edges += [(10, 13, 4.0), (11, 12, 3.0), (20, 23, 12.0), (30, 33, 11.0), (31, 21, 50.0)]
    both_ways = edges + [(dst, src, strength) for src, dst, strength in edges]
    with sized_for(spark, 1):
        kept = merged(
            spark.createDataFrame(members, MEMBERS),
            spark.createDataFrame(both_ways, EDGES).selectExpr("*", "true as focused"),
            ClusterOptions(),
        )
        assert {row.id for row in kept.collect()} == {10, 11, 12, 13, 20, 21, 22, 23}


def test_bursts_stand_back_and_one_user_cannot_crowd_a_list(spark):
    """Photos 1 to 3 are a burst; 4 to 9 are that user's other views; 10 is someone else's."""
    owners = spark.createDataFrame(
        [(n, "ben" if n == 10 else "ada", datetime(2020, 1, 1, max(n, 3))) for n in range(1, 11)],
        "content_hash long, user_id string, taken timestamp_ntz",
    )
    burst = [(a, b, 90.0, 0.15) for a, b in combinations((1, 2, 3), 2)]
    views = [(1, n, 50.0 - n, 0.15) for n in range(4, 11)]
    pairs = spark.createDataFrame(
        [(*pair, [1.0, 0.0, 0.1, 0.0, 1.0, 0.0], 255, 255, False) for pair in burst + views],
        "src_hash long, dst_hash long, strength float, share float, transform array<float>, "
        "src_region long, dst_region long, is_copy boolean",
    )
    options = ClusterOptions(k=5)

    with sized_for(spark, 1):
        linked = links.links_of(pairs, conform(owners, CATALOG), options).localCheckpoint()
        copies = links.copies_of(linked)
        lists = links.structures_of(links.shaping_links(linked, copies, options), options)

        assert {row.dst_hash: row.src_hash for row in copies.collect()} == {2: 1, 3: 1}
        assert lists.where("id = 1").first().neighbours == [4, 5, 6, 10, 7]
