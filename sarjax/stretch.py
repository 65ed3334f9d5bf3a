"""One logarithmic stretch for a whole pool, which keeps each chip's brightness."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

SAMPLE = 512  # chips of the pool that it is fitted on
FLOOR = 0.5  # of a band's median amplitude, added before the logarithm so that dark speckle does not dominate
DISPLAYED = (0.5, 99.8)  # the percentiles that become black and white


class Stretch(NamedTuple):
    """Each field has a value for each band."""

    floor: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    black: np.ndarray  # in deviations from the mean
    white: np.ndarray

    @classmethod
    def fit(cls, pixels: np.ndarray) -> "Stretch":
        """From (N, H, W, bands) root amplitudes."""
        amplitude = np.square(pixels[:SAMPLE, ::2, ::2]).reshape(-1, pixels.shape[3]).astype(np.float64)
        typical = np.maximum(np.median(amplitude, axis=0), amplitude.mean(0) / 10)  # over half may be black
        floor = FLOOR * np.where(typical > 0, typical, 1)
        levels = np.log(amplitude + floor)
        mean = levels.mean(0)
        deviation = np.maximum(levels.std(0), 1e-3)
        black, white = np.percentile((levels - mean) / deviation, DISPLAYED, axis=0)
        return cls(*np.array([floor, mean, deviation, black, np.maximum(white, black + 1e-3)], np.float32))

    def __call__(self, pixels: Any) -> Any:
        """(N, H, W, bands) root amplitudes to (N × bands, H, W) standardised levels."""
        floor, mean, deviation = (value[None, :, None, None] for value in self[:3])
        levels = (jnp.log(jnp.square(jnp.moveaxis(pixels, 3, 1)) + floor) - mean) / deviation
        return levels.reshape(-1, *pixels.shape[1:3])

    def displayed(self, pixels: Any) -> Any:
        """The same, from black at 0 to white at 1."""
        black, white = (jnp.tile(value, len(pixels))[:, None, None] for value in (self.black, self.white))
        return jnp.clip((self(pixels) - black) / (white - black), 0, 1)
