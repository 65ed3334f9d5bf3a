"""Putting one chip on the scale of its ground, and its object in the middle. Batch with `jax.vmap`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

WINDOW = 48  # the side of the square about the object that is compared and classified
FLOOR = 0.5  # added before the logarithm, in units of the ground, so that dark speckle does not dominate
OBJECT_LEVEL = 0.8  # the smoothed logarithm above which a pixel belongs to the object
CONTRAST = 10.0  # a typical chip's 99th percentile of amplitude over its median


class Framing(NamedTuple):
    """How all the chips of a pool, and those compared with it, are prepared."""

    power: Any  # see `choose_power`
    recentre: Any = True  # on the object; if not, the middle of the chip is kept


def smooth(image: Any, sigma: float, step: int = 1) -> Any:
    """Gaussian smoothing of (..., H, H) images, kept at every `step`th pixel."""
    position = np.arange(image.shape[-1])
    taps = np.exp(-0.5 * ((position[step // 2 :: step, None] - position) / sigma) ** 2)
    taps = np.where(taps > 1e-4, taps / taps.sum(1, keepdims=True), 0).astype(np.float32)  # no denormals
    return taps @ image @ taps.T


def choose_power(chips: np.ndarray) -> float:
    """The power of these (N, H, W) chips that gives them `CONTRAST`: about two, for a square root."""
    shifted = chips - np.minimum(0, chips.min((1, 2), keepdims=True))
    ground, bright = np.percentile(shifted, (50, 99), axis=(1, 2))
    ratios = bright[ground > 0] / ground[ground > 0]
    spread = np.log(np.median(ratios)) if len(ratios) else 0
    return float(np.clip(np.log(CONTRAST) / spread, 0.3, 6)) if spread > 0 else 2.0


def relative_amplitude(chip: jax.Array, power: float | jax.Array) -> jax.Array:
    """A chip's amplitude over that of its ground, which is the median of the smoothed intensity."""
    chip = chip - jnp.minimum(0, chip.min())
    amplitude = (chip / jnp.maximum(chip.max(), 1e-30)) ** power
    samples = smooth(amplitude**2, 2, 6).ravel()
    rank = (samples[:, None] > samples[None, :]).sum(1)  # far quicker than XLA's sort
    median = jnp.where(rank <= len(samples) // 2, samples, 0).max()
    return amplitude / jnp.sqrt(jnp.maximum(median, 1e-6))


def logarithm(amplitude: jax.Array) -> jax.Array:
    return jnp.log(amplitude + FLOOR)


def object_centre(amplitude: jax.Array) -> jax.Array:
    """The (row, column) of the bright object, by mean shift from the middle of the chip."""
    mass = jnp.clip(smooth(logarithm(amplitude), 1.5) - OBJECT_LEVEL, 0, 0.7) + 1e-6
    position = jnp.arange(len(amplitude), dtype=jnp.float32)
    centre = jnp.full(2, position.mean())
    for _ in range(3):
        near = jnp.exp(-0.5 * ((position[None] - centre[:, None]) / 18) ** 2)
        profiles = near * jnp.stack([mass @ near[1], near[0] @ mass])
        centre = profiles @ position / profiles.sum(1)
    return centre


def reflect(index: jax.Array, size: int) -> jax.Array:
    """Whole-pixel positions, mirrored about the edge pixels where they fall outside."""
    return jnp.abs(size - 1 - jnp.abs(size - 1 - jnp.abs(jnp.round(index)))).astype(jnp.int32)


def register(chip: jax.Array, framing: Framing) -> tuple[jax.Array, jax.Array]:
    """A chip's `relative_amplitude`, and the point to centre it on."""
    amplitude = relative_amplitude(chip, framing.power)
    return amplitude, jnp.where(framing.recentre, object_centre(amplitude), (len(chip) - 1) / 2)


def centred(chip: jax.Array, framing: Framing, size: int) -> jax.Array:
    """The logarithm of the size×size about that point."""
    amplitude, centre = register(chip, framing)
    rows, columns = reflect(jnp.round(centre - (size - 1) / 2)[:, None] + jnp.arange(size)[None], len(chip))
    return logarithm(amplitude[rows][:, columns])
