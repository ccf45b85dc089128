import math

import numpy as np
import pytest

from sightmark.engine.session import sized_for
from sightmark.stages.clusters.merging import with_rest
from sightmark.stages.clusters.scan import knn_scan
from sightmark.vision.options import ClusterOptions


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
    members = spark.createDataFrame(
        [(1, 1, "core"), (2, 2, "core")], "id long, cluster long, role string"
    )
    links = [(1, 3, 4.0), (2, 3, 9.0), (1, 4, 3.0), (4, 5, 20.0), (1, 6, 50.0), (2, 6, 3.0)]
    with sized_for(spark, 1):
        placed = with_rest(
            members,
            spark.range(1, 8),
            spark.createDataFrame(links, "src long, dst long, strength float"),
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
