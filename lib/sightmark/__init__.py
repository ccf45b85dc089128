"""Sightmark turns photos and their geotags into a database of points of interest."""

from typing import TYPE_CHECKING, Any

from sightmark.errors import InputError, SightmarkError

if TYPE_CHECKING:
    from sightmark.api import Landmarks, locate, open, run

__all__ = ["InputError", "Landmarks", "SightmarkError", "locate", "open", "run"]


def __getattr__(name: str) -> Any:
    """On first use, so that `--help` and Spark's workers import only what they need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sightmark import api

    return getattr(api, name)
