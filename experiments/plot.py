"""The plot of accuracy against the number of labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.files import replacing
from experiments.results import Row, budget, group, spread


def plot_accuracy(path: Path, rows: Sequence[Row], title: str) -> None:
    """One line for each method and head, with bars of one standard deviation over seeds."""
    figure, axis = Figure(figsize=(8, 4.5), layout="constrained"), budget(rows)
    axes = figure.subplots()
    for (method, head), members in group(rows, "method", "head").items():
        points = sorted((x, *spread(seeds)) for (x,), seeds in group(members, axis).items())
        x, mean, deviation = np.array(points).T
        axes.errorbar(x, 100 * mean, 100 * np.nan_to_num(deviation), marker="o", label=f"{method}, {head}")
    axes.set(title=title, xlabel=axis, ylabel="test accuracy (%)")
    figure.legend(loc="outside right upper")
    with replacing(path, "wb") as file:
        figure.savefig(file, format="png", dpi=130)
