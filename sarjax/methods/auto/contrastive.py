"""Learning with no labels: two looks at one image should be told from looks at others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from sarjax.methods.auto.config import AutoConfig
from sarjax.models.norm import Training
from sarjax.models.texture_cnn import TextureCnn
from sarjax.training.loop import History, Monitor, train
from sarjax.training.plan import Plan
from sarjax.training.step import Batch, Objective

_FIELD = 256  # patches of one field of noise cost less than fresh draws
_NOISE = np.random.default_rng(0).normal(size=(_FIELD, _FIELD)).astype(np.float32)


@dataclass(frozen=True)
class Contrastive(Objective):
    """NT-Xent on small looks, each flipped or transposed, with noise and a slight change of gain."""

    config: AutoConfig

    def look(self, image: jax.Array, key: jax.Array) -> jax.Array:
        side = self.config.look
        draws = jax.random.uniform(key, (9,), minval=1e-6)
        corner = (draws[:2] * (len(image) - side + 1)).astype(jnp.int32)
        look = jax.lax.dynamic_slice(image, corner, (side, side))
        look = jnp.where(draws[2] < 0.5, look[::-1], look)
        look = jnp.where(draws[3] < 0.5, look[:, ::-1], look)
        look = jnp.where(draws[4] < 0.5, look.T, look)
        noise = jax.lax.dynamic_slice(_NOISE, (draws[5:7] * (_FIELD - side)).astype(jnp.int32), (side, side))
        gain = self.config.gain_jitter * jax.scipy.special.ndtri(draws[7])
        return look + gain + self.config.noise * draws[8] * noise

    def loss(self, network: Any, batch: Batch, training: bool) -> tuple[jax.Array, jax.Array]:
        images, identities = batch.arrays
        keys = jax.vmap(jax.random.split)(batch.keys)
        looks = jax.vmap(jax.vmap(self.look, (None, 0)))(images, keys)
        looks = jax.lax.optimization_barrier(looks.reshape(-1, *looks.shape[2:]))
        mode = Training(jnp.repeat(batch.weights, 2) / 2, keys.ravel()) if training else None
        embeddings = network.projection(network(looks, mode))
        units = embeddings * jax.lax.rsqrt(jnp.square(embeddings).sum(1, keepdims=True) + 1e-12)

        # A small pool repeats an image within a batch, and its other looks are then no rivals.
        index = jnp.arange(len(units))
        identity = jnp.repeat(identities, 2)
        rival = (identity[:, None] != identity[None]) | (index[:, None] ^ 1 == index[None])
        logits = jnp.where(rival, units @ units.T / self.config.temperature, -1e9)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, index ^ 1)
        return losses.reshape(-1, 2).mean(1), (logits.argmax(1) == index ^ 1).reshape(-1, 2).mean(1)

    def optimizer(self, learning_rate: Any, names: Sequence[str]) -> optax.GradientTransformation:
        return optax.adamw(learning_rate, weight_decay=self.config.weight_decay)


def plan_of(epochs: int, precision: str, config: AutoConfig) -> Plan:
    return Plan(
        epochs,
        config.batch_size,
        config.learning_rate,
        warmup_epochs=epochs // 10,
        whole_batches=True,
        precision=precision,
    )


def pretrain(
    images: np.ndarray, objects: bool, plan: Plan, config: AutoConfig, seed: int, monitor: Monitor
) -> tuple[TextureCnn, History]:
    """Train on up to an epoch's worth of (N, H, H) stretched images."""
    if objects:  # looks at the ground about them would teach nothing of them
        margin = round((1 - config.object_reach) * (images.shape[1] - config.look) / 2)
        images = images[:, margin:-margin, margin:-margin]
    count = max(config.batch_size, min(config.epoch, config.most_repeats * len(images)))
    rows = np.resize(np.arange(len(images), dtype=np.int32), count)
    network = TextureCnn(rngs=nnx.Rngs(seed))
    history = train(
        network, Contrastive(config), (images[rows], rows), np.zeros(count, bool), plan, seed, monitor
    )
    return network, history
