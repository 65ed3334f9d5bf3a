"""The label table during a sitting. The file is the truth: each change reads it and writes it."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from data_builder import table_edits
from data_builder.chips import DataError
from data_builder.files import write_text
from data_builder.finder import Finder
from data_builder.folders import Entry
from data_builder.label_table import LabelTable, Row, tidy_label
from data_builder.paths import loosely
from data_builder.spelling import is_placeholder
from data_builder.table_edits import Cells

SAVING = 0.1  # seconds for which a file that has changed must stay the same


class Mark(NamedTuple):
    """What the table says of a chip."""

    label: str = ""
    junk: bool = False


class Change(NamedTuple):
    before: Mapping[Path, Mark | None]  # None for a chip that had no row
    after: Mapping[Path, Mark]
    text_before: int  # a hash of the whole file


def _mark_in(rows: Mapping[Path, Row], chip: Path) -> Mark | None:
    return Mark(row.label, row.junk) if (row := rows.get(chip)) else None


class Ledger:
    """The marks of a folder's chips. It is for one thread at a time."""

    def __init__(self, file: Path, root: Path, chips: Sequence[Entry], partial: bool) -> None:
        self.file = file
        self.rows: dict[Path, Row] = {}
        self.version = 0  # grows whenever the table changes
        self.notice = ""  # of what was done unasked
        self._names = {chip.path: chip.name for chip in chips}
        self._finder = Finder(root, list(self._names), file.parent)
        self._partial = partial
        self._lock = table_edits.locked(file)
        self._changes: list[Change] = []
        self._known_bytes = self._stored()
        self._adopt(LabelTable.read_or_new(file))

    def mark_of(self, chip: Path) -> Mark:
        return _mark_in(self.rows, chip) or Mark()

    @property
    def classes(self) -> list[str]:
        """In the table's order and first spelling, so that a new class leaves the others their places."""
        first: dict[str, str] = {}
        for row in self.rows.values():
            if row.label and not row.junk:
                first.setdefault(loosely(row.label), row.label)
        return list(first.values())

    @property
    def can_undo(self) -> bool:
        return bool(self._changes)

    def class_named(self, typed: str) -> str:
        """The class that someone means by this, in the table's spelling if it has one."""
        name = tidy_label(typed.replace("\0", ""))
        if not name or is_placeholder(name):
            raise DataError(f"{typed!r} would be read as no label; choose another name")
        return next((known for known in self.classes if loosely(known) == loosely(name)), name)

    def refresh(self) -> None:
        """Take up edits from outside. A spreadsheet that saved over our latest changes does not undo them."""
        with self._lock:
            earlier = self._known_bytes
            while (stored := self._stored()) != earlier:  # an editor may be half way through saving it
                earlier = stored
                time.sleep(SAVING)
            if stored == self._known_bytes:
                return
            table = LabelTable.read_or_new(self.file)
            known = self.rows
            self._adopt(table)
            self._known_bytes = stored
            if stored and (lost := self._saved_over(known)):
                self._write(lost)
                self.notice = (
                    f"{self.file.name} was saved without the last {len(lost)} label(s); they are back in it."
                )

    def change(self, marks_for: Callable[[], Mapping[Path, Mark]]) -> None:
        """Write the marks that this gives, once it has seen the table as it now is."""
        with self._lock:
            self.refresh()
            after = {chip: mark for chip, mark in marks_for().items() if mark != self.mark_of(chip)}
            change = Change(
                {chip: _mark_in(self.rows, chip) for chip in after}, after, hash(self._table.text)
            )
            if after:
                self._write(after)
                self._changes.append(change)

    def undo(self) -> list[Path]:
        """Take back the latest change, but for cells that have been edited since. Returns its chips."""
        with self._lock:
            self.refresh()
            if not self._changes:
                return []
            before, after, _ = self._changes[-1]
            self._write({chip: before[chip] or Mark() for chip in after if self.mark_of(chip) == after[chip]})
            return list(self._changes.pop().after)

    def _stored(self) -> bytes:
        return self.file.read_bytes() if self.file.is_file() else b""

    def _saved_over(self, known: Mapping[Path, Row]) -> dict[Path, Mark]:
        """Our latest marks, if the file now stands as it did before them, but for someone's other edits."""
        if any(change.text_before == hash(self._table.text) for change in self._changes):
            return {}  # the whole file was put back, which is meant
        earlier: dict[Path, Mark | None] = {}  # going back through our changes
        differing: set[Path] = set()
        lost: list[Path] = []
        for change in reversed(self._changes):
            earlier |= change.before
            differing -= change.before.keys()
            differing |= {chip for chip in change.before if _mark_in(self.rows, chip) != earlier[chip]}
            lost = lost if differing else list(earlier)
        ours = {chip: _mark_in(known, chip) or Mark() for chip in lost}
        return {chip: mark for chip, mark in ours.items() if mark != self.mark_of(chip)}

    def _adopt(self, table: LabelTable, write: bool = False) -> None:
        named = list(table.rows_and_chips(self._finder, self._partial))
        rows = table.merged(named)  # these two refuse a table that `fit` would
        if write:
            write_text(self.file, table.text)
            self._known_bytes = table.text.encode()
        self._table = table
        self._named = named
        self.rows = rows
        self.version += 1
        self.notice = ""

    def _write(self, marks: Mapping[Path, Mark]) -> None:
        def cells(chip: Path) -> Cells:
            return {"label": marks[chip].label, "junk": "true" * marks[chip].junk}

        changes: dict[int, list[Cells]] = defaultdict(list)
        for row, chips in self._named:
            if not marks.keys().isdisjoint(chips):
                for chip in chips:  # a row for a whole stack becomes a row for each chip
                    path = {"path": self._names[chip]} if len(chips) > 1 else {}
                    changes[row.line].append({**path, **(cells(chip) if chip in marks else {})})
        added = [{"path": self._names[chip], **cells(chip)} for chip in marks if chip not in self.rows]
        self._adopt(table_edits.edited(self._table, changes, added), write=True)
