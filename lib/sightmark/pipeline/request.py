"""What a user has asked for, opened and checked before Spark starts or anything is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sightmark.config import Settings
from sightmark.errors import InputError
from sightmark.sources.overrides import Override, read_overrides
from sightmark.stages import rankers
from sightmark.stages.ingest import context, files
from sightmark.stages.ingest.context import Given, Opened


@dataclass(frozen=True)
class Request:
    settings: Settings
    photos: files.Photos | None
    """None for `locate`."""
    metadata: Sequence[Opened]
    gazetteer: Opened | None
    by: str | None
    overrides: Mapping[str, Override]
    retrain: bool
    allow_loss: bool

    @property
    def command(self) -> str:
        return "locate" if self.photos is None else "run"


def open_request(
    settings: Settings,
    *,
    photos: Sequence[Given] | None = None,
    inventory: Given | None = None,
    metadata: Sequence[Given],
    gazetteer: Given | None,
    by: str | None = None,
    overrides: str | None,
    retrain: bool,
    allow_loss: bool,
) -> Request:
    if not (metadata if photos is None else photos):
        raise InputError(
            f"Name at least one source of {'metadata' if photos is None else 'photos'}."
        )
    if photos is None and (by is None) == (gazetteer is None):
        raise InputError("Give either --by COLUMN or --gazetteer FILE, to say what the places are.")
    rankers.needed(settings.locate, pixels=photos is not None)
    found = None if photos is None else files.find_photos(photos, inventory, settings.tables)
    tables = [*metadata, *(files.described(found) if found else [])]
    return Request(
        settings,
        found,
        context.open_metadata(tables, settings.tables, by, need_positions=found is None),
        None if gazetteer is None else context.open_gazetteer(gazetteer, settings.tables),
        by,
        read_overrides(overrides) if overrides else {},
        retrain,
        allow_loss,
    )
