"""Finding chips' files, and comparing names as people type them."""

import logging
import os
import re
import unicodedata
from pathlib import Path

from data_builder.chips import DataError

_CHIP = re.compile(r"\.(png|jpe?g|bmp|tiff?|npy|mat|ni?tf|sicd|\d{3})", re.IGNORECASE)
_STRAY = ("thumbs.db", "desktop.ini", "__macosx")
log = logging.getLogger("sarjax")


def files_under(folder: Path) -> list[Path]:
    """Every file below a folder that is not hidden, following links but never twice."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")

    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename} cannot be listed: {error.strerror}")

    files = []
    seen = set()
    for parent, folders, names in os.walk(folder.absolute(), onerror=refuse, followlinks=True):
        repeated = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        folders[:] = [] if repeated else sorted(filter(is_visible, folders))
        files += [Path(parent, name) for name in sorted(filter(is_visible, names)) if not repeated]
    return files


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _STRAY


def chip_files(folder: Path) -> list[Path]:
    """The files below a folder whose names end like a chip's. Others are counted aloud."""
    files = files_under(folder)
    chips = [path for path in files if _CHIP.fullmatch(path.suffix)]
    if not chips:
        raise DataError(f"{folder} holds no chip; docs/own-chips.md lists the formats")
    if others := [path for path in files if not _CHIP.fullmatch(path.suffix)]:
        log.warning("Passed over %d file(s) not named like chips, such as %s", len(others), others[0])
    return chips


def loosely(name: str) -> str:
    """The same for names that differ only in letter case, in how accents are composed, or in slashes."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")


def class_folders(root: Path) -> dict[Path, str]:
    """Each chip below `root`, with the name of the top-level folder that holds it."""
    files = chip_files(root)
    top = root.absolute()
    if loose := [path for path in files if path.parent == top]:
        raise DataError(f"{loose[0]} is in no class folder; {root} should hold one folder for each class")
    labels = {path: path.relative_to(top).parts[0] for path in files}
    folders = {entry.name for entry in top.iterdir() if entry.is_dir() and is_visible(entry.name)}
    if {"train", "test"} <= set(map(loosely, folders)):
        raise DataError(f"{root} holds train and test, which are not classes; give one of those folders")
    if empty := sorted(folders - set(labels.values())):
        raise DataError(f"the class folder {root / empty[0]} holds no chip")
    return labels


def index_classes(names: list[str]) -> tuple[tuple[str, ...], list[int]]:
    """The sorted classes, each in its first spelling, and each name's index among them."""
    spelling = {loosely(name): unicodedata.normalize("NFC", name) for name in reversed(names)}
    classes = tuple(sorted(spelling.values()))
    index = {loosely(name): i for i, name in enumerate(classes)}
    return classes, [index[loosely(name)] for name in names]
