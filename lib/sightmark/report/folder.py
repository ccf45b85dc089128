"""Replaces the report in a folder, and nothing else that the folder holds."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sightmark import storage
from sightmark.errors import InputError

_MARKER = ".sightmark-report"
_DRAFT = ".sightmark-draft"


def local_folder(location: str | Path) -> Path:
    uri = storage.absolute(location)
    if not storage.is_local(uri):
        raise InputError(
            f"A report is written to a local folder, not to {uri}. Write it here, then upload it."
        )
    return Path(uri)


@contextmanager
def rewriting(folder: Path) -> Iterator[Path]:
    """Yield an empty draft folder, whose entries then replace those of the same name in `folder`.

    Subfolders are replaced whole, so no page or thumbnail of an earlier report survives. If the
    block fails, the earlier report stays.
    """
    draft = _claim(folder)
    try:
        new, old = draft / "new", draft / "old"
        yield new
        for entry in sorted(new.iterdir()):
            target = folder / entry.name
            if target.exists():
                target.rename(old / entry.name)
            entry.rename(target)
    finally:
        shutil.rmtree(draft)


def _claim(folder: Path) -> Path:
    draft = folder / _DRAFT
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / _MARKER).exists() and any(folder.iterdir()):
            raise InputError(f"{folder} holds files and is not a report. Choose a new folder.")
        (folder / _MARKER).write_text("`sightmark report` may rewrite this folder.\n")
        if draft.exists():  # left by a killed run
            shutil.rmtree(draft)
        for part in ("new", "old"):
            (draft / part).mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {folder}: {error.strerror}. Choose another folder."
        ) from error
    return draft
