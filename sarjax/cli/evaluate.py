"""`sarjax evaluate`."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from data_builder.chips import DataError
from data_builder.files import check_replaceable, write_csv, write_json, write_text
from data_builder.paths import class_folders, index_classes, loosely
from data_builder.reading import distinct, report_seen
from sarjax import metrics
from sarjax.cli import predict
from sarjax.model import Answers, Model
from sarjax.model_file import load_model
from sarjax.report import page, verdicts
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
    model = load_model(arguments.model)
    folders = class_folders(arguments.chips)
    classes = [str(name) for name in model.fitted_classifier.classes]
    paths, sizes, alerts = _fresh(model, folders)
    index = {loosely(name): i for i, name in enumerate(classes)}
    labels = np.array([index.get(loosely(folders[path]), -1) for path in paths])
    if labels.max() < 0:
        raise DataError(f"no folder in {arguments.chips} is one of the model's classes: {', '.join(classes)}")
    if others := sorted({folders[path] for path, label in zip(paths, labels, strict=True) if label < 0}):
        alerts.append(f"Not classes of the model, so scored for novelty only: {', '.join(others)}.")

    pixels = model.reading.pixels(paths)
    known = labels >= 0
    answers = model.answer(pixels)
    names = np.array([p.relative_to(arguments.chips.absolute()).as_posix() for p in paths])
    scores = _scores(model, answers, labels, sizes, classes)
    lines = [[about, f"{scores[name]:.2%}"] for name, about in HEADLINES.items() if name in scores]
    verdict = verdicts.Verdicts.of(names[known], labels[known], answers.probabilities[known])
    sections = [page.table_section(Table("summary", "Summary", [["measure", "value"], *lines]))]
    sections += verdicts.sections(verdict, classes, pixels[known])
    about = f"{known.sum()} chips of {len(classes)} classes; {model.encoder.method.name} features."
    write_text(report, page.render("sarjax evaluation", about, alerts, sections))
    rows = zip(predict.rows(names.tolist(), answers, classes), paths, strict=True)
    write_csv(
        arguments.out / "predictions.csv",
        [*predict.COLUMNS, "truth"],
        ((*row, folders[p]) for row, p in rows),
    )
    scores = {name: None if math.isnan(value) else value for name, value in scores.items()}
    write_json(arguments.out / "metrics.json", {"format_version": FORMAT_VERSION, "alerts": alerts} | scores)
    print(*alerts, about, *(f"{value:>8}  {name}" for name, value in lines), f"Report: {report}", sep="\n")
    return 0


def _fresh(model: Model, folders: dict[Path, str]) -> tuple[list[Path], np.ndarray, list[str]]:
    """The distinct chips that the model never saw, their sizes, and what a reader must know of the rest."""
    paths = list(folders)
    surveyed = model.reading.survey(paths)
    alerts = []
    rows = np.array(distinct(paths, surveyed, index_classes(list(folders.values()))[1]), int)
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
    return [paths[i] for i in rows], np.array([surveyed[i].shape for i in rows]), alerts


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
