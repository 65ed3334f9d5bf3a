"""The two kinds of job: get an encoder's features, and fit and score a head. They meet in the workdir."""

import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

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
from sarjax.training.inference import BATCH_SIZE, in_batches
from sarjax.training.loop import History, Monitor

PROJECTED_CHIPS = 1000


@dataclass(frozen=True, eq=False)
class Job:
    """Work that may run in any thread or process. Running it again repeats nothing that it has stored."""

    cell: Cell
    rows: np.ndarray  # sorted: the chips whose features the cells of this encoder need
    head: str | None = None  # None for the job that makes those features

    @cached_property
    def key(self) -> str:
        return self.cell.result_key(self.head) if self.head else self.cell.encoder_key

    @cached_property
    def features(self) -> str:
        """Their name among the workdir's scratch files."""
        return digest(self.cell.encoder_key, self.cell.chips.digest(self.rows, labelled=False))

    @property
    def needs_device(self) -> bool:
        return not self.head or isinstance(self.cell.head(self.head)[-1], NeuralHead)

    def __str__(self) -> str:
        cell = self.cell
        chips = len(self.cell.pretrain_rows)
        if self.head:
            return f"{self.head} on {cell}"
        return f"{cell.method_title} encoder, seed {cell.seed}" + (f", {chips} chips" if chips else "")

    def run(self, workdir: Workdir, monitor: Monitor) -> dict[str, Any] | None:
        """A head's result, or None once the features are stored."""
        snapshots = workdir.snapshots(self.key)
        result = None
        monitor = replace(monitor, snapshots=snapshots, cache=workdir.cache)
        if self.head:
            result = workdir.result(self.key) or _classify(self, self.head, workdir, monitor)
        else:
            _encode(self, workdir, monitor)
        shutil.rmtree(snapshots, ignore_errors=True)
        return result


def _encode(job: Job, workdir: Workdir, monitor: Monitor) -> None:
    cell = job.cell
    path = workdir.encoder(job.key)
    if path.exists():
        encoder = load_encoder(path)
    else:
        pixels = cell.chips.pixels[cell.pretrain_rows]
        encoder = cell.method.fit(pixels, cell.pretrain_labels, seed=cell.seed, monitor=monitor)
        save_encoder(replace(encoder, source=cell.source | {"seed": cell.seed, "n_pool": len(pixels)}), path)

    encoder.transform(cell.chips.pixels[:BATCH_SIZE])  # compile before timing
    features, seconds = _timed(encoder.transform, cell.chips.pixels[job.rows])
    history = encoder.history
    columns = {
        "pretrain_s": history.seconds,
        "pretrain_steps": history.steps,
        "extract_ms": 1000 * seconds / len(features),
        "pretrain_val_accuracy": history.val_accuracy,
        "checkpoint": path.relative_to(workdir.path).as_posix(),
    }
    workdir.save_features(job.features, features, columns)


def _classify(job: Job, name: str, workdir: Workdir, monitor: Monitor) -> dict[str, Any]:
    """Fit one head on the labelled chips, score it on the test chips, and store the result."""
    cell = job.cell
    head = job.cell.head(name)
    stored, encoder_columns = workdir.features(job.features)
    labelled, features = (
        np.asarray(stored[np.searchsorted(job.rows, r)]) for r in (cell.labelled, cell.test)
    )
    labels = cell.chips.labels[cell.labelled]
    test = cell.chips[cell.test]
    neural = job.needs_device
    _, fit_seconds = _timed(
        partial(head.fit, **{"head__monitor": monitor} if neural else {}), labelled, labels
    )
    history = head[-1].history_ if neural else History()
    probabilities = np.zeros((len(test), len(test.classes)), np.float32)
    if neural:  # its answer is its most probable class, so one pass gives both
        probabilities[:, head.classes_], predict_seconds = _timed(head.predict_proba, features)
        predicted = probabilities.argmax(1)
    else:
        probabilities[:, head.classes_] = head.predict_proba(features)
        predicted, predict_seconds = _timed(head.predict, features)

    notes = [cell.method.note, "predicts one class for every chip" if len(set(predicted)) == 1 else ""]
    columns = evaluate(test.labels, predicted, probabilities, test.classes) | encoder_columns
    columns |= {
        "fit_s": max(fit_seconds, history.seconds),  # a resumed training counts its earlier part
        "predict_ms": 1000 * predict_seconds / len(test),
        "predictions": workdir.save_predictions(job.key, test, predicted, probabilities),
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
    workdir.save_result(job.key, result)
    return result


def _thumbnails(chips: Chips) -> dict[str, Any]:
    """The test chips as the networks saw them, in eight bits, for the report's pictures."""
    scaled = in_batches(jax.jit(jax.vmap(preprocess)), chips.pixels)
    return {"pixels": np.round(255 * scaled).astype(np.uint8)}


def _projection(features: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Principal components of evenly spaced test chips, for the report's t-SNE and nothing else."""
    step = -(-len(features) // PROJECTED_CHIPS)
    centred = features[::step] - features[::step].mean(0)
    directions, lengths, _ = randomized_svd(centred, min(50, *centred.shape), n_iter=2, random_state=0)
    return {"points": directions * lengths, "labels": labels[::step]}


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
