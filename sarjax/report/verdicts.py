"""Figures of one classifier's answers on labelled chips."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from sklearn.metrics import confusion_matrix

from sarjax.metrics import confidence_bins
from sarjax.report import page
from sarjax.report.drawing import STYLE, Plate, heat_map, panels

MISTAKES = 12


class Verdicts(NamedTuple):
    names: Sequence[str]
    labels: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, names: Any, labels: np.ndarray, probabilities: np.ndarray) -> "Verdicts":
        return cls(names, labels, probabilities.argmax(1), probabilities)

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.labels)), self.predicted]


def confusion(named: dict[str, Verdicts], classes: Sequence[str]) -> Plate:
    figure, grid = panels(len(named), 4.2, 4)
    for axes, (name, verdicts) in zip(grid, named.items(), strict=True):
        matrix = confusion_matrix(verdicts.labels, verdicts.predicted, labels=range(len(classes)))
        heat_map(axes, matrix, classes, classes, "d")
        axes.set(title=f"{name}: {matrix.trace() / matrix.sum():.1%}", xlabel="predicted", ylabel="true")
    return Plate("confusion", "Confusion matrices", "Counts of test chips.", figure)


def mistakes(name: str, verdicts: Verdicts, classes: Sequence[str], pixels: np.ndarray) -> Plate | None:
    wrong = np.flatnonzero(verdicts.labels != verdicts.predicted)
    confidence = verdicts.confidence
    if not len(wrong):
        return None
    figure, grid = panels(MISTAKES, 1.9, 2.5, columns=6)
    for axes in grid:
        axes.set_axis_off()
    for axes, i in zip(grid, wrong[np.argsort(-confidence[wrong], kind="stable")], strict=False):
        axes.imshow(pixels[i], cmap="gray")
        truth = classes[verdicts.labels[i]]
        answer = classes[verdicts.predicted[i]]
        axes.set_title(f"{truth}, taken for\n{answer} ({confidence[i]:.2f})")
        axes.text(32, 66, verdicts.names[i].rpartition("/")[2][-42:], ha="center", va="top", size=6)
    return Plate("mistakes", "The worst mistakes", f"The most confident errors of {name}.", figure)


def reliability(verdicts: Verdicts) -> Plate:
    count, confidence, accuracy = confidence_bins(verdicts.confidence, verdicts.labels == verdicts.predicted)
    figure, (axes,) = panels(1, 4.2, 4)
    axes.plot([0, 1], [0, 1], color="0.7")
    axes.scatter(confidence, accuracy, 10 + 400 * count / count.sum(), clip_on=False, zorder=3)
    axes.set(xlabel="probability given", ylabel="share right", xlim=(0, 1), ylim=(0, 1))
    return Plate(
        "calibration", "Calibration", "Calibrated answers lie on the line. Area shows count.", figure
    )


def sections(verdicts: Verdicts, classes: Sequence[str], pixels: np.ndarray) -> list[tuple[str, str]]:
    """All of these figures, for a page."""
    with matplotlib.rc_context(STYLE):
        plates = (
            confusion({"accuracy": verdicts}, classes),
            reliability(verdicts),
            mistakes("the model", verdicts, classes, pixels),
        )
        return [page.figure_section(plate, plate.png()) for plate in plates if plate]
