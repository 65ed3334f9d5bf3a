"""A pool's chips as pictures, read from their files."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from data_builder.reading import Reading
from data_builder.views import total_amplitude

THUMBNAIL = 192  # the most pixels on its longer side
PEAK = 99.9  # the percentile of a chip that is white
SAMPLE = 256  # chips that the pool's white comes from


class Pictures:
    def __init__(self, reading: Reading, paths: Sequence[Path], pixels: np.ndarray) -> None:
        """`pixels` are the same chips with their bands and gain."""
        self._reading = reading
        self._paths = paths
        self._pool_white = np.percentile(np.square(pixels[:SAMPLE]), 99, axis=(0, 1, 2))

    def png(self, row: int, band: str, power: float, pool_white: bool, small: bool) -> bytes:
        """`band` is a number from 1, "total" or "colour". Amplitudes are raised to `power`."""
        amplitude = np.nan_to_num(abs(self._reading.all([self._paths[row]], lambda chip: chip.values)[0]))
        white = self._pool_white
        if band == "colour":  # two bands are magenta and green
            chosen = np.arange(3) % amplitude.shape[2]
        elif band.isdecimal() and 1 <= int(band) <= amplitude.shape[2]:
            chosen = np.array([int(band) - 1])
        else:
            amplitude = total_amplitude(amplitude)[..., None]
            white = total_amplitude(white)[None]
            chosen = np.array([0])
        if not (pool_white and self._reading.shared_gain):
            white = np.percentile(amplitude, PEAK, axis=(0, 1))
        levels = np.clip(amplitude / np.maximum(white, 1e-30), 0, 1)[..., chosen] ** power
        if small:  # the window, which holds the objects, and no more than the chip has of it
            top, left = (
                max(0, length - (self._reading.window or length)) // 2 for length in levels.shape[:2]
            )
            levels = levels[top : len(levels) - top, left : levels.shape[1] - left]
        image = Image.fromarray(
            np.round(255 * (levels if len(chosen) > 1 else levels[..., 0])).astype(np.uint8)
        )
        if small:
            image.thumbnail((THUMBNAIL, THUMBNAIL))
        image.save(png := BytesIO(), "png", compress_level=1)
        return png.getvalue()
