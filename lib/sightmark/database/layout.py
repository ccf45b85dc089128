"""Where a database keeps each thing under its root. docs/operations.md describes the format."""

import re
from dataclasses import dataclass

from sightmark import storage
from sightmark.database.manifest import FORMAT_VERSION, Manifest, Purge, from_json, to_json
from sightmark.errors import InputError

MARKER = "sightmark-database.json"
JOURNAL = "journal.json"
SPOOL = "incoming"  # the photos of a DataFrame, for the length of a run
SNAPSHOTS, PURGES, LEASES, BLOBS, REPORTS = "snapshots", "purges", "leases", "blobs", "reports"


@dataclass(frozen=True)
class _Marker:
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Layout:
    root: str

    def uri(self, *parts: str) -> str:
        return storage.join(self.root, *parts)

    def numbered(self, folder: str, number: int) -> str:
        return self.uri(folder, f"{number:08d}.json")

    def numbers(self, folder: str) -> list[int]:
        names = storage.list_names(self.uri(folder))
        return sorted(int(name[:-5]) for name in names if re.fullmatch(r"\d{8,}\.json", name))

    def exists(self) -> bool:
        """Whether there is a database; raises if something else is in its place."""
        try:
            system, path = storage.filesystem(self.root)
            is_file = system.get_file_info(path).is_file
            names = [] if is_file else storage.list_names(self.root)
            if MARKER in names:
                from_json(_Marker, storage.read_bytes(self.uri(MARKER)), self.root)
                return True
        except OSError as error:
            raise InputError(
                f"Cannot read {self.root}: {error}. Check the location and your access to it."
            ) from error
        ignored = (storage.TEMPORARY_PREFIX, "lost+found")
        if is_file or any(not name.startswith(ignored) for name in names):
            raise InputError(
                f"{self.root} is not empty and is not a Sightmark database. Name a database, or "
                "for a new one a new or empty folder."
            )
        return False

    def create(self) -> None:
        if not self.exists():
            storage.create_if_absent(self.uri(MARKER), to_json(_Marker()))

    def manifest(self, number: int) -> Manifest:
        uri = self.numbered(SNAPSHOTS, number)
        return from_json(Manifest, storage.read_bytes(uri), uri)

    def manifests(self) -> list[Manifest]:
        """Oldest first, less any that expires meanwhile."""
        uris = (self.numbered(SNAPSHOTS, number) for number in self.numbers(SNAPSHOTS))
        return [from_json(Manifest, data, uri) for uri in uris if (data := read_if_present(uri))]

    def journal(self) -> Manifest | None:
        """What unfinished runs have left for the coming snapshot."""
        data = read_if_present(self.uri(JOURNAL))
        if data is None:
            return None
        journal = from_json(Manifest, data, self.uri(JOURNAL))
        return journal if journal.number > max(self.numbers(SNAPSHOTS), default=0) else None

    def purges(self, after: int = 0) -> list[Purge]:
        uris = [self.numbered(PURGES, number) for number in self.numbers(PURGES) if number > after]
        return [from_json(Purge, storage.read_bytes(uri), uri) for uri in uris]


def read_if_present(uri: str) -> bytes | None:
    try:
        return storage.read_bytes(uri)
    except FileNotFoundError:
        return None
