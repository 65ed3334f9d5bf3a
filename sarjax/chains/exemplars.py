"""Chips of known class that new chips are matched with: a second opinion, and a measure of novelty."""

from typing import NamedTuple

import numpy as np
from flax import nnx

from sarjax.chains.links import Links
from sarjax.chains.matching import CODE_LENGTH, Gallery, centred_images
from sarjax.chains.registration import WINDOW, Framing
from sarjax.chains.teacher import framing_for

TURNS = (-5, 0, 5)
CANDIDATES = 15
MIRRORED_UP_TO = 2048  # exemplars; more have no gaps for mirror images to fill
SOFTNESS = 0.015  # matches within about this of a class's best add to its score
REHEARSED = 640  # chips of the pool that stand in for new ones
SAME_LOOK = 0.05  # an unturned match this far above the background shares the chip's own speckle


class Matches(NamedTuple):
    scores: np.ndarray  # (N, candidates): correlation, less half the exemplar's background level
    labels: np.ndarray  # (N, candidates)

    def by_class(self, classes: int) -> np.ndarray:
        """(N, classes): a soft maximum. A class with no candidate counts as the worst of them."""
        best = self.scores.max(1, keepdims=True)
        weights = np.exp(np.maximum((self.scores - best) / SOFTNESS, -60))
        totals = np.tile(weights.min(1, keepdims=True), classes)
        np.add.at(totals, (np.arange(len(best))[:, None], self.labels), weights)
        return best + SOFTNESS * np.log(totals)

    @property
    def novelty(self) -> np.ndarray:
        """Higher for a chip whose best matches are poor, and little better than its ordinary ones."""
        ranked = -np.sort(-self.scores, axis=1)[:, :CANDIDATES]
        return 0.5 - ranked[:, :2].mean(1) + ranked[:, ranked.shape[1] // 2 :].mean(1) / 2


class Exemplars(nnx.Module):
    """A stored `Gallery` with a label for each row."""

    def __init__(self, count: int) -> None:
        self.basis = nnx.Variable(np.zeros((WINDOW**2 // 4, CODE_LENGTH), np.float32))
        self.codes = nnx.Variable(np.zeros((count, CODE_LENGTH), np.float32))
        self.templates = nnx.Variable(np.zeros((count, WINDOW**2), np.float16))
        self.labels = nnx.Variable(np.zeros(count, np.int32))
        self.background = nnx.Variable(np.zeros(count, np.float32))
        self.power = nnx.Variable(np.zeros((), np.float32))
        self.recentre = nnx.Variable(np.zeros((), np.int32))

    @classmethod
    def of(
        cls, images: np.ndarray, labels: np.ndarray, links: Links, *, mirrored: bool = True
    ) -> "Exemplars":
        """From the pool that `links` describes, centred by its `framing_for`, less chips labelled −1."""
        rows = np.flatnonzero(labels >= 0)
        images = images[rows]
        if mirrored and len(rows) <= MIRRORED_UP_TO:
            rows = np.tile(rows, 2)
            images = np.concatenate([images, np.flip(images, 2 - links.range_axis)])
        exemplars = cls(len(rows))
        known = {"labels": labels[rows], "background": links.background[rows]}
        for name, value in (Gallery.of(images)._asdict() | known | framing_for(links)._asdict()).items():
            getattr(exemplars, name).get_value()[...] = value
        return exemplars

    def __len__(self) -> int:
        return len(self.labels.get_value())

    def _array(self, name: str) -> np.ndarray:
        return np.asarray(getattr(self, name).get_value())

    @property
    def classes(self) -> int:
        return int(self._array("labels").max()) + 1

    def centre(self, chips: np.ndarray) -> np.ndarray:
        """(N, 64, 64) chips as the images that `match` takes."""
        return centred_images(chips, Framing(float(self._array("power")), bool(self._array("recentre"))))

    def match(self, images: np.ndarray, backgrounds: np.ndarray | None = None) -> Matches:
        """Match centred images.

        Given the `backgrounds` of images from the pool itself, each is matched as a new chip would be:
        without itself, its copies, and the views so close that they share its speckle.
        """
        gallery = Gallery(*map(self._array, Gallery._fields))
        handicap = self._array("background") / 2
        rows, _ = gallery.shortlist(images, CANDIDATES * (1 if backgrounds is None else 2), turns=(0,))
        by_turn = gallery.correlate(images, rows, TURNS)
        scores = by_turn.max(2) - handicap[rows]
        if backgrounds is not None:
            unturned = by_turn.argmax(2) == TURNS.index(0)
            same = unturned & (scores - backgrounds[:, None] / 2 > SAME_LOOK)
            scores = np.where(same, np.minimum(scores.min(1), backgrounds / 2)[:, None], scores)
        return Matches(scores, self._array("labels")[rows])
