"""A frozen DINOv2, which learnt from photographs."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from data_builder.views import View
from sarjax import backbones
from sarjax.methods.base import Encoder, Encoding, Method, Task
from sarjax.models.dinov2 import Dinov2, Dinov2Config
from sarjax.ops.compiling import jit
from sarjax.ops.precision import fastest_precision, in_precision
from sarjax.state import State, nested, part
from sarjax.stretch import Stretch
from sarjax.training.inference import in_batches

SATELLITE_VIEW = View(bands="all", gain=True, largest_side=128)
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
DEPTHS = 4  # layers whose tokens are features, evenly spaced and ending with the last
BATCH_SIZE = 16  # chips, which keeps a CPU's work in its cache


@dataclass(frozen=True)
class Pretrained(Method):
    """Its features are the class token and the mean of the others at four depths, for each band in turn.

    Parameters
    ----------
    backbone : str
        The name of a DINOv2 model on the Hugging Face hub, or a folder that holds one's files.
    side : int
        Chips are resampled to this, or to the multiple of the model's patch below it.
    checksum : str
        Of the backbone's files. Left out, it is worked out, which downloads them if need be.
    precision : "float32" or "bfloat16"
        Of its products. Left out, bfloat16 on a CPU that has it.
    """

    backbone: str = backbones.DEFAULT
    side: int = 126
    checksum: str = ""
    precision: str = field(default_factory=fastest_precision)

    name = "pretrained"
    takes = SATELLITE_VIEW
    learns_from = "pool"  # one stretch for all its chips, and nothing else
    best_head = "ridge"

    def __post_init__(self) -> None:
        object.__setattr__(self, "backbone", str(self.backbone))
        object.__setattr__(self, "checksum", self.checksum or backbones.checksum(self.backbone))

    def _fit(self, task: Task) -> "PretrainedEncoder":
        return PretrainedEncoder(
            backbones.load(self.backbone, self.side),
            Stretch.fit(task.pool.pixels),
            self.precision,
            method=self,
        )

    def restore(self, state: State) -> "PretrainedEncoder":
        network = Dinov2(Dinov2Config(**state.settings), part(state.arrays, "network"))
        return PretrainedEncoder(
            network, Stretch(**part(state.arrays, "stretch")), self.precision, method=self
        )

    def columns(self) -> dict[str, Any]:
        return {"backbone": self.backbone}


@dataclass(eq=False)
class PretrainedEncoder(Encoder):
    network: Dinov2
    stretch: Stretch
    precision: str

    novelty = "distance"

    def _encode(self, pixels: np.ndarray) -> Encoding:
        with in_precision(self.precision):
            return Encoding(
                in_batches(partial(_features, self.network, self.stretch), pixels, size=BATCH_SIZE)
            )

    def state(self) -> State:
        weights = {name: np.asarray(value[...]) for name, value in self.network.weights.items()}
        return State(asdict(self.network.config), nested(network=weights, stretch=self.stretch._asdict()))


@jit
def _features(network: Dinov2, stretch: Stretch, pixels: jax.Array) -> jax.Array:
    grey = stretch.displayed(pixels)
    side = network.config.side
    grey = jax.image.resize(grey, (len(grey), side, side), "bilinear")
    tokens = network(
        (grey[..., None] - IMAGENET_MEAN[None, None, None]) / IMAGENET_DEVIATION[None, None, None]
    )
    chosen = tokens[np.ceil(np.linspace(0, len(tokens), DEPTHS + 1)[1:]).astype(int) - 1]
    summaries = jnp.stack([chosen[:, :, 0], chosen[:, :, 1:].mean(2)], axis=2)
    return summaries.swapaxes(0, 1).reshape(len(pixels), -1)
