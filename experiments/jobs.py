"""The two kinds of job: get an encoder's features, and fit and score a head. They meet in the workdir."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from sklearn.utils.extmath import randomized_svd

from data_builder import Chips
from experiments.cell import Cell, digest
from experiments.workdir import Workdir, versions
from sarjax.classifier import novelty
from sarjax.classifier.calibrated import Classifier, Evidence
from sarjax.classifier.head import HeadChoice
from sarjax.estimate import Estimate
from sarjax.heads import HeadName, trains_in_epochs
from sarjax.methods import Encoder, Encoding, load_encoder, save_encoder
from sarjax.methods.base import Task
from sarjax.metrics import evaluate
from sarjax.pool import Pool
from sarjax.preprocess import preprocess
from sarjax.state import UnsavableError
from sarjax.training.inference import BATCH_SIZE, in_batches
from sarjax.training.loop import Monitor
from sarjax.training.snapshots import Snapshots

ESTIMATE = ("estimated_accuracy", "estimated_low", "estimated_high")
PROJECTED_CHIPS = 1000


@dataclass(frozen=True, eq=False)
class Job:
    """Work that may run in any thread or process. Running it again repeats nothing that it has stored."""

    cell: Cell
    rows: np.ndarray  # sorted: the chips whose features the cells of this encoder need
    head: HeadName | None = None  # None for the job that makes those features

    @cached_property
    def key(self) -> str:
        return self.cell.result_key(self.head) if self.head else self.cell.encoder_key

    @cached_property
    def features(self) -> str:
        """Their name among the workdir's scratch files."""
        return digest(self.cell.encoder_key, self.cell.digest_of(self.rows))

    @property
    def needs_device(self) -> bool:
        return not self.head or trains_in_epochs(self.cell.head(self.head))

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
        monitor = replace(monitor, snapshots=Snapshots(snapshots))
        if self.head:
            result = workdir.result(self.key) or _classify(self, self.head, workdir, monitor)
        else:
            _encode(self, workdir, monitor)
        shutil.rmtree(snapshots, ignore_errors=True)
        return result


def _encoder(job: Job, pool: Pool, workdir: Workdir, monitor: Monitor) -> Encoder:
    cell = job.cell
    path = workdir.encoder(job.key)
    if path.exists():
        return load_encoder(path)
    fit = partial(cell.method.fit, seed=cell.seed, monitor=monitor, groups=cell.groups[cell.pretrain_rows])
    encoder, seconds = _timed(fit, pool, cell.pretrain_labels)
    encoder.history.seconds = max(encoder.history.seconds, seconds)  # the first, if it was resumed
    encoder.source = cell.source | {"seed": cell.seed, "n_pool": len(pool)}
    with suppress(UnsavableError):  # a user's own is fitted again if it is needed again
        save_encoder(encoder, path)
    return encoder


def _encode(job: Job, workdir: Workdir, monitor: Monitor) -> None:
    cell = job.cell
    pool = Pool(cell.method.checked(cell.pixels[cell.pretrain_rows]), workdir.cache)
    encoder = _encoder(job, pool, workdir, monitor)
    pixels = cell.pixels[job.rows]
    encoder.encode(pixels[:BATCH_SIZE])  # compile before timing
    encoding, seconds = _timed(encoder.encode, pixels)
    path = workdir.encoder(job.key)
    columns = {
        "pretrain_s": encoder.history.seconds,
        "pretrain_steps": encoder.history.steps,
        "extract_ms": 1000 * seconds / len(pixels),
        "pretrain_val_accuracy": encoder.history.val_accuracy,
        "checkpoint": path.relative_to(workdir.path).as_posix() if path.exists() else "",
        "estimate": encoder.estimate,
        "note": encoder.note,
        "label_free": encoder.label_free,
        "unknown_rows": _unknown_rows(job, encoder, encoding, pool),
    }
    workdir.save_encoding(job.features, encoding, columns)


def _unknown_rows(job: Job, encoder: Encoder, encoding: Encoding, pool: Pool) -> list[int] | None:
    """Those that a model would call unknown. Only an encoder that knows the classes can tell."""
    if encoding.scores is None:
        return None
    cell = job.cell
    labels = cell.method.numbered(cell.pretrain_labels)
    task = Task.of(pool, labels, cell.seed, groups=cell.groups[cell.pretrain_rows])
    unlike = novelty.KINDS[encoder.novelty].fit(encoder, task)
    tested = np.flatnonzero(~np.isin(job.rows, cell.pretrain_rows) | cell.pool_has_test_chips)
    scores = unlike.score(cell.method.checked(cell.pixels[job.rows[tested]]), encoding.rows(tested))
    return job.rows[tested[scores > unlike.limit]].tolist()


def _classify(job: Job, head: HeadName, workdir: Workdir, monitor: Monitor) -> dict[str, Any]:
    """Fit one head on the labelled chips, score it on the test chips, and store the result."""
    cell = job.cell
    stored, encoder_columns = workdir.encoding(job.features)

    def encoding_of(rows: np.ndarray) -> Encoding:
        return stored.rows(np.searchsorted(job.rows, rows))

    labelled = cell.in_content_order(cell.labelled)
    present, labels = np.unique(cell.chips.labels[labelled], return_inverse=True)
    estimate = encoder_columns.pop("estimate")
    unknown = encoder_columns.pop("unknown_rows")
    evidence = Evidence(
        labelled=encoding_of(labelled),
        labels=labels,
        groups=cell.groups[labelled],
        spare=encoding_of(cell.spare),
        label_free=encoder_columns.pop("label_free"),
        encoder_estimate=estimate and Estimate(*estimate),
    )
    classifier = Classifier.fit(HeadChoice(head, cell.seed, cell.head_settings), evidence, monitor)

    test = cell.chips[cell.test]
    encoding = encoding_of(cell.test)
    probabilities = np.zeros((len(test), len(test.classes)))
    probabilities[:, present], predict_seconds = _timed(classifier.probabilities, encoding)
    predicted = probabilities.argmax(1)

    notes = [encoder_columns["note"], "predicts one class for every chip" if len(set(predicted)) == 1 else ""]
    columns = (
        evaluate(test.labels, predicted, probabilities, test.classes, cell.groups[cell.test])
        | encoder_columns
    )
    columns |= {
        **dict(zip(ESTIMATE, classifier.estimate or (None,) * 3, strict=False)),
        "fit_s": classifier.head.seconds,
        "predict_ms": 1000 * predict_seconds / len(test),
        "predictions": workdir.save_predictions(job.key, test, predicted, probabilities.astype(np.float32)),
        "note": "; ".join(filter(None, notes)),
    }
    if unknown is not None:
        columns["unknown"] = float(np.isin(cell.test, unknown).mean())
    for serial in sorted(set(() if test.serials is None else test.serials) - {""}):
        columns[f"accuracy_of_{serial}"] = float((predicted == test.labels)[test.serials == serial].mean())
    result = {
        "columns": columns,
        "versions": versions(),
        "history": asdict(classifier.head.history),
        "classes": test.classes,
        "labelled_counts": np.bincount(cell.chips.labels[labelled], minlength=len(test.classes)).tolist(),
        "chips": workdir.save_arrays(f"chips/{cell.test_key}.npz", partial(_thumbnails, test)),
        "projection": workdir.save_arrays(
            f"projections/{cell.features_key}.npz", partial(_projection, encoding.features, test.labels)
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
