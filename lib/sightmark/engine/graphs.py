"""Connected components on GraphFrames."""

from graphframes import GraphFrame
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_QUICK_ROUNDS = 24


def components(edges: DataFrame) -> DataFrame:
    """`id` and `component`, the lowest id connected to it, for the ends of `src`-`dst` edges.

    Label propagation has the cheapest rounds, but needs one for each step across a component.
    What it leaves unjoined, such as a long walk down a street, is contracted and goes to the
    two-phase algorithm, whose rounds are dear but logarithmic in number.
    """
    edges = edges.select("src", "dst").localCheckpoint()
    if edges.isEmpty():
        return edges.toDF("id", "component")
    labels = _run(edges, "graphx")
    crossing = edges
    for end in ("src", "dst"):
        crossing = relabelled(crossing, end, labels)
    crossing = crossing.where("src != dst").distinct().localCheckpoint()
    if crossing.isEmpty():
        return labels
    return relabelled(labels, "component", _run(crossing, "two_phase")).localCheckpoint()


def relabelled(frame: DataFrame, column: str, labels: DataFrame) -> DataFrame:
    """With the ids in `column` replaced by their components, where they have one."""
    joined = frame.join(labels.toDF(column, "_component"), column, "left")
    return joined.withColumn(column, F.coalesce("_component", column)).select(frame.columns)


def vertices_of(edges: DataFrame) -> DataFrame:
    return edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct()


def _run(edges: DataFrame, algorithm: str) -> DataFrame:
    found = GraphFrame(vertices_of(edges).localCheckpoint(eager=False), edges).connectedComponents(
        algorithm=algorithm,
        broadcastThreshold=-1,
        use_local_checkpoints=True,
        max_iter=_QUICK_ROUNDS,  # only label propagation heeds it
    )
    labels = found.select("id", "component").localCheckpoint()
    found.unpersist()
    return labels
