"""Methods whose encoder is one Flax network on the paper's view."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import nnx

from sarjax.methods.base import Encoder, Encoding, Method, Task
from sarjax.preprocess import preprocess
from sarjax.state import State, filled, network_arrays
from sarjax.training.inference import infer
from sarjax.training.loop import History


@dataclass(frozen=True)
class NetworkMethod(Method):
    def build(self, *, rngs: nnx.Rngs) -> nnx.Module:
        """The untrained network, which maps preprocessed (N, 64, 64) chips to features."""
        raise NotImplementedError

    def _train(self, task: Task) -> tuple[nnx.Module, History]:
        return self.build(rngs=nnx.Rngs(task.seed)), History()

    def _fit(self, task: Task) -> "NetworkEncoder":
        network, history = self._train(task)
        return NetworkEncoder(network, method=self, history=history)

    def restore(self, state: State) -> "NetworkEncoder":
        return NetworkEncoder(filled(self.build(rngs=nnx.Rngs(0)), state.arrays), method=self)


@dataclass(eq=False)
class NetworkEncoder(Encoder):
    network: nnx.Module

    def _encode(self, pixels: np.ndarray) -> Encoding:
        return Encoding(infer(_features, self.network, pixels))

    def state(self) -> State:
        return State({}, network_arrays(self.network))


def _features(network: Any, chips: jax.Array) -> jax.Array:
    return network(jax.vmap(preprocess)(chips))
