"""Finds the files of a source: a folder, a glob or one file."""

import os
import stat
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pyarrow import fs

from sightmark import storage
from sightmark.errors import InputError
from sightmark.sources.photos import raw_locator
from sightmark.sources.tally import Tally

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".avif"}
    | {".heic", ".heif", ".hif", ".bmp", ".gif", ".pgm", ".ppm"}
)
SHARD_SUFFIXES = frozenset({".tar", ".parquet"})
_SIDECAR_SUFFIXES = frozenset({".json", ".xmp", ".aae", ".txt", ".ds_store", ".db", ".ini"})
_SYSTEM_FOLDERS = frozenset({"@eaDir", "__MACOSX", "$RECYCLE.BIN", "_temporary"})


class Entry(NamedTuple):
    """One listed file."""

    uri: str
    relative_path: str
    size: int
    stamp: str
    """Changes when the file does."""
    locator: str = ""


@dataclass(frozen=True)
class Source:
    root: str
    """The folder that relative paths start from."""
    pattern: tuple[str, ...] = ()
    """A glob's parts below the root."""
    file: str | None = None
    """The name, if the source is one file."""

    def relative(self, uri: str) -> str | None:
        """The path from the root, if the source takes in this URI."""
        root, uri = (text.replace("s3a://", "s3://", 1) for text in (self.root, uri))
        path = uri.removeprefix(root.rstrip("/") + "/")
        parts = path.split("/")
        if path == uri or any(map(_is_hidden, parts[:-1])):
            return None
        taken = path == self.file if self.file else _selects(self.pattern, parts, is_folder=False)
        return path if taken else None


def find_source(location: str | Path) -> Source:
    """What a path names. One that exists is never taken for a glob, whatever its brackets."""
    uri = storage.absolute(location)
    root, pattern = uri, list[str]()
    while (kind := _kind(root)) == fs.FileType.NotFound and "/" in root.split("://")[-1]:
        parent, _, name = root.rpartition("/")
        root, pattern = parent or "/", [name, *pattern]
    if kind == fs.FileType.File and not pattern:
        parent, _, name = uri.rpartition("/")
        return Source(parent or "/", file=name)
    source = Source(root, tuple(pattern))
    if kind != fs.FileType.Directory or (pattern and not set("*?[") & set(pattern[0])):
        raise InputError(f"{location} does not exist. Check the path, and that it is mounted.")
    if pattern and next(walk(source, Tally()), None) is None:
        raise InputError(f"No file matches {location}. Check the path and its letter case.")
    return source


def suffix(name: str) -> str:
    """The extension in lower case, with its dot."""
    _, dot, extension = name.rpartition("/")[2].rpartition(".")
    return f".{extension.lower()}" if dot else ""


def holds_photos(name: str, tally: Tally) -> bool:
    """Whether a file of this name is a photo or a shard. Counts those that a user might miss."""
    base = name.rpartition("/")[2]
    if base.startswith("._") or suffix(base) in _SIDECAR_SUFFIXES:
        return False
    if suffix(base) in PHOTO_SUFFIXES or suffix(base) in SHARD_SUFFIXES:
        return True
    tally.add("other_files", example=base)
    return False


def list_photos(
    source: Source, tally: Tally, skip: str | None = None, share: tuple[int, int] = (0, 1)
) -> Iterator[Entry]:
    """The source's photos and shards. A file named on its own needs no extension."""
    for entry in walk(source, tally, skip, share):
        if (source.file and "." not in source.file) or holds_photos(entry.relative_path, tally):
            yield entry


def walk(
    source: Source, tally: Tally, skip: str | None = None, share: tuple[int, int] = (0, 1)
) -> Iterator[Entry]:
    """The source's files, streamed, in no fixed order, without those in the folder `skip`.

    With a `share` of (i, n), only the i-th of n disjoint parts, split by top-level name.
    """

    def is_mine(name: str) -> bool:
        return zlib.crc32(os.fsencode(name)) % share[1] == share[0]

    def wanted(parts: Sequence[str], is_folder: bool) -> bool:
        if not is_mine(parts[0]) or not _selects(source.pattern, parts, is_folder):
            return False
        if is_folder and _is_hidden(parts[-1]):
            tally.add("hidden_folders", example=_printable(parts[-1]))
            return False
        return True

    if source.file:
        if is_mine(source.file):
            yield look_up(storage.join(source.root, source.file), source.file)
    elif "://" in source.root:
        yield from _walk_remote(source, wanted, tally, skip)
    else:
        barred = {os.path.realpath(skip)} if skip else set()
        yield from _walk_local(source.root, (), barred, wanted, tally)


def look_up(uri: str, relative_path: str) -> Entry:
    """The entry of one file. Its stamp is empty if the file cannot be reached."""
    try:
        if "://" not in uri:
            return _local_entry(uri, relative_path, Path(uri).stat())
        info = _info(uri)
        if info.is_file:
            return _remote_entry(uri, relative_path, info)
    except OSError:
        pass  # The empty stamp makes it a `read_error`.
    return Entry(_printable(uri), _printable(relative_path), 0, "")


def is_gone(uri: str) -> bool:
    """True only if storage answers that there is no such file."""
    try:
        return not _info(uri).is_file
    except OSError:
        return False


def _walk_local(
    folder: str,
    parts: tuple[str, ...],
    barred: set[str],
    wanted: Callable[[Sequence[str], bool], bool],
    tally: Tally,
) -> Iterator[Entry]:
    # Not pyarrow's listing, which is held whole, and fails whole on one bad name or link.
    real = os.path.realpath(folder)
    if real in barred:  # the database, or a link back to a folder above
        return
    try:
        with os.scandir(folder) as children:
            for child in children:
                below = (*parts, child.name)
                is_folder = os.path.isdir(child) if child.is_symlink() else child.is_dir()  # noqa: PTH112
                if not wanted(below, is_folder):
                    continue
                if is_folder:
                    yield from _walk_local(child.path, below, barred | {real}, wanted, tally)
                elif child.is_symlink() or child.is_file():
                    yield look_up(child.path, "/".join(below))
    except OSError as error:
        tally.add("unlisted_folders", example=f"{_printable(folder)}: {error.strerror}")


def _walk_remote(
    source: Source, wanted: Callable[[Sequence[str], bool], bool], tally: Tally, skip: str | None
) -> Iterator[Entry]:
    filesystem, root = storage.filesystem(source.root)
    database = Source(skip) if skip else None

    def entries(folder: str, recursive: bool) -> Iterator[Entry]:
        try:
            infos = filesystem.get_file_info(fs.FileSelector(folder, recursive=recursive))
        except OSError as error:
            tally.add("unlisted_folders", example=f"{folder}: {error}")
            return
        for info in infos:
            path = info.path.removeprefix(root).lstrip("/")
            uri = storage.join(source.root, path)
            if not info.is_file:
                if not recursive and wanted([path], True):
                    yield from entries(info.path, recursive=True)
            elif (
                wanted(path.split("/"), False)
                and source.relative(uri)
                and not (database and database.relative(uri))
            ):
                yield _remote_entry(uri, path, info)

    return entries(root, recursive=False)


def _local_entry(path: str, relative_path: str, status: os.stat_result) -> Entry:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{path} is not a regular file")
    uri = _printable(path)
    locator = "" if uri == path else raw_locator(path)
    stamp = f"{status.st_size}:{status.st_mtime_ns}"
    return Entry(uri, _printable(relative_path), status.st_size, stamp, locator)


def _remote_entry(uri: str, relative_path: str, info: fs.FileInfo) -> Entry:
    return Entry(uri, relative_path, info.size, f"{info.size}:{info.mtime_ns}")


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _selects(pattern: Sequence[str], parts: Sequence[str], is_folder: bool) -> bool:
    """Whether the path matches, lies in a folder that does, or is a folder that may hold one."""
    if not pattern or not parts:
        return not pattern or is_folder
    if pattern[0] == "**":
        return _selects(pattern[1:], parts, is_folder) or _selects(pattern, parts[1:], is_folder)
    return fnmatchcase(parts[0], pattern[0]) and _selects(pattern[1:], parts[1:], is_folder)


def _is_hidden(folder: str) -> bool:
    return folder.startswith(".") or folder in _SYSTEM_FOLDERS


def _info(uri: str) -> fs.FileInfo:
    filesystem, path = storage.filesystem(uri)
    return filesystem.get_file_info(path)


def _kind(uri: str) -> fs.FileType:
    try:
        return _info(uri).type
    except OSError as error:
        raise InputError(f"Cannot reach {uri}: {error}. Check its permissions.") from None
