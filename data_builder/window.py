"""Bringing chips of any size to one, at one scale, without giving their size away."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

SIDE = 64  # what a window is resampled to


def object_mask(amplitude: np.ndarray) -> np.ndarray:
    """Where a chip is clearly brighter than its ground, and not far dimmer than its brightest part."""
    from scipy.ndimage import gaussian_filter  # slow to import, and most predictions need none

    ground = np.nanmedian(amplitude)
    level = gaussian_filter(np.nan_to_num(amplitude, nan=ground), 2)
    return level > max(2.2 * ground, 0.15 * level.max())


def needed_window(amplitude: np.ndarray) -> float:
    """The side of the central square that holds this chip's object; no less than `SIDE`, if it has that."""
    offsets = np.abs(np.argwhere(object_mask(amplitude)) - (np.array(amplitude.shape) - 1) / 2).max(1)
    extent = 2.2 * np.percentile(offsets, 90) if len(offsets) else 0
    return float(max(extent, min(SIDE, max(amplitude.shape))))


def choose_window(needed: Sequence[float]) -> int:
    """The multiple of 16 that is enough for four chips in five."""
    return 16 * int(np.ceil(np.percentile(needed, 80) / 16))


def frame(amplitude: np.ndarray, window: int, size: int = SIDE) -> np.ndarray:
    """The central `window` as `SIDE` pixels of root amplitude, with a surround that brings it to `size`.

    Every chip is resampled by the same factor. What the chip lacks is filled with its own ground.
    """
    side = round(window * size / SIDE)
    starts = [(length - side) // 2 for length in amplitude.shape]
    inside = tuple(slice(max(0, start), start + side) for start in starts)
    image = amplitude[inside]
    if image.shape != (side, side) or np.isnan(image).any():
        ground = _ground(amplitude)[inside]
        padding = [(max(0, -at), side - n - max(0, -at)) for at, n in zip(starts, image.shape, strict=True)]
        padded = np.pad(image, padding, constant_values=np.nan)
        image = np.where(np.isnan(padded), np.pad(ground, padding, mode="symmetric"), padded)
    if side != size:
        image = np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR))
    return np.sqrt(image / (image.max() or 1))


def _ground(amplitude: np.ndarray) -> np.ndarray:
    """The chip with its object and its holes replaced by pixels drawn from the rest."""
    bare = ~np.isnan(amplitude) & ~object_mask(amplitude)
    if not bare.any():
        bare = amplitude <= np.nanmedian(amplitude)
    draws = np.random.default_rng(0).choice(amplitude[bare], amplitude.shape)
    return np.where(bare, amplitude, draws)
