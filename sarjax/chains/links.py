"""The pairs of a pool that may be one object at close aspects. No label is needed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

import sarjax
from data_builder.copies import fingerprint
from data_builder.files import replacing
from sarjax.chains.matching import Gallery, centred_images
from sarjax.chains.registration import Framing, choose_power

TURNS = (-20, -15, -10, -6, -3, 0, 3, 6, 10, 15, 20)  # degrees
# candidates for each chip
DIRECT = 40
MIRRORED = 24
COPY = 0.92  # correlation; two looks at one vehicle reach 0.88
RIVALS = slice(10, 26)  # the ranks whose mean is a chip's background level of similarity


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


def linked_pool(chips: np.ndarray, cache: Path | None = None) -> tuple[np.ndarray, Links]:
    """An order that depends on the pixels alone, and the links of the chips in that order.

    So the order of files cannot reach a result. With a `cache` folder, each pool is linked once.
    """
    prints = np.array([fingerprint(chip) for chip in chips])
    order = np.argsort(prints, kind="stable")
    if cache is None:
        return order, find_links(chips[order])
    path = cache / f"links-{sarjax.__version__}-{fingerprint(prints[order])}.npz"
    with FileLock(cache / "locks" / path.stem):  # jobs that run at once wait for the first one's links
        if not path.exists():
            links = find_links(chips[order])
            with replacing(path, "wb") as file:
                np.savez(file, **links._asdict())
    with np.load(path) as stored:
        return order, Links(**{name: array if array.ndim else array.item() for name, array in stored.items()})


def find_links(chips: np.ndarray) -> Links:
    """Link (N, 64, 64) chips. Time and memory grow in proportion to N."""
    power = choose_power(chips)
    images = centred_images(chips, Framing(power))
    # Copies would crowd out the candidates, and pass for the background.
    original = _originals(images)
    is_copy = original != np.arange(len(chips))
    kept = np.flatnonzero(~is_copy)
    copies = np.flatnonzero(is_copy)
    range_axis = _range_axis(images[kept])
    first, second, mirrored, correlation, turn, background = _pairs(images[kept], range_axis)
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


def _originals(images: np.ndarray) -> np.ndarray:
    """For each image, the first of which it is a near-copy, or else itself."""
    gallery = Gallery.of(images)
    rows, _ = gallery.shortlist(images, 24, turns=(0,))
    same = gallery.correlate(images, rows, (0,))[..., 0] > COPY
    original = np.arange(len(images))
    for row in np.flatnonzero(same.any(1)):
        original[row] = original[rows[row, same[row]]].min(initial=row)
    return original


def _pairs(images: np.ndarray, range_axis: int) -> tuple[np.ndarray, ...]:
    """The first six fields of `Links`."""
    count = len(images)
    # Most objects are symmetric, so one at aspect −θ looks like its mirror image at θ.
    sides = images, np.flip(images, 2 - range_axis)
    gallery = Gallery.of(np.concatenate(sides))
    direct, mirror = (gallery._replace(codes=codes) for codes in np.split(gallery.codes, 2))
    rows = np.hstack([_candidates(direct, images, DIRECT), count + _candidates(mirror, images, MIRRORED)])
    by_turn = gallery.correlate(images, rows, TURNS)
    score = by_turn.max(2)
    likelihood = np.exp((by_turn - score[..., None]) / 0.01)
    turn = np.abs(likelihood @ np.array(TURNS, np.float32) / likelihood.sum(2))
    ranked = -np.sort(-score, axis=1)
    background = ranked[:, min(RIVALS.start, rows.shape[1] // 2) : RIVALS.stop].mean(1)

    own = np.arange(count)[:, None]
    mirrored, other = np.divmod(rows, count)
    pairs = np.stack([np.minimum(own, other), np.maximum(own, other), mirrored]).reshape(3, -1)
    (first, second, mirrored), pair, times = np.unique(pairs, axis=1, return_inverse=True, return_counts=True)
    score, turn = (np.bincount(pair.ravel(), values.ravel()) / times for values in (score, turn))
    return first, second, mirrored, score, turn, background


def _candidates(gallery: Gallery, images: np.ndarray, count: int) -> np.ndarray:
    """(N, count) other chips, with a handicap for bland ones that resemble everything."""
    rows, scores = gallery.shortlist(images, 3 * count)
    handicapped = scores - scores[:, :20].mean(1)[rows] / 2
    handicapped[rows == np.arange(len(rows))[:, None]] = -np.inf
    return np.take_along_axis(
        rows, np.argsort(-handicapped, axis=1)[:, : min(count, max(1, len(rows) - 1))], 1
    )


def _range_axis(images: np.ndarray) -> int:
    """Mirroring across range turns shadows round, and so matches the pool worse than mirroring along it."""
    sample = images[:512]
    gallery = Gallery.of(sample)
    return int(np.argmax([gallery.shortlist(np.flip(sample, axis), 1)[1].mean() for axis in (2, 1)]))
