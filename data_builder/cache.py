"""Where downloads, built data sets and work on pools are kept."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from data_builder.paths import log


def cache_dir() -> Path:
    """`$SARJAX_CACHE`, or else `sarjax` in the user's cache folder. It is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "sarjax")
    folder = Path(os.environ.get("SARJAX_CACHE") or default).expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds copies of chips
    except OSError:
        return _stand_in(folder)
    return folder if os.access(folder, os.W_OK) else _stand_in(folder)


@cache
def _stand_in(folder: Path) -> Path:
    """A folder for this process alone."""
    log.warning("The cache, %s, cannot be written, so nothing is kept; SARJAX_CACHE can name another", folder)
    temporary = tempfile.mkdtemp(prefix="sarjax-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)
