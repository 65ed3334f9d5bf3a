"""`labels.csv`: a column of paths and one of labels, as a spreadsheet saves them."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from data_builder.chips import DataError
from data_builder.files import as_text, from_text, replacing
from data_builder.paths import log, loosely, some, stack_and_index
from data_builder.spelling import check_spellings, is_placeholder, is_vague

# Each column's usual headers, best first, with no spaces or punctuation.
HEADERS = {
    "path": "path filepath imagepath imgpath filename file fname imagename image img chip imageid name id",
    "label": "label labels class classname classlabel category target type classid",
    "group": "group groups",
}
DELIMITERS = ",;\t|"


class Row(NamedTuple):
    line: int
    path: str
    label: str  # empty if none is typed yet
    group: str


@dataclass(frozen=True)
class LabelTable:
    file: Path
    rows: Sequence[Row] = ()
    header: Sequence[str] = ("path", "label")  # with our names for the columns that we know
    delimiter: str = ","

    @classmethod
    def read(cls, file: Path) -> "LabelTable":
        try:
            text = file.read_text(encoding="utf-8-sig")
            if "\0" in text[:100]:  # UTF-16 with no byte-order mark
                raise UnicodeError
            for delimiter in DELIMITERS:
                reader = csv.reader(
                    io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
                )
                if header := _header(reader):
                    rows = [_row(file, reader.line_num, header, cells) for cells in reader]
                    return cls(file, [row for row in rows if row.path], header, delimiter)
        except UnicodeError as error:
            raise DataError(f"{file} is not UTF-8 text; save it as 'CSV UTF-8'") from error
        except OSError as error:
            raise DataError(f"{file} cannot be read: {error.strerror}") from error
        except csv.Error as error:
            raise DataError(f"{file}, line {reader.line_num}, is not valid CSV: {error}") from error
        raise DataError(f"{file} has no header row with one column path and one column label")

    def match(self, root: Path, chips: Sequence[Path], partial: bool = False) -> dict[Path, Row]:
        """The row of each of the `chips` under `root` that has one.

        If the chips are a `partial` listing of the folder, rows for its other files are passed over.
        """
        rows = self._checked_rows()
        finder = _Finder(root, chips, self.file.parent)
        matched: dict[Path, Row] = {}
        for row in rows:
            found = finder.find(row.path)
            if not row.label and len(found) != 1:
                continue
            if not found and partial and finder.exists(row.path):
                continue
            if len(found) > 1 and not finder.is_one_stack(found):
                raise DataError(f"{self.file}, line {row.line}: {row.path} could be {found[0]} or {found[1]}")
            if not found:
                raise DataError(f"{self.file}, line {row.line}: {row.path} is not a chip in {root}")
            for chip in found:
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
        return (earlier if earlier.label else row)._replace(group=earlier.group or row.group)

    def append(self, names: Sequence[str]) -> None:
        """Add rows with no label. Every byte of an existing file stays as it is."""
        before = self.file.read_bytes() if self.file.exists() else b""
        text = io.StringIO()
        writer = csv.writer(
            text, delimiter=self.delimiter, lineterminator="\r\n" if b"\r" in before else "\n"
        )
        if not before.endswith((b"\n", b"\r")):
            writer.writerow([] if before else self.header)
        writer.writerows([as_text(name) * (column == "path") for column in self.header] for name in names)
        with replacing(self.file, "wb") as file:
            file.write(before + text.getvalue().encode())


class _Finder:
    """Finds the chips that a typed name may mean."""

    def __init__(self, root: Path, chips: Sequence[Path], table_folder: Path) -> None:
        self._folders = [root, Path(), table_folder]  # that a relative path may start from, best first
        self._exact: dict[str, list[Path]] = defaultdict(list)
        self._loose: dict[str, list[Path]] = defaultdict(list)
        self._bare: dict[str, list[Path]] = defaultdict(list)
        top = root.absolute()
        tops = {_tidy(top), _tidy(root.resolve())}
        for chip in chips:
            file, _ = stack_and_index(chip)
            for name in {
                f"{each}/{path.relative_to(top).as_posix()}" for each in tops for path in (chip, file)
            }:
                self._exact[name].append(chip)
                self._loose[loosely(name)].append(chip)
            for name in {chip.name, file.name, file.stem}:
                self._bare[loosely(name)].append(chip)

    def _places(self, name: str) -> list[str]:
        return [_tidy(folder / PurePosixPath(name.replace("\\", "/"))) for folder in self._folders]

    def find(self, name: str) -> list[Path]:
        for place in self._places(name):
            if found := self._exact.get(place) or self._loose.get(loosely(place)):
                return list(dict.fromkeys(found))
        return self._bare.get(loosely(name), [])

    def exists(self, name: str) -> bool:
        """Whether it names a file, though not one of the chips. A bare name could be of any folder."""
        files = (stack_and_index(Path(place))[0] for place in self._places(name))
        return "/" not in loosely(name) or any(file.is_file() for file in files)

    @staticmethod
    def is_one_stack(chips: Sequence[Path]) -> bool:
        return len({stack_and_index(chip)[0] for chip in chips}) == 1


def _tidy(path: Path) -> str:
    """Absolute, with no `..` in it."""
    return Path(os.path.normpath(path.absolute())).as_posix().rstrip("/")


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


def _row(file: Path, line: int, header: list[str], cells: list[str]) -> Row:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise DataError(f"{file}, line {line}, has more cells than the header; put such names in quotes")
    record = dict(zip(header, cells, strict=False))
    path, label, group = (from_text(record.get(name, "").replace("\0", "").strip()) for name in HEADERS)
    if label and not path:
        raise DataError(f"{file}, line {line}, has the label {label} and no path")
    label = re.sub(r"^(-?\d+)[.,]00?$", r"\1", " ".join(label.split()))  # 3.0 is a spreadsheet's 3
    return Row(line, path, "" if label == "-1" else label, group)
