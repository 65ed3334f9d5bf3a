"""From the numbers in a file to linear values, and whether those numbers can be on the scale stated."""

from typing import NamedTuple

import numpy as np

SCALES = ("amplitude", "intensity", "decibel", "root", "iq")  # root: the square root of the amplitude
PICTURE_DECIBELS = 60  # what the range of an unsigned integer is taken to span
MOST_NEGATIVE = 0.2  # the share of a chip that noise removal may leave below zero
LOUDEST = 200  # decibels, which no product reaches
FLATTEST = 1.5  # decibels between a chip's 1st and 99th percentiles; a radar image has more
SPECKLED = 5  # the same, for us to advise decibels
CENTRED = 5  # standard errors within which the mean and the median of I or Q lie of zero
SAMPLES = 4096  # about as many pixels are looked at


def to_linear(values: np.ndarray, scale: str) -> np.ndarray:
    """float32 amplitude, or complex64, at the file's gain and with NaN where it is masked."""
    if values.dtype.kind not in "uifc":
        raise ValueError(f"its values are {values.dtype}, not numbers")
    with np.errstate(all="ignore"):
        if values.dtype.kind == "c":
            return _filled(values.astype(np.complex64))
        x = _as_floats(values, scale)
        if scale == "decibel":
            return 10 ** (x / 20)
        if values.dtype.kind != "u":
            x = np.maximum(x, 0)  # what is left of negative values is noise removal's doing
        return x if scale == "amplitude" else np.sqrt(x) if scale == "intensity" else np.square(x)


def _filled(values: np.ndarray) -> np.ndarray:
    return values.filled(np.nan) if isinstance(values, np.ma.MaskedArray) else values


def _as_floats(values: np.ndarray, scale: str) -> np.ndarray:
    """Unsigned integers are a picture's levels."""
    x = _filled(values.astype(np.float32))
    if values.dtype.kind != "u":
        return x
    x /= np.iinfo(values.dtype).max
    return (x - 1) * PICTURE_DECIBELS if scale == "decibel" else x


class Spread(NamedTuple):
    """How one band's values lie."""

    least: float
    low: float  # the 1st percentile
    median: float
    high: float  # the 99th
    mean: float
    deviation: float
    negative: float  # the share below zero
    error: float  # of the mean

    @classmethod
    def of(cls, band: np.ndarray) -> "Spread":
        x = band.ravel()[:: (band.size // SAMPLES) | 1]
        x = np.sort(x[np.isfinite(x)]).astype(np.float64)
        if not len(x):
            return cls(*[0] * len(cls._fields))
        ranks = [0, len(x) // 100, len(x) // 2, len(x) - 1 - len(x) // 100]
        return cls(*x[ranks], x.mean(), x.std(), np.searchsorted(x, 0) / len(x), x.std() / len(x) ** 0.5)  # type: ignore[call-arg]

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def centred(self) -> bool:
        """As I and Q are, and decibels only by chance."""
        return self.negative > 0 and max(abs(self.mean), abs(self.median)) < CENTRED * self.error

    @property
    def denoised(self) -> bool:
        """Few values are negative, and those only slightly."""
        return self.negative <= MOST_NEGATIVE and -self.least <= max(self.mean, self.deviation)

    @property
    def linear(self) -> bool:
        """Piled against zero, with a long bright tail."""
        near_zero = abs(self.low) < 0.5 * self.median or self.median == 0
        return self.denoised and near_zero and self.mean > self.median

    @property
    def may_be_decibels(self) -> bool:
        return max(self.high, -self.median) < LOUDEST and (self.width >= FLATTEST or not self.deviation)

    @property
    def standardised(self) -> bool:
        return max(abs(self.mean), abs(self.deviation - 1)) < CENTRED * self.error


def check_scale(values: np.ndarray, scale: str) -> str:
    """Refuse real (H, W, bands) values that cannot be on this scale.

    Returns a doubt, or "". One chip may raise a doubt by chance, but not most chips of a folder.
    """
    if scale in ("amplitude", "intensity", "root") and (values.dtype.kind == "u" or not (values < 0).any()):
        return ""
    picture = values.dtype.kind == "u"
    spreads = [Spread.of(band) for band in _as_floats(values, scale).transpose(2, 0, 1)]
    paired = len(spreads) > 1 and all(spread.centred for spread in spreads)
    if scale == "iq":
        impossible = any(spread.deviation and not 0.25 < spread.negative < 0.75 for spread in spreads)
    elif scale == "decibel":
        impossible = paired or not all(spread.may_be_decibels for spread in spreads)
    else:
        impossible = not all(spread.denoised for spread in spreads)
    if impossible:
        span = f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}"
        raise ValueError(f"its values, from {span}, cannot be --scale={scale}; {_advice(spreads, picture)}")
    if scale == "decibel" and not picture and all(s.centred or s.linear for s in spreads):
        return _advice(spreads, picture)
    return ""


def _advice(spreads: list[Spread], picture: bool) -> str:
    """What the values look like. A scale is named only if they fit it."""
    if picture or all(spread.linear for spread in spreads):
        return "they look linear, so give --scale=amplitude, or --scale=intensity if they are powers"
    centred = all(spread.centred for spread in spreads)
    if centred and not len(spreads) % 2:
        return "they look like pairs of I and Q, so give --scale=iq"
    if all(spread.standardised for spread in spreads):
        return "they look standardised, which has lost their zero, so give the chips as they were before"
    if centred:
        return "they look like I or Q alone, so give both bands of a pair, with --scale=iq"
    if all(spread.may_be_decibels and spread.width >= SPECKLED for spread in spreads):
        return "they look like decibels, so give --scale=decibel"
    return "they fit no scale, so undo any stretch or multiplier, and mark missing pixels as NaN or no data"
