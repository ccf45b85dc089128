"""The JSON report that every writing command leaves, whatever its end."""

import logging

from sightmark import storage
from sightmark.database.layout import REPORTS, SNAPSHOTS, Layout, read_if_present
from sightmark.database.manifest import RunReport, from_json, to_json

log = logging.getLogger(__name__)
_LATEST = "latest.json"


def save_report(layout: Layout, report: RunReport, as_latest: bool = True) -> None:
    """Only warns if it cannot: that must neither hide the run's own error nor undo its success."""
    dated = f"{report.started:%Y%m%dT%H%M%S.%f}Z-{report.command}.json"
    names = ([] if report.status == "running" else [dated]) + ([_LATEST] if as_latest else [])
    try:
        for name in names:
            storage.write_bytes(layout.uri(REPORTS, name), to_json(report))
    except OSError as error:
        log.warning("Could not write the run's report: %s", error)


def close_abandoned_report(layout: Layout) -> None:
    """For a new writer: if the last one still claims to be running, it was killed."""
    uri = layout.uri(REPORTS, _LATEST)
    data = read_if_present(uri)
    if data is None or (report := from_json(RunReport, data, uri)).status != "running":
        return
    report.status = "killed"
    for number in layout.numbers(SNAPSHOTS)[-1:]:
        if (committed := layout.manifest(number).report).started == report.started:
            report = committed
    save_report(layout, report)
