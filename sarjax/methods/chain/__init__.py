"""Spread a few labels along the pool's aspect chains, then learn from all that they reached."""

import time
from dataclasses import dataclass, field

import numpy as np
from flax import nnx

from sarjax.matching.config import MatchConfig
from sarjax.matching.exemplars import Exemplars
from sarjax.matching.gallery import centred_images
from sarjax.matching.grouping import evidence
from sarjax.matching.links import Links, links_of
from sarjax.matching.registration import WINDOW
from sarjax.matching.spreading import framing_for, spread_over
from sarjax.matching.upright import upright
from sarjax.matching.variants import Variants
from sarjax.methods.base import READOUT, Findings, Method, Task
from sarjax.methods.chain import student
from sarjax.methods.chain.config import AugmentConfig, ChainConfig
from sarjax.methods.chain.encoder import ChainEncoder
from sarjax.methods.chain.outline import Outline
from sarjax.models.chain_cnn import ChainCnn
from sarjax.state import State
from sarjax.training.loop import train
from sarjax.training.plan import Plan


@dataclass(frozen=True)
class Chain(Method):
    """It gives class scores. Its features are those scores, then the network's embedding. See docs/chain.md.

    Parameters
    ----------
    epochs, batch_size, learning_rate
        Of the network's training.
    matching : MatchConfig
        How chips are linked, grouped and matched.
    augment : AugmentConfig
        The looks at each chip that the network learns from.
    tuning : ChainConfig
        The rest.
    precision : "float32" or "bfloat16"
        Of the products in training.
    """

    epochs: int = 30
    batch_size: int = 64
    learning_rate: float = 6e-3
    matching: MatchConfig = field(default_factory=MatchConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    tuning: ChainConfig = field(default_factory=ChainConfig)
    precision: str = "float32"

    name = "chain"
    best_head = READOUT
    learns_from = "both"

    def _fit(self, task: Task) -> ChainEncoder:
        started = time.perf_counter()
        pool, turns, shadows = upright(task.pool, self.matching)
        task = task._replace(pool=pool)
        chips = pool.pixels
        classes = task.classes
        links = links_of(task.pool, self.matching)
        spread = spread_over(task.pool, task.labels, task.groups, task.seed, self.matching)
        framing = framing_for(links, self.matching)

        cnn = ChainCnn(WINDOW, classes, rngs=nnx.Rngs(task.seed))
        data = student.examples(chips, spread.labels, framing, self.tuning.shortest_epoch)
        plan = Plan(
            self.epochs,
            self.batch_size,
            self.learning_rate,
            warmup_epochs=self.epochs // 10,
            precision=self.precision,
        )
        objective = student.Student(links.range_axis, self.matching, self.augment, self.tuning)
        history = train(cnn, objective, data, np.zeros(len(data[0]), bool), plan, task.seed, task.monitor)

        images = centred_images(chips, framing)
        # Without chains the labels reached only copies, which would crowd the other classes out of a match.
        known = spread.labels if spread.chained else task.labels
        exemplars = Exemplars.of(images, known, links, self.matching, mirrored=spread.chained)
        outline = Outline.neutral(classes)
        if not spread.chained:
            outline = Outline.fit(images, task.labels, self.tuning.outline_ridge)
        encoder = ChainEncoder(
            cnn, exemplars, outline, spread.chained, self.tuning, method=self, history=history
        )
        if shadows or spread.chained:
            encoder.usual_turn = int(np.bincount(turns).argmax())
        if spread.chained:
            encoder.variants = Variants.of(exemplars, images, links.range_axis)
        encoder.silence_if_wrong(images, spread.labels)
        encoder.calibrate(images, links, spread, task)
        if spread.chained:
            reached = np.bincount(spread.labels + 1, minlength=classes + 1)[1:].tolist()
            unreached = [(_best_linked(links, rows, self.matching), len(rows)) for rows in spread.unlabelled]
            encoder.findings = Findings(spread.outvoted, reached, unreached)
        history.seconds = max(history.seconds, time.perf_counter() - started)
        return encoder

    def restore(self, state: State) -> ChainEncoder:
        return ChainEncoder.restore(state, self, self.matching, self.tuning)


def _best_linked(links: Links, rows: np.ndarray, config: MatchConfig) -> int:
    """The one of these rows whose links have the most evidence."""
    ties = np.tile(np.clip(evidence(links, config), 0, config.evidence_cap), 2)
    totals = np.bincount(np.r_[links.first, links.second], ties, len(links.background))
    return int(rows[totals[rows].argmax()])
