"""Finding chips' files, and comparing names as people type them."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from data_builder.chips import DataError
from data_builder.files import arrays_in

PICTURES = (".png", ".jpg", ".jpeg", ".bmp")  # which hold one chip each
ENVI = (".img", ".dat", ".bin", ".bsq", ".bil", ".bip")  # raw pixels, described by a .hdr file
NAMED = 10  # files that one message names
_CHIP = re.compile(r"\.(png|jpe?g|bmp|tiff?|np[yz]|mat|h5|hdf5?|ni?tf|sicd|\d{3})", re.IGNORECASE)
_SIDECARS = (".hdr", ".aux.xml", ".msk", ".ovr", ".tfw")
_STRAY = ("thumbs.db", "desktop.ini", "__macosx")
_IN_STACK = re.compile(r"(.+)\[(\d+)\]")
log = logging.getLogger("sarjax")


def files_under(folder: Path, as_given: bool = False) -> list[Path]:
    """Every file below a folder that is not hidden, following links but never twice.

    The paths are absolute, or else start with the folder `as_given`.
    """
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")

    def refuse(error: OSError) -> None:
        raise DataError(f"{error.filename} cannot be listed: {error.strerror}")

    files = []
    seen = set()
    for parent, folders, names in os.walk(
        folder if as_given else folder.absolute(), onerror=refuse, followlinks=True
    ):
        repeated = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        folders[:] = [] if repeated else sorted(filter(is_visible, folders))
        files += [Path(parent, name) for name in sorted(filter(is_visible, names)) if not repeated]
    return files


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _STRAY


def chip_files(folder: Path, include: Sequence[str] = (), as_given: bool = False) -> list[Path]:
    """The files below a folder that are named like chips and match any of the `include` patterns.

    Files that are not named like chips are counted aloud.
    """
    files = files_under(folder, as_given)
    chips = []
    others = []
    for path in files:
        if _is_chip(path):
            chips.append(path)
        elif not path.name.lower().endswith(_SIDECARS):
            others.append(path)
    if not chips:
        raise DataError(f"{folder} holds no chip: {found_instead(files)}. docs/files.md lists the formats")
    if others:
        log.warning("Passed over %d file(s) not named like chips, such as %s", len(others), others[0])
    if not include:
        return chips
    top = folder if as_given else folder.absolute()
    included = [path for path in chips if _matches(path.relative_to(top).as_posix(), include)]
    if not included:
        example = chips[0].relative_to(top).as_posix()
        raise DataError(f"--include={include[0]} matches no chip in {folder}, which has such as {example}")
    return included


def _is_chip(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in ENVI:
        return envi_header(path) is not None
    if suffix == ".npz":  # but not our own features or models
        return not arrays_in(path) & {"format_version", "sarjax_model"}
    return bool(_CHIP.fullmatch(suffix))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    """A pattern may match from any folder down, and a folder's name matches all that it holds."""
    forms = (form.format(loosely(pattern).strip("/")) for pattern in patterns for form in ("*/{}", "*/{}/*"))
    return any(fnmatchcase(f"/{loosely(name)}", form) for form in forms)


def envi_header(path: Path) -> Path | None:
    names = (f"{stem}.{suffix}" for stem in (path.name, path.stem) for suffix in ("hdr", "HDR"))
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def found_instead(files: Sequence[Path]) -> str:
    """What a folder with no chip does hold."""
    if not files:
        return "it has no files"
    kinds = Counter(path.suffix.lower() or "with no suffix" for path in files).most_common(NAMED)
    return f"its files are {', '.join(f'{count} {kind}' for kind, count in kinds)}, such as {files[0]}"


def in_stack(file: Path, index: int) -> Path:
    """The name of one chip of a stack, such as `chips.npy[7]`."""
    return file.with_name(f"{file.name}[{index}]")


def stack_and_index(name: Path) -> tuple[Path, int | None]:
    """The inverse of `in_stack`. A whole file has no index."""
    match = _IN_STACK.fullmatch(name.name)
    return (name.with_name(match[1]), int(match[2])) if match else (name, None)


def loosely(name: str) -> str:
    """The same for names that differ only in letter case, in how accents are composed, or in slashes."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")


def some(items: Sequence[object], separator: str = "\n  ") -> str:
    """The first few, for a message."""
    more = [f"and {len(items) - NAMED} more"] * (len(items) > NAMED)
    return separator.join([*map(str, items[:NAMED]), *more])
