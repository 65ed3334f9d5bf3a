"""The work of one cell: get its encoder, encode the chips, fit and score a head."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.utils.extmath import randomized_svd

from data_builder import Chips
from experiments.cell import Cell, digest
from experiments.workdir import Workdir, versions
from sarjax.heads.neural import NeuralHead
from sarjax.methods import load_encoder, save_encoder
from sarjax.metrics import evaluate
from sarjax.preprocess import preprocess
from sarjax.training.inference import BATCH_SIZE
from sarjax.training.loop import History, Monitor

PROJECTED_CHIPS = 1000


class Encoded(NamedTuple):
    """The features of some rows of a cell's chips, and the columns that describe their encoder."""

    rows: np.ndarray  # sorted
    features: np.ndarray
    columns: dict[str, Any]

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.features[np.searchsorted(self.rows, rows)]


def encode(cells: Sequence[Cell], workdir: Workdir, on_epoch: Callable[[History], None]) -> Encoded:
    """Train and store these cells' one encoder unless it is stored already, then encode what they need."""
    cell, rows = cells[0], np.unique(np.concatenate([np.r_[cell.labelled, cell.test] for cell in cells]))
    path, snapshots = workdir.encoder(cell.encoder_key), workdir.snapshots(cell.encoder_key)
    if path.exists():
        encoder = load_encoder(path)
    else:
        pixels, monitor = (
            cell.chips.pixels[cell.pretrain_rows],
            Monitor(on_epoch, snapshots, cache=workdir.cache),
        )
        encoder = cell.method.fit(pixels, cell.pretrain_labels, seed=cell.seed, monitor=monitor)
        save_encoder(replace(encoder, source=cell.source | {"seed": cell.seed, "n_pool": len(pixels)}), path)
    shutil.rmtree(snapshots, ignore_errors=True)

    encoder.transform(cell.chips.pixels[:BATCH_SIZE])  # compile before timing
    features, seconds = _timed(encoder.transform, cell.chips.pixels[rows])
    history = encoder.history
    columns = {
        "pretrain_s": history.seconds,
        "pretrain_steps": history.steps,
        "extract_ms": 1000 * seconds / len(features),
        "pretrain_val_accuracy": history.val_accuracy,
        "checkpoint": path.relative_to(workdir.path).as_posix(),
    }
    return Encoded(rows, features, columns)


def classify(
    cell: Cell, name: str, encoded: Encoded, workdir: Workdir, on_epoch: Callable[[History], None]
) -> dict[str, Any]:
    """Fit one head on the labelled chips, score it on the test chips, and store the result."""
    head, key = cell.head(name), cell.result_key(name)
    labels, test, features = cell.chips.labels[cell.labelled], cell.chips[cell.test], encoded.of(cell.test)
    neural = isinstance(head[-1], NeuralHead)
    watching = {"head__monitor": Monitor(on_epoch, workdir.snapshots(key))} if neural else {}
    _, fit_seconds = _timed(partial(head.fit, **watching), encoded.of(cell.labelled), labels)
    history = head[-1].history_ if neural else History()
    probabilities = np.zeros((len(test), len(test.classes)), np.float32)
    if neural:  # its answer is its most probable class, so one pass gives both
        probabilities[:, head.classes_], predict_seconds = _timed(head.predict_proba, features)
        predicted = probabilities.argmax(1)
    else:
        probabilities[:, head.classes_] = head.predict_proba(features)
        predicted, predict_seconds = _timed(head.predict, features)

    notes = [cell.method.note, "predicts one class for every chip" if len(set(predicted)) == 1 else ""]
    columns = evaluate(test.labels, predicted, probabilities, test.classes) | encoded.columns
    columns |= {
        "fit_s": max(fit_seconds, history.seconds),  # a resumed training counts its earlier part
        "predict_ms": 1000 * predict_seconds / len(test),
        "predictions": workdir.save_predictions(key, test, predicted, probabilities),
        "note": "; ".join(filter(None, notes)),
    }
    result = {
        "columns": columns,
        "versions": versions(),
        "history": asdict(history),
        "classes": test.classes,
        "labelled_counts": np.bincount(labels, minlength=len(test.classes)).tolist(),
        "chips": workdir.save_arrays(f"chips/{cell.test_key}.npz", partial(_thumbnails, test)),
        "projection": workdir.save_arrays(
            f"projections/{digest(cell.encoder_key, cell.test_key)}.npz",
            partial(_projection, features, test.labels),
        ),
    }
    workdir.save_result(key, result)
    shutil.rmtree(workdir.snapshots(key), ignore_errors=True)
    return result


def _thumbnails(chips: Chips) -> dict[str, Any]:
    """The test chips as the networks saw them, in eight bits, for the report's pictures."""
    return {
        "pixels": np.round(255 * np.asarray(jax.jit(jax.vmap(preprocess))(chips.pixels))).astype(np.uint8)
    }


def _projection(features: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Principal components of evenly spaced test chips, for the report's t-SNE and nothing else."""
    step = -(-len(features) // PROJECTED_CHIPS)
    centred = features[::step] - features[::step].mean(0)
    directions, lengths, _ = randomized_svd(centred, min(50, *centred.shape), n_iter=2, random_state=0)
    return {"points": directions * lengths, "labels": labels[::step]}


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
