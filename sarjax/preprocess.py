"""What a chip goes through before one of the paper's networks sees it."""

import jax
import jax.numpy as jnp

from data_builder.chips import centre_crop
from data_builder.views import SIDE


def preprocess(chip: jax.Array) -> jax.Array:
    """Crop the central 64×64 of one (H, W) chip and scale it to [0, 1]. A constant chip becomes zeros."""
    chip = centre_crop(chip, SIDE).astype(jnp.float32)
    low = chip.min()
    high = chip.max()
    return (chip - low) / jnp.where(high > low, high - low, 1)
