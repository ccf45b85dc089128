"""Writes the report: a static site that opens from disk."""

import re
import shutil
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import jinja2
from anyascii import anyascii

from sightmark.database.snapshots import Snapshot
from sightmark.report import wording
from sightmark.report.cameras import Surroundings, distance_m, surroundings
from sightmark.report.folder import local_folder, rewriting
from sightmark.report.options import ReportOptions
from sightmark.report.pictures import PairDrawer, thumbnail_path, write_thumbnails
from sightmark.report.selection import Place, Row, Selection


def write_report(
    snapshot: Snapshot, folder: str | Path, options: ReportOptions | None = None
) -> Path:
    """Write the site into a new or empty folder, or over an earlier report. Returns its index."""
    options = options or ReportOptions()
    target = local_folder(folder)
    # The scratch files hold withheld photos' rows, so they stay out of the folder to be published.
    with (
        rewriting(target) as site,
        tempfile.TemporaryDirectory(prefix="sightmark-report-") as scratch,
        closing(Selection(snapshot, options, Path(scratch))) as selection,
        closing(PairDrawer(snapshot, selection.paired_hashes(), Path(scratch))) as drawer,
    ):
        _copy_assets(Path(__file__).parent / "assets", site / "assets")
        write_thumbnails(snapshot, selection.pictured_hashes(), site)
        pages = _Pages(site, snapshot, options, selection.totals())
        (site / "pois").mkdir()
        cards = [_write_poi(pages, place, drawer) for place in selection.places()]
        dots = [round(dot[axis], 5) for dot in selection.backdrop() for axis in ("lat", "lon")]
        pages.write("index.html", cards=cards, dots=dots)
        pages.write("changes.html", changes=selection.changes())
        pages.write(
            "run.html",
            roles=selection.roles(),
            rejects=_rejects(snapshot, selection),
            licences=selection.licences(),
            withheld=Counter() if options.include_hidden else _withheld(snapshot),
        )
    return target / "index.html"


def _copy_assets(source: Path, target: Path) -> None:
    """Not `copytree`: the modes of a read-only install would block the next rewrite."""
    target.mkdir()
    for entry in source.iterdir():
        copy = _copy_assets if entry.is_dir() else shutil.copyfile
        copy(entry, target / entry.name)


class _Pages:
    def __init__(self, site: Path, snapshot: Snapshot, options: ReportOptions, totals: Row) -> None:
        self._site = site
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("sightmark.report"),
            autoescape=True,
            auto_reload=False,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.policies["json.dumps_kwargs"] = {
            "separators": (",", ":"),
            "ensure_ascii": False,
        }
        origin = re.match(r"https?://[^/]+", options.tile_url)
        self._templates.globals.update(
            say=wording,
            thumbnail_path=thumbnail_path,
            distance_m=distance_m,
            snapshot=snapshot,
            options=options,
            totals=totals,
            tile_origin=origin[0].replace("{s}", "*") if origin else "",
        )

    def write(self, path: str, template: str | None = None, **values: Any) -> None:
        page = self._templates.get_template(template or path).render(**values)
        (self._site / path).write_text(page, encoding="utf-8")


def _write_poi(pages: _Pages, place: Place, drawer: PairDrawer) -> Row:
    around = surroundings(place)
    path = wording.page_path(place.poi["poi_id"])
    pages.write(path, "poi.html", place=place, around=around, drawing=drawer.draw(place.pair))
    return _card(place, around)


def _card(place: Place, around: Surroundings | None) -> Row:
    """What the first page knows of a POI."""
    poi, cover = place.poi, place.cover
    terms = [poi["name"], *(poi["aliases"] or []), poi["gazetteer_id"], poi["poi_id"]]
    text = "|".join(filter(None, terms))
    card = {
        "page": wording.page_path(poi["poi_id"]),
        "name": wording.poi_name(poi["name"], poi["poi_id"]),
        "terms": text if text.isascii() else f"{text}|{anyascii(text)}",
        "status": poi["status"],
        "photos": poi["n_photos"] or 0,
    }
    if around:
        card |= {"lat": round(poi["lat"], 6), "lon": round(poi["lon"], 6)}
    if around and poi["error_m"] is not None:
        card |= {"error": round(poi["error_m"], 1), "errorText": wording.length(poi["error_m"])}
    if cover:
        credit = " · ".join(filter(None, [cover["author"], cover["licence"]]))
        card |= {"cover": thumbnail_path(cover["content_hash"]), "credit": credit}
    elif around:
        card["sketch"] = around.sketch
    else:
        card["reason"] = wording.sentence(poi["reason"] or "")
    return card


def _rejects(snapshot: Snapshot, selection: Selection) -> list[Row]:
    """The run also counts what never became a row of `photos`, such as a bad metadata row."""
    rejects = {
        reason: {"reason": reason, "n": n, "examples": []}
        for reason, n in snapshot.report.rejected.items()
    }
    rejects |= {row["reason"]: row for row in selection.rejects()}
    return sorted(rejects.values(), key=lambda row: (-row["n"], row["reason"]))


def _withheld(snapshot: Snapshot) -> Counter[str]:
    batches = snapshot.batches("pois", columns=["hidden"])
    return Counter(why for batch in batches for why in batch["hidden"].drop_null().to_pylist())
