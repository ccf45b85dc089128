"""Measures a snapshot's positions against true ones, and every method on the same photos."""

from collections import defaultdict
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sightmark.database.reader import Snapshot
from sightmark.errors import InputError
from sightmark.geo.examples import PHOTOS_A_GROUP, find_examples, has_both_classes
from sightmark.geo.groups import Groups, numbers, points_of
from sightmark.geo.locate import locate_groups
from sightmark.geo.methods import Method, ranker_of
from sightmark.geo.options import LocateOptions
from sightmark.geo.spelling import key_of
from sightmark.geo.sphere import distance_m
from sightmark.geo.tables import GROUPS, PIXELS, SEPARATOR, Origin, with_schema
from sightmark.geo.textual import TextRanker
from sightmark.sources import closeups, values
from sightmark.sources.columns import GAZETTEER
from sightmark.sources.tables import read_table

type Figures = dict[str, Any]

_TRUTH_COLUMNS = {name: GAZETTEER[name] for name in ("name", "lat", "lon")} | {
    "radius_m": ["radius_m", "radius"],
    "scope": ["scope"],
}


def evaluate_positions(snapshot: Snapshot, truth_uri: str) -> list[Figures]:
    """A row for each `scope` of the truth, or one for all of it. POIs are matched by name."""
    truth = read_truth(truth_uri)
    return figures_by_scope(truth, match_pois(snapshot, truth, truth_uri))


def compare_methods(
    snapshot: Snapshot, truth_uri: str, options: LocateOptions, pixels: bool = True
) -> list[Figures]:
    """The paper's Table 1: a row a scope and method, recomputed from the matched POIs' photos.

    The rankers are trained on those photos, never on the truth. Without pixels, the `vis-`
    methods are left out; `pixels=False` is for photos that can no longer be read.
    """
    truth = read_truth(truth_uri)
    pois = match_pois(snapshot, truth, truth_uri)
    groups = groups_of(snapshot, pois)
    if not pixels:
        groups = groups.select(GROUPS.names)
    origins = set(pois["origin"].to_pylist())
    origin: Origin = next((o for o in get_args(Origin) if o in origins), "discovered")
    rows = []
    for method, located in locate_by_all_methods(groups, origin, options).items():
        ids = pois["name" if origin == "column" else "poi_id"]
        found = located.take(pc.index_in(ids, located["poi_id"].combine_chunks()))
        rows += [{"method": method} | figures for figures in figures_by_scope(truth, found)]
    return sorted(rows, key=lambda row: row["scope"])


def locate_by_all_methods(
    groups: pa.Table, origin: Origin, options: LocateOptions
) -> dict[Method, pa.Table]:
    """In this process. Rows of `GROUPS` that also have a `uri` and `locator` bring pixels."""
    pixels = "uri" in groups.schema.names
    examples = _examples(groups, options)
    scored = {None: groups, "text": groups, "visual": groups}
    if has_both_classes(np.asarray(examples["close"])):
        scored["text"] = _with(groups, "text_score", TextRanker.train(examples).score(groups))
        if pixels:
            most = options.paper.visual_examples
            classifier = closeups.train_classifier(examples, most, lambda read, some: read(some))
            scores = closeups.visual_scores(classifier, closeups.addresses(groups))
            scored["visual"] = _with(groups, "visual_score", scores)
    default, *papers = get_args(Method)
    return {
        method: locate_groups(
            scored[ranker_of(method, pixels)], origin, options.model_copy(update={"method": method})
        )
        for method in (*papers, default)
        if pixels or not method.startswith("vis-")
    }


def read_truth(uri: str) -> pa.Table:
    """`name`, `lat` and `lon`, and `radius_m` and `scope` where the file has them."""
    batches = [batch for batch in read_table(uri, _TRUTH_COLUMNS) if len(batch)]
    if not batches:
        raise InputError(f"{uri} has no rows. Give a table with the columns name, lat and lon.")
    table = pa.concat_tables(
        [pa.table(batch) for batch in batches], promote_options="default"
    ).combine_chunks()
    columns = {}
    for field, names in _TRUTH_COLUMNS.items():
        given = next((name for name in names if name in table.schema.names), None)
        if given is None and field in ("name", "lat", "lon"):
            raise InputError(f"{uri} has no column {field}. It needs name, lat and lon.")
        cells = table[given].chunk(0) if given else pa.nulls(len(table), pa.string())
        columns[field] = cells if field in ("name", "scope") else values.numbers(cells)[0]
    truth = pa.table(columns)
    unusable = np.isnan(points_of(truth)[:, 0]) | np.asarray(truth["name"].is_null())
    if unusable.any():
        raise InputError(
            f"Row {unusable.argmax() + 1} of {uri} lacks a name or a valid position. "
            "Correct it or remove it."
        )
    return truth


def figures_by_scope(truth: pa.Table, found: pa.Table) -> list[Figures]:
    """`found` has a row, maybe of nulls, for each row of the truth.

    A POI that was not located counts as infinitely far off, except in the mean and the spread.
    """
    errors = np.nan_to_num(distance_m(points_of(truth), points_of(found)), nan=np.inf)
    claimed, radius = numbers(found, "error_m"), numbers(truth, "radius_m")
    scopes = np.asarray(truth["scope"].fill_null("all"))
    return [
        {"scope": scope} | _figures(*(v[scopes == scope] for v in (errors, claimed, radius)))
        for scope in sorted(set(scopes))
    ]


def _figures(errors: np.ndarray, claimed: np.ndarray, radius: np.ndarray) -> Figures:
    found, sized = errors[np.isfinite(errors)], ~np.isnan(radius)
    metres = {
        "mean_m": found.mean() if len(found) else np.nan,
        "median_m": np.median(errors),
        "std_m": found.std(ddof=1) if len(found) > 1 else np.nan,
        "median_error_m": np.median(np.nan_to_num(claimed, nan=np.inf)),
    }
    shares = {
        "inside": (errors <= radius)[sized].mean() if sized.any() else np.nan,
        "within_100m": (errors <= 100).mean(),
        "within_1km": (errors <= 1000).mean(),
        "coverage": (errors <= claimed).mean(),
    }
    return {"pois": len(errors), "located": len(found)} | {
        name: round(float(value), digits) if np.isfinite(value) else None
        for figures, digits in ((metres, 1), (shares, 3))
        for name, value in figures.items()
    }


def match_pois(snapshot: Snapshot, truth: pa.Table, uri: str) -> pa.Table:
    """For each true name, the largest POI of that very name, else of that spelling or alias."""
    names = truth["name"].to_pylist()
    wanted = {key_of(name) for name in names}
    candidates = defaultdict(list)
    for batch in snapshot.batches("pois"):
        for poi in batch.to_pylist():
            for rank, name in enumerate([poi["name"], *(poi["aliases"] or [])]):
                if name and key_of(name) in wanted:
                    candidates[key_of(name)].append((rank > 0, -poi["n_photos"], poi))
    if not candidates:
        raise InputError(
            f"No POI has any of the names in {uri}, such as {names[0]!r}. "
            "Compare them with `sightmark export DB pois`."
        )

    def best(name: str) -> Figures:
        ranked = sorted(
            candidates[key_of(name)], key=lambda c: (c[2]["name"] != name, *c[:2], c[2]["poi_id"])
        )
        return ranked[0][2] if ranked else {}

    return pa.Table.from_pylist(list(map(best, names)), snapshot.schema("pois"))


def groups_of(snapshot: Snapshot, pois: pa.Table) -> pa.Table:
    """The rows that the pipeline located these POIs from."""
    members = _having(snapshot, "members", "poi_id", pois["poi_id"])
    # `locate` stores a record a place, `run` a catalog that also says where the pixels are.
    pixels = snapshot.stored("catalog").rows > 0
    described = _having(
        snapshot, "catalog" if pixels else "photos", "photo_id", members["photo_id"]
    )
    photos = described.take(
        pc.index_in(members["photo_id"], described["photo_id"].combine_chunks())
    )
    owners = pois.take(pc.index_in(members["poi_id"], pois["poi_id"].combine_chunks()))
    columns = dict(zip(photos.schema.names, photos.columns, strict=True)) | {
        "group_id": pc.if_else(
            pc.equal(owners["origin"], "column"), owners["name"], owners["poi_id"]
        ),
        "tags": pc.binary_join(photos["tags"], SEPARATOR),
        "scale": members["scale"],
    }
    if pixels:
        return with_schema(columns, pa.schema([*GROUPS, *PIXELS]))
    entries = _having(snapshot, "gazetteer", "gazetteer_id", pois["gazetteer_id"])
    tables = [with_schema(columns, GROUPS)]
    if len(entries):
        own = pois.take(pc.index_in(entries["gazetteer_id"], pois["gazetteer_id"].combine_chunks()))
        known = {"title": entries["name"], "lat": entries["lat"], "lon": entries["lon"]}
        tables.append(with_schema(known | {"group_id": own["poi_id"]}, GROUPS))
    return pa.concat_tables(tables)


def _having(snapshot: Snapshot, table: str, column: str, wanted: pa.ChunkedArray) -> pa.Table:
    return snapshot.table(table, filter=pc.field(column).isin(wanted.drop_null().combine_chunks()))


def _examples(groups: pa.Table, options: LocateOptions) -> pa.Table:
    photos = groups.filter(groups["photo_id"].is_valid())
    if options.closeup_labels:
        labels = closeups.read_labels(options.closeup_labels)
        labels = labels.filter(pc.is_in(labels["photo_id"], photos["photo_id"].combine_chunks()))
        rows = pc.index_in(labels["photo_id"], photos["photo_id"].combine_chunks())
        examples = photos.take(rows).append_column("close", labels["close"])
        closeups.check_labelled(examples, options.closeup_labels)
        return examples
    grouped = Groups.of(photos)
    order = np.lexsort((grouped.photo, grouped.group))
    rank = np.arange(len(order)) - grouped.starts()[grouped.group]
    return find_examples(grouped.photos.take(order[rank < PHOTOS_A_GROUP]), options)


def _with(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)
