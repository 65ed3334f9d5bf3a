"""`sarjax evaluate`."""

import math
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from data_builder import folders
from data_builder.chips import DataError
from data_builder.files import check_replaceable, write_csv, write_json, write_text
from data_builder.folders import Entry
from data_builder.paths import loosely
from sarjax import metrics
from sarjax.classifier.model import Answers, Model
from sarjax.classifier.storage import load_model
from sarjax.classifier.unseen import unseen
from sarjax.cli import predict
from sarjax.cli.chips import gain_alerts, with_reading_flags
from sarjax.estimate import wilson
from sarjax.report import page, predictions
from sarjax.report.table import Table

FORMAT_VERSION = 1
HEADLINES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy: the mean recall",
    "majority_accuracy": "accuracy of always answering the commonest class",
    "size_alone_accuracy": "accuracy from the chips' sizes alone",
    "f1": "F1, macro average",
    "calibration_error": "expected calibration error",
    "known_marked_unknown": "chips of the model's classes marked unknown",
    "mistakes_marked_unknown": "mistakes marked unknown",
    "other_marked_unknown": "chips of other classes marked unknown",
    "novelty_auroc": "AUROC of novelty, for other classes",
}


def run(arguments: Namespace) -> int:
    report = arguments.out / "report.html"
    for name in ("report.html", "metrics.json", "predictions.csv"):
        check_replaceable(
            arguments.out / name, "an evaluation's", lambda: page.is_ours(report, "sarjax evaluation")
        )
    model = with_reading_flags(load_model(arguments.model), arguments)
    classes = [str(name) for name in model.classes]
    chips, sizes, groups, alerts = unseen(model, _to_test(arguments, model))
    index = {loosely(name): i for i, name in enumerate(classes)}
    labels = np.array([index.get(loosely(chip.label), -1) for chip in chips])
    if labels.max() < 0:
        where = arguments.labels or arguments.chips
        raise DataError(f"no class in {where} is one of the model's classes: {', '.join(classes)}")
    if others := sorted({chip.label for chip, label in zip(chips, labels, strict=True) if label < 0}):
        alerts.append(f"Not classes of the model, so scored for novelty only: {', '.join(others)}.")

    pixels = model.pixels([chip.path for chip in chips])
    answers = model.answer(pixels)
    scores = _scores(model, answers, labels, sizes, groups, classes)
    alerts = [*metrics.alerts(scores), *gain_alerts(model, pixels), *alerts]
    about = _about(arguments, model, scores["n_test"])
    summary = _summary(scores)
    known = np.flatnonzero(labels >= 0)
    names = [chip.name for chip in chips]
    tested = predictions.Predictions.of(
        [names[row] for row in known], labels[known], answers.probabilities[known]
    )

    def picture(row: int) -> np.ndarray:
        return model.reading.all([chips[known[row]].path], lambda chip: page.displayed(chip.amplitude))[0]

    sections = [page.table_section(summary), page.table_section(_by_class(model, scores, labels, classes))]
    sections += predictions.sections(tested, classes, picture, answers.unknown[known])
    write_text(report, page.render("sarjax evaluation", about, alerts, sections))
    rows = zip(predict.rows(names, answers, classes), chips, strict=True)
    write_csv(
        arguments.out / "predictions.csv",
        [*predict.COLUMNS[:5], "truth", *predict.COLUMNS[5:]],
        ((*row[:5], chip.label, *row[5:]) for row, chip in rows),
    )
    scores = {name: None if math.isnan(value) else value for name, value in scores.items()}
    write_json(arguments.out / "metrics.json", {"format_version": FORMAT_VERSION, "alerts": alerts} | scores)
    lines = (f"{value:>8} {interval:>12}  {name}" for name, value, interval in summary.cells[1:])
    print(*alerts, about, *lines, f"Report: {report}", sep="\n")
    return 0


def _to_test(arguments: Namespace, model: Model) -> list[Entry]:
    """The labelled chips; of a folder that has splits, only those held out."""
    chips = folders.labelled(arguments.chips, model.reading, arguments.include, arguments.labels)
    chips = [chip for chip in chips if chip.label]
    if not chips:
        raise DataError(f"{arguments.labels} gives no chip a label")
    if split := folders.held_out_split(chips):
        print(f"Evaluating on the {split} folder(s) alone", file=sys.stderr)
        chips = [chip for chip in chips if chip.split == split]
    return chips


def _about(arguments: Namespace, model: Model, count: int) -> str:
    reading = model.reading
    bands = f"band {reading.band}" if reading.band else f"all {reading.bands} band(s)"
    note = f" It {model.encoder.note}." if model.encoder.note else ""
    return (
        f"{count} chips of {len(model.classes)} classes. The model is {arguments.model.name}: "
        f"{model.encoder.method.name} under the {model.classifier.head.name} head, on {bands} as "
        f"{reading.scale}, from {len(model.seen['sizes'])} labels in a pool of "
        f"{len(model.seen['fingerprints'])}.{note}"
    )


def _interval(low: float, high: float) -> str:
    return f"{100 * low:.1f}–{high:.1%}"


def _summary(scores: dict[str, Any]) -> Table:
    cells = [["measure", "value", "95% interval"]]
    for name in filter(scores.__contains__, HEADLINES):
        interval = _interval(scores[f"{name}_low"], scores[f"{name}_high"]) if f"{name}_low" in scores else ""
        cells.append([HEADLINES[name], f"{scores[name]:.2%}", interval])
    return Table("summary", "Summary", cells)


def _by_class(model: Model, scores: dict[str, Any], labels: np.ndarray, classes: Sequence[str]) -> Table:
    cells = [["class", "labels in training", "chips", "recall", "95% interval", "AUC"]]
    trained = np.bincount(model.seen["sizes"][:, 2], minlength=len(classes))
    for label, name in enumerate(classes):
        count = int((labels == label).sum())
        recall = scores[f"recall_{name}"]
        auc = scores[f"auc_{name}"]
        figures = [f"{recall:.1%}", _interval(*wilson(recall, count))] if count else ["", ""]
        cells.append(
            [name, str(trained[label]), str(count), *figures, "" if math.isnan(auc) else f"{auc:.3f}"]
        )
    return Table("classes", "Each class", cells)


def _scores(
    model: Model,
    answers: Answers,
    labels: np.ndarray,
    sizes: np.ndarray,
    groups: np.ndarray,
    classes: list[str],
) -> dict[str, Any]:
    known = labels >= 0
    truth = labels[known]
    probabilities = answers.probabilities[known]
    predicted = probabilities.argmax(1)
    scores = {"n_test": int(known.sum())} | metrics.evaluate(
        truth, predicted, probabilities, classes, groups[known]
    )
    trained = model.seen["sizes"]
    by_size = DecisionTreeClassifier(random_state=0).fit(trained[:, :2], trained[:, 2])
    scores["size_alone_accuracy"] = float(by_size.score(sizes[known], truth))
    scores["known_marked_unknown"] = float(answers.unknown[known].mean())
    if (predicted != truth).any():
        scores["mistakes_marked_unknown"] = float(answers.unknown[known][predicted != truth].mean())
    if not known.all():
        scores["other_marked_unknown"] = float(answers.unknown[~known].mean())
        scores["novelty_auroc"] = float(roc_auc_score(~known, answers.novelty))
    return scores
