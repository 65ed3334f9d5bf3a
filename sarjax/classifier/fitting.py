"""From a user's chips and labels to a `Model`, for the estimators and the command alike."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.survey import signatures
from data_builder.training_set import TrainingSet
from sarjax.classifier import gain, novelty
from sarjax.classifier.calibrated import SPARE_CHIPS, Classifier, Evidence
from sarjax.classifier.head import HeadChoice
from sarjax.classifier.model import EncoderModel, Model
from sarjax.methods import Encoder, Encoding, Method, make_method
from sarjax.methods.base import READOUT, Findings, Task
from sarjax.plugins import Plugin
from sarjax.pool import Pool
from sarjax.state import nested
from sarjax.training.loop import Monitor


def choose(
    method: Any, head: Any, epochs: int | None, backbone: Any = None, precision: str | None = None
) -> tuple[Method, str | Plugin]:
    """Check a user's choices. No head means the method's best."""
    if epochs is not None and epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {epochs}")
    chosen = make_method(method, epochs=epochs, backbone=backbone, precision=precision)
    if backbone is not None and "backbone" not in chosen.columns():
        raise ValueError(f"a backbone is for the methods auto and pretrained, and not for {chosen.name}")
    head = chosen.best_head if head is None else head
    if head != READOUT:
        from sarjax.heads import resolve_head  # scikit-learn is slow to import, and a readout needs none

        head = resolve_head(head)
    chosen.check_head(head)
    return chosen, head


def fit_encoder_model(chips: TrainingSet, method: Method, seed: int, cache: Path | None) -> EncoderModel:
    return EncoderModel(chips.reading, method.fit(Pool(chips.pixels, cache), chips.labels, seed=seed))


def fit_model(
    chips: TrainingSet,
    method: Method,
    head: str | Plugin,
    seed: int,
    cache: Path | None,
    monitor: Monitor,
    weights: np.ndarray | None = None,
) -> tuple[Model, Findings]:
    """Train the encoder and the head, calibrate them, and learn what is novel.

    The findings' rows are those of `chips`. `weights` has a positive one for each labelled chip. A class's
    mean weight multiplies its probability, and the differences within a class go to the method and the head.
    """
    if len(chips.classes) < 2:
        raise ValueError(f"a classifier needs labels of at least two classes, and has {len(chips.classes)}")
    pool = Pool(chips.pixels, cache)
    class_weights = None
    if weights is not None:
        given = chips.labels >= 0
        class_weights = np.bincount(chips.labels[given], weights[given]) / np.bincount(chips.labels[given])
        weights = np.where(given, weights / class_weights[chips.labels], 1)
    encoder = method.fit(pool, chips.labels, seed=seed, monitor=monitor, weights=weights, groups=chips.groups)

    task = Task.of(pool, chips.labels, seed, monitor, weights, chips.groups)
    if head == READOUT:
        classifier = Classifier.readout(task.classes, encoder.estimate)
    else:
        classifier = Classifier.fit(HeadChoice(head, seed), _evidence(method, encoder, task))
    if class_weights is not None:
        classifier = replace(classifier, class_weights=tuple(class_weights / class_weights.max()))
    unlike = novelty.KINDS[encoder.novelty].fit(encoder, task)
    doubted, reached, unreached = encoder.findings
    findings = Findings(
        doubted={int(pool.order[row]): likelier for row, likelier in doubted.items()},
        reached=reached,
        unreached=[(int(pool.order[row]), size) for row, size in unreached],
    )
    return Model(chips.reading, encoder, list(chips.classes), classifier, unlike, _seen(chips)), findings


def _evidence(method: Method, encoder: Encoder, task: Task) -> Evidence:
    pool = task.pool
    rows = np.flatnonzero(task.labels >= 0)
    spare = np.flatnonzero(task.labels < 0)[:SPARE_CHIPS]

    def without(hidden: np.ndarray) -> Encoding:
        fewer = task.labels.copy()
        fewer[rows[hidden]] = -1
        as_given = fewer[np.argsort(pool.order)]
        return method.fit(pool, as_given, seed=task.seed).encode(pool.pixels[rows])

    encoding = encoder.encode(pool.pixels[np.r_[rows, spare]])
    return Evidence(
        labelled=encoding.rows(slice(len(rows))),
        labels=task.labels[rows],
        groups=task.groups[rows],
        spare=encoding.rows(slice(len(rows), None)),
        label_free=encoder.label_free,
        encoder_estimate=encoder.estimate,
        without=without,
        weights=task.weights[rows],
    )


def _seen(chips: TrainingSet) -> dict[str, np.ndarray]:
    order = np.argsort([summary.fingerprint for summary in chips.summaries])
    pairs = zip(chips.summaries, chips.labels, strict=True)
    return {
        "levels": np.percentile(gain.levels(chips.pixels), (0, 50, 100)),
        "fingerprints": np.array([chips.summaries[row].fingerprint for row in order]),
        "sizes": np.array([(*summary.shape, label) for summary, label in pairs if label >= 0]),
        "labelled": chips.labels[order] >= 0,
    } | nested(signatures=signatures([chips.summaries[row] for row in order])._asdict())
