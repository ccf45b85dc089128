"""How well POIs are placed and named. Each command builds its database with the command line.

localization.py pois FOLDER      photos.csv with a column `place`, and truth.csv
localization.py dresden FOLDER   flickr.csv, gazetteer.csv and truth.csv
localization.py city             a synthetic city with pixels
"""

import argparse
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.snapshots import Database
from sightmark.demo.city import CityOptions
from sightmark.demo.folder import write_city
from sightmark.evaluation import positions
from sightmark.geo.examples import find_examples
from sightmark.geo.groups import numbers, points_of
from sightmark.geo.locate import locate_groups
from sightmark.geo.options import ConsensusOptions, LocateOptions
from sightmark.geo.spelling import key_of
from sightmark.geo.sphere import distance_m
from sightmark.sources import closeups

FOLDS = 8
GRID = [
    ConsensusOptions(viewpoint_m=viewpoint_m, peak_m=peak_m)
    for viewpoint_m, peak_m in product((60, 100, 160), (8, 12, 20))
]


def build(database, *arguments):
    command = Path(sys.executable).with_name("sightmark")
    subprocess.run([command, *arguments, "--out", database], check=True)
    return Database(database).snapshot()


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).dropna(axis=1, how='all').to_string(index=False)}")


def table_one(snapshot, truth_uri):
    """Prints the figures, and returns the truth with the POIs that match its rows."""
    show("As published", positions.evaluate_positions(snapshot, truth_uri))
    show("Every method", positions.compare_methods(snapshot, truth_uri, LocateOptions()))
    truth = positions.read_truth(truth_uri)
    return truth, positions.match_pois(snapshot, truth, truth_uri)


def errors_m(truth, found):
    return np.nan_to_num(distance_m(points_of(truth), points_of(found)), nan=np.inf)


def pois(arguments, scratch):
    folder = arguments.folder
    snapshot = build(scratch / "db", "locate", folder / "photos.csv", "--by", "place")
    truth, found = table_one(snapshot, str(folder / "truth.csv"))
    far = errors_m(truth, found) > 1000
    marked = np.asarray(found["status"]) != "located"
    print(f"\nMarked as not `located`: {(far & marked).sum()} of {far.sum()} POIs over 1 km off")
    held_out = cross_validate(positions.groups_of(snapshot, found), truth)
    show("The default, cross-validated", positions.figures_by_scope(truth, held_out))


def cross_validate(groups, truth):
    """Each fold's POIs, located with the kernel widths and error factor that suit the others.

    POIs within 30 km of each other share users and photos, so they share a fold.
    """
    points = points_of(truth)
    first_neighbour = (distance_m(points[:, None], points) < 30_000).argmax(1)
    fold = np.unique(first_neighbour, return_inverse=True)[1] % FOLDS
    runs = []
    for options in GRID:
        found = locate_groups(groups, "column", LocateOptions(consensus=options))
        runs.append(found.take(pc.index_in(truth["name"], found["name"].combine_chunks())))
    errors = np.array([errors_m(truth, found) for found in runs])
    rows = [None] * len(truth)
    for held in range(FOLDS):
        training = (fold != held) & (errors < 1000).all(0)
        best = np.log(errors[:, training] + 10).mean(1).argmin()
        factor = np.quantile((errors[best] / numbers(runs[best], "error_m"))[training], 0.9)
        for i in np.flatnonzero(fold == held):
            (row,) = runs[best].select(["lat", "lon", "error_m"]).slice(i, 1).to_pylist()
            rows[i] = row | {"error_m": row["error_m"] and factor * row["error_m"]}
    return pa.Table.from_pylist(rows)


def dresden(arguments, scratch):
    folder = arguments.folder
    gazetteer = ("--gazetteer", folder / "gazetteer.csv")
    snapshot = build(scratch / "db", "locate", folder / "flickr.csv", *gazetteer)
    table_one(snapshot, str(folder / "truth.csv"))
    show(
        "Entries",
        snapshot.table("pois").group_by("status").aggregate([([], "count_all")]).to_pylist(),
    )


def city(arguments, scratch):
    folder = scratch / "city"
    plan = write_city(folder, CityOptions(seed=arguments.seed, n_photos=arguments.photos))
    metadata = ("--metadata", folder / "metadata.csv")
    snapshot = build(scratch / "db", "run", folder / "photos", *metadata)
    views = pd.read_csv(folder / "views.csv", index_col="photo_id")
    truth = pd.read_csv(folder / "truth.csv").query("scope != 'private'")
    # Each landmark is judged by the cluster that holds most of its photos, whatever its name.
    members = snapshot.table("members").to_pandas().join(views["landmark"], on="photo_id")
    cluster = members.groupby("landmark")["poi_id"].agg(lambda ids: ids.mode()[0])
    published = snapshot.table("pois")
    ids = pa.array(cluster.reindex(truth["name"]), from_pandas=True)
    found = published.take(pc.index_in(ids, published["poi_id"].combine_chunks()))
    local = {mark.name.english: mark.name.local for mark in plan.landmarks}
    names = zip(found["name"].to_pylist(), truth["name"], strict=True)
    wrong = [
        (n, true) for n, true in names if key_of(n or "") not in map(key_of, (true, local[true]))
    ]
    print(f"\nNames, in English or the local language: {len(wrong)} of {len(truth)} wrong {wrong}")
    print(f"Landmarks that share their cluster: {cluster.duplicated(keep=False).sum()}")
    groups = positions.groups_of(snapshot, found)
    rows = []
    for method, all_found in positions.locate_by_all_methods(
        groups, "discovered", LocateOptions()
    ).items():
        mine = all_found.take(pc.index_in(ids, all_found["poi_id"].combine_chunks()))
        for scope in ("all", truth["kind"]) if method == "sightmark" else ("all",):
            scoped = pa.Table.from_pandas(truth.assign(scope=scope))
            rows += [{"method": method} | r for r in positions.figures_by_scope(scoped, mine)]
    show("Every method", rows)
    print(f"\nVisual classifier: {classifier_accuracy(groups, views)}")


def classifier_accuracy(groups, views):
    """Trained without labels on half of the POIs; tested on the others' close and far views."""
    half = pc.dictionary_encode(groups["group_id"].combine_chunks()).indices.to_numpy() % 2
    view = views["view"].reindex(groups["photo_id"].to_pylist()).to_numpy()
    options, right = LocateOptions(), []
    for tested in (0, 1):
        examples = find_examples(groups.filter(half != tested), options)
        most = options.paper.visual_examples
        classifier = closeups.train_classifier(examples, most, lambda read, some: read(some))
        rows = np.flatnonzero((half == tested) & np.isin(view, ("close", "far")))
        scores = closeups.visual_scores(classifier, closeups.addresses(groups.take(rows)))
        right += list((np.asarray(scores) > 0.5) == (view[rows] == "close"))
    return f"{np.mean(right):.1%} of {len(right)} photos"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for benchmark in (pois, dresden, city):
        command = commands.add_parser(benchmark.__name__)
        command.set_defaults(benchmark=benchmark)
        if benchmark is city:
            command.add_argument("--photos", type=int, default=1200)
            command.add_argument("--seed", type=int, default=10)
        else:
            command.add_argument("folder", type=Path)
    parsed = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        parsed.benchmark(parsed, Path(temporary))
