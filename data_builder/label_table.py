"""`labels.csv`: a `path` and a `label` column, as a spreadsheet saves them."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from data_builder.chips import DataError
from data_builder.files import as_text, from_text, replacing
from data_builder.paths import loosely

COLUMNS = ("path", "label")


@dataclass(frozen=True)
class LabelTable:
    file: Path
    rows: Sequence[tuple[int, str, str]] = ()  # line, path and label, which is empty if none is typed yet
    header: Sequence[str] = COLUMNS
    delimiter: str = ","

    @classmethod
    def read(cls, file: Path) -> "LabelTable":
        try:
            text = file.read_text(encoding="utf-8-sig")
            for delimiter in ",;\t|":
                reader = csv.reader(
                    io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True
                )
                if header := _header(reader):
                    rows = [_row(file, reader.line_num, header, cells) for cells in reader]
                    return cls(file, [row for row in rows if row[1]], header, delimiter)
        except UnicodeDecodeError as error:
            raise DataError(f"{file} is not UTF-8 text; save it as 'CSV UTF-8'") from error
        except OSError as error:
            raise DataError(f"{file} cannot be read: {error.strerror}") from error
        except csv.Error as error:
            raise DataError(f"{file}, line {reader.line_num}, is not valid CSV: {error}") from error
        raise DataError(f"{file} has no header row with the columns path and label")

    def labels(self, root: Path, chips: Sequence[Path]) -> dict[Path, str]:
        """The label of each of the `chips` under `root` that has a row."""
        exact = {path.relative_to(root.absolute()).as_posix(): path for path in chips}
        exact |= {path.as_posix(): path for path in chips}
        loose = defaultdict(list)
        for name, path in exact.items():
            loose[loosely(name)].append(path)
        labels: dict[Path, str] = {}
        for line, name, label in self.rows:
            tidy = PurePosixPath(name.replace("\\", "/")).as_posix()
            found = [exact[tidy]] if tidy in exact else loose[loosely(tidy)]
            if len(found) != 1:
                if not label:
                    continue
                cause = f"could be {found[0]} or {found[1]}" if found else f"is not a chip in {root}"
                raise DataError(f"{self.file}, line {line}: {name} {cause}")
            earlier = labels.get(found[0])
            if label and earlier and loosely(label) != loosely(earlier):
                raise DataError(f"{self.file}, line {line}: {name} is both {earlier} and {label}")
            labels[found[0]] = earlier or label
        return labels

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
        with replacing(self.file.resolve(), "wb") as file:
            file.write(before + text.getvalue().encode())


def _header(reader: Iterable[list[str]]) -> list[str]:
    """The first row with both columns. Rows above it are titles."""
    try:
        rows = ([cell.strip().lower() for cell in cells] for cells in reader)
        return next((row for row in rows if all(row.count(name) == 1 for name in COLUMNS)), [])
    except csv.Error:  # quotes around another delimiter
        return []


def _row(file: Path, line: int, header: list[str], cells: list[str]) -> tuple[int, str, str]:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise DataError(f"{file}, line {line}, has more cells than the header; put such names in quotes")
    record = dict(zip(header, cells, strict=False))
    path, label = (from_text(record.get(name, "").replace("\0", "").strip()) for name in COLUMNS)
    if label and not path:
        raise DataError(f"{file}, line {line}, has the label {label} and no path")
    label = re.sub(r"^(-?\d+)[.,]00?$", r"\1", " ".join(label.split()))  # 3.0 is a spreadsheet's 3
    return line, path, "" if label == "-1" else label
