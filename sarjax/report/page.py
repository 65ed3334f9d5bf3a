"""HTML pages: each is one file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from sarjax.report.table import Table

if TYPE_CHECKING:
    from sarjax.report.drawing import ReportFigure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white; max-width: 72rem;
       margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { font-size: 1.15rem; margin: 2rem 0 .3rem } p { margin: .3rem 0; color: #4a5666 }
nav a { margin-right: 1rem; white-space: nowrap; color: #1f63a8 } img { max-width: 100% }
.alert { background: #fff1d6; color: #5c3b00; padding: .6rem 1rem; font-weight: 600 }
.table { overflow: auto; max-height: 42rem } pre { background: #f3f5f8; padding: 1rem; overflow: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: left; white-space: nowrap }
th { position: sticky; top: 0; background: #e4e9f0 } tr:nth-child(odd) td { background: #f6f8fa }
"""


def _image(png: bytes, text: str, width: int) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img alt="{escape(text)}" title="{escape(text)}" width="{width}" src="{source}">'


def displayed(amplitude: np.ndarray) -> np.ndarray:
    """A whole chip in [0, 1], on the square-root scale, with no data black and its peaks clipped."""
    root = np.sqrt(np.nan_to_num(amplitude))
    return np.clip(root / (np.percentile(root, 99.9) or 1), 0, 1)


def chip_image(pixels: np.ndarray, name: str, width: int) -> str:
    """A chip with values in [0, 1]."""
    Image.fromarray(np.round(255 * pixels).astype(np.uint8)).save(png := BytesIO(), "png")
    return _image(png.getvalue(), name, width)


def figure_section(drawn: "ReportFigure", png: bytes) -> tuple[str, str]:
    image = _image(png, drawn.title, round(100 * drawn.figure.get_figwidth()))
    return drawn.title, f"<p>{escape(drawn.caption)}</p>{image}"


def table_section(table: Table) -> tuple[str, str]:
    def cell(row: int, column: int) -> str:
        text = escape(table.cells[row][column])
        text = f"<b>{text}</b>" if (row, column) in (table.best or ()) else text
        return f"<td>{text}</td>" if row else f"<th>{text}</th>"

    columns = range(len(table.cells[0]))
    rows = (f"<tr>{''.join(cell(row, column) for column in columns)}</tr>" for row in range(len(table.cells)))
    return table.title, f'<div class="table"><table>{"".join(rows)}</table></div>'


def is_ours(path: Path, title: str = "sarjax") -> bool:
    """Whether `render` wrote this file, under a title that starts so."""
    return path.is_file() and f"<title>{title}".encode() in path.read_bytes()[:300]


def render(
    title: str, about: str, alerts: Sequence[str], sections: Sequence[tuple[str, str]], contents: bool = True
) -> str:
    """Each section is a heading and its HTML. Everything else is plain text."""
    title = escape(title)
    links = " ".join(
        f'<a href="#s{i}">{escape(name.split(":")[0])}</a>' for i, (name, _) in enumerate(sections)
    )
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
        f"<p>{escape(about)}</p>",
        *(f'<p class="alert">{escape(alert)}</p>' for alert in alerts),
        f"<nav>{links}</nav>" * contents,
        *(f'<h2 id="s{i}">{escape(name)}</h2>{body}' for i, (name, body) in enumerate(sections)),
    ]
    return "\n".join([*parts, "</html>\n"])
