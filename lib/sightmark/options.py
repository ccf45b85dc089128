"""The base of every options record."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """Frozen, and refuses unknown keys. Each field's docstring is its entry in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)
