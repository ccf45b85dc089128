"""KNN-SCAN within one part of a graph, with as few similarity calculations as possible.

A part holds its own vertices and a halo of their neighbours, whose status it cannot know.
Three rules skip calculations without changing the result: pSCAN's counters stop as soon as a
vertex's status is settled; a similarity serves both of its ends; and a pair is passed over if its
ends are already connected. Status sharing, the thesis's fourth rule, is approximate.
"""

from typing import Any, NamedTuple

import numpy as np

from sightmark.compiled import kernel


class Graph(NamedTuple):
    """Vertices are numbered in the order of their ids. Those without a list come last."""

    ids: np.ndarray
    starts: np.ndarray  # vertex v lists the ids listed[starts[v] : starts[v + 1]]
    listed: np.ndarray
    neighbours: np.ndarray  # their numbers, in the lists of own vertices only
    is_own: np.ndarray


class Scanned(NamedTuple):
    roots: np.ndarray  # of an own core, the lowest core that it is connected to here; else -1
    links: np.ndarray  # (n, 2): similar pairs that may join clusters or borders; cores as roots
    calculations: int


@kernel
def scan_part(graph: Graph, epsilon: float, mu: int, alpha: float) -> Scanned:
    """`alpha` above 1 turns status sharing off."""
    starts, neighbours, is_own = graph.starts, graph.neighbours, graph.is_own
    similarity = np.full(len(neighbours), -1.0)
    is_core = np.zeros(len(is_own), np.bool_)
    calculations = 0
    for u in np.flatnonzero(is_own):
        own = range(starts[u], starts[u + 1])
        similar, possible = 0, len(own)
        for edge in own:
            similar += similarity[edge] >= epsilon
            possible -= 0 <= similarity[edge] < epsilon
        for edge in own:
            if is_core[u] or similar >= mu or possible < mu:
                break
            if similarity[edge] < 0:
                calculations += 1
                found = _calculate(graph, u, edge, similarity) >= epsilon
                similar, possible = similar + found, possible - (not found)
        if similar >= mu:
            is_core[u] = True
            for edge in own:
                is_core[neighbours[edge]] |= is_own[neighbours[edge]] and similarity[edge] >= alpha

    parents = np.arange(len(is_own))
    for free in (True, False):  # known similarities first: they may spare the others
        for u in np.flatnonzero(is_core):
            for edge in range(starts[u], starts[u + 1]):
                v = neighbours[edge]
                if is_core[v] and (similarity[edge] >= 0) == free:
                    a, b = _root(parents, u), _root(parents, v)
                    if a != b and not free:
                        calculations += 1
                        _calculate(graph, u, edge, similarity)
                    if a != b and similarity[edge] >= epsilon:
                        parents[max(a, b)] = min(a, b)

    ends = np.array([_root(parents, v) for v in range(len(is_own))])
    links, count = np.empty((len(neighbours), 2), np.int64), 0
    linked_to = np.full(len(is_own), -1, np.int64)
    for u in np.argsort(ends, kind="mergesort"):
        for edge in range(starts[u], starts[u + 1] if is_own[u] else 0):
            v = neighbours[edge]
            if (is_own[v] and is_core[u] == is_core[v]) or linked_to[ends[v]] == ends[u]:
                continue
            if similarity[edge] < 0:
                calculations += 1
                _calculate(graph, u, edge, similarity)
            if similarity[edge] >= epsilon:
                linked_to[ends[v]] = ends[u]
                links[count, 0], links[count, 1] = ends[u], ends[v]
                count += 1
    return Scanned(np.where(is_core, ends, -1), links[:count], calculations)


@kernel
def _calculate(graph: Graph, u: Any, edge: int, similarity: np.ndarray) -> float:
    """The structures' intersection over the geometric mean of their sizes."""
    starts, v = graph.starts, graph.neighbours[edge]
    own = graph.listed[starts[u] : starts[u + 1]]
    shared, back = 1, -1  # v is in both
    for k in range(starts[v], starts[v + 1]):
        other = graph.listed[k]
        for n in range(len(own)):
            shared += own[n] == other
        if other == graph.ids[u]:
            shared, back = shared + 1, k
    sizes = (starts[u + 1] - starts[u] + 1) * (starts[v + 1] - starts[v] + 1)
    similarity[edge] = shared / np.sqrt(sizes) + 1e-12  # so that a tie with epsilon is similar
    if back >= 0:
        similarity[back] = similarity[edge]
    return similarity[edge]


@kernel
def _root(parents: np.ndarray, v: Any) -> int:
    while parents[v] != v:
        parents[v] = parents[parents[v]]
        v = parents[v]
    return v
