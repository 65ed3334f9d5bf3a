"""`sarjax predict`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.files import check_replaceable, write_csv
from sarjax.classifier.model import Answers, Model
from sarjax.classifier.storage import load_model
from sarjax.cli.chips import gain_alerts, with_reading_flags
from sarjax.cli.stream import Stream

COLUMNS = ("path", "label", "probability", "unknown", "novelty", "runner_up", "runner_up_probability")


def rows(names: Sequence[str], answers: Answers, classes: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    for name, scores, novelty, unknown in zip(names, *answers, strict=True):
        best, second = np.argsort(-scores, kind="stable")[:2]
        answer = classes[best], _rounded(scores[best]), "true" if unknown else "false", _rounded(novelty)
        yield name, *answer, classes[second], _rounded(scores[second])


def _rounded(number: float) -> float:
    return round(float(number), 5)


def check_destination(path: Path) -> None:
    """Predictions replace those of any release, and nothing else."""

    def is_predictions() -> bool:
        with path.open("rb") as file:
            return file.readline(200).strip() in (",".join(COLUMNS[:n]).encode() for n in (5, len(COLUMNS)))

    check_replaceable(path, "a table of predictions", is_predictions)


def run(arguments: Namespace) -> int:
    check_destination(arguments.out)
    model = with_reading_flags(load_model(arguments.model), arguments)
    stream = Stream(arguments.paths, arguments.include, model)
    summary, *alerts = write_predictions(model, stream, arguments.out)
    print(summary)
    for alert in alerts:
        print(f"warning: {alert}", file=sys.stderr)
    return stream.status()


def write_predictions(model: Model, stream: Stream, out: Path) -> list[str]:
    """Returns a line that says what was written, and then any alerts."""
    counts: Counter[bool] = Counter()
    alerts: list[str] = []

    def answer(pixels: np.ndarray) -> Answers:
        alerts.extend([] if alerts else gain_alerts(model, pixels))
        return model.answer(pixels)

    def all_rows() -> Iterator[tuple[Any, ...]]:
        for names, answers in stream.through(answer):
            counts.update(answers.unknown.tolist())
            yield from rows(names, answers, model.classes)

    write_csv(out, COLUMNS, all_rows())
    return [
        f"Wrote {out}: {counts.total()} chips, {counts[True]} of them unlike the training classes.",
        *alerts,
    ]
