"""A hash of the pixels about each of a chip's peaks. Chips that overlap share some, at one offset.

Pixels are only compared, so no rendering that keeps their order can change a hash.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from data_builder.speckle.lookup import equal_pairs, packed, turned

REACH = 4  # pixels from a peak that its hash reads
PEAK = 7  # the side of the square that a peak is the brightest of
COUNT = 96  # of a chip's brightest peaks
BITS = 28
VARIED = 0.6  # the share of a hash's pairs of pixels that must differ
CHECK_SLACK = 4  # of as many further bits, that may disagree
COINCIDING = 0.5  # the share of the peaks in two chips' overlap that must fall on each other,
FEWEST_PEAKS = 7  # and how many,
FEWEST_IF_HASHED_TWICE = 3  # unless two of them have equal hashes
LEAST_OVERLAP = 0.1  # of the smaller chip; neighbouring vehicles' chips share a sliver of ground
CHUNK = 2048  # candidates that are checked at a time


class Anchors(NamedTuple):
    """Of one chip or, with a first axis of chips, of many."""

    hashes: np.ndarray  # (COUNT,) uint32; 0 where there is no peak, or its pixels are too alike
    checks: np.ndarray  # (COUNT,) uint32: the further bits
    places: np.ndarray  # (COUNT, 3): its patch's row and column, or −1, and the turn that gave the least hash
    shape: np.ndarray  # (2,)


class Alignments(NamedTuple):
    """For each, place p in one chip may be place `symmetry @ p + offset` in the other."""

    one: np.ndarray
    other: np.ndarray
    symmetry: np.ndarray  # (alignments, 2, 2)
    offset: np.ndarray  # (alignments, 1, 2)

    def moved(self, places: np.ndarray) -> np.ndarray:
        return places @ self.symmetry.swapaxes(1, 2) + self.offset


def _compared_pixels() -> np.ndarray:
    """(turns, 2, 2 × BITS) positions in a patch: opposites, which sidelobes do not bias, then neighbours."""
    patch = np.arange((2 * REACH + 1) ** 2).reshape(2 * REACH + 1, -1)
    rng = np.random.default_rng(0)
    hashed = rng.choice(patch.size // 2, BITS, replace=False)
    checked = rng.choice(np.setdiff1d(patch[:-1, :-1], patch[2:-3, 2:-3]), BITS, replace=False)
    pairs = np.stack([np.r_[hashed, checked], np.r_[patch.size - 1 - hashed, checked + len(patch) + 1]])
    return np.array([each.ravel()[pairs] for each in turned(patch)])


_COMPARED = _compared_pixels()
# For each turn, how a step along each axis of the turned patch moves in the image.
_STEPS = np.array([[at[:, 1, 0] - at[:, 0, 0], at[:, 0, 1] - at[:, 0, 0]] for at in turned(np.mgrid[:2, :2])])


def of(image: np.ndarray) -> Anchors:
    hashes = np.zeros(COUNT, np.uint32)
    checks = np.zeros(COUNT, np.uint32)
    places = np.full((COUNT, 3), -1, np.int16)
    if min(image.shape) > 2 * REACH:
        peaks = _peaks(image)
        patches = np.lib.stride_tricks.sliding_window_view(image, (2 * REACH + 1,) * 2)[*peaks.T]
        pairs = patches.reshape(len(peaks), (2 * REACH + 1) ** 2)[:, _COMPARED]
        by_turn, further = map(packed, np.split(pairs[:, :, 0] > pairs[:, :, 1], 2, axis=2))
        least = by_turn.argmin(1)
        rows = np.arange(len(peaks))
        hashes[rows] = by_turn[rows, least] * ((pairs[:, 0, 0] != pairs[:, 0, 1]).mean(1) > VARIED)
        checks[rows] = further[rows, least]
        places[rows] = np.column_stack([peaks, least])
    return Anchors(hashes, checks, places, np.array(image.shape, np.int16))


def _peaks(image: np.ndarray) -> np.ndarray:
    """The corners of the patches about the brightest peaks."""
    height, width = image.shape

    def moved(rows: int, columns: int) -> np.ndarray:
        return image[REACH + rows : height - REACH + rows, REACH + columns : width - REACH + columns]

    inner = moved(0, 0)
    steps = range(-(PEAK // 2), PEAK // 2 + 1)  # a maximum by shifts is several times as fast as SciPy's
    columns = reduce(np.maximum, (image[REACH + step : height - REACH + step] for step in steps))
    is_peak = inner == reduce(np.maximum, (columns[:, REACH + step : width - REACH + step] for step in steps))
    for step in ((0, 1), (0, -1), (1, 0), (-1, 0)):  # and not on a plateau, or a ridge
        is_peak &= inner > moved(*step)
    peaks = np.column_stack(np.unravel_index(np.flatnonzero(is_peak), inner.shape))  # `argwhere` is slower
    return peaks[np.argsort(-inner[*peaks.T], kind="stable")[:COUNT]]


def shared(anchors: Anchors) -> np.ndarray:
    """(pairs, 2): rows of chips that overlap."""
    chips, peaks = np.nonzero(anchors.hashes)
    checks = anchors.checks[chips, peaks]
    places = anchors.places[chips, peaks].astype(np.int32)
    one, other = np.hstack(list(equal_pairs(anchors.hashes[chips, peaks])))
    alike = (np.bitwise_count(checks[one] ^ checks[other]) <= CHECK_SLACK) & (chips[one] != chips[other])
    one = one[alike]
    other = other[alike]
    symmetry = _STEPS[places[other, 2]].swapaxes(1, 2) @ _STEPS[places[one, 2]]
    offset = places[other, :2] - (symmetry @ places[one, :2, None])[..., 0]
    votes = np.column_stack([chips[one], chips[other], symmetry.reshape(-1, 4), offset])
    votes, counts = np.unique(votes, axis=0, return_counts=True)

    confirmed = np.zeros(len(votes), bool)
    for start in range(0, len(votes), CHUNK):
        rows = slice(start, start + CHUNK)
        aligned = Alignments(
            votes[rows, 0], votes[rows, 1], votes[rows, 2:6].reshape(-1, 2, 2), votes[rows, None, 6:]
        )
        coinciding, possible = _peaks_in_common(anchors, aligned)
        fewest = np.where(counts[rows] > 1, FEWEST_IF_HASHED_TWICE, FEWEST_PEAKS)
        enough = coinciding >= np.maximum(fewest, COINCIDING * possible)
        confirmed[rows] = enough & (_overlap(anchors, aligned) >= LEAST_OVERLAP)
    return votes[confirmed, :2]


def _overlap(anchors: Anchors, aligned: Alignments) -> np.ndarray:
    """The share of the smaller chip that the two have in common."""
    ours = anchors.shape[aligned.one].astype(int)
    theirs = anchors.shape[aligned.other].astype(int)
    corners = aligned.moved(np.stack([0 * ours, ours - 1], axis=1) - REACH) + REACH
    common = np.minimum(corners.max(1), theirs - 1) - np.maximum(corners.min(1), 0) + 1
    return common.clip(0).prod(1) / np.minimum(ours.prod(1), theirs.prod(1))


def _peaks_in_common(anchors: Anchors, aligned: Alignments) -> tuple[np.ndarray, np.ndarray]:
    """The peaks that fall on each other, and the most that could."""
    ours = anchors.places[aligned.one, :, :2]
    theirs = anchors.places[aligned.other, :, :2]
    moved = aligned.moved(ours)

    def inside(places: np.ndarray, chips: np.ndarray) -> np.ndarray:
        return ((places >= 0) & (places < anchors.shape[chips, None] - 2 * REACH)).all(2)

    ours_inside = inside(moved, aligned.other) & (ours[..., 0] >= 0)
    theirs_inside = inside((theirs - aligned.offset) @ aligned.symmetry, aligned.one) & (theirs[..., 0] >= 0)
    as_number = np.array([2**16, 1])
    same = (moved @ as_number)[:, :, None] == np.where(theirs_inside, theirs @ as_number, -1)[:, None]
    return (same.any(2) & ours_inside).sum(1), np.minimum(ours_inside.sum(1), theirs_inside.sum(1))
