"""A table of text, and its CSV and LaTeX files."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from data_builder.files import write_csv, write_text

COLUMNS_ON_A_PAGE = 4  # of figures with their deviations


class Table(NamedTuple):
    name: str
    title: str
    cells: list[list[str]]  # the header first
    # In a comparison, whose first column names its rows: the row and column of each cell to set in bold.
    best: Collection[tuple[int, int]] | None = None

    def save(self, folder: Path, caption: str) -> None:
        write_csv(folder / f"{self.name}.csv", self.cells[0], self.cells[1:])
        comment = " ".join(f"% {self.title}: {caption}. Needs the package booktabs.".split())
        write_text(folder / f"{self.name}.tex", "\n".join([comment, *self._tabular(), ""]))

    def _tabular(self) -> Iterator[str]:
        """A comparison that is too wide for a page goes on below itself."""
        columns = range(1, len(self.cells[0]))
        width = len(columns) if self.best is None else min(len(columns), COLUMNS_ON_A_PAGE)
        yield rf"\begin{{tabular}}{{l{('l' if self.best is None else 'r') * width}}}"
        for start in range(0, len(columns), width):
            block = (0, *columns[start : start + width])
            header, *body = (self._line(row, block) for row in range(len(self.cells)))
            yield from (r"\midrule" if start else r"\toprule", header, r"\midrule", *body)
        yield from (r"\bottomrule", r"\end{tabular}")

    def _line(self, row: int, columns: tuple[int, ...]) -> str:
        texts = {column: _latex(self.cells[row][column]) for column in columns}
        bold = self.best or ()
        return " & ".join(rf"\textbf{{{x}}}" if (row, j) in bold else x for j, x in texts.items()) + r" \\"


def _latex(text: str) -> str:
    named = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
    named |= {">": "textgreater", "|": "textbar", "–": "textendash"}
    escaped = re.sub(
        r"[\\~^<>|–&%$#_{}]", lambda m: rf"\{named[m[0]]}{{}}" if m[0] in named else rf"\{m[0]}", text
    )
    escaped = escaped.replace("±", r"$\pm$")
    return re.sub(r"^[\[*]", r"{\g<0>}", escaped)  # or the line before would take it for an option
