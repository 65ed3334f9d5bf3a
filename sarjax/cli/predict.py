"""`sarjax predict`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.files import check_replaceable, write_csv
from sarjax.classifier.model import Answers
from sarjax.classifier.storage import load_model
from sarjax.cli.chips import gain_alerts, with_reading_flags
from sarjax.cli.stream import Stream

COLUMNS = ("path", "label", "probability", "unknown", "novelty")


def rows(names: Sequence[str], answers: Answers, classes: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    for name, scores, novelty, unknown in zip(names, *answers, strict=True):
        rounded = round(float(scores.max()), 5), round(float(novelty), 5)
        yield name, classes[scores.argmax()], rounded[0], "true" if unknown else "false", rounded[1]


def _is_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(100).strip() == ",".join(COLUMNS).encode()


def run(arguments: Namespace) -> int:
    check_replaceable(arguments.out, "a table of predictions", lambda: _is_predictions(arguments.out))
    model = with_reading_flags(load_model(arguments.model), arguments)
    stream = Stream(arguments.paths, arguments.include, model)
    counts: Counter[bool] = Counter()

    alerts: list[str] = []

    def answer(pixels: np.ndarray) -> Answers:
        alerts.extend([] if alerts else gain_alerts(model, pixels))
        return model.answer(pixels)

    def all_rows() -> Iterator[tuple[Any, ...]]:
        for names, answers in stream.through(answer):
            counts.update(answers.unknown.tolist())
            yield from rows(names, answers, model.classes)

    write_csv(arguments.out, COLUMNS, all_rows())
    print(
        f"Wrote {arguments.out}: {counts.total()} chips, {counts[True]} of them unlike the training classes."
    )
    for alert in alerts:
        print(f"warning: {alert}", file=sys.stderr)
    return stream.status()
