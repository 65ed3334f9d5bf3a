"""Which chips to label in a pool with aspect chains: one from each object."""

from collections.abc import Sequence

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.grouping import evidence, merge_tree
from sarjax.matching.links import Links

WEAKEST_TIE = -0.02  # evidence below which all ties are alike
TIE_UNIT = 0.01  # of evidence, which offsets a factor of e in a group's size


def worth_labelling(
    links: Links, labels: np.ndarray, count: int, config: MatchConfig, waiting: Sequence[int] = ()
) -> list[int]:
    """Up to `count` chips, each from the heart of a large group with a weak tie to any label.

    Chips that are `waiting` for a label count as having one.
    """
    tree = merge_tree(links, labels, config)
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
        while node >= len(labels):
            covered[node] = True
            node = int(larger_child[node])
        covered[node] = True
        picks.append(node)
    return picks


def closest_views(links: Links, row: int, count: int, config: MatchConfig) -> np.ndarray:
    """The chips with the strongest direct links to this one."""
    near = np.flatnonzero(((links.first == row) | (links.second == row)) & ~links.mirrored)
    near = near[np.argsort(-evidence(links, config)[near])[:count]]
    return links.first[near] + links.second[near] - row
