"""From a user's chips and labels to a `Model`, for the estimators and the command alike."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline

from data_builder.pool import Pool
from sarjax import calibration
from sarjax.chains.exemplars import REHEARSED, Exemplars
from sarjax.chains.links import Links, linked_pool
from sarjax.chains.matching import centred_images
from sarjax.chains.teacher import framing_for, has_chains, teach
from sarjax.heads import HEADS, make_head
from sarjax.heads.frozen import freeze
from sarjax.heads.neural import NeuralHead
from sarjax.methods import Encoder, Method, make_method
from sarjax.methods.chain import ChainModel
from sarjax.model import Classifier, Model
from sarjax.training.loop import Monitor
from sarjax.training.validation import hold_out_labelled

FALSE_ALARMS = 1.5  # per cent of training chips, matched as new ones, that would be called unknown
NO_MATCH = 0.45  # this novelty is unknown to any model


def choose(method: str, head: str | None, epochs: int | None) -> tuple[Method, str]:
    """Check a user's choices. No head means the method's best."""
    chosen = make_method(method, epochs=epochs)
    if head is not None and head not in HEADS:
        raise ValueError(f"unknown head {head!r}; choose from {', '.join(HEADS)}")
    if epochs is not None and epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {epochs}")
    chosen.check_head(head or chosen.best_head)
    return chosen, head or chosen.best_head


def fit_encoder(
    method: Method, pixels: np.ndarray, labels: np.ndarray, seed: int, monitor: Monitor
) -> Encoder:
    """`labels` are from 0 to K − 1, and −1 for the rest of the pool."""
    rows = labels >= 0 if method.learns_from == "labels" else slice(None)
    return method.fit(pixels[rows], labels[rows], seed=seed, monitor=monitor)


def fit_model(pool: Pool, choice: tuple[Method, str], seed: int, monitor: Monitor) -> Model:
    """Train the encoder and the head, calibrate them, and learn what is familiar."""
    _, surveyed, labels, classes, reading, pixels = pool
    if len(classes) < 2:
        raise ValueError(f"a classifier needs labels of at least two classes, and has {len(classes)}")
    sizes = [(*chip.shape, label) for chip, label in zip(surveyed, labels, strict=True) if label >= 0]
    seen = {"fingerprints": np.unique([chip.fingerprint for chip in surveyed]), "sizes": np.array(sizes)}
    with TemporaryDirectory() as scratch:  # the method and the novelty share the pool's links
        monitor = replace(monitor, cache=monitor.cache or Path(scratch))
        order, links = linked_pool(pixels, monitor.cache)
        pixels = pixels[order]
        labels = labels[order]
        encoder = fit_encoder(choice[0], pixels, labels, seed, monitor)
        learnt, temperature, accuracy = _fit_head(choice[1], encoder, pixels, labels, seed, monitor)

    familiar, limit = _familiar(encoder, pixels, labels, links, seed)
    classifier = Classifier(list(classes), choice[1], learnt, temperature, accuracy, familiar, limit)
    return Model(reading, encoder, classifier, seen)


def _familiar(
    encoder: Encoder, pixels: np.ndarray, labels: np.ndarray, links: Links, seed: int
) -> tuple[Exemplars, float]:
    """The chips that novelty is measured from, and its limit."""
    known = np.zeros_like(labels)
    if chained := has_chains(links):  # objects that no label reached are then not familiar
        known = teach(links, labels, seed).labels
    if chained and isinstance(encoder.network, ChainModel):
        familiar = encoder.network.exemplars
    else:
        familiar = Exemplars.of(centred_images(pixels, framing_for(links)), known, links)
    rows = np.flatnonzero(known >= 0)[: 2 * REHEARSED]
    rehearsed = familiar.match(familiar.centre(pixels[rows]), links.background[rows]).novelty
    return familiar, min(NO_MATCH, float(np.percentile(rehearsed, 100 - FALSE_ALARMS)))


def _fit_head(
    name: str, encoder: Encoder, pixels: np.ndarray, labels: np.ndarray, seed: int, monitor: Monitor
) -> tuple[dict[str, np.ndarray], float, float | None]:
    """The frozen head, the temperature that calibrates it, and the accuracy to expect."""
    accuracy = encoder.expected_accuracy
    method = encoder.method
    if name == "readout" and accuracy is not None:  # the method has calibrated itself
        return {}, 1.0, accuracy
    features = encoder.transform(pixels[labels >= 0])
    truth = labels[labels >= 0]
    head = make_head(name, seed=seed).fit(features, truth)
    classes = int(truth.max()) + 1
    spare = pixels[labels < 0][:REHEARSED]
    folds = min(5, np.bincount(truth).min())
    scores = head.predict_proba(encoder.transform(spare) if len(spare) else features)
    correct = np.zeros(0)
    if accuracy is None:
        if isinstance(head[-1], NeuralHead) and method.learns_from in ("nothing", "pool"):
            held_out = hold_out_labelled(truth, head[-1].validation, seed)
            correct = np.full(held_out.sum(), head[-1].history_.val_accuracy, float)
        elif folds > 1 and method.learns_from != "labels":
            scores = _cross_validated(head, encoder, pixels, labels, folds, seed, monitor)
            correct = scores.argmax(1) == truth
    # With nothing to check against, this is little better than chance.
    assumed = calibration.estimated_accuracy(correct, classes) if accuracy is None else accuracy
    temperature = calibration.temperature_for(calibration.log_odds(scores), assumed)
    return freeze(name, head), temperature, assumed if len(correct) else accuracy


def _cross_validated(
    head: Pipeline,
    encoder: Encoder,
    pixels: np.ndarray,
    labels: np.ndarray,
    folds: int,
    seed: int,
    monitor: Monitor,
) -> np.ndarray:
    """Each labelled chip's class probabilities, from a model that was not given its label."""
    rows = np.flatnonzero(labels >= 0)
    method = encoder.method
    features = encoder.transform(pixels[rows])
    scores = np.zeros((len(rows), labels.max() + 1))
    for kept, hidden in StratifiedKFold(folds).split(rows, labels[rows]):
        if method.learns_from == "both":  # its features have used the labels, so make them again
            fewer = labels.copy()
            fewer[rows[hidden]] = -1
            features = fit_encoder(method, pixels, fewer, seed, monitor).transform(pixels[rows])
        scores[hidden] = clone(head).fit(features[kept], labels[rows[kept]]).predict_proba(features[hidden])
    return scores
