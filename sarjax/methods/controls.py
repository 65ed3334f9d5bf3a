"""Controls that learn nothing, to show how much of a result is due to pretraining."""

from dataclasses import dataclass

import jax
from flax import nnx

from sarjax.methods.network import NetworkMethod
from sarjax.models.pretext_cnn import PretextEncoder


@dataclass(frozen=True)
class Random(NetworkMethod):
    """The pretext encoder with the weights that the same seed would start training from."""

    name = "random"

    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        return PretextEncoder(rngs=rngs)


class _Flatten(nnx.Module):
    def __call__(self, chips: jax.Array) -> jax.Array:
        return chips.reshape(len(chips), -1)


@dataclass(frozen=True)
class Pixels(NetworkMethod):
    """The 4096 preprocessed pixels themselves."""

    name = "pixels"

    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        return _Flatten()
