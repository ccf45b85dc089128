"""The commands that start Spark: `demo`, `run` and `locate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sightmark.cli.shared import Assignments, ConfigFile, layers, print_rows, say
from sightmark.errors import InputError
from sightmark.geo.methods import Method
lazy from sightmark import api
lazy from sightmark.config import load_settings
lazy from sightmark.database.manifest import RunReport
lazy from sightmark.database.snapshots import Database, Snapshot
lazy from sightmark.demo.city import CityOptions
lazy from sightmark.demo.folder import ensure_city
lazy from sightmark.engine.java import check_java

commands = typer.Typer()

Out = Annotated[str, typer.Option("--out", metavar="DB", help="The database to build or refresh.")]
Gazetteer = Annotated[
    str | None, typer.Option(metavar="FILE", help="Known places and their names.")
]
Overrides = Annotated[
    str | None, typer.Option(metavar="FILE", help="Names and positions to pin, POIs to suppress.")
]
MethodName = Annotated[Method | None, typer.Option("--method", help="How POIs are positioned.")]
Retrain = Annotated[bool, typer.Option("--retrain", help="Renew what was learned from the photos.")]
AllowLoss = Annotated[
    bool, typer.Option("--allow-loss", help="Confirm that many photos or geotags are really gone.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be done; write nothing.")]


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DB", help="The database.")] = Path("demo.db"),
    photos: Annotated[int, typer.Option(min=30, help="How many photos to render.")] = 300,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another city.")] = 0,
    city: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the city goes.  [default: DB-city]")
    ] = None,
    render_only: Annotated[
        bool, typer.Option("--render-only", help="Only write the city.")
    ] = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Render a synthetic city, run the real job on it, and write its report."""
    settings, out = layers(config, assignments), out.absolute()
    folder = city or out.with_name(f"{out.name}-city")
    load_settings(*settings)
    if not render_only:
        check_java()
        latest = Database(out).latest()
        if latest and not _is_built_from(latest, folder):
            raise InputError(f"{out} holds other photos than the demo's. Choose another --out.")
    say(f"Rendering {photos:,} photos of a synthetic city into {folder}")
    with typer.progressbar(length=photos, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        options = CityOptions(n_photos=photos, seed=seed)
        ensure_city(folder, options, lambda done, _: bar.update(done - bar.pos))
    if render_only:
        return
    report = api.run(
        None,
        folder / "photos",
        out,
        metadata=folder / "metadata.csv",
        gazetteer=folder / "gazetteer.csv",
        config=settings,
        progress=True,
    )
    _summarize(report, out)
    found = api.open(out)
    columns = ["name", "status", "lat", "lon", "error_m", "n_photos", "n_users"]
    largest = found.table("pois").sort_by([("n_photos", "descending")]).select(columns)
    print_rows(largest.slice(0, 20).to_pylist(), as_json=False)
    print(f"\nReport: {found.report(out.with_name(f'{out.name}-report'), settings)}")


@commands.command()
def run(
    photos: Annotated[
        list[str], typer.Argument(metavar="PHOTOS...", help="Folders, globs, photos or shards.")
    ],
    out: Out,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Geotags, users and tags; repeatable.")
    ] = None,
    gazetteer: Gazetteer = None,
    inventory: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of the files, in place of listing.")
    ] = None,
    overrides: Overrides = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    method: MethodName = None,
    deep: Annotated[bool, typer.Option("--deep", help="Use DINOv2 embeddings too.")] = False,
    fast: Annotated[bool, typer.Option("--fast", help="Fewer features: quicker, coarser.")] = False,
    retrain: Retrain = False,
    allow_loss: AllowLoss = False,
    dry_run: DryRun = False,
) -> None:
    """Find, name and locate the landmarks in the whole current collection of photos."""
    report = api.run(
        None,
        photos,
        out,
        metadata=metadata,
        gazetteer=gazetteer,
        inventory=inventory,
        overrides=overrides,
        config=layers(config, assignments),
        method=method,
        deep=deep,
        fast=fast,
        retrain=retrain,
        allow_loss=allow_loss,
        dry_run=dry_run,
        progress=True,
    )
    _summarize(report, out)


@commands.command()
def locate(
    metadata: Annotated[
        list[str], typer.Argument(metavar="METADATA...", help="Tables of geotagged photos.")
    ],
    out: Out,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that names each row's place.")
    ] = None,
    gazetteer: Gazetteer = None,
    overrides: Overrides = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    method: MethodName = None,
    retrain: Retrain = False,
    allow_loss: AllowLoss = False,
    dry_run: DryRun = False,
) -> None:
    """Locate places from photos' metadata alone, grouped by a column or by a gazetteer's names."""
    report = api.locate(
        None,
        metadata,
        out,
        by=by,
        gazetteer=gazetteer,
        overrides=overrides,
        config=layers(config, assignments),
        method=method,
        retrain=retrain,
        allow_loss=allow_loss,
        dry_run=dry_run,
        progress=True,
    )
    _summarize(report, out)


def _summarize(report: RunReport, out: str | Path) -> None:
    if report.snapshot is None:
        print("\n".join(report.notes or ["Nothing has changed."]))
        return
    counts, rejected = report.counts, report.rejected
    new = f", {counts['extracted']:,} newly extracted" if "extracted" in counts else ""
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.items())
    hidden = f", and {counts['hidden_pois']:,} hidden" if counts["hidden_pois"] else ""
    seconds = ", ".join(f"{stage} {time:.1f}" for stage, time in report.stage_seconds.items())
    say(
        f"\nSnapshot {report.snapshot} of {out}\n"
        f"  photos    {counts['photos']:,} ({counts['geotags']:,} geotagged{new})\n"
        f"  rejected  {reasons or 'none'}\n"
        f"  POIs      {counts['pois']:,}{hidden}, with {counts['in_pois']:,} photos\n"
        f"  changes   {counts['changes']:,}\n"
        f"  seconds   {seconds}\n"
    )


def _is_built_from(snapshot: Snapshot, city: Path) -> bool:
    sources = snapshot.stages["files"].facts["sources"] if "files" in snapshot.stages else {}
    return [Path(source).resolve() for source in sources] == [(city / "photos").resolve()]
