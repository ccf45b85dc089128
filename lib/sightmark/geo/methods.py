"""The names of the localization methods, and the close-up ranker that each needs."""

from typing import Literal

from sightmark.errors import InputError

Method = Literal[
    "sightmark",
    "simple-avg",
    "no-bulk",
    "txt-close",
    "txt-close-iter",
    "vis-close",
    "vis-close-iter",
    "density",
    "x-means",
]
Ranker = Literal["text", "visual"]


def ranker_of(method: Method, pixels: bool) -> Ranker | None:
    if method.startswith("vis-") and not pixels:
        raise InputError(
            f"The method {method} looks at the photos themselves, and there is only metadata. "
            f"Use {method.replace('vis-', 'txt-')} or density, or give the photos to `run`."
        )
    if method.startswith(("vis-", "density", "x-means")):
        return "visual" if pixels else "text"
    return "text" if method.startswith("txt-") else None
