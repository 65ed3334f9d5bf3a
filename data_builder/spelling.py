"""Names that were not meant as classes: placeholders, and second spellings."""

import re
from collections.abc import Mapping
from typing import Any

from data_builder.chips import DataError
from data_builder.paths import loosely

_PLACEHOLDER = re.compile(
    r"[\s?._–—-]+|#?n/?a|n\.a\.?|<na>|nan|null|tbd|todo|unlabell?ed|#(?:ref!|value!|name\?)"
)
# These may be meant as classes, so they are kept, aloud.
_VAGUE = re.compile(r"unknown|unk|none|unsure|not sure|skip|x|.+\?")
# A separator that stands beside a letter: T-72 is T72, but 1-2 is not 12.
_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_.–-]+(?=[^\W_])|(?<=\d)[\s_.–-]+(?=[^\W\d_])")


def is_placeholder(label: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(loosely(label).strip()))


def is_vague(label: str) -> bool:
    return bool(_VAGUE.fullmatch(loosely(label).strip()))


def check_spellings(places: Mapping[Any, str]) -> None:
    """Refuse two classes that differ only in spaces, hyphens and the like. Each comes with where it is."""
    first: dict[str, Any] = {}
    for name in (name for name in places if isinstance(name, str)):
        other = first.setdefault(_SEPARATOR.sub("", loosely(name).strip()), name)
        if other != name:
            raise DataError(
                f"{other!r} ({places[other]}) and {name!r} ({places[name]}) look like one class; spell them "
                "alike, or give them names that differ more"
            )
