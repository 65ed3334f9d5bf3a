"""Putting one chip on the scale of its ground, and its object in the middle. Batch with `jax.vmap`."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sarjax.matching.config import MatchConfig

WINDOW = 48  # the side of the square about the object that is compared and classified
LEVEL_BLUR = 1.5  # pixels, before a level is compared with the object's
POWERS = (0.3, 6)  # the least and the most that `choose_power` gives


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Framing:
    """How all the chips of a pool, and those compared with it, are prepared."""

    power: Any  # see `choose_power`
    recentre: Any = True  # on the object; if not, the middle of the chip is kept
    config: MatchConfig = field(default_factory=MatchConfig, metadata={"static": True})


def smooth(image: Any, sigma: float, step: int = 1) -> Any:
    """Gaussian smoothing of (..., H, H) images, kept at every `step`th pixel."""
    position = np.arange(image.shape[-1])
    taps = np.exp(-0.5 * ((position[step // 2 :: step, None] - position) / sigma) ** 2)
    taps = np.where(taps > 1e-4, taps / taps.sum(1, keepdims=True), 0).astype(np.float32)  # no denormals
    return taps @ (image @ taps.T)  # in this order, what made the image is not fused with a transpose


def choose_power(chips: np.ndarray, config: MatchConfig) -> float:
    """The power of these (N, H, W) chips that gives them the standard contrast: about two, for a root."""
    shifted = chips - np.minimum(0, chips.min((1, 2), keepdims=True))
    ground, bright = np.percentile(shifted, (50, 99), axis=(1, 2))
    ratios = bright[ground > 0] / ground[ground > 0]
    spread = np.log(np.median(ratios)) if len(ratios) else 0
    return float(np.clip(np.log(config.contrast) / spread, *POWERS)) if spread > 0 else 2.0


def relative_amplitude(chip: jax.Array, power: float | jax.Array) -> jax.Array:
    """A chip's amplitude over that of its ground, which is the median of the smoothed intensity."""
    chip = chip - jnp.minimum(0, chip.min())
    amplitude = (chip / jnp.maximum(chip.max(), 1e-30)) ** power
    samples = smooth(amplitude**2, sigma=2, step=6).ravel()
    rank = (samples[:, None] > samples[None, :]).sum(1)  # far quicker than XLA's sort
    median = jnp.where(rank <= len(samples) // 2, samples, 0).max()
    return amplitude / jnp.sqrt(jnp.maximum(median, 1e-6))


def logarithm(amplitude: jax.Array, config: MatchConfig) -> jax.Array:
    return jnp.log(amplitude + config.floor)


def object_centre(amplitude: jax.Array, config: MatchConfig) -> jax.Array:
    """The (row, column) of the bright object, by mean shift from the middle of the chip."""
    level = smooth(logarithm(amplitude, config), LEVEL_BLUR)
    mass = jnp.clip(level - config.object_level, 0, config.object_cap) + 1e-6
    position = jnp.arange(len(amplitude), dtype=jnp.float32)
    centre = jnp.full(2, position.mean())
    for _ in range(3):
        near = jnp.exp(-0.5 * ((position[None] - centre[:, None]) / config.centring_radius) ** 2)
        profiles = near * jnp.stack([mass @ near[1], near[0] @ mass])
        centre = profiles @ position / profiles.sum(1)
    return centre


def reflect(index: jax.Array, size: int) -> jax.Array:
    """Whole-pixel positions, mirrored about the edge pixels where they fall outside."""
    return jnp.abs(size - 1 - jnp.abs(size - 1 - jnp.abs(jnp.round(index)))).astype(jnp.int32)


def register(chip: jax.Array, framing: Framing) -> tuple[jax.Array, jax.Array]:
    """A chip's `relative_amplitude`, and the point to centre it on."""
    amplitude = relative_amplitude(chip, framing.power)
    centre = jnp.where(framing.recentre, object_centre(amplitude, framing.config), (len(chip) - 1) / 2)
    return amplitude, centre


def centred(chip: jax.Array, framing: Framing, size: int) -> jax.Array:
    """The logarithm of the size×size about that point."""
    amplitude, centre = register(chip, framing)
    rows, columns = reflect(jnp.round(centre - (size - 1) / 2)[:, None] + jnp.arange(size)[None], len(chip))
    return logarithm(amplitude[rows][:, columns], framing.config)
