"""Telling when new chips are on another gain than the training chips, for a model that uses brightness."""

from collections.abc import Callable

import numpy as np

SAMPLE = 64  # chips that are tried at other gains
FEWEST = 16  # with fewer, only chips brighter or darker than all the training chips are in doubt
SAME = 1.25  # gains closer than this ratio count as one
OUTSIDE = 1.5  # the ratio by which a few chips must pass the brightest or the darkest
TRIED = (0.7, 0.85, 1, 1.2, 1.4)  # times the gain that gives them the training chips' median level
BETTER = 0.9  # at another gain they must have under this share of their novelty


def levels(pixels: np.ndarray) -> np.ndarray:
    """The logarithm of each chip's mean amplitude."""
    return np.log([np.square(abs(chip)).mean() + 1e-30 for chip in pixels])


def better_gain(
    pixels: np.ndarray, trained: np.ndarray, novelty: Callable[[np.ndarray], np.ndarray]
) -> float:
    """The factor on these chips' amplitudes that makes them most like the training chips, or 1.

    `trained` holds the least, the median and the most of the training chips' `levels`. A dark class alone is
    not taken for a low gain, because it is not made more familiar by brightening.
    """
    sample = pixels[:: -(-len(pixels) // SAMPLE)]
    level = np.median(levels(sample))
    least, median, most = trained
    inside = least - np.log(OUTSIDE) < level < most + np.log(OUTSIDE)
    if abs(median - level) < np.log(SAME) or (inside and len(sample) < FEWEST):
        return 1.0
    gains = np.r_[1, np.exp(median - level) * np.array(TRIED)]
    novelties = np.array([novelty(sample * np.float32(gain**0.5)).mean() for gain in gains])
    best = novelties.argmin()
    differs = abs(np.log(gains[best])) > np.log(SAME)
    return float(gains[best]) if differs and novelties[best] < BETTER * novelties[0] else 1.0
