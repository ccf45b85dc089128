"""The JSON report that every writing command leaves, whatever its end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sightmark import storage
from sightmark.database.layout import REPORTS, SNAPSHOTS, Layout, read_if_present
from sightmark.database.manifest import RunReport, from_json, now, to_json
from sightmark.errors import InputError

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


@contextmanager
def reporting_refusal(layout: Layout, command: str) -> Iterator[None]:
    """For the checks made before the lock is taken. Creates no database, and hides no run."""
    report = RunReport(command)
    try:
        yield
    except InputError as error:
        if layout.exists():
            report.status, report.finished, report.error = "refused", now(), str(error)
            save_report(layout, report, as_latest=_unfinished_report(layout) is None)
        raise


def _unfinished_report(layout: Layout) -> RunReport | None:
    uri = layout.uri(REPORTS, _LATEST)
    data = read_if_present(uri)
    report = from_json(RunReport, data, uri) if data else None
    return report if report and report.status == "running" else None


def close_abandoned_report(layout: Layout) -> None:
    """For a new writer: if the last one still claims to be running, it was killed."""
    if (report := _unfinished_report(layout)) is None:
        return
    report.status = "killed"
    for number in layout.numbers(SNAPSHOTS)[-1:]:
        if (committed := layout.manifest(number).report).started == report.started:
            report = committed
    save_report(layout, report)
