"""What the report's figures share."""

import math
from collections.abc import Sequence
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9, "pdf.fonttype": 42}


class ReportFigure(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure

    def png(self) -> bytes:
        self.figure.savefig(file := BytesIO(), format="png", dpi=130)
        return file.getvalue()


def panels(
    count: int, width: float, height: float, columns: int = 3, **options: Any
) -> tuple[Figure, list[Any]]:
    """A figure of `count` panels, each of width × height inches."""
    columns = min(columns, count)
    if count == 1 and width < 4:  # a panel sized for a grid, left alone on the page
        width = 2 * width
        height = 1.5 * height
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width * columns, height * rows + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def colour(index: int) -> Any:
    """Ten strong colours, then their pale forms."""
    return colormaps["tab20"]((2 * index + index // 10) % 20)


def legend(figure: Figure, axes: Sequence[Any]) -> None:
    """One legend for all panels, with each label once."""
    entries = {
        name: handle for ax in axes for handle, name in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=4, frameon=False)


def heat_map(axes: Any, values: np.ndarray, rows: Sequence[str], columns: Sequence[str], form: str) -> None:
    """A matrix with each value that is not zero written in its square."""
    image = axes.imshow(values, cmap="Blues", aspect="auto")
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor")
    for i, j in np.argwhere(values > 0):
        ink = "white" if image.norm(values[i, j]) > 0.55 else "black"
        axes.text(
            j, i, format(values[i, j], form), ha="center", va="center", color=ink, size=7, in_layout=False
        )
