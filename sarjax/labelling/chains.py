"""The guide to a pool with aspect chains, where one chip of each object is worth labelling."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from sarjax.estimate import Estimate
from sarjax.labelling.guide import Check, Guesses, closest
from sarjax.matching.config import MatchConfig
from sarjax.matching.grouping import Tree, evidence, inherited_labels, merge_tree
from sarjax.matching.links import links_of
from sarjax.matching.objects import objects_of, within
from sarjax.matching.spreading import has_chains, spread
from sarjax.matching.upright import upright
from sarjax.methods.auto import Vehicles

WEAKEST_TIE = -0.02  # evidence below which all ties are alike
TIE_UNIT = 0.01  # of evidence, which offsets a factor of e in a group's size
OWN_WEIGHT = 4.0  # of the label that reached a chip, against the ties of its links


class ChainGuide:
    """A `Guide`. It has the chains of `chain`, and not its network."""

    objects = True

    def __init__(self, vehicles: Vehicles, config: MatchConfig, seed: int) -> None:
        pool = upright(vehicles.pool, config).pool
        self.found = vehicles.found
        self._config = config
        self._seed = seed
        self._all_links = links_of(pool, config)
        self._objects = objects_of(pool, config) if has_chains(self._all_links, config) else None
        self._links = self._all_links if self._objects is None else within(self._all_links, self._objects)
        self._latest: tuple[bytes, Tree] | None = None
        # The page asks twice about each chip: for its like, and for the labels nearest to it.
        self._distances_from = lru_cache(1)(lambda row: sparse.csgraph.dijkstra(self._lengths, indices=row))

    def _tree(self, labels: np.ndarray) -> Tree:
        if not self._latest or self._latest[0] != labels.tobytes():
            self._latest = labels.tobytes(), merge_tree(self._links, labels, self._config)
        return self._latest[1]

    @cached_property
    def _ties(self) -> Any:
        """(N, N), sparse: each link's weight, which is one for a link with no evidence either way."""
        links = self._all_links
        config = self._config
        capped = np.minimum(evidence(links, config), config.evidence_cap)
        weights = np.exp(config.evidence_gain * capped - config.turn_discount * links.turn - links.mirrored)
        half = sparse.csr_array((weights, (links.first, links.second)), shape=(len(links.background),) * 2)
        return half + half.T

    @cached_property
    def _lengths(self) -> Any:
        lengths = self._ties.copy()
        lengths.data = 1 / lengths.data
        return lengths

    def worth_labelling(
        self, labels: np.ndarray, count: int, waiting: Sequence[int] = (), skipped: Sequence[int] = ()
    ) -> list[int]:
        picks = worth_labelling(self._tree(labels), len(labels), count, waiting)
        free = np.setdiff1d(np.flatnonzero(labels < 0), [*waiting, *skipped, *picks])
        others = (self.alike(row, 1, free) if row in skipped else [row] for row in picks)
        return list(dict.fromkeys(int(row) for rows in others for row in rows))

    def alike(self, row: int, count: int, among: np.ndarray | None = None) -> np.ndarray:
        return closest(self._distances_from(row), row, count, among)

    def guess(self, labels: np.ndarray) -> Guesses:
        config = self._config
        chained = self._objects is not None
        tree = self._tree(labels)
        reached = inherited_labels(tree, config.trusted_with_chains if chained else config.trusted_without)
        reached = reached[: len(labels)] >= 0
        nearest = inherited_labels(tree, -np.inf)[: len(labels)]
        votes = (nearest[:, None] == np.arange(labels.max() + 1)[None]) * np.where(reached, 1, 0.1)[:, None]
        votes = self._ties @ votes + OWN_WEIGHT * votes + 1 / votes.shape[1]
        return Guesses(votes / votes.sum(1, keepdims=True), reached, ~reached & chained)

    def check(self, labels: np.ndarray, groups: np.ndarray) -> Check:
        once = replace(self._config, trees=1)  # the labels that the trees' vote spreads are not needed
        found = spread(self._all_links, self._objects, labels, groups, self._seed, once)
        rows = found.hidden
        return Check(
            Estimate.held_out(found.found, labels[rows], groups[rows], labels.max() + 1), found.outvoted
        )


def worth_labelling(tree: Tree, chips: int, count: int, waiting: Sequence[int] = ()) -> list[int]:
    """Up to `count` of the tree's chips, each from the heart of a large group with a weak tie to any label.

    Chips that are `waiting` for a label count as having one.
    """
    covered = tree.label >= 0
    root = tree.parent == np.arange(len(tree.parent))
    for node in waiting:
        while not covered[node]:
            covered[node] = True
            node = tree.parent[node]
    worth = np.log(tree.size + 1e-9) - np.maximum(tree.score, WEAKEST_TIE) / TIE_UNIT
    larger_child = np.zeros(len(worth), int)
    children = np.flatnonzero(~root)[np.argsort(tree.size[~root], kind="stable")]
    larger_child[tree.parent[children]] = children
    picks: list[int] = []
    while len(picks) < count and (open_ := ~covered & (root | covered[tree.parent])).any():
        node = int(np.where(open_, worth, -np.inf).argmax())
        while node >= chips:
            covered[node] = True
            node = int(larger_child[node])
        covered[node] = True
        picks.append(node)
    return picks
