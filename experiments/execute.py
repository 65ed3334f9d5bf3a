"""The work of one cell: get its encoder, encode the chips, fit and score a head."""

import shutil
import time
from collections.abc import Callable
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
    """The features of all a cell's chips, and the columns that describe their encoder."""

    features: np.ndarray
    columns: dict[str, Any]


def encode(cell: Cell, workdir: Workdir, on_epoch: Callable[[History], None]) -> Encoded:
    """Train and store the cell's encoder unless it is stored already, then encode every chip."""
    path, snapshots = workdir.encoder(cell.encoder_key), workdir.snapshots(cell.encoder_key)
    if path.exists():
        encoder = load_encoder(path)
    else:
        pixels, labels = cell.chips.pixels[cell.pretrain_rows], cell.chips.labels[cell.pretrain_rows]
        encoder = cell.method.fit(pixels, labels, seed=cell.seed, monitor=Monitor(on_epoch, snapshots))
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


def classify(
    cell: Cell, name: str, encoded: Encoded, workdir: Workdir, on_epoch: Callable[[History], None]
) -> dict[str, Any]:
    """Fit one head on the labelled chips, score it on the test chips, and store the result."""
    head, key = cell.head(name), cell.result_key(name)
    labels, test, features = (
        cell.chips.labels[cell.labelled],
        cell.chips[cell.test],
        encoded.features[cell.test],
    )
    neural = isinstance(head[-1], NeuralHead)
    watching = {"head__monitor": Monitor(on_epoch, workdir.snapshots(key))} if neural else {}
    _, fit_seconds = _timed(partial(head.fit, **watching), encoded.features[cell.labelled], labels)
    history = head[-1].history_ if neural else History()
    probabilities = np.zeros((len(test), len(test.classes)), np.float32)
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
    rows = cell.test.tolist()
    result = {
        "columns": columns,
        "versions": versions(),
        "history": asdict(history),
        "classes": test.classes,
        "labelled_counts": np.bincount(labels, minlength=len(test.classes)).tolist(),
        "chips": workdir.save_arrays(
            f"chips/{digest(cell.chips.digest, rows)}.npz", partial(_thumbnails, test)
        ),
        "projection": workdir.save_arrays(
            f"projections/{digest(cell.encoder_key, rows)}.npz", partial(_projection, features, test.labels)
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
