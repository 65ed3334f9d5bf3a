"""A class-conditional GAN of feature vectors whose discriminator classifies (Odena and others, 2017)."""

import jax
import jax.numpy as jnp
from flax import nnx

from sarjax.models.layers import Mlp
from sarjax.models.norm import Training

NOISE = 100
HIDDEN = (512, 256)


class Gan(nnx.Module):
    def __init__(self, features: int, classes: int, *, rngs: nnx.Rngs) -> None:
        self.classes = classes
        self.generator = Mlp((NOISE + classes, *reversed(HIDDEN), features), rngs=rngs)
        self.discriminator = Mlp((features, *HIDDEN, classes + 1), rngs=rngs)  # the last logit means "real"

    def generate(self, labels: jax.Array, keys: jax.Array) -> jax.Array:
        """One feature vector for each label, on the scale of standardised features."""
        noise = jax.vmap(lambda key: jax.random.normal(key, (NOISE,)))(keys)
        condition = NOISE**0.5 * jax.nn.one_hot(labels, self.classes)  # as loud as the noise
        return jax.nn.standardize(self.generator(jnp.concatenate([noise, condition], axis=1)))

    def __call__(self, x: jax.Array, training: Training | None = None) -> jax.Array:
        """The class logits."""
        return self.discriminator(x)[:, :-1]
