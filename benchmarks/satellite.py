"""`benchmarks.trust` on satellite chips. Each pool is learnt once, and every draw of labels shares that."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.metrics import roc_auc_score

import data_builder
from data_builder import survey
from data_builder.reading import Reading
from sarjax import labelling
from sarjax.classifier.novelty import DistanceNovelty
from sarjax.cli.chips import pool_cache
from sarjax.estimate import Estimate
from sarjax.methods import Auto, Encoding
from sarjax.methods.base import Task
from sarjax.metrics import calibration_error
from sarjax.pool import Pool

SHOTS = (5, 20)
FOREIGN = 200  # chips from each other source
MARGINS = (0.05, 0.1, 0.15)  # the most of a test chip's side that is cut from each edge


def draw(labels: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """The labels of so many chips of each class, and −1 for the others."""
    drawn = np.full(len(labels), -1)
    for label in range(labels.max() + 1):
        drawn[rng.permutation(np.flatnonzero(labels == label))[:shots]] = label
    return drawn


class Trial:
    """One folder's chips, and what `auto` learns of them with no labels."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.train, self.test = data_builder.load("folder", folder, views=[Auto.takes])
        self.pool = Pool(self.train.seen_as(Auto.takes), pool_cache())
        self.describer, self.pool_features, _ = Auto().describe(self.task(self.train.labels))
        self.features = self.describer(self.test.seen_as(Auto.takes))

    def task(self, labels: np.ndarray) -> Task:
        return Task.of(self.pool, labels, groups=self.train.groups)

    def fit(self, labels: np.ndarray) -> Any:
        return Auto().fit(self.pool, labels, groups=self.train.groups)

    def accuracy(self, labels: np.ndarray, encoder: Any = None, features: Any = None) -> float:
        """Balanced, on the test chips. A class with no label is never answered."""
        scores = (encoder or self.fit(labels)).scores(self.features if features is None else features)
        return Estimate.of(np.unique(labels[labels >= 0])[scores.argmax(1)], self.test.labels).accuracy

    @cached_property
    def amplitudes(self) -> list[np.ndarray]:
        """The test chips, whole."""
        return Reading().all([self.folder / name for name in self.test.names], lambda chip: chip.amplitude)

    @cached_property
    def reading(self) -> Reading:
        return survey.fitted(
            Reading(), survey.survey([self.folder / name for name in self.train.names], Reading())
        )

    def describe(self, amplitudes: Sequence[np.ndarray]) -> np.ndarray:
        return self.describer(self.reading.pixels(amplitudes, Auto.takes))


def estimates(trial: Trial, draws: int) -> Iterator[str]:
    for shots in SHOTS:
        found = []
        for seed in range(draws):
            labels = draw(trial.train.labels, shots, np.random.default_rng([seed, 1]))
            encoder = trial.fit(labels)
            scores = encoder.scores(trial.features)
            accuracy = trial.accuracy(labels, encoder)
            estimated, low, high, _ = encoder.estimate or (np.nan,) * 4
            error = calibration_error(scores.max(1), scores.argmax(1) == trial.test.labels)
            found.append([accuracy, estimated, low <= accuracy <= high, high - low, error])
        names = (
            "test {:.1%}, estimate {:.1%}, held in {:.0%} of draws, width {:.1%}, calibration error {:.3f}"
        )
        yield f"{shots} labels: {names.format(*np.nanmean(found, axis=0))}"
    labels = draw(
        np.random.default_rng(0).permutation(trial.train.labels), SHOTS[-1], np.random.default_rng(0)
    )
    yield f"shuffled labels: estimate {trial.fit(labels).estimate}, chance {1 / len(trial.train.classes):.0%}"


def suggestions(trial: Trial, draws: int) -> Iterator[str]:
    truth = trial.train.labels
    classes = len(trial.train.classes)
    for rounds in (1, SHOTS[0]):
        labels = np.full(len(truth), -1)
        for _ in range(rounds):
            task = trial.task(labels)
            picks = labelling.guide_for(Auto(), task).worth_labelling(
                task.labels, SHOTS[0] * classes // rounds
            )
            rows = trial.pool.order[picks]
            labels[rows] = truth[rows]
        yield f"suggested in {rounds} round(s): {trial.accuracy(labels):.1%}"
    orders = (np.random.default_rng(seed).permutation(len(truth)) for seed in range(draws))
    chance = [trial.accuracy(np.where(order < SHOTS[0] * classes, truth, -1)) for order in orders]
    yield f"as many random labels: {np.mean(chance):.1%}"


def margins(trial: Trial) -> Iterator[str]:
    encoder = trial.fit(trial.train.labels)
    yield f"all labels: {trial.accuracy(trial.train.labels, encoder):.1%}"
    for most in MARGINS:
        rng = np.random.default_rng(0)
        cut = []
        for chip in trial.amplitudes:
            top, bottom, left, right = (rng.random(4) * most * np.repeat(chip.shape, 2)).astype(int)
            cut.append(chip[top : len(chip) - bottom, left : chip.shape[1] - right])
        accuracy = trial.accuracy(trial.train.labels, encoder, trial.describe(cut))
        yield f"margins cut by up to {most:.0%}: {accuracy:.1%}"


def novelty(trial: Trial, others: Sequence[Trial]) -> Iterator[str]:
    rng = np.random.default_rng(0)
    task = trial.task(trial.train.labels)

    def scored(kept: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Over the limit of a model of these chips of the pool."""
        rows = np.flatnonzero(kept)[: DistanceNovelty.MOST_REFERENCES]
        fitted = DistanceNovelty.of(trial.pool_features[rows], task.labels[rows], task.groups[rows], True)
        return fitted.score(features, Encoding(features)) - fitted.limit

    def like_ours(chip: np.ndarray) -> np.ndarray:
        """At the size and mean amplitude of one of our chips, and in 8 bits if that is."""
        ours = np.nan_to_num(trial.amplitudes[rng.integers(len(trial.test))])
        chip = np.asarray(
            Image.fromarray(np.nan_to_num(chip)).resize(ours.shape[::-1], Image.Resampling.BILINEAR)
        )
        chip = chip * ours.mean() / (chip.mean() + 1e-9)
        return np.round(255 * chip.clip(0, 1)) / 255 if ours.max() <= 1 else chip

    sources = {other.folder.name: other.amplitudes for other in others} | {
        "photographs": list(_photographs(rng))
    }
    everything = np.ones(len(trial.pool), bool)
    yield f"own test chips unknown: {(scored(everything, trial.features) > 0).mean():.1%}"
    for name, chips in sources.items():
        features = trial.describe([like_ours(chips[row]) for row in rng.permutation(len(chips))[:FOREIGN]])
        yield f"{name} unknown: {(scored(everything, features) > 0).mean():.1%}"
    areas = {
        name: roc_auc_score(trial.test.labels == label, scored(task.labels != label, trial.features))
        for label, name in enumerate(trial.train.classes)
    }
    yield "AUROC with a class held out: " + ", ".join(f"{name} {area:.2f}" for name, area in areas.items())


def _photographs(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Squares cut from the two that scikit-learn ships."""
    photographs = [image.mean(2, dtype=np.float32) + 1 for image in load_sample_images().images]
    for index in range(FOREIGN):
        photograph = photographs[index % 2]
        side = rng.integers(64, 321)
        top, left = rng.integers(np.array(photograph.shape) - side)
        yield photograph[top : top + side, left : left + side]


def measure(folders: Sequence[Path], draws: int) -> Iterator[str]:
    trials = list(map(Trial, folders))
    for trial in trials:
        others = [other for other in trials if other is not trial]
        checks = [estimates(trial, draws), suggestions(trial, draws), novelty(trial, others)]
        checks += [margins(trial)] * trial.describer.objects
        yield from (f"{trial.folder.name}: {line}" for check in checks for line in check)
