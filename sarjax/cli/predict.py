"""`sarjax predict`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from data_builder.files import check_replaceable, write_csv
from sarjax.cli.stream import Stream
from sarjax.model import Answers
from sarjax.model_file import load_model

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
    model = load_model(arguments.model)
    classes = model.fitted_classifier.classes
    stream = Stream(arguments.paths, model.reading)
    counts: Counter[bool] = Counter()

    def all_rows() -> Iterator[tuple[Any, ...]]:
        for names, answers in stream.through(model.answer):
            counts.update(answers.unknown.tolist())
            yield from rows(names, answers, classes)

    write_csv(arguments.out, COLUMNS, all_rows())
    print(
        f"Wrote {arguments.out}: {counts.total()} chips, {counts[True]} of them unlike the training classes."
    )
    return stream.status()
