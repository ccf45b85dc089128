"""Sightmark turns photos and their geotags into a database of points of interest."""

from sightmark.errors import InputError, SightmarkError
lazy from sightmark.api import Landmarks, locate, open, run

__all__ = ["InputError", "Landmarks", "SightmarkError", "locate", "open", "run"]
