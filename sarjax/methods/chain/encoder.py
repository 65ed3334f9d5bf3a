"""What `chain` has learnt: a network, exemplars for a second opinion, and how sure the two should be."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax import calibration
from sarjax.estimate import Estimate
from sarjax.matching.config import MatchConfig
from sarjax.matching.exemplars import Exemplars, Matches
from sarjax.matching.gallery import MARGIN
from sarjax.matching.links import Links
from sarjax.matching.registration import WINDOW
from sarjax.matching.spreading import Spread
from sarjax.matching.upright import new_turns, turned, upright
from sarjax.matching.variants import Variants
from sarjax.methods.base import Encoder, Encoding, Method, Task
from sarjax.methods.chain.config import ChainConfig
from sarjax.methods.chain.outline import Outline
from sarjax.models.chain_cnn import ChainCnn
from sarjax.pool import Pool
from sarjax.state import State, filled, nested, network_arrays, part
from sarjax.training.inference import infer


@dataclass(eq=False)
class ChainEncoder(Encoder):
    cnn: ChainCnn
    exemplars: Exemplars
    outline: Outline
    cascade: bool  # whether the network is trusted alone when it is sure
    tuning: ChainConfig
    temperature: float = 1.0
    reliability: float = 1.0  # of the labels that it learnt from, where its temperature leaves that out
    usual_turn: int | None = None  # that made its pool upright; None if chips are to stay as they lie
    variants: Variants | None = None  # of the exemplars, in a pool with chains
    familiar_below: float = 0.0  # the novelty under which a chip has no need of them

    def _encode(self, pixels: np.ndarray) -> Encoding:
        images = self.exemplars.centre(pixels)
        turns = np.zeros(len(images), int)
        if self.usual_turn is not None:
            turns = new_turns(self.exemplars.gallery, images, self.usual_turn)
        logits, embeddings = self._logits(turned(images, turns))
        scores = calibration.diluted(calibration.tempered(logits, self.temperature), self.reliability)
        return Encoding(np.hstack([scores, embeddings]), scores, turns)

    def pool_turns(self, pool: Pool) -> np.ndarray:
        return upright(pool.in_paper_view, self.exemplars.gallery.config).turns

    def _logits(self, images: np.ndarray, matches: Matches | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Centred images' log-odds and embeddings. For images from the pool, give their `matches`."""
        logits, embeddings = infer(forward, self.cnn, images)
        tuning = self.tuning
        sure = tuning.sure_with_variants if self.variants else tuning.sure
        is_unsure = (logits.max(1) < np.log(sure)) | (not self.cascade)
        logits[~is_unsure] *= tuning.sure_weight
        if not len(unsure := np.flatnonzero(is_unsure)):
            return logits, embeddings
        found = matches.rows(unsure) if matches else self.exemplars.match(images[unsure])
        logits[unsure] += tuning.match_weight * found.by_class(logits.shape[1])
        logits[unsure] += tuning.outline_weight * self.outline(images[unsure])
        if self.variants and not matches and len(strange := unsure[found.novelty > self.familiar_below]):
            logits[strange] *= tuning.others_weight
            logits[strange] += tuning.variant_weight * self.variants.by_class(images[strange])
        return logits, embeddings

    def silence_if_wrong(self, images: np.ndarray, labels: np.ndarray) -> None:
        """A network that is sure and wrong on its own chips, as after very few epochs, is left no say."""
        rows = np.flatnonzero(labels >= 0)[: self.exemplars.gallery.config.trial_chips]
        logits, _ = infer(forward, self.cnn, images[rows])
        sure = logits.max(1) >= np.log(self.tuning.sure)
        right = logits.argmax(1) == labels[rows]
        if (sure & ~right).sum() > (1 - self.tuning.sure) * sure.sum() or right.mean() < 0.5:
            nnx.update(self.cnn.logits, jax.tree.map(jnp.zeros_like, nnx.state(self.cnn.logits)))

    def calibrate(self, images: np.ndarray, links: Links, spread: Spread, task: Task) -> None:
        """Try it on the pool. The network has seen that, so only the chains and the exemplars are scored."""
        most = self.exemplars.gallery.config.trial_chips
        rows = spread.hidden if spread.chained else task.triable[:most]
        predicted = self.exemplars.trial(images, rows, links, task.groups)
        if spread.chained:  # a label must reach a hidden chip, and a new view of it must match
            predicted = np.where(predicted == spread.labels[rows], spread.found, -1)
        self.estimate = task.estimate(predicted, rows)

        matches = self.exemplars.match(images[:most], links.background[:most])
        self.familiar_below = float(np.percentile(matches.novelty, self.tuning.familiar))
        logits, _ = self._logits(images[:most], matches)
        if self.estimate:
            self.temperature = calibration.temperature_for(logits, self.estimate.confidence(task.classes))
        elif spread.chained:  # no label can be spared, but the pool shows how well its matches hold
            rows = np.flatnonzero(spread.labels >= 0)[:most]
            matched = Estimate.of(self.exemplars.trial(images, rows, links, task.groups), spread.labels[rows])
            self.temperature = calibration.temperature_for(logits, matched.confidence(task.classes))
            self.reliability = spread.reliability
        else:
            self.temperature = self.tuning.usual_temperature

    def state(self) -> State:
        parts = nested(
            cnn=network_arrays(self.cnn), exemplars=self.exemplars.arrays(), outline=self.outline._asdict()
        )
        numbers = {"temperature": self.temperature, "reliability": self.reliability}
        parts |= nested(variants=self.variants.arrays()) if self.variants else {}
        settings = {
            "classes": len(self.cnn.logits.bias),
            "standardises": self.cnn.standardises,
            "cascade": self.cascade,
            "usual_turn": self.usual_turn,
            "familiar_below": self.familiar_below,
        }
        return State(settings, parts | {name: np.array(number) for name, number in numbers.items()})

    @classmethod
    def restore(
        cls, state: State, method: Method, matching: MatchConfig, tuning: ChainConfig
    ) -> "ChainEncoder":
        settings, arrays = state
        # Formats 1 to 3 neither standardise nor turn a chip, and have no variants.
        cnn = ChainCnn(WINDOW, settings["classes"], settings.get("standardises", False), rngs=nnx.Rngs(0))
        exemplars = Exemplars.restore(part(arrays, "exemplars"), matching)
        variants = part(arrays, "variants")
        return cls(
            cnn=filled(cnn, part(arrays, "cnn")),
            exemplars=exemplars,
            variants=Variants.restore(exemplars, variants) if variants else None,
            outline=Outline(**part(arrays, "outline")),
            cascade=settings.get("cascade", True),  # format 1 always had it
            tuning=tuning,
            temperature=float(arrays["temperature"]),
            reliability=float(arrays["reliability"]),
            usual_turn=settings.get("usual_turn"),
            familiar_below=settings.get("familiar_below", 0.0),
            method=method,
        )


def forward(cnn: ChainCnn, images: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Centred images' log-probabilities and unit embeddings, by the network alone."""
    logits, embeddings = cnn(images[:, MARGIN:-MARGIN, MARGIN:-MARGIN])
    length = jnp.sqrt(jnp.square(embeddings).sum(1, keepdims=True) + 1e-12)
    return jax.nn.log_softmax(logits), embeddings / length
