"""Other looks at one chip's object: another pose, depression, ground and speckle."""

from dataclasses import asdict

import jax
import jax.numpy as jnp
import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.registration import LEVEL_BLUR, WINDOW, logarithm, reflect, smooth
from sarjax.methods.chain.config import AugmentConfig

OBJECT_RIM = 2  # pixels, as a Gaussian's deviation, that stay with the object on new ground
SHADOW_REACH = 6  # the same, for how near to the object a shadow is
SCATTERER = 1.5  # the same, for what fades as one

# Rayleigh speckle, a little oversampled as in real chips. Patches of one field cost less than fresh draws.
_FIELD = 256
_white = np.random.default_rng(0).normal(size=(2, _FIELD, _FIELD))
for _axis in (1, 2):
    _white = _white + 0.6 * (np.roll(_white, 1, _axis) + np.roll(_white, -1, _axis))
_SPECKLE = (np.hypot(*_white) / np.sqrt(2 * _white.var())).astype(np.float32)


def augment(
    amplitude: jax.Array,
    centre: jax.Array,
    key: jax.Array,
    range_axis: int,
    matching: MatchConfig,
    config: AugmentConfig,
) -> jax.Array:
    """What `centred` might give for another chip of the object in this `relative_amplitude` image."""
    bounds = asdict(config)
    draws = jax.random.uniform(key, (len(bounds) + 6,))
    drawn = {name: low + (high - low) * draws[i] for i, (name, (low, high)) in enumerate(bounds.items())}
    corners = (draws[-6:].reshape(3, 2) * (_FIELD - WINDOW)).astype(jnp.int32)
    ground, speckle, fading = (jax.lax.dynamic_slice(_SPECKLE, at, (WINDOW, WINDOW)) for at in corners)

    grid = np.mgrid[:WINDOW, :WINDOW].astype(np.float32) - (WINDOW - 1) / 2
    along = grid[range_axis] / drawn["stretch"] + drawn["row"]
    across = grid[1 - range_axis] * jnp.where(drawn["mirror"] < 0, -1, 1) + drawn["column"]
    cos = jnp.cos(drawn["turn"])
    sin = jnp.sin(drawn["turn"])
    offsets = (cos * along - sin * across, sin * along + cos * across)[:: 1 - 2 * range_axis]
    # The nearest pixel, because interpolation would smooth the speckle.
    rows, columns = (reflect(centre[i] + offsets[i], len(amplitude)) for i in range(2))
    image = jax.lax.optimization_barrier(amplitude.ravel()[rows * len(amplitude) + columns])

    level = smooth(logarithm(image, matching), LEVEL_BLUR)
    bright = (level > matching.object_level).astype(jnp.float32)
    on_object = jnp.minimum(1, 4 * smooth(bright, OBJECT_RIM))
    in_shadow = (level < 0) & (smooth(bright, SHADOW_REACH) > drawn["shadow_cut"])
    kept = jnp.where(in_shadow | (drawn["new_ground"] > 0), 1, on_object)
    gain = drawn["gain"] + drawn["fading"] * (smooth(fading, SCATTERER) - _SPECKLE.mean())
    image *= jnp.exp(gain * jnp.clip(level, 0, 1)) * (1 + drawn["speckle"] * (speckle / _SPECKLE.mean() - 1))
    return logarithm(jnp.sqrt(kept * image**2 + (1 - kept) * ground**2), matching)
