"""Counts of what reading met, and their wording for the user."""

from collections import Counter
from dataclasses import dataclass, field

_NOTES = {
    "bad_rows": "Rows that could not be read, and were left out",
    "summary_rows": "Rows of totals, units or repeated column names, left out",
    "bad_text": "Rows with bytes that are not UTF-8",
    "bad_positions": "Positions that are unreadable or out of range, and were not used",
    "bad_dates": "Dates that are unreadable, and were not used",
    "bad_focal_lengths": "Focal lengths that are unreadable, and were not used",
    "bad_exif": "Photos with a broken EXIF or XMP field, which was not used",
    "bad_sidecars": "Photos in shards whose sidecar is broken",
    "videos": "Rows that describe videos, left out",
    "nameless_places": "Gazetteer rows without a name, left out",
    "repeated_rows": "Rows that repeat a photo or a place; the most complete one is used",
    "unmatched_rows": "Metadata rows that match no photo",
    "ambiguous_rows": "Metadata rows that could belong to several photos, and were not used",
    "other_files": "Files that are not photos, left out",
    "hidden_folders": "Hidden folders, left out",
    "unlisted_folders": "Folders that could not be listed; their known photos are kept",
    "kept_files": "Files that could not be read this time; they are kept as last read",
}


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    """The message of an `InputError` met on an executor."""

    def add(self, kind: str, count: int = 1, example: object = None) -> None:
        if count:
            self.counts[kind] += count
            if example is not None:
                # The least, so that the order of reading does not show.
                shown = str(example)[:120]
                self.examples[kind] = min(shown, self.examples.get(kind, shown))

    def merge(self, other: Tally) -> None:
        for kind, count in other.counts.items():
            self.add(kind, count, other.examples.get(kind))
        self.error = min(filter(None, (self.error, other.error)), default=None)

    def notes(self) -> list[str]:
        return [
            f"{wording}: {self.counts[kind]:,}"
            + (f", such as {self.examples[kind]!r}." if kind in self.examples else ".")
            for kind, wording in _NOTES.items()
            if self.counts[kind]
        ]
