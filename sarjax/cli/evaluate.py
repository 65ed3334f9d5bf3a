"""`sarjax evaluate`."""

import math
import sys
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from data_builder import folders
from data_builder.chips import DataError
from data_builder.files import check_replaceable, write_csv, write_json, write_text
from data_builder.folders import Entry
from data_builder.paths import loosely
from data_builder.survey import distinct, report_seen, survey
from data_builder.views import in_paper_view
from sarjax import metrics
from sarjax.classifier.model import Answers, Model
from sarjax.classifier.storage import load_model
from sarjax.cli import predict
from sarjax.cli.chips import gain_alerts, with_reading_flags
from sarjax.report import page, predictions
from sarjax.report.table import Table

FORMAT_VERSION = 1
HEADLINES = {
    "accuracy": "accuracy",
    "f1": "F1, macro average",
    "size_alone_accuracy": "accuracy from the chips' sizes alone",
    "calibration_error": "expected calibration error",
    "known_marked_unknown": "chips of the model's classes marked unknown",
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
    chips, sizes, alerts = _fresh(model, _to_test(arguments, model))
    index = {loosely(name): i for i, name in enumerate(classes)}
    labels = np.array([index.get(loosely(chip.label), -1) for chip in chips])
    if labels.max() < 0:
        where = arguments.labels or arguments.chips
        raise DataError(f"no class in {where} is one of the model's classes: {', '.join(classes)}")
    if others := sorted({chip.label for chip, label in zip(chips, labels, strict=True) if label < 0}):
        alerts.append(f"Not classes of the model, so scored for novelty only: {', '.join(others)}.")

    pixels = model.pixels([chip.path for chip in chips])
    alerts += gain_alerts(model, pixels)
    known = labels >= 0
    answers = model.answer(pixels)
    names = np.array([chip.name for chip in chips])
    scores = _scores(model, answers, labels, sizes, classes)
    lines = [[about, f"{scores[name]:.2%}"] for name, about in HEADLINES.items() if name in scores]
    tested = predictions.Predictions.of(names[known], labels[known], answers.probabilities[known])
    sections = [page.table_section(Table("summary", "Summary", [["measure", "value"], *lines]))]
    sections += predictions.sections(tested, classes, in_paper_view(pixels[known]))
    about = f"{known.sum()} chips of {len(classes)} classes; {model.encoder.method.name} features."
    write_text(report, page.render("sarjax evaluation", about, alerts, sections))
    rows = zip(predict.rows(names.tolist(), answers, classes), chips, strict=True)
    write_csv(
        arguments.out / "predictions.csv",
        [*predict.COLUMNS, "truth"],
        ((*row, chip.label) for row, chip in rows),
    )
    scores = {name: None if math.isnan(value) else value for name, value in scores.items()}
    write_json(arguments.out / "metrics.json", {"format_version": FORMAT_VERSION, "alerts": alerts} | scores)
    print(*alerts, about, *(f"{value:>8}  {name}" for name, value in lines), f"Report: {report}", sep="\n")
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


def _fresh(model: Model, chips: list[Entry]) -> tuple[list[Entry], np.ndarray, list[str]]:
    """The distinct chips that the model never saw, their sizes, and what a reader must know of the rest."""
    paths = [chip.path for chip in chips]
    surveyed = survey(paths, model.reading)
    alerts = []
    rows = np.array(distinct(paths, surveyed, folders.index_classes([chip.label for chip in chips])[1]), int)
    if not len(rows):
        raise DataError("every chip to evaluate is under more than one label")
    if len(rows) < len(paths):
        alerts.append(f"{len(paths) - len(rows)} file(s) were left out as copies.")
    seen = np.isin([surveyed[i].fingerprint for i in rows], model.seen["fingerprints"])
    report_seen([paths[i] for i in rows[seen]], "which flatters a score")
    if seen.all():
        alerts.append("Every chip was in the training set: these figures say nothing of new chips.")
    elif seen.any():
        alerts.append(f"{seen.sum()} chip(s) were in the training set, and are left out.")
        rows = rows[~seen]
    return [chips[i] for i in rows], np.array([surveyed[i].shape for i in rows]), alerts


def _scores(
    model: Model, answers: Answers, labels: np.ndarray, sizes: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    known = labels >= 0
    trained = model.seen["sizes"]
    truth = labels[known]
    probabilities = answers.probabilities[known]
    by_size = DecisionTreeClassifier(random_state=0).fit(trained[:, :2], trained[:, 2])
    scores = {"n_test": int(known.sum())} | metrics.evaluate(
        truth, probabilities.argmax(1), probabilities, classes
    )
    scores["size_alone_accuracy"] = float(by_size.score(sizes[known], truth))
    scores["calibration_error"] = metrics.calibration_error(
        probabilities.max(1), probabilities.argmax(1) == truth
    )
    scores["known_marked_unknown"] = float(answers.unknown[known].mean())
    if not known.all():
        scores["other_marked_unknown"] = float(answers.unknown[~known].mean())
        scores["novelty_auroc"] = float(roc_auc_score(~known, answers.novelty))
    return scores
