"""Writing files that a killed process cannot leave half done."""

import csv
import json
import os
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

from data_builder.chips import DataError


@contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` only once it is whole. A link and permissions stay."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    # A file name that is not valid text is written escaped, so that it cannot stop a long run.
    text: Any = {} if "b" in mode else {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    try:
        with partial.open(mode, **text) as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_replaceable(path: Path, kind: str, is_same_kind: Callable[[], bool]) -> None:
    """Before any work: refuse a destination that cannot be written, or that holds something else."""
    if path.is_dir():
        raise DataError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_same_kind())):
        raise DataError(f"{path} exists and is not {kind}; it was left alone, so choose another name")
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise DataError(f"{path} cannot be written, because {parent} is not a folder that you can write to")


def arrays_in(path: Path) -> set[str]:
    """The names in a NumPy archive; none if it is no archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.removesuffix(".npy") for name in archive.namelist()}
    except (OSError, zipfile.BadZipFile):
        return set()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with replacing(path) as file:
        writer = csv.writer(file)
        for row in chain([header], rows):
            writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])


def as_text(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell != "" else cell
