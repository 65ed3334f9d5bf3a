"""`auto` with no chains: a kernel ridge regression on what was learnt with no labels."""

from dataclasses import dataclass

import numpy as np

from data_builder.window import cut
from sarjax import calibration
from sarjax.kernel_ridge import KernelRidge
from sarjax.methods.auto.config import AutoConfig
from sarjax.methods.auto.describer import Describer
from sarjax.methods.auto.trials import Trial, Weighting
from sarjax.methods.base import Encoder, Encoding, Findings, Method, Task
from sarjax.state import State, nested, part

POOL_SAMPLE = 1024  # chips that show how common each class is
SURPRISES = 3  # imagined chips of any class, which temper its probabilities
USUAL_TEMPERATURE = 2.0  # where no label can be spared
SCORE_UNIT = 0.1  # a ridge score that counts as one unit of log-odds, before calibration
CONTRADICTED = 100  # the odds of another class against its own, at which a label is named
SURE = 0.9  # and the probability that the other class must have


@dataclass(eq=False)
class RidgeEncoder(Encoder):
    describer: Describer
    ridge: KernelRidge | None = None  # if it was given labels
    temperature: float = USUAL_TEMPERATURE
    only_band: int | None = None  # the band that tells the classes apart, if one does so alone

    novelty = "distance"
    standardised = True

    @classmethod
    def fit(
        cls, describer: Describer, features: np.ndarray, task: Task, config: AutoConfig, method: Method
    ) -> "RidgeEncoder":
        rows = np.flatnonzero(task.labels >= 0)
        if not len(rows):
            return cls(describer, method=method)
        trial = Trial.best(describer, features, task, config)
        looks = [features[rows]]
        if describer.objects and config.margin_cut:  # so that it learns objects, and not where chips end
            looks.append(describer(_cut_again(task.pool.pixels[rows], config.margin_cut, task.seed)))
        weights, penalty = Weighting.of(task, rows, trial.by_group, config)
        ridge = KernelRidge.fit(
            kernel=describer.kernel(config, trial.only_band),
            features=np.concatenate(looks),
            labels=np.tile(task.labels[rows], len(looks)),
            weights=np.tile(weights, len(looks)),
            penalty=penalty * len(looks),
        )
        encoder = cls(describer, ridge, only_band=trial.only_band, method=method)
        encoder._calibrate(trial, features[:POOL_SAMPLE], task)
        return encoder

    def _calibrate(self, trial: Trial, pool_features: np.ndarray, task: Task) -> None:
        """Find its estimate and its temperature, and the labels that the others contradict."""
        rows = trial.rows[trial.fair]
        logits = trial.scores[trial.fair] / SCORE_UNIT
        self.estimate = task.estimate(logits.argmax(1), rows)
        if not self.estimate:
            return
        labels = task.labels[rows]
        # New chips are likely to be of the pool's mix of classes, and to hold a few surprises.
        shares = self.scores(pool_features).mean(0)
        self.temperature = calibration.likeliest_temperature(logits, labels, shares, SURPRISES)
        among_labels = calibration.likeliest_temperature(logits, labels, np.ones(task.classes), imagined=1)
        alone = calibration.tempered(trial.scores_alone / SCORE_UNIT, among_labels)
        self.findings = Findings(_doubted(alone, task.labels[trial.rows], trial.rows))

    def _encode(self, pixels: np.ndarray) -> Encoding:
        features = self.describer(pixels)
        return Encoding(features, None if self.ridge is None else self.scores(features))

    def pool_features(self, task: Task, rows: slice) -> np.ndarray:
        return self.method.describe(task)[1][rows]  # type: ignore[attr-defined]

    def scores(self, features: np.ndarray) -> np.ndarray:
        assert self.ridge is not None
        return calibration.tempered(self.ridge(features) / SCORE_UNIT, self.temperature)

    @property
    def label_free(self) -> bool:
        return True

    @property
    def note(self) -> str:
        kinds = ", ".join(dict.fromkeys(kind.replace("_", " ") for kind, _, _ in self.describer.blocks))
        note = f"found {self.describer.found}, and used these features: {kinds}"
        return note if self.only_band is None else f"{note}; band {self.only_band + 1} counts most"

    def state(self) -> State:
        describer = self.describer.state()
        settings = {"temperature": self.temperature, "only_band": self.only_band}
        ridge = self.ridge._asdict() if self.ridge else {}
        return State(
            settings | {"describer": describer.settings}, nested(describer=describer.arrays, ridge=ridge)
        )

    @classmethod
    def restore(cls, state: State, method: Method) -> "RidgeEncoder":
        settings = dict(state.settings)
        describer = Describer.restore(State(settings.pop("describer"), part(state.arrays, "describer")))
        ridge = part(state.arrays, "ridge")
        return cls(describer, KernelRidge(**ridge) if ridge else None, **settings, method=method)


def _doubted(probabilities: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> dict[int, int]:
    """The rows whose held-out probabilities leave no room for their labels, each with its likelier class."""
    own = probabilities[np.arange(len(labels)), labels]
    contradicted = (probabilities.max(1) > np.maximum(SURE, CONTRADICTED * own)) & (
        np.bincount(labels)[labels] > 2
    )
    return dict(zip(rows[contradicted].tolist(), probabilities[contradicted].argmax(1).tolist(), strict=True))


def _cut_again(pixels: np.ndarray, most: float, seed: int) -> np.ndarray:
    """Windows as they would be had their chips been cut closer, by up to this share on each side."""
    side = pixels.shape[1]
    margins = (np.random.default_rng([seed, 7]).random((len(pixels), 4)) * most * side).astype(int)
    again = np.empty_like(pixels)
    for row, (top, bottom, left, right) in enumerate(margins):
        again[row] = np.sqrt(cut(np.square(pixels[row, top : side - bottom, left : side - right]), side))
    return again
