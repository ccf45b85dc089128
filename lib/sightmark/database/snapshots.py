"""A database: numbered, immutable snapshots, of which the highest is the current one."""

from contextlib import AbstractContextManager
from pathlib import Path

from sightmark import storage
from sightmark.database.layout import SNAPSHOTS, Layout
from sightmark.database.manifest import Manifest, Purge, RunReport, merge_purges
from sightmark.database.reader import Snapshot
from sightmark.errors import InputError
lazy from sightmark.database.retention import DatabaseOptions
lazy from sightmark.database.transaction import Transaction, begin

__all__ = ["Database", "Snapshot"]


class Database:
    """Reading takes no lock and writes nothing."""

    def __init__(self, uri: str | Path) -> None:
        self.root = storage.absolute(uri)
        self.layout = Layout(self.root)

    def latest(self) -> Snapshot | None:
        numbers = self._numbers()
        return self._open(self.layout.manifest(numbers[-1])) if numbers else None

    def snapshot(self, number: int | None = None) -> Snapshot:
        """The current snapshot, or a kept one."""
        numbers = self._numbers()
        if not numbers:
            raise self._no_snapshot()
        if number is not None and number not in numbers:
            raise InputError(
                f"{self.root} has no snapshot {number}. Choose one of those kept: "
                f"{', '.join(map(str, numbers))}."
            )
        return self._open(self.layout.manifest(number or numbers[-1]))

    def history(self) -> list[Snapshot]:
        """The kept snapshots, oldest first."""
        if not self._numbers():
            raise self._no_snapshot()
        return [self._open(manifest) for manifest in self.layout.manifests()]

    def purged(self) -> Purge:
        return merge_purges(self.layout.purges())

    def begin(
        self, options: DatabaseOptions | None = None, report: RunReport | None = None
    ) -> AbstractContextManager[Transaction]:
        """Becomes the one writer, of a new database if need be.

        Without `options` no snapshot expires. `report` is saved as it stands when the block
        ends, also after a failure.
        """
        return begin(self.layout, options, report or RunReport())

    def _numbers(self) -> list[int]:
        return self.layout.numbers(SNAPSHOTS) if self.layout.exists() else []

    def _open(self, manifest: Manifest) -> Snapshot:
        unapplied = self.layout.purges(after=manifest.purges)
        return Snapshot(self.root, manifest, merge_purges(unapplied) if unapplied else None)

    def _no_snapshot(self) -> InputError:
        return InputError(
            f"There is no finished Sightmark database at {self.root}. Check the path, or build "
            "one with `sightmark run` or `sightmark locate`."
        )
