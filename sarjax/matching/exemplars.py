"""Chips of known class that new chips are matched with: a second opinion, and a measure of novelty."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.gallery import CODE_LENGTH, Gallery, centred_images
from sarjax.matching.links import Links
from sarjax.matching.registration import WINDOW, Framing
from sarjax.matching.spreading import framing_for
from sarjax.state import Arrays, check_shapes


class Matches(NamedTuple):
    scores: np.ndarray  # (N, candidates): correlation, less half the exemplar's background level
    exemplars: np.ndarray  # (N, candidates): which they are,
    labels: np.ndarray  # and their labels
    config: MatchConfig

    def by_class(self, classes: int) -> np.ndarray:
        """(N, classes): a soft maximum. A class with no candidate counts as the worst of them."""
        best = self.scores.max(1, keepdims=True)
        weights = np.exp(np.maximum((self.scores - best) / self.config.softness, -60))
        totals = np.tile(weights.min(1, keepdims=True), classes)
        np.add.at(totals, (np.arange(len(best))[:, None], self.labels), weights)
        return best + self.config.softness * np.log(totals)

    def rows(self, rows: np.ndarray) -> "Matches":
        return Matches(self.scores[rows], self.exemplars[rows], self.labels[rows], self.config)

    @property
    def novelty(self) -> np.ndarray:
        """Higher for a chip whose best matches are poor, and little better than its ordinary ones."""
        ranked = -np.sort(-self.scores, axis=1)[:, : self.config.candidates]
        best = ranked[:, :2].mean(1)
        ordinary = ranked[:, ranked.shape[1] // 2 :].mean(1)
        return 0.5 - best + ordinary / 2


@dataclass(frozen=True, eq=False)
class Exemplars:
    """A `Gallery` with a label and a background level for each row."""

    gallery: Gallery
    labels: np.ndarray
    background: np.ndarray
    framing: Framing
    sources: Any = None  # until it is stored, each one's row in the pool

    @classmethod
    def of(
        cls,
        images: np.ndarray,
        labels: np.ndarray,
        links: Links,
        config: MatchConfig,
        *,
        mirrored: bool = True,
    ) -> "Exemplars":
        """From the pool that `links` describes, centred by its `framing_for`, less chips labelled −1."""
        rows = np.flatnonzero(labels >= 0)
        images = images[rows]
        if mirrored and len(rows) <= config.mirrored_up_to:
            rows = np.tile(rows, 2)
            images = np.concatenate([images, np.flip(images, 2 - links.range_axis)])
        gallery = Gallery.of(images, config)
        stored = gallery._replace(templates=gallery.templates.astype(np.float16))
        known = cls(stored, labels[rows], links.background[rows], framing_for(links, config))
        # Rounded as in a file, so that saving changes no answer.
        return replace(cls.restore(known.arrays(), config), sources=rows)

    def arrays(self) -> Arrays:
        return {
            "basis": self.gallery.basis,
            "codes": self.gallery.codes,
            "templates": self.gallery.templates,
            "labels": self.labels.astype(np.int32),
            "background": self.background.astype(np.float32),
            "power": np.array(self.framing.power, np.float32),
            "recentre": np.array(self.framing.recentre, np.int32),
        }

    @classmethod
    def restore(cls, arrays: Arrays, config: MatchConfig) -> "Exemplars":
        count = len(arrays["labels"])
        check_shapes(
            arrays,
            basis=(WINDOW**2 // 4, CODE_LENGTH),
            codes=(count, CODE_LENGTH),
            templates=(count, WINDOW**2),
            background=(count,),
        )
        gallery = Gallery(arrays["basis"], arrays["codes"], arrays["templates"], config)
        framing = Framing(float(arrays["power"]), bool(arrays["recentre"]), config)
        return cls(gallery, arrays["labels"], arrays["background"], framing)

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def on_device(self) -> Gallery:
        return self.gallery._replace(templates=jax.device_put(self.gallery.templates).astype(np.float32))

    def centre(self, chips: np.ndarray) -> np.ndarray:
        """(N, 64, 64) chips as the images that `match` takes."""
        return centred_images(chips, self.framing)

    def match(self, images: np.ndarray, backgrounds: np.ndarray | None = None) -> Matches:
        """Match centred images.

        Given the `backgrounds` of images from the pool itself, each is matched as a new chip would be:
        without itself, its copies, and the views so close that they share its speckle.
        """
        config = self.gallery.config
        count = config.candidates * (1 if backgrounds is None else 2)
        rows, _ = self.gallery.shortlist(images, count, turns=(0,))
        by_turn = self.on_device.correlate(images, rows, config.match_turns)
        scores = by_turn.max(2) - self.background[rows] / 2
        if backgrounds is not None:
            unturned = by_turn.argmax(2) == config.match_turns.index(0)
            same = unturned & (scores - backgrounds[:, None] / 2 > config.same_look)
            scores = np.where(same, np.minimum(scores.min(1), backgrounds / 2)[:, None], scores)
        return Matches(scores, rows, self.labels[rows], config)

    def trial(self, images: np.ndarray, rows: np.ndarray, links: Links, groups: np.ndarray) -> np.ndarray:
        """The classes of these rows of the pool that it was made of, matched as new chips of new groups."""
        matches = self.match(images[rows], links.background[rows])
        own_group = groups[self.sources[matches.exemplars]] == groups[rows, None]
        floor = matches.scores.min(initial=0) - 1
        classes = matches._replace(scores=np.where(own_group, floor, matches.scores)).by_class(self.classes)
        return np.where(own_group.all(1), -1, classes.argmax(1))
