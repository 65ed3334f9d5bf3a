"""Pixels that are no measurement, though their file does not say so."""

import numpy as np

FLOAT_LIMIT = 1e38  # programs mark no data with the largest float, or nearly
SENTINELS = (-999, -9999, -32767, -32768, -99999)  # and with these
CORNER = 4  # pixels
RARE = 0.05  # a border's value is in under this share of the other pixels; a dark ground's is in more
HOT = 12  # a hot pixel's amplitude is this many times that of every sound pixel
MOST_HOT = 0.002  # as a share of the chip; four pixels in any case


def unmarked_no_data(values: np.ndarray) -> np.ndarray | None:
    """An (H, W) mask of pixels with a value that only ever stands for no data, if there are any."""
    data = np.asarray(values)
    if data.dtype.kind not in "if" or (data.min() > max(SENTINELS) and data.max() < FLOAT_LIMIT):
        return None
    missing = abs(data.astype(np.float64)) >= FLOAT_LIMIT
    for sentinel in SENTINELS:
        # Among values of its own size, as in I and Q or in hundredths of a decibel, it is a measurement.
        if not ((data < sentinel / 2) & (data != sentinel) & ~missing).any():
            missing |= data == sentinel
    return np.any(missing, axis=2) if missing.any() else None


def zero_border(values: np.ndarray) -> np.ndarray | None:
    """An (H, W) mask of the zeros that fill a chip past the edge of its scene, if there are any."""
    data = np.asarray(values)
    height, width, _ = data.shape
    ends = (slice(CORNER), slice(-CORNER, None))
    runs = (run for edge in (0, -1) for end in ends for run in (data[edge, end], data[end, edge]))
    corners = data[:: height - 1, :: width - 1]
    if corners.all() or all(run.any() for run in runs):  # a border takes in a corner
        return None
    zero = np.all(data == 0, axis=2)
    border = np.zeros_like(zero)
    for axis in (0, 1):
        border |= np.logical_and.accumulate(zero, axis)
        border |= np.flip(np.logical_and.accumulate(np.flip(zero, axis), axis), axis)
    rest = ~border
    if border.sum() < min(height, width) or not rest.any() or zero[rest].mean() > RARE:
        return None
    # An object cut out on black is no border. Zeros past half the chip must leave a varied rectangle.
    rectangle = rest.sum() >= (1 - RARE) * rest.any(0).sum() * rest.any(1).sum()
    varied = (data[rest] != data[rest][0]).any()
    return border if varied and (border.mean() <= 0.5 or rectangle) else None


def without_hot_pixels(linear: np.ndarray) -> np.ndarray:
    """Replace a few pixels that tower over all others. A real point spreads into its neighbours."""
    amplitude = np.abs(linear) if linear.dtype.kind == "c" else linear
    hot = amplitude > np.fmax.reduce(amplitude, axis=None) / HOT
    count = np.count_nonzero(hot)
    if not 0 < count <= max(4, MOST_HOT * hot.size):
        return linear
    brightest_sound = np.fmax.reduce(amplitude[~hot], initial=0)
    if not 0 < HOT * brightest_sound < amplitude[hot].min():
        return linear
    sound = np.where(hot, np.nan, amplitude)
    repaired = linear.copy()
    for row, column, band in np.argwhere(hot):
        around = sound[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2, band]
        repaired[row, column, band] = np.nanmedian(around) if np.isfinite(around).any() else np.nan
    return repaired
