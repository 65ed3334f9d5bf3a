"""Merging linked chips into chains and chains into objects, never across two labels."""

from typing import NamedTuple

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.links import Links


class Tree(NamedTuple):
    """Nodes 0 to N − 1 are chips, and each later node is a merge of two earlier ones."""

    parent: np.ndarray  # a root is its own parent
    size: np.ndarray  # chips below each node, copies aside
    label: np.ndarray  # the label given to a chip below it, or −1
    score: np.ndarray  # the mean evidence for its merge with its sibling; −1 for a root


def evidence(links: Links, config: MatchConfig) -> np.ndarray:
    """How far each link's correlation exceeds that of two different objects, allowing for its turn.

    Views of one object decorrelate as they turn apart, steeply in the first degrees while apertures overlap.
    So a fair match at 10° counts for one object, and the same match at 1° counts against.
    """
    excess = links.correlation - (links.background[links.first] + links.background[links.second]) / 2
    aperture = config.aperture_allowance * (1 - np.exp(-links.turn / config.aperture_degrees))
    direct = aperture + config.turn_allowance * links.turn
    mirrored = config.mirror_allowance + config.mirror_turn_allowance * links.turn
    return excess + np.where(links.mirrored, mirrored, direct)


def link_sums(links: Links, value: np.ndarray, config: MatchConfig) -> np.ndarray:
    """(4, links): the weighted evidence and the weight of the direct ones, and then of the mirrored ones.

    They are summed apart, because an asymmetric object's mirror image says nothing against it.
    """
    capped = np.clip(value, -config.evidence_cap, config.evidence_cap)
    weight = np.exp(config.evidence_gain * capped - config.turn_discount * links.turn)
    return np.array(
        [x * kind for kind in (~links.mirrored, links.mirrored) for x in (weight * value, weight)]
    )


def doubt(smaller: np.ndarray, config: MatchConfig) -> np.ndarray:
    """(2, pairs): the weight of imagined links with no evidence, direct and mirrored, between two groups.

    Large groups need many links: one lucky match must not join two objects.
    """
    return np.outer([1, 2], config.doubt + (smaller / config.large_group) ** 3)


def merge_tree(
    links: Links, labels: np.ndarray, config: MatchConfig, jitter: np.ndarray | float = 0.0
) -> Tree:
    """Average linkage on the evidence, in rounds that merge the best pairs of mutually best groups."""
    count = len(labels)
    nodes = 2 * len(labels)
    tree = Tree(
        np.arange(nodes), np.resize(1 - links.is_copy, nodes), np.resize(labels, nodes), np.full(nodes, -1.0)
    )
    sums = link_sums(links, evidence(links, config) + jitter, config)
    a = links.first
    b = links.second
    while True:
        ends = tree.parent[a], tree.parent[b]
        a = np.minimum(*ends)
        b = np.maximum(*ends)
        allowed = (a != b) & ((tree.label[a] == tree.label[b]) | (tree.label[a] < 0) | (tree.label[b] < 0))
        if not allowed.any():
            return Tree(*(array[:count] for array in tree))
        pairs, pair = np.unique(a[allowed] * nodes + b[allowed], return_inverse=True)
        a, b = np.divmod(pairs, nodes)
        sums = np.array([np.bincount(pair, row[allowed]) for row in sums])
        weights = sums[1::2] + doubt(np.minimum(tree.size[a], tree.size[b]), config)
        score = np.where(sums[1::2] > 0, sums[::2] / weights, -1).max(0)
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
    median = np.median(best[np.isfinite(best)])
    better = mutual[score[mutual] >= median]
    left = a[better]
    right = b[better]
    first = np.full(nodes, len(score))
    for end in (left, right):
        np.minimum.at(first, end, better)
    is_first = (first[left] == better) & (first[right] == better)
    return better[is_first]


def inherited_labels(tree: Tree, trusted: float) -> np.ndarray:
    """Each node's label: the nearest that merges of at least this much evidence lead to, or −1."""
    label = tree.label.copy()
    for node in np.flatnonzero((label < 0) & (tree.score >= trusted))[::-1]:
        parent = tree.parent[node]
        label[node] = label[parent]
    return label
