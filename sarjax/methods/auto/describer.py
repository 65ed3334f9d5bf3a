"""All that `auto` learns of a pool with no labels: blocks of features, each on a common scale."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sarjax.kernel_ridge import Kernel, typical_distance
from sarjax.methods.auto import descriptors
from sarjax.methods.auto.config import AutoConfig
from sarjax.methods.auto.contrastive import pretrain
from sarjax.methods.auto.inspection import has_objects
from sarjax.methods.base import Encoder, Task
from sarjax.methods.pretrained import Pretrained
from sarjax.models.texture_cnn import TextureCnn
from sarjax.ops.compiling import jit
from sarjax.state import Arrays, State, filled, nested, network_arrays, part
from sarjax.stretch import Stretch
from sarjax.training.inference import in_batches
from sarjax.training.loop import History
from sarjax.training.plan import Plan

BATCH_PIXELS = 2**17  # in a batch of images
ALL_BANDS = -1
BLOCKS = ("learnt", "wavelets", "extent", "layout", "spacings", "between_bands", "backbone")


@dataclass(frozen=True, eq=False)
class Describer:
    """Its features are blocks side by side: each kind for each band, scaled to a typical distance of one."""

    stretch: Stretch
    network: TextureCnn
    objects: bool  # or else ground
    side: int
    backbone: Encoder | None = None
    mean: Any = None
    scale: Any = None
    blocks: tuple[tuple[str, int, int], ...] = ()  # each one's kind, band and end

    @classmethod
    def fit(
        cls, task: Task, plan: Plan, config: AutoConfig, backbone: Pretrained | None
    ) -> tuple["Describer", np.ndarray, History]:
        """With the pool's features. Labels play no part, so the work is done once for a pool and a seed."""
        pool = task.pool
        history = History()
        stretch = Stretch.fit(pool.pixels)
        objects = has_objects(pool.in_paper_view, config)
        blank = cls(stretch, TextureCnn(rngs=nnx.Rngs(0)), objects, pool.pixels.shape[1])

        def learn() -> Arrays:
            nonlocal history
            images = in_batches(
                partial(_stretched, stretch), pool.pixels[: config.epoch // pool.pixels.shape[3]]
            )
            images = images.reshape(-1, blank.side, blank.side)
            network, history = pretrain(images, objects, plan, config, task.seed, task.monitor)
            return nested(
                network=network_arrays(network), blocks=replace(blank, network=network)._own(pool.pixels)
            )

        learnt = pool.learnt("auto", (plan, config, task.seed), learn)
        describer = replace(blank, network=filled(blank.network, part(learnt, "network")))
        blocks = part(learnt, "blocks")
        if backbone:
            describer = replace(describer, backbone=backbone.fit(pool))
            blocks |= pool.learnt("backbone", backbone, partial(describer._pretrained, pool.pixels))
        describer = describer._scaled_for(blocks)
        return describer, describer._joined(blocks), history

    @property
    def bands(self) -> int:
        return len(self.stretch.floor)

    @property
    def found(self) -> str:
        return "objects with no aspect chains" if self.objects else "ground with no central object"

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        expected = (self.side, self.side, self.bands)
        if pixels.shape[1:] != expected:
            raise ValueError(
                f"expected chips of shape {expected}, like the pool's, and got {pixels.shape[1:]}"
            )
        return self._joined(self._own(pixels) | self._pretrained(pixels))

    def _own(self, pixels: np.ndarray) -> Arrays:
        size = max(2, BATCH_PIXELS // int(np.prod(pixels.shape[1:])))
        return in_batches(partial(_blocks, self.objects, self.network, self.stretch), pixels, size=size)

    def _pretrained(self, pixels: np.ndarray) -> Arrays:
        if self.backbone is None:
            return {}
        features = self.backbone.transform(pixels)
        return {
            "backbone": features.reshape(len(pixels), pixels.shape[3], features.shape[1] // pixels.shape[3])
        }

    def _scaled_for(self, blocks: Arrays) -> "Describer":
        means = []
        scales = []
        listed = []
        for kind, band, features in _each(blocks):
            deviation = features.std(0)
            # An image's pixels share one unit. Elsewhere, a feature that hardly varies must not be blown up.
            unit = (
                np.ones_like(deviation)
                if kind in ("layout", "spacings")
                else deviation + 0.01 * deviation.mean() + 1e-6
            )
            means.append(features.mean(0))
            scales.append(unit * typical_distance(features / unit))
            listed.append((kind, band, sum(map(len, means))))
        return replace(self, mean=np.concatenate(means), scale=np.concatenate(scales), blocks=tuple(listed))

    def _joined(self, blocks: Arrays) -> np.ndarray:
        return (np.hstack([features for _, _, features in _each(blocks)]) - self.mean) / self.scale

    def kernel(self, config: AutoConfig, only_band: int | None = None) -> Kernel:
        """Each kind of block counts alike, but for the network's on ground and a backbone's."""
        kinds, bands, ends = map(np.array, zip(*self.blocks, strict=True))
        weights = np.where((kinds == "learnt") & (not self.objects), config.learnt_weight_on_ground, 1.0)
        if (pretrained := kinds == "backbone").any():
            weights[pretrained] = config.backbone_weight * weights[~pretrained].sum() / pretrained.sum()
        if only_band is not None:
            weights[bands != only_band] *= config.other_bands
        return Kernel(ends, weights)

    def state(self) -> State:
        settings: dict[str, Any] = {"objects": self.objects, "side": self.side, "blocks": self.blocks}
        arrays = nested(stretch=self.stretch._asdict(), network=network_arrays(self.network))
        arrays |= {"mean": self.mean, "scale": self.scale}
        if self.backbone:
            own = self.backbone.state()
            settings["backbone"] = {"method": asdict(self.backbone.method), "network": own.settings}
            arrays |= nested(backbone=own.arrays)
        return State(settings, arrays)

    @classmethod
    def restore(cls, state: State) -> "Describer":
        settings, arrays = state
        backbone = None
        if stored := settings.get("backbone"):
            backbone = Pretrained(**{"precision": "float32"} | stored["method"]).restore(
                State(stored["network"], part(arrays, "backbone"))
            )
        return cls(
            stretch=Stretch(**part(arrays, "stretch")),
            network=filled(TextureCnn(rngs=nnx.Rngs(0)), part(arrays, "network")),
            objects=settings["objects"],
            side=settings["side"],
            backbone=backbone,
            mean=arrays["mean"],
            scale=arrays["scale"],
            blocks=tuple(map(tuple, settings["blocks"])),
        )


def _each(blocks: Arrays) -> list[tuple[str, int, np.ndarray]]:
    """The kind, the band and the (N, features) of each block, in a fixed order."""
    return [
        (kind, ALL_BANDS if kind == "between_bands" else band, blocks[kind][:, band])
        for kind in BLOCKS
        if kind in blocks
        for band in range(blocks[kind].shape[1])
    ]


@jax.jit
def _stretched(stretch: Stretch, pixels: jax.Array) -> jax.Array:
    return stretch(pixels).reshape(len(pixels), -1, *pixels.shape[1:3])


@partial(jit, static_argnums=0)
def _blocks(objects: bool, network: TextureCnn, stretch: Stretch, pixels: jax.Array) -> dict[str, jax.Array]:
    """Each kind's (N, bands, features)."""
    count, side, _, bands = pixels.shape
    images = stretch(pixels)
    turned = images.swapaxes(1, 2)[:, ::-1, ::-1]  # it has learnt to ignore turns only roughly
    learnt = jnp.sqrt(network(images)) + jnp.sqrt(network(turned))
    oriented = descriptors.wavelets(images)
    if objects:
        found = {
            "wavelets": oriented,
            "extent": descriptors.extent(images),
            "layout": descriptors.layout(images),
            "spacings": descriptors.spacings(images),
        }
    else:
        found = {"wavelets": descriptors.without_heading(oriented)}
    blocks = {
        kind: features.reshape(count, bands, -1) for kind, features in (found | {"learnt": learnt}).items()
    }
    if bands > 1:
        between = descriptors.between_bands(images.reshape(count, bands, side, side))
        blocks["between_bands"] = between.reshape(count, 1, -1)
    return blocks
