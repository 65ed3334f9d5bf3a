"""One bit for each pixel of a small square: whether it is brighter than those about it."""

import numpy as np
from PIL import Image

from data_builder.speckle.lookup import equal_pairs, packed, turned

SIDE = 31
RANKS = 32  # levels that a thumbnail is made from, which are the same in every rendering
SPOT = 5  # pixels: the side of the square whose mean is brightest
SAME = 0.75  # the share of bits that copies have in common; by chance about a half agree
LOOKUPS = 64  # hashes of some of the bits, any of which makes two chips candidates
FEWEST_BITS = 12  # in each. Larger sets of chips take more, so that chance matches stay as rare

_TURNS = np.array([each.ravel() for each in turned(np.arange(SIDE**2).reshape(SIDE, SIDE))])


def of_whole(image: np.ndarray) -> np.ndarray:
    sample = np.sort(image.ravel()[:: (image.size // 1024) | 1])
    levels = sample[:: -(-len(sample) // RANKS)]
    ranks = (image[None] > levels[:, None, None]).view(np.uint8).sum(0, dtype=np.uint8).astype(np.float32)
    return _bits(np.asarray(Image.fromarray(ranks).resize((SIDE, SIDE), Image.Resampling.BILINEAR)))


def of_brightest_spot(image: np.ndarray) -> np.ndarray:
    from scipy.ndimage import uniform_filter  # slow to import, and predictions need none

    centre = np.unravel_index(uniform_filter(image, SPOT).argmax(), image.shape)
    padded = [np.pad(np.arange(length), SIDE // 2, "reflect") for length in image.shape]
    rows, columns = (index[start : start + SIDE] for index, start in zip(padded, centre, strict=True))
    patch = image[rows][:, columns]
    return _bits(np.sqrt(patch - patch.min()))


def _bits(square: np.ndarray) -> np.ndarray:
    padded = np.pad(square, 1, "edge")
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return np.packbits(4 * square > around + 1e-4 * np.ptp(square))


def _in_words(bits: np.ndarray) -> np.ndarray:
    """Each row in 64-bit words, which are compared eight times as fast as bytes."""
    whole = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(whole, axis=1)).view(np.uint64)


def shared(grains: np.ndarray) -> np.ndarray:
    """(pairs, 2): rows with nearly the same grain, under any flip or quarter turn."""
    bits = np.unpackbits(grains, axis=1, count=SIDE**2)
    varied = np.flatnonzero(abs(bits.mean(1) - 0.5) < 0.15)  # a square that is mostly blank has no grain
    count = len(varied)
    if count < 2:
        return np.zeros((0, 2), int)
    by_pixel = np.ascontiguousarray(bits[varied].T)
    forms = np.concatenate([_in_words(by_pixel[turn].T) for turn in _TURNS])
    length = max(FEWEST_BITS, len(forms).bit_length() - 1)
    rng = np.random.default_rng(0)
    found = []
    for _ in range(LOOKUPS):
        chosen = rng.choice(SIDE**2, length, replace=False)
        keys = np.concatenate([packed(by_pixel[turn[chosen]].T) for turn in _TURNS])
        for pairs in equal_pairs(keys):
            one, other = pairs[:, pairs[0] < count]  # as it is, against any form
            differing = np.bitwise_count(forms.take(one, 0) ^ forms.take(other, 0)).sum(1, np.uint16)
            found.append(np.column_stack([one, other % count])[differing < (1 - SAME) * SIDE**2])
    rows = varied[np.concatenate(found)]
    return rows[rows[:, 0] != rows[:, 1]]
