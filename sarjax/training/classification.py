"""Objectives for networks that learn from labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from sarjax.models.norm import Training
from sarjax.training.step import Batch, Objective


def cross_entropy(logits: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each example's loss, and whether it was classified correctly."""
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels), logits.argmax(-1) == labels


@dataclass(frozen=True)
class Classification(Objective):
    """Cross-entropy on (examples, labels), with Adam."""

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        examples, labels = batch.arrays
        return cross_entropy(
            network(examples, Training(batch.weights, batch.keys) if training else None), labels
        )


@dataclass(frozen=True)
class Probe(Classification):
    """The same with SGD and momentum, as in SimCLR's linear evaluation."""

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        return optax.sgd(learning_rate, momentum=0.9)


@dataclass(frozen=True)
class Adversarial(Classification):
    """A `Gan`'s two players, updated together, each by its own loss. Validation scores the classes alone."""

    weight: float = 0.5  # of the real-or-fake terms
    generator_rate: float = 0.5  # as a fraction of the discriminator's

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        if not training:
            return super().loss(network, batch, training)
        real, labels = batch.arrays
        fake = network.generate(labels, batch.keys)
        both = network.discriminator(jnp.concatenate([real, jax.lax.stop_gradient(fake)]))
        on_real, on_fake = jnp.split(both, 2)
        class_loss, correct = cross_entropy(on_real[:, :-1], labels)
        telling = jax.nn.softplus(-on_real[:, -1]) + jax.nn.softplus(on_fake[:, -1])
        # The generator's gradient passes through the discriminator without changing it.
        graph, state = nnx.split(network.discriminator)
        judged = nnx.merge(graph, jax.lax.stop_gradient(state))(fake)
        fooling = cross_entropy(judged[:, :-1], labels)[0] + self.weight * jax.nn.softplus(-judged[:, -1])
        return class_loss + self.weight * telling + fooling, correct

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        generator = [name.startswith("generator/") for name in names]
        return optax.chain(
            optax.adam(learning_rate), optax.masked(optax.scale(self.generator_rate), generator)
        )
