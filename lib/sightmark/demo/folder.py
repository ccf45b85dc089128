"""Writing a synthetic city to a local folder."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import loky

from sightmark.demo.city import City, CityOptions, Photo, plan_city
from sightmark.demo.render import render
from sightmark.demo.truth import write_tables
from sightmark.errors import InputError

PHOTO_FOLDER = "photos"

_PHOTOS_A_TASK = 16

type Progress = Callable[[int, int], None]  # photos written so far, and in all


def write_city(
    folder: str | Path,
    options: CityOptions,
    workers: int | None = None,
    progress: Progress | None = None,
) -> City:
    """Write `photos/` and the five tables into a new or empty folder."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Name a new or empty folder for the synthetic city.")
    city = plan_city(options)
    write_photos(folder, city.photos, workers, progress)
    write_tables(folder, city, city.photos)
    return city


def ensure_city(folder: Path, options: CityOptions, progress: Progress | None = None) -> None:
    """As `write_city`, but leaves a folder that already holds this very city as it is."""
    marker, wanted = folder / "city.json", options.model_dump_json(indent=1)
    if not (marker.is_file() and marker.read_bytes() == wanted.encode()):
        write_city(folder, options, progress=progress)
        marker.write_text(wanted)


def write_photos(
    folder: Path,
    photos: Sequence[Photo],
    workers: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Render some photos into the folder's `photos/`, by default in a process a core."""
    target = folder.absolute() / PHOTO_FOLDER
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create {target}: {error.strerror}. Name another folder."
        ) from error
    # One landmark after another, so that each worker paints its textures once.
    ordered = sorted(photos, key=lambda p: p.landmark.name.english if p.landmark else "")
    tasks = [ordered[i : i + _PHOTOS_A_TASK] for i in range(0, len(ordered), _PHOTOS_A_TASK)]
    # Unlike the standard pool, loky neither forks our threads nor runs the caller's script again.
    with loky.ProcessPoolExecutor(
        max(1, min(workers or loky.cpu_count(), len(tasks))), initializer=_use_one_thread
    ) as pool:
        done = 0
        for written in pool.map(_write_files, [target] * len(tasks), tasks):
            done += written
            if progress:
                progress(done, len(photos))


def _use_one_thread() -> None:
    cv2.setNumThreads(1)


def _write_files(target: Path, photos: Sequence[Photo]) -> int:
    for photo in photos:
        (target / photo.file_name).write_bytes(render(photo.shot))
    return len(photos)
