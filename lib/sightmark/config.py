"""All settings: the options of each part, read from TOML and checked."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from sightmark import storage
from sightmark.database.retention import DatabaseOptions
from sightmark.engine.jars import JarOptions
from sightmark.engine.session import SparkOptions
from sightmark.errors import InputError
from sightmark.geo.options import LocateOptions
from sightmark.options import Options
from sightmark.report.options import ReportOptions
from sightmark.sources.columns import TableOptions
from sightmark.sources.images import ImageOptions
from sightmark.stages.identity.settling import IdentityOptions
from sightmark.vision import options as vision

Config = str | Path | Mapping[str, Any] | None

FAST = {"features": {"side_px": 640, "max_features": 1500}}


class RefreshOptions(Options):
    max_loss: float = Field(default=0.1, ge=0, le=1)
    """The share of its photos or geotags that a source may lose without `--allow-loss`."""
    auto_retrain_photos: int = Field(default=2000, ge=0)
    """A collection up to this size renews an outgrown model unasked."""
    wave_photos: int = Field(default=2000, ge=1)
    """Extraction saves its work after this many photos a core, so a killed run loses no more."""


class Settings(Options):
    images: ImageOptions = ImageOptions()
    tables: TableOptions = TableOptions()
    features: vision.FeatureOptions = vision.FeatureOptions()
    deep: vision.DeepOptions = vision.DeepOptions()
    vocabulary: vision.VocabularyOptions = vision.VocabularyOptions()
    blocks: vision.BlockOptions = vision.BlockOptions()
    search: vision.SearchOptions = vision.SearchOptions()
    clusters: vision.ClusterOptions = vision.ClusterOptions()
    locate: LocateOptions = LocateOptions()
    identity: IdentityOptions = IdentityOptions()
    refresh: RefreshOptions = RefreshOptions()
    database: DatabaseOptions = DatabaseOptions()
    report: ReportOptions = ReportOptions()
    spark: SparkOptions = SparkOptions()
    jars: JarOptions = JarOptions()


def load_settings(*layers: Config) -> Settings:
    """Each layer, a TOML file or nested mappings, overrides those before it."""
    values: dict[str, Any] = {}
    for layer in filter(None, layers):
        values = _merged(values, layer if isinstance(layer, Mapping) else _read(layer))
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] != "extra_forbidden":
            raise InputError(f"Setting {name} = {first['input']!r}: {first['msg']}.") from None
        if isinstance(first["input"], Mapping) and first["input"]:
            name += f".{next(iter(first['input']))}"
        close = difflib.get_close_matches(name, described_settings(), n=1, cutoff=0.5)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise InputError(f"Unknown setting {name}. {hint}`sightmark settings` lists all.") from None


def assignment(text: str) -> dict[str, Any]:
    """`section.name=value`, as nested mappings. The value is TOML, or else plain text."""
    name, equals, written = text.partition("=")
    if not equals:
        raise InputError(f"--set {text}: write it as section.name=value.")
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        value = written
    for key in reversed(name.strip().split(".")):
        value = {key: value}
    return value


def described_settings(
    options: Options | None = None, prefix: str = ""
) -> dict[str, tuple[Any, str]]:
    """Each setting's dotted name, default and description."""
    options = options or Settings()
    described: dict[str, tuple[Any, str]] = {}
    for name, field in type(options).model_fields.items():
        value = getattr(options, name)
        if isinstance(value, Options):
            described |= described_settings(value, f"{prefix}{name}.")
        else:
            described[prefix + name] = (value, " ".join((field.description or "").split()))
    return described


def _read(location: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(storage.read_bytes(storage.absolute(location)).decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {location} as UTF-8 TOML: {error}") from None


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both else value
    return merged
