"""Changing some cells of a label table. Every other row keeps its bytes, and every other cell its text."""

import csv
import hashlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from data_builder.cache import cache_dir
from data_builder.files import as_text
from data_builder.label_table import LabelTable, Row

Cells = Mapping[str, str]  # by our names for the columns


def locked(file: Path) -> FileLock:
    """To hold from reading a table to writing it, so that no two of our processes lose an edit."""
    return FileLock(cache_dir() / "locks" / hashlib.sha256(bytes(file.resolve())).hexdigest()[:24])


def edited(
    table: LabelTable, changes: Mapping[int, Sequence[Cells]], added: Sequence[Cells] = ()
) -> LabelTable:
    """The table after these edits, which is not written.

    `changes` gives, for the `line` of a row, the rows to put in its place: copies of it with these cells.
    """
    lines = io.StringIO(table.text, newline="").readlines()
    ending = "\r\n" if "\r" in table.text else "\n"
    if not lines[-1].endswith(("\r", "\n")):
        lines[-1] += ending
    header = list(table.header)
    every = [*added, *(cells for replacements in changes.values() for cells in replacements)]
    for column in dict.fromkeys(
        name for cells in every for name in cells if cells[name] and name not in header
    ):
        header.append(column)
        title = lines[table.header_line - 1].rstrip("\r\n")
        lines[table.header_line - 1] = f"{title}{table.delimiter}{column}{ending}"

    def written(cells: Cells, row: Row | None = None) -> str:
        old = [*(row.cells if row else ()), *[""] * len(header)]
        new = [
            as_text(cells[name]) if name in cells else cell for name, cell in zip(header, old, strict=False)
        ]
        csv.writer(text := io.StringIO(), delimiter=table.delimiter).writerow(new)
        return text.getvalue().removesuffix("\r\n") + ending

    for row in reversed(table.rows):
        if row.line in changes:
            lines[row.first_line - 1 : row.line] = [written(cells, row) for cells in changes[row.line]]
    return LabelTable.of(table.file, "".join([*lines, *map(written, added)]))
