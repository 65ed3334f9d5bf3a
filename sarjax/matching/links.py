"""The pairs of a pool that may be one object at close aspects. No label is needed."""

from typing import NamedTuple

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.gallery import Gallery, centred_images
from sarjax.matching.registration import Framing, choose_power
from sarjax.pool import Pool

COPY_CANDIDATES = 24
SHORTLIST = 3  # times as many codes are looked at as candidates are kept
BLANDNESS_RANKS = 20  # a chip's best codes, whose mean says how much it resembles everything
AXIS_SAMPLE = 512  # chips that the range axis is found from


class Links(NamedTuple):
    """Pairs of chips, each once as it is and once mirrored at most, and what was learnt of the pool."""

    first: np.ndarray
    second: np.ndarray
    mirrored: np.ndarray
    correlation: np.ndarray
    turn: np.ndarray  # degrees between the two, unsigned
    background: np.ndarray  # for each chip, its correlation with chips that are not its closest views
    is_copy: np.ndarray  # for each chip; a copy has one link, to its original
    power: float  # see `choose_power`
    range_axis: int  # the image axis along which shadows fall


def links_of(pool: Pool, config: MatchConfig) -> Links:
    """The links of a pool in the paper's view, which are found once."""
    return Links(**pool.learnt("links", config, lambda: find_links(pool.pixels, config)._asdict()))


def find_links(chips: np.ndarray, config: MatchConfig) -> Links:
    """Link (N, 64, 64) chips. Time and memory grow in proportion to N."""
    power = choose_power(chips, config)
    images = centred_images(chips, Framing(power, config=config))
    # Copies would crowd out the candidates, and pass for the background.
    original = _originals(images, config)
    is_copy = original != np.arange(len(chips))
    kept = np.flatnonzero(~is_copy)
    copies = np.flatnonzero(is_copy)
    range_axis = _range_axis(images[kept], config)
    first, second, mirrored, correlation, turn, background = _pairs(images[kept], range_axis, config)
    return Links(
        first=np.r_[kept[first], original[copies]],
        second=np.r_[kept[second], copies],
        mirrored=np.pad(mirrored.astype(bool), (0, len(copies))),
        correlation=np.pad(correlation, (0, len(copies)), constant_values=1),
        turn=np.pad(turn, (0, len(copies))),
        background=background[np.searchsorted(kept, original)],
        is_copy=is_copy,
        power=power,
        range_axis=range_axis,
    )


def _originals(images: np.ndarray, config: MatchConfig) -> np.ndarray:
    """For each image, the first of which it is a near-copy, or else itself."""
    gallery = Gallery.of(images, config)
    rows, _ = gallery.shortlist(images, COPY_CANDIDATES, turns=(0,))
    same = gallery.correlate(images, rows, (0,))[..., 0] > config.copy_correlation
    original = np.arange(len(images))
    for row in np.flatnonzero(same.any(1)):
        original[row] = original[rows[row, same[row]]].min(initial=row)
    return original


def _pairs(images: np.ndarray, range_axis: int, config: MatchConfig) -> tuple[np.ndarray, ...]:
    """The first six fields of `Links`."""
    count = len(images)
    # Most objects are symmetric, so one at aspect −θ looks like its mirror image at θ.
    sides = images, np.flip(images, 2 - range_axis)
    gallery = Gallery.of(np.concatenate(sides), config)
    direct, mirror = (gallery._replace(codes=codes) for codes in np.split(gallery.codes, 2))
    rows = np.hstack(
        [
            _candidates(direct, images, config.direct_links),
            count + _candidates(mirror, images, config.mirrored_links),
        ]
    )
    by_turn = gallery.correlate(images, rows, config.link_turns)
    score = by_turn.max(2)
    likelihood = np.exp((by_turn - score[..., None]) / config.turn_softness)
    turn = np.abs(likelihood @ np.array(config.link_turns, np.float32) / likelihood.sum(2))
    ranked = -np.sort(-score, axis=1)
    start, stop = config.background_ranks
    background = ranked[:, min(start, rows.shape[1] // 2) : stop].mean(1)

    own = np.arange(count)[:, None]
    mirrored, other = np.divmod(rows, count)
    pairs = np.stack([np.minimum(own, other), np.maximum(own, other), mirrored]).reshape(3, -1)
    (first, second, mirrored), pair, times = np.unique(pairs, axis=1, return_inverse=True, return_counts=True)
    score, turn = (np.bincount(pair.ravel(), values.ravel()) / times for values in (score, turn))
    return first, second, mirrored, score, turn, background


def _candidates(gallery: Gallery, images: np.ndarray, count: int) -> np.ndarray:
    """(N, count) other chips, with a handicap for bland ones that resemble everything."""
    rows, scores = gallery.shortlist(images, SHORTLIST * count)
    handicapped = scores - scores[:, :BLANDNESS_RANKS].mean(1)[rows] / 2
    handicapped[rows == np.arange(len(rows))[:, None]] = -np.inf
    return np.take_along_axis(
        rows, np.argsort(-handicapped, axis=1)[:, : min(count, max(1, len(rows) - 1))], 1
    )


def _range_axis(images: np.ndarray, config: MatchConfig) -> int:
    """Mirroring across range turns shadows round, and so matches the pool worse than mirroring along it."""
    sample = images[:AXIS_SAMPLE]
    gallery = Gallery.of(sample, config)
    return int(np.argmax([gallery.shortlist(np.flip(sample, axis), 1)[1].mean() for axis in (2, 1)]))
