"""Cutting one window from chips of any size, without giving their size away."""

from collections.abc import Sequence

import numpy as np

from data_builder.views import SIDE, total_amplitude

STEP = 16  # a window that we choose is a multiple of this
ABOVE_GROUND = 2.2  # an object is this many times as bright as the ground,
BELOW_PEAK = 0.15  # and at least this share of its brightest part
ROOM = 1.1  # a window's side over that of the square that holds nine tenths of the object
ENOUGH_FOR = 80  # per cent of the chips


def object_mask(amplitude: np.ndarray) -> np.ndarray:
    """Where a chip is clearly brighter than its ground, and not far dimmer than its brightest part."""
    from scipy.ndimage import gaussian_filter  # slow to import, and most predictions need none

    missing = np.isnan(amplitude)
    ground = _median(amplitude[~missing])
    level = gaussian_filter(np.where(missing, ground, amplitude), 2)
    return level > max(ABOVE_GROUND * ground, BELOW_PEAK * level.max())


def _median(values: np.ndarray) -> float:
    """NumPy's own takes several times as long as this sort."""
    ranked = np.sort(values)
    return (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2


def needed_window(amplitude: np.ndarray) -> float:
    """The side of the central square that holds this chip's object; no less than `SIDE`, if it has that."""
    height, width = amplitude.shape
    rows, columns = np.divmod(np.flatnonzero(object_mask(amplitude)), width)
    offsets = np.maximum(abs(rows - (height - 1) / 2), abs(columns - (width - 1) / 2))
    extent = 2 * ROOM * np.percentile(offsets, 90) if len(offsets) else 0
    return float(max(extent, min(SIDE, max(amplitude.shape))))


def choose_window(needed: Sequence[float]) -> int:
    return rounded_up(np.percentile(needed, ENOUGH_FOR))


def rounded_up(side: float) -> int:
    return STEP * int(np.ceil(side / STEP))


def cut(values: np.ndarray, side: int) -> np.ndarray:
    """The central side×side of (H, W, bands). What the chip lacks is filled with its own ground."""
    starts = [(length - side) // 2 for length in values.shape[:2]]
    inside = tuple(slice(max(0, start), start + side) for start in starts)
    kept = values[inside]
    if kept.shape[:2] == (side, side) and not np.isnan(kept).any():
        return kept
    height, width, _ = kept.shape
    top, left = (max(0, -start) for start in starts)
    rows = _mirrored(np.arange(side) - top, height)
    columns = _mirrored(np.arange(side) - left, width)
    window = _ground(values)[inside][rows][:, columns].copy()
    np.copyto(window[top : top + height, left : left + width], kept, where=~np.isnan(kept))
    return window


def _mirrored(positions: np.ndarray, length: int) -> np.ndarray:
    """Positions past either end of an axis, reflected about that end."""
    wrapped = positions % (2 * length)
    return np.minimum(wrapped, 2 * length - 1 - wrapped)


def _ground(values: np.ndarray) -> np.ndarray:
    """The chip with its object and its holes replaced by pixels drawn from the rest."""
    amplitude = total_amplitude(values)
    bare = ~np.isnan(amplitude) & ~object_mask(amplitude)
    if not bare.any():
        bare = amplitude <= np.nanmedian(amplitude)
    draws = np.random.default_rng(0).choice(values[bare], amplitude.shape)
    return np.where(bare[..., None], values, draws)
