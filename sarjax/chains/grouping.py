"""Merging linked chips into chains and chains into objects, never across two labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sarjax.chains.links import Links


class Tree(NamedTuple):
    """Nodes 0 to N − 1 are chips, and each later node is a merge of two earlier ones."""

    parent: np.ndarray  # a root is its own parent
    size: np.ndarray  # chips below each node, copies aside
    label: np.ndarray  # the label given to a chip below it, or −1
    score: np.ndarray  # the mean evidence for its merge with its sibling; −1 for a root


def evidence(links: Links) -> np.ndarray:
    """How far each link's correlation exceeds that of two different objects, allowing for its turn.

    Views of one object decorrelate as they turn apart, steeply in the first degrees while apertures overlap.
    So a fair match at 10° counts for one object, and the same match at 1° counts against.
    """
    excess = links.correlation - (links.background[links.first] + links.background[links.second]) / 2
    direct = 0.04 * (1 - np.exp(-links.turn / 4)) + 0.0033 * links.turn
    return excess + np.where(links.mirrored, 0.033 + 0.0025 * links.turn, direct)


def merge_tree(links: Links, labels: np.ndarray, jitter: np.ndarray | float = 0.0) -> Tree:
    """Average linkage on the evidence, in rounds that merge the best pairs of mutually best groups."""
    count = len(labels)
    nodes = 2 * len(labels)
    tree = Tree(
        np.arange(nodes), np.resize(1 - links.is_copy, nodes), np.resize(labels, nodes), np.full(nodes, -1.0)
    )
    value = evidence(links) + jitter
    weight = np.exp(29 * np.clip(value, -0.1, 0.1) - 0.12 * links.turn)
    # Direct and mirrored links are summed apart: an asymmetric object's mirror says nothing against it.
    sums = np.array(
        [x * kind for kind in (~links.mirrored, links.mirrored) for x in (weight * value, weight)]
    )
    a = links.first
    b = links.second
    while True:
        a, b = np.minimum(tree.parent[a], tree.parent[b]), np.maximum(tree.parent[a], tree.parent[b])
        allowed = (a != b) & ((tree.label[a] == tree.label[b]) | (tree.label[a] < 0) | (tree.label[b] < 0))
        if not allowed.any():
            return Tree(*(array[:count] for array in tree))
        pairs, pair = np.unique(a[allowed] * nodes + b[allowed], return_inverse=True)
        a, b = np.divmod(pairs, nodes)
        sums = np.array([np.bincount(pair, row[allowed]) for row in sums])
        # Large groups need many links: one lucky match must not join two objects.
        doubt = np.outer([1, 2], 1.5 + (np.minimum(tree.size[a], tree.size[b]) / 25) ** 3)
        score = np.where(sums[1::2] > 0, sums[::2] / (sums[1::2] + doubt), -1).max(0)
        chosen = _best_pairs(a, b, score, nodes)
        left = a[chosen]
        right = b[chosen]
        new = count + np.arange(len(chosen))
        tree.parent[left] = tree.parent[right] = new
        tree.score[left] = tree.score[right] = score[chosen]
        tree.size[new] = tree.size[left] + tree.size[right]
        tree.label[new] = np.maximum(tree.label[left], tree.label[right])
        count += len(chosen)


def _best_pairs(a: np.ndarray, b: np.ndarray, score: np.ndarray, nodes: int) -> np.ndarray:
    """The better half of the links that are the best of both their ends. They share no end, even in ties."""
    best = np.full(nodes, -np.inf)
    for end in (a, b):
        np.maximum.at(best, end, score)
    mutual = np.flatnonzero((score == best[a]) & (score == best[b]))
    mutual = mutual[score[mutual] >= np.median(best[np.isfinite(best)])]
    first = np.full(nodes, len(score))
    for end in (a, b):
        np.minimum.at(first, end[mutual], mutual)
    return mutual[(first[a[mutual]] == mutual) & (first[b[mutual]] == mutual)]


def inherited_labels(tree: Tree, trusted: float) -> np.ndarray:
    """Each node's label: the nearest that merges of at least this much evidence lead to, or −1."""
    label = tree.label.copy()
    for node in np.flatnonzero((label < 0) & (tree.score >= trusted))[::-1]:
        label[node] = label[tree.parent[node]]
    return label


def worth_labelling(links: Links, labels: np.ndarray, count: int, waiting: Sequence[int] = ()) -> list[int]:
    """Up to `count` chips, each from the heart of a large group with a weak tie to any label.

    Chips that are `waiting` for a label count as having one.
    """
    tree = merge_tree(links, labels)
    covered = tree.label >= 0
    root = tree.parent == np.arange(len(tree.parent))
    for node in waiting:
        while not covered[node]:
            covered[node] = True
            node = tree.parent[node]
    worth = np.log(tree.size + 1e-9) - np.maximum(tree.score, -0.02) / 0.01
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
