"""Telling which chips are copies of one image, though cut, flipped, turned, resized or rendered anew.

Speckle is the evidence: two looks at one object differ in it, and copies do not. A chip's `Signature` holds
it in forms that are looked up by sorting hashes, so the cost grows little faster than the chips.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_builder.speckle import anchors, grain


def fingerprint(pixels: np.ndarray) -> str:
    """Equal for exact copies."""
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()[:24]


class Signature(NamedTuple):
    """What is kept of one chip or, with a first axis of chips, of many."""

    hashes: np.ndarray  # these four are its `Anchors`
    checks: np.ndarray
    places: np.ndarray
    shape: np.ndarray
    whole: np.ndarray  # the grain of a thumbnail, which resizing keeps
    spot: np.ndarray  # the grain about its brightest spot, which cutting and lossy saving keep

    @classmethod
    def of(cls, image: np.ndarray) -> "Signature":
        """Of (H, W) values on any scale, with NaN for no data."""
        image = np.asarray(image, np.float32)
        if np.isnan(image).any():
            image = np.nan_to_num(image, nan=np.nanmin(image))
        return cls(*anchors.of(image), grain.of_whole(image), grain.of_brightest_spot(image))

    @classmethod
    def stack(cls, signatures: Sequence["Signature"]) -> "Signature":
        return cls(*map(np.stack, zip(*signatures, strict=True)))

    def then(self, others: "Signature") -> "Signature":
        """These chips' signatures, followed by the others'."""
        return Signature(*map(np.concatenate, zip(self, others, strict=True)))


def near_copies(signatures: Signature) -> np.ndarray:
    """(pairs, 2): rows of chips that share some or all of one image, the earlier first."""
    found = [
        anchors.shared(anchors.Anchors(*signatures[:4])),
        grain.shared(signatures.whole),
        grain.shared(signatures.spot),
    ]
    return np.unique(np.sort(np.concatenate(found)), axis=0)


def copies_among(known: Signature, new: Signature) -> np.ndarray:
    """(pairs, 2): the row of a known chip, and that of a new one that is a near-copy of it."""
    count = len(known.shape)
    pairs = near_copies(known.then(new))
    return pairs[(pairs[:, 0] < count) & (pairs[:, 1] >= count)] - [0, count]


def groups_of(signatures: Signature, *names: Sequence[object]) -> np.ndarray:
    """A number for each chip, which near-copies share, and so do chips of one name other than ""."""
    return joined(len(signatures.shape), near_copies(signatures), *names)


def joined(count: int, pairs: np.ndarray, *names: Sequence[object]) -> np.ndarray:
    """The same for any (pairs, 2) of rows."""
    from scipy import sparse  # slow to import, and predictions need none

    edges = [pairs.reshape(-1, 2)]
    for listed in names:
        first: dict[object, int] = {}
        named = [(first.setdefault(name, row), row) for row, name in enumerate(listed) if name != ""]
        edges.append(np.array(named, int).reshape(-1, 2))
    ends = np.concatenate(edges).T
    graph = sparse.coo_array((np.ones(ends.shape[1]), ends), shape=(count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]
