"""Where downloads and built data sets are kept."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """`$SARJAX_CACHE`, or else `sarjax` in the user's cache folder. It is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "sarjax")
    return Path(os.environ.get("SARJAX_CACHE") or default).expanduser().absolute()
