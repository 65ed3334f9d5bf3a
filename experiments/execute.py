"""The work of one cell: get its encoder, encode the chips, fit and score a head."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from experiments.cell import Cell
from experiments.workdir import Workdir, versions
from sarjax.methods import load_encoder, save_encoder
from sarjax.metrics import evaluate
from sarjax.training.inference import BATCH_SIZE
from sarjax.training.loop import History, Monitor


class Encoded(NamedTuple):
    """The features of all a cell's chips, and the columns that describe their encoder."""

    features: np.ndarray
    columns: dict[str, Any]


def encode(cell: Cell, workdir: Workdir, on_epoch: Callable[[History], None]) -> Encoded:
    """Train and store the cell's encoder unless it is stored already, then encode every chip."""
    path, snapshots = workdir.encoder(cell.encoder_key), workdir.snapshots(cell.encoder_key)
    if path.exists():
        encoder = load_encoder(path)
    else:
        pixels = cell.chips.pixels[cell.pretrain_rows]
        encoder = cell.method.fit(pixels, seed=cell.seed, monitor=Monitor(on_epoch, snapshots))
        save_encoder(replace(encoder, source=cell.source | {"seed": cell.seed, "n_pool": len(pixels)}), path)
    shutil.rmtree(snapshots, ignore_errors=True)

    encoder.transform(cell.chips.pixels[:BATCH_SIZE])  # compile before timing
    features, seconds = _timed(encoder.transform, cell.chips.pixels)
    history = encoder.history
    columns = {
        "pretrain_s": history.seconds,
        "pretrain_steps": history.steps,
        "extract_ms": 1000 * seconds / len(features),
        "pretrain_val_accuracy": history.epochs[history.best].get("val_accuracy") if history.epochs else None,
        "checkpoint": path.relative_to(workdir.path).as_posix(),
    }
    return Encoded(features, columns)


def classify(cell: Cell, name: str, encoded: Encoded, workdir: Workdir) -> dict[str, Any]:
    """Fit one head on the labelled chips, score it on the test chips, and store the result."""
    head, test, features = cell.head(name), cell.chips[cell.test], encoded.features[cell.test]
    _, fit_seconds = _timed(head.fit, encoded.features[cell.labelled], cell.chips.labels[cell.labelled])
    probabilities = np.zeros((len(test), len(test.classes)), np.float32)
    probabilities[:, head.classes_] = head.predict_proba(features)
    predicted, predict_seconds = _timed(head.predict, features)

    key = cell.result_key(name)
    notes = [cell.method.note, "predicts one class for every chip" if len(set(predicted)) == 1 else ""]
    columns = evaluate(test.labels, predicted, probabilities, test.classes) | encoded.columns
    columns |= {"fit_s": fit_seconds, "predict_ms": 1000 * predict_seconds / len(test)}
    columns |= {"predictions": workdir.save_predictions(key, test, predicted, probabilities)}
    result = {"columns": columns | {"note": "; ".join(filter(None, notes))}, "versions": versions()}
    workdir.save_result(key, result)
    return result


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
