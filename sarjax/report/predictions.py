"""Figures of one classifier's answers on labelled chips."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from sklearn.metrics import confusion_matrix

from sarjax.metrics import confidence_bins
from sarjax.report import page
from sarjax.report.drawing import STYLE, ReportFigure, heat_map, panels

MISTAKES = 12


class Predictions(NamedTuple):
    names: Sequence[str]
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, names: Any, labels: np.ndarray, probabilities: np.ndarray) -> "Predictions":
        return cls(names, labels, probabilities.argmax(1), probabilities)

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.labels)), self.predicted]


def confusion(named: dict[str, Predictions], classes: Sequence[str]) -> ReportFigure:
    figure, grid = panels(len(named), 4.2, 4)
    for axes, (name, predictions) in zip(grid, named.items(), strict=True):
        matrix = confusion_matrix(predictions.labels, predictions.predicted, labels=range(len(classes)))
        heat_map(axes, matrix, classes, classes, "d")
        axes.set(title=f"{name}: {matrix.trace() / matrix.sum():.1%}", xlabel="predicted", ylabel="true")
    return ReportFigure("confusion", "Confusion matrices", "Counts of test chips.", figure)


def mistakes(
    name: str,
    predictions: Predictions,
    classes: Sequence[str],
    picture: Callable[[int], np.ndarray],
    unknown: np.ndarray | None = None,
) -> ReportFigure | None:
    wrong = np.flatnonzero(predictions.labels != predictions.predicted)
    confidence = predictions.confidence
    if not len(wrong):
        return None
    figure, grid = panels(MISTAKES, 1.9, 2.5, columns=6)
    for axes in grid:
        axes.set_axis_off()
    for axes, i in zip(grid, wrong[np.argsort(-confidence[wrong], kind="stable")], strict=False):
        axes.imshow(picture(i), cmap="gray")
        truth = classes[predictions.labels[i]]
        answer = classes[predictions.predicted[i]]
        axes.set_title(f"{truth}, taken for\n{answer} ({confidence[i]:.2f})")
        flag = "\nmarked unknown" if unknown is not None and unknown[i] else ""
        file = predictions.names[i].rpartition("/")[2][-42:]
        axes.text(0.5, -0.03, file + flag, ha="center", va="top", size=6, transform=axes.transAxes)
    return ReportFigure("mistakes", "The worst mistakes", f"The most confident errors of {name}.", figure)


def reliability(predictions: Predictions) -> ReportFigure:
    count, confidence, accuracy = confidence_bins(
        predictions.confidence, predictions.labels == predictions.predicted
    )
    figure, (axes,) = panels(1, 4.2, 4)
    axes.plot([0, 1], [0, 1], color="0.7")
    axes.scatter(confidence, accuracy, 10 + 400 * count / count.sum(), clip_on=False, zorder=3)
    axes.set(xlabel="probability given", ylabel="share right", xlim=(0, 1), ylim=(0, 1))
    return ReportFigure(
        "calibration", "Calibration", "Calibrated answers lie on the line. Area shows count.", figure
    )


def sections(
    predictions: Predictions,
    classes: Sequence[str],
    picture: Callable[[int], np.ndarray],
    unknown: np.ndarray,
) -> list[tuple[str, str]]:
    """All of these figures, for a page."""
    with matplotlib.rc_context(STYLE):
        figures = (
            confusion({"accuracy": predictions}, classes),
            reliability(predictions),
            mistakes("the model", predictions, classes, picture, unknown),
        )
        return [page.figure_section(drawn, drawn.png()) for drawn in figures if drawn]
