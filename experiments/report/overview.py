"""Figures that summarise all of a run's results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from experiments.report.published import published_accuracy
from experiments.report.stored import StoredRun, label
from experiments.report.tables import ranked
from experiments.results import Row, budget, group, spread, variant
from sarjax.report.drawing import ReportFigure, colour, heat_map, legend, panels

_SPREAD = "Bars are one standard deviation over seeds and folds."
_LEVELS = {
    "shift": "pixels off centre",
    "speckle": "looks",
    "occlusion": "share of the object hidden",
    "noise": "signal-to-noise ratio (dB)",
    "corruption": "share of the pixels replaced",
    "thin_pool": "share of the pool",
}


def overview(run: StoredRun) -> Iterator[ReportFigure]:
    """The run's main plot first."""
    if run.about["experiment"] == "ablation":
        yield ablation(run)
    if any(row.get("check", "none") != "none" for row in run.all_rows):
        yield robustness(run)
    if len(group(run.rows, budget(run.rows))) > 1:
        yield accuracy_by_labels(run)
    if run.about["experiment"] != "ablation":
        yield accuracy_by_head(run)


def _variants(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(map(variant, rows)))


def _curve(axes: Any, x: Any, points: list[list[Row]], **style: Any) -> None:
    mean, deviation = np.array([spread(seeds) for seeds in points]).T
    axes.errorbar(x, 100 * mean, 100 * np.nan_to_num(deviation), fmt="o-", capsize=2, **style)


def robustness(run: StoredRun) -> ReportFigure:
    axis = budget(run.rows)
    rows = [row for row in run.all_rows if row[axis] == run.fullest[0][axis]]
    checks = group(rows, "check")
    names = list(dict.fromkeys(map(label, rows)))
    plain = checks.pop(("none",), [])
    figure, grid = panels(max(1, len(checks)), 3.4, 2.6, sharey=True)
    for axes, ((check,), members) in zip(grid, checks.items(), strict=False):
        levels = list(group(plain + members, "check", "level"))
        for series in group(plain + members, "method", "tasks", "head").values():
            points = group(series, "check", "level")
            name = label(series[0])
            style = {"color": colour(names.index(name)), "markersize": 4, "label": name}
            _curve(axes, list(map(levels.index, points)), list(points.values()), **style)
        ticks = [
            "as is" if kind == "none" else "changed" if level is None else level for kind, level in levels
        ]
        axes.set_xticks(range(len(levels)), ticks, rotation=30 * (check == "turned"))
        axes.set(title=check, xlabel=_LEVELS.get(check, ""), ylabel="test accuracy (%)", xmargin=0.15)
        axes.grid(alpha=0.3)
    legend(figure, grid)
    caption = f"{_at(run.fullest)} With clutter only, lower is better: the object is gone. {_SPREAD}"
    return ReportFigure("robustness", "Robustness", caption, figure)


def accuracy_by_labels(run: StoredRun) -> ReportFigure:
    axis = budget(run.rows)
    heads = group(run.rows, "head")
    variants = _variants(run.rows)
    figure, grid = panels(len(heads), 3.4, 2.6, columns=4, sharey=True)
    for axes, ((head,), rows) in zip(grid, heads.items(), strict=True):
        for members in group(rows, "method", "tasks").values():
            name = variant(members[0])
            levels = sorted(group(members, axis).items())
            x = [n for (n,), _ in levels]
            style = {"color": colour(variants.index(name)), "markersize": 4}
            _curve(axes, x, [seeds for _, seeds in levels], label=name, **style)
            paper = np.array([published_accuracy(seeds[0]) for _, seeds in levels], float)
            if np.isfinite(paper).any():
                axes.plot(x, 100 * paper, "x--", label=f"{name}, published", **style)
        name = "labels a class" if axis == "shots" else "k, the fraction labelled"
        axes.set(title=head, xlabel=name, ylabel="test accuracy (%)")
        axes.grid(alpha=0.3)
    legend(figure, grid)
    return ReportFigure("accuracy_by_k", "Accuracy against the number of labels", _SPREAD, figure)


def _bars(axes: Any, rows: list[Row], column: str, scale: float) -> None:
    heads = [head for (head,) in group(rows, "head")]
    variants = _variants(rows)
    for members in group(rows, "method", "tasks", "head").values():
        name = variant(members[0])
        mean, deviation = spread(members, column)
        width = 0.8 / len(variants)
        index = variants.index(name)
        x = heads.index(members[0]["head"]) - 0.4 + width * (index + 0.5)
        error = None if np.isnan(deviation) else scale * deviation
        axes.bar(x, scale * mean, 0.9 * width, yerr=error, color=colour(index), label=name)
        if column == "accuracy" and (paper := published_accuracy(members[0])) is not None:
            axes.plot(x, scale * paper, "kx", label="published")
    axes.set_xticks(range(len(heads)), heads, rotation=30, ha="right", rotation_mode="anchor")
    axes.set(xlim=(-0.7, len(heads) - 0.3), axisbelow=True)
    axes.grid(axis="y", alpha=0.3)


def _width(rows: list[Row]) -> float:
    return max(6, 0.7 * len(group(rows, "head")))


def _at(rows: list[Row]) -> str:
    return f"With {rows[0]['n_train']} labels and a pool of {rows[0]['n_pool']} chips."


def accuracy_by_head(run: StoredRun) -> ReportFigure:
    figure, grid = panels(1, _width(run.fullest), 3.6)
    _bars(grid[0], run.fullest, "accuracy", 100)
    grid[0].set(ylabel="test accuracy (%)", ylim=(0, 102))
    legend(figure, grid)
    return ReportFigure("accuracy_by_head", "Accuracy by head", f"{_at(run.fullest)} {_SPREAD}", figure)


def timings(run: StoredRun) -> ReportFigure:
    featured = _variants(run.featured)
    rows = [row for row in run.fullest if variant(row) in featured]
    figure, grid = panels(2, _width(rows), 2.6, columns=1)
    for axes, column, name in zip(
        grid, ("fit_s", "predict_ms"), ("fit (s)", "predict (ms a chip)"), strict=True
    ):
        _bars(axes, rows, column, 1)
        axes.set(ylabel=name, yscale="log")
        axes.yaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    legend(figure, grid)
    caption = f"{_at(rows)} A neural head's first fit includes compiling."
    return ReportFigure("timings", "Time to fit and to predict", caption, figure)


def ablation(run: StoredRun) -> ReportFigure:
    order = ranked(run.fullest)
    heads = list(group(run.fullest, "head"))
    metrics = ("accuracy", "precision", "recall", "f1")
    values = np.full((len(order), len(metrics) + len(heads)), np.nan)
    for i, members in enumerate(order):
        values[i, : len(metrics)] = [spread(members, metric)[0] for metric in metrics]
        for head, seeds in group(members, "head").items():
            values[i, len(metrics) + heads.index(head)] = spread(seeds)[0]
    figure, (axes,) = panels(1, 4 + 0.5 * values.shape[1], 1.2 + 0.28 * len(order))
    names = [rows[0].get("tasks") or f"control: {rows[0]['method']}" for rows in order]
    heat_map(axes, 100 * values, names, [*metrics, *(head for (head,) in heads)], ".1f")
    axes.axvline(len(metrics) - 0.5, color="white", linewidth=4)
    caption = f"{_at(run.fullest)} Left: means over heads and seeds (%). Right: each head's accuracy."
    return ReportFigure("ablation", "Task ablation", caption, figure)
