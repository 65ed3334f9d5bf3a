"""`auto` with no chains: a kernel ridge regression on what was learnt with no labels."""

from dataclasses import dataclass

import numpy as np

from data_builder.window import cut
from sarjax import calibration
from sarjax.estimate import folds_of
from sarjax.kernel_ridge import (
    MOST_CENTRES,
    Kernel,
    KernelRidge,
    first_of_each_class,
    held_out_scores,
    targets,
)
from sarjax.methods.auto.config import AutoConfig
from sarjax.methods.auto.describer import Describer
from sarjax.methods.base import Encoder, Encoding, Findings, Method, Task
from sarjax.state import State, nested, part

FOLDS = 10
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
        tried = rows[first_of_each_class(task.labels[rows], MOST_CENTRES)]
        labels = task.labels[tried]

        folds = np.full(len(tried), -1)
        for fold, hidden in enumerate(folds_of(labels, task.groups[tried], FOLDS)):
            folds[hidden] = fold
        fair = folds >= 0
        folds[~fair] = FOLDS + np.arange((~fair).sum())

        def held_out(kernel: Kernel, groups: np.ndarray) -> np.ndarray:
            gram = kernel(features[tried], features[tried])
            return held_out_scores(gram, labels, task.weights[tried], config.penalty, groups)

        bands = len(describer.stretch.floor)
        choices = [None, *range(bands * (bands > 1))]
        scores = [held_out(describer.kernel(config, band), folds) for band in choices]
        errors = np.array([np.square(each - targets(labels, labels.max() + 1)).mean() for each in scores])
        errors[0] *= config.band_advantage
        best = int(errors.argmin())

        kernel = describer.kernel(config, choices[best])
        looks = [features[rows]]
        if describer.objects and config.margin_cut:  # so that it learns objects, and not where chips end
            looks.append(describer(_cut_again(task.pool.pixels[rows], config.margin_cut, task.seed)))
        repeated = np.tile(rows, len(looks))
        penalty = config.penalty * len(looks)
        ridge = KernelRidge.fit(
            kernel, np.concatenate(looks), task.labels[repeated], task.weights[repeated], penalty
        )
        encoder = cls(describer, ridge, only_band=choices[best], method=method)
        encoder.estimate = task.estimate(scores[best][fair].argmax(1), tried[fair])
        if encoder.estimate:
            logits = scores[best][fair] / SCORE_UNIT
            encoder.temperature = calibration.likeliest_temperature(logits, labels[fair])
            alone = held_out(
                kernel, np.arange(len(tried))
            )  # a label's neighbours in its group may vouch for it
            encoder.findings = Findings(
                _doubted(calibration.tempered(alone / SCORE_UNIT, encoder.temperature), labels, tried)
            )
        return encoder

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
