"""Spread a few labels along the pool's aspect chains, then learn from all that they reached."""

import time
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax import calibration
from sarjax.chains import student
from sarjax.chains.exemplars import REHEARSED, Exemplars, Matches
from sarjax.chains.links import linked_pool
from sarjax.chains.matching import MARGIN, centred_images
from sarjax.chains.outline import Outline
from sarjax.chains.registration import WINDOW
from sarjax.chains.teacher import Teaching, framing_for, teach
from sarjax.methods.base import Method
from sarjax.models.chain_cnn import ChainCnn
from sarjax.training.inference import infer
from sarjax.training.loop import History, Monitor, train
from sarjax.training.plan import Plan

SURE = 0.9  # above this probability, the network needs no second opinion
MATCH_WEIGHT = 40.0  # log-odds for each unit of correlation
OUTLINE_WEIGHT = 10.0  # log-odds for each unit of the ridge regression
PRIOR_TRIALS = 200  # how many rehearsed chips the usual temperature counts as
SURE_WEIGHT = 2.0  # stands in for the second opinion's agreement


class ChainModel(nnx.Module):
    """The network, the exemplars, and how confident the two together should be."""

    def __init__(self, cnn: ChainCnn, exemplars: Exemplars, cascade: bool) -> None:
        self.cnn = cnn
        self.exemplars = exemplars
        self.cascade = cascade  # whether the network is trusted alone when it is sure
        self.outline = Outline(len(cnn.logits.bias))
        self.temperature = nnx.Variable(np.ones((), np.float32))
        self.reliability = nnx.Variable(np.ones((), np.float32))
        self.expected_accuracy = nnx.Variable(np.ones((), np.float32))

    @property
    def sizes(self) -> dict[str, int]:
        classes = len(self.cnn.logits.bias)
        return {"classes": classes, "exemplars": len(self.exemplars), "cascade": self.cascade}

    def logits(self, images: np.ndarray, matches: Matches | None = None) -> tuple[np.ndarray, ...]:
        """Centred images' class scores and embeddings. Give their `matches`, if those are at hand."""
        logits, embeddings = infer(_forward, self.cnn, images)
        unsure = (logits.max(1) < np.log(SURE)) | (not self.cascade)
        logits[~unsure] *= SURE_WEIGHT
        if unsure.any():
            found = (
                Matches(*(m[unsure] for m in matches)) if matches else self.exemplars.match(images[unsure])
            )
            logits[unsure] += MATCH_WEIGHT * found.by_class(logits.shape[1])
            logits[unsure] += OUTLINE_WEIGHT * self.outline(images[unsure])
        return logits, embeddings

    def features(self, images: np.ndarray, matches: Matches | None = None) -> np.ndarray:
        logits, embeddings = self.logits(images, matches)
        probabilities = calibration.tempered(logits, float(self.temperature.get_value()))
        return np.hstack(
            [calibration.diluted(probabilities, float(self.reliability.get_value())), embeddings]
        )

    def calibrate(
        self, images: np.ndarray, backgrounds: np.ndarray, known: np.ndarray, taught: Teaching
    ) -> None:
        """Rehearse on the pool. The network has seen it, so only the exemplars' answers are scored."""
        counts = np.bincount(known[known >= 0])
        rows = np.flatnonzero(known >= 0)
        rows = rows[counts[known[rows]] > 1][:REHEARSED]
        correct = (
            self.exemplars.match(images[rows], backgrounds[rows]).by_class(len(counts)).argmax(1)
            == known[rows]
        )
        first = images[:REHEARSED]
        logits, _ = self.logits(first, self.exemplars.match(first, backgrounds[:REHEARSED]))
        if taught.chained:
            accuracy = calibration.estimated_accuracy(correct, len(counts))
        else:  # a few labels give a noisy figure: lean on the temperature that suited chips of airliners
            usual = calibration.tempered(logits, 13.5 / counts.mean() ** (1 / 8)).max(1).mean()
            accuracy = (correct.sum() + PRIOR_TRIALS * usual) / (len(correct) + PRIOR_TRIALS)
        self.temperature.set_value(np.array(calibration.temperature_for(logits, accuracy), np.float32))
        self.reliability.set_value(np.array(taught.reliability, np.float32))
        self.expected_accuracy.set_value(np.array(accuracy * taught.reliability, np.float32))


def _forward(cnn: ChainCnn, images: jax.Array) -> tuple[jax.Array, jax.Array]:
    logits, embeddings = cnn(images[:, MARGIN:-MARGIN, MARGIN:-MARGIN])
    length = jnp.sqrt(jnp.square(embeddings).sum(1, keepdims=True) + 1e-12)
    return jax.nn.log_softmax(logits), embeddings / length


def _silence_if_wrong(cnn: ChainCnn, images: np.ndarray, labels: np.ndarray) -> None:
    """A network that is sure and wrong on its own chips, as after very few epochs, is left no say."""
    logits, _ = infer(_forward, cnn, images[:REHEARSED])
    sure = logits.max(1) >= np.log(SURE)
    right = logits.argmax(1) == labels[:REHEARSED]
    if (sure & ~right).sum() > (1 - SURE) * sure.sum() or right.mean() < 0.5:
        nnx.update(cnn.logits, jax.tree.map(jnp.zeros_like, nnx.state(cnn.logits)))


@dataclass(frozen=True)
class Chain(Method):
    """Its features are each class's probability, then the network's embedding. See docs/chain.md."""

    epochs: int = 30
    batch_size: int = 64
    learning_rate: float = 1e-2

    name = "chain"
    best_head = "readout"
    learns_from = "both"

    def build(
        self, *, rngs: nnx.Rngs, classes: int = 2, exemplars: int = 0, cascade: bool = True
    ) -> ChainModel:
        return ChainModel(ChainCnn(WINDOW, classes, rngs=rngs), Exemplars(exemplars), cascade)

    def _train(
        self, chips: np.ndarray, labels: Any, seed: int, monitor: Monitor
    ) -> tuple[nnx.Module, History]:
        started = time.perf_counter()
        order, links = linked_pool(chips, monitor.cache)
        chips = chips[order]
        labels = labels[order]
        taught = teach(links, labels, seed)
        framing = framing_for(links)
        cnn = ChainCnn(WINDOW, int(labels.max()) + 1, rngs=nnx.Rngs(seed))
        data = student.examples(chips, taught.labels, framing)
        plan = Plan(self.epochs, self.batch_size, self.learning_rate, warmup_epochs=self.epochs // 10)
        objective = student.Student(links.range_axis)
        nothing = np.zeros(len(data[0]), bool)
        history = train(cnn, objective, data, nothing, plan, seed, monitor)

        images = centred_images(chips, framing)
        _silence_if_wrong(cnn, images[taught.labels >= 0], taught.labels[taught.labels >= 0])
        # Without chains the labels reached only copies, which would crowd the other classes out of a match.
        known = taught.labels if taught.chained else labels
        model = ChainModel(
            cnn, Exemplars.of(images, known, links, mirrored=taught.chained), cascade=taught.chained
        )
        if not taught.chained:
            model.outline.fit(images, labels)
        model.calibrate(images, links.background, known, taught)
        history.seconds = max(history.seconds, time.perf_counter() - started)
        return model, history

    def encode(self, network: Any, chips: np.ndarray) -> np.ndarray:
        return network.features(network.exemplars.centre(chips))

    def expected_accuracy(self, network: Any, history: History) -> float:
        return float(network.expected_accuracy.get_value())
