"""`labels.csv`: a column of paths and one of labels, as a spreadsheet saves them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from data_builder.chips import DataError
from data_builder.files import from_text
from data_builder.finder import Finder
from data_builder.paths import log, loosely, some
from data_builder.spelling import check_spellings, is_placeholder, is_vague

# Each column's usual headers, best first, with no spaces or punctuation.
HEADERS = {
    "path": "path filepath imagepath imgpath filename file fname imagename image img chip imageid name id",
    "label": "label labels class classname classlabel category target type classid",
    "group": "group groups",
    "junk": "junk",
}
DELIMITERS = ",;\t|"


NOT_JUNK = ("", "0", "0.0", "false", "no", "n")


class Row(NamedTuple):
    line: int  # its last, if a cell holds line breaks
    path: str
    label: str  # empty if none is typed yet
    group: str
    junk: bool  # whether the chip is to be left out altogether
    cells: Sequence[str]  # as they are in the file
    first_line: int


@dataclass(frozen=True)
class LabelTable:
    file: Path
    rows: Sequence[Row] = ()
    header: Sequence[str] = ("path", "label")  # with our names for the columns that we know
    delimiter: str = ","
    header_line: int = 1
    text: str = ""  # all of it, with any byte-order mark

    @classmethod
    def read(cls, file: Path) -> "LabelTable":
        try:
            text = file.read_bytes().decode()
            if "\0" in text[:100]:  # UTF-16 with no byte-order mark
                raise UnicodeError
        except UnicodeError as error:
            raise DataError(f"{file} is not UTF-8 text; save it as 'CSV UTF-8'") from error
        except OSError as error:
            raise DataError(f"{file} cannot be read: {error.strerror}") from error
        return cls.of(file, text)

    @classmethod
    def read_or_new(cls, file: Path) -> "LabelTable":
        return cls.read(file) if file.exists() and file.stat().st_size else cls.of(file, "path,label\n")

    @classmethod
    def of(cls, file: Path, text: str) -> "LabelTable":
        """The table that this file would be, if it held this text."""
        try:
            for delimiter in DELIMITERS:
                lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
                reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
                if header := _header(reader):
                    header_line = last = reader.line_num
                    rows = []
                    for cells in reader:
                        rows.append(_row(file, last + 1, reader.line_num, header, cells))
                        last = reader.line_num
                    return cls(file, [row for row in rows if row.path], header, delimiter, header_line, text)
        except csv.Error as error:
            raise DataError(f"{file}, line {reader.line_num}, is not valid CSV: {error}") from error
        raise DataError(f"{file} has no header row with one column path and one column label")

    def match(self, root: Path, chips: Sequence[Path], partial: bool = False) -> dict[Path, Row]:
        """The row of each of the `chips` under `root` that has one.

        If the chips are a `partial` listing of the folder, rows for its other files are passed over.
        """
        return self.merged(self.rows_and_chips(Finder(root, chips, self.file.parent), partial))

    def rows_and_chips(self, finder: Finder, partial: bool) -> Iterator[tuple[Row, list[Path]]]:
        """Each row that names a chip, or all the chips of a stack."""
        for row in self._checked_rows():
            found = finder.find(row.path)
            if not row.label and len(found) != 1 and not (row.junk and found):
                continue
            if not found and partial and finder.exists(row.path):
                continue
            if len(found) > 1 and not finder.is_one_stack(found):
                raise DataError(f"{self.file}, line {row.line}: {row.path} could be {found[0]} or {found[1]}")
            if not found:
                raise DataError(f"{self.file}, line {row.line}: {row.path} is not a chip in {finder.root}")
            yield row, found

    def merged(self, named: Iterable[tuple[Row, list[Path]]]) -> dict[Path, Row]:
        """One row for each chip, however many name it."""
        matched: dict[Path, Row] = {}
        for row, chips in named:
            for chip in chips:
                matched[chip] = self._merged(matched.get(chip), row)
        return matched

    def _checked_rows(self) -> list[Row]:
        """With no label where a placeholder stands."""
        for is_odd, outcome in (
            (is_placeholder, "no label"),
            (is_vague, "a class; empty the cell for no label"),
        ):
            if odd := [row for row in self.rows if is_odd(row.label)]:
                lines = some([f"{row.line} ({row.label})" for row in odd], ", ")
                log.warning("%s, line(s) %s: taken for %s", self.file, lines, outcome)
        rows = [row._replace(label="") if is_placeholder(row.label) else row for row in self.rows]
        first = {loosely(row.label): row for row in reversed(rows) if row.label}
        check_spellings({row.label: f"{self.file}, line {row.line}" for row in reversed(first.values())})
        return rows

    def _merged(self, earlier: Row | None, row: Row) -> Row:
        if earlier is None:
            return row
        for one, other in ((earlier.label, row.label), (earlier.group, row.group)):
            if one and other and loosely(one) != loosely(other):
                raise DataError(f"{self.file}, line {row.line}: {row.path} is both {one} and {other}")
        kept = earlier if earlier.label else row
        return kept._replace(group=earlier.group or row.group, junk=earlier.junk or row.junk)


def _header(reader: Iterable[list[str]]) -> list[str]:
    """The first row with a path and a label, under our names for them. Rows above it are titles."""
    try:
        for cells in reader:
            names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            header = [""] * len(names)
            for column, usual in HEADERS.items():
                name = next((name for name in usual.split() if name in names), None)
                if name and names.count(name) == 1:
                    header[names.index(name)] = column
            if {"path", "label"} <= set(header):
                return header
    except csv.Error:  # quotes around another delimiter
        pass
    return []


def _row(file: Path, first_line: int, line: int, header: list[str], cells: list[str]) -> Row:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise DataError(f"{file}, line {line}, has more cells than the header; put such names in quotes")
    record = dict(zip(header, cells, strict=False))
    path, label, group, junk = (from_text(record.get(name, "").replace("\0", "").strip()) for name in HEADERS)
    if label and not path:
        raise DataError(f"{file}, line {line}, has the label {label} and no path")
    return Row(line, path, tidy_label(label), group, junk.lower() not in NOT_JUNK, cells, first_line)


def tidy_label(cell: str) -> str:
    label = re.sub(r"^(-?\d+)[.,]00?$", r"\1", " ".join(cell.split()))  # 3.0 is a spreadsheet's 3
    return "" if label == "-1" else label
