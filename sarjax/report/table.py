"""A table of text, and its CSV and LaTeX files."""

import re
from pathlib import Path
from typing import NamedTuple

from data_builder.files import write_csv, write_text


class Table(NamedTuple):
    name: str
    title: str
    cells: list[list[str]]  # the header first

    def save(self, folder: Path, caption: str) -> None:
        write_csv(folder / f"{self.name}.csv", self.cells[0], self.cells[1:])
        header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self.cells)
        opening = rf"\begin{{tabular}}{{{'l' * len(self.cells[0])}}}"
        lines = [f"% {self.title}: {caption}", opening, r"\hline", header, r"\hline", *body, r"\hline"]
        write_text(folder / f"{self.name}.tex", "\n".join([*lines, r"\end{tabular}", ""]))


def _latex(text: str) -> str:
    named = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
    named |= {">": "textgreater", "|": "textbar", "±": "textpm", "–": "textendash"}
    return re.sub(
        r"[\\~^<>|±–&%$#_{}]", lambda m: rf"\{named[m[0]]}{{}}" if m[0] in named else rf"\{m[0]}", text
    )
