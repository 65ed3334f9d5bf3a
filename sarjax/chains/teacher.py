"""Which label each chip of the pool is taught with, and how far that can be trusted."""

from typing import NamedTuple

import numpy as np

from sarjax.chains.grouping import inherited_labels, merge_tree
from sarjax.chains.links import Links
from sarjax.chains.registration import Framing

TREES = 21
JITTER = 0.008  # added to each link's evidence, so that the trees differ where it is doubtful
# No label crosses a merge with less evidence. Without chains, only copies of a labelled chip pass.
TRUSTED_WITH_CHAINS = 0.012
TRUSTED_WITHOUT = 0.15
FOLDS = 10
BEST_LINKS = 4  # of each chip, for triangles


class Teaching(NamedTuple):
    labels: np.ndarray  # −1 where no label reaches
    chained: bool  # whether the pool has aspect chains
    reliability: float  # the expected share of those labels that are right


def turn_consistency(links: Links) -> float:
    """The share of triangles of good links in which two turns add up to the third; by chance, about 0.4.

    Views of a turning object pass. Copies, and chips that are merely alike, do not.
    """
    clear = ~links.mirrored & (links.turn > 4) & (links.turn < 19)
    a = np.r_[links.first[clear], links.second[clear]]
    b = np.r_[links.second[clear], links.first[clear]]
    count = len(links.background)
    turn = np.tile(links.turn[clear], 2)
    order = np.lexsort((links.background[b] / 2 - np.tile(links.correlation[clear], 2), a))
    a = a[order]
    b = b[order]
    turn = turn[order]
    rank = np.arange(len(a)) - np.searchsorted(a, a)
    by_pair = np.argsort(a * count + b)
    # Two of a chip's best links, and the link between their far ends if there is one.
    best = np.flatnonzero(rank < BEST_LINKS)
    one = np.repeat(best, BEST_LINKS)
    back = np.tile(np.arange(BEST_LINKS) + 1, len(best))
    one, other = one[back <= rank[one]], (one - back)[back <= rank[one]]
    third = by_pair[np.searchsorted((a * count + b)[by_pair], b[one] * count + b[other]) % max(1, len(a))]
    sides = np.sort(
        turn[np.stack([one, other, third])][:, (a[third] == b[one]) & (b[third] == b[other])], axis=0
    )
    return float((abs(sides[0] + sides[1] - sides[2]) < sides[0] / 2).sum() / (sides.shape[1] + 10))


def has_chains(links: Links) -> bool:
    return turn_consistency(links) > 0.5


def framing_for(links: Links) -> Framing:
    """Chains show that chips can be centred on their brightest part. Without them, their cutter knew best."""
    return Framing(links.power, has_chains(links))


def teach(links: Links, labels: np.ndarray, seed: int) -> Teaching:
    """Spread labels from 0 to K − 1 over the chips labelled −1, by the vote of jittered merge trees."""
    chained = has_chains(links)
    rng = np.random.default_rng([seed, 4])
    if (labels >= 0).all():
        return Teaching(labels, chained, 1.0)

    def spread(given: np.ndarray) -> np.ndarray:
        tree = merge_tree(links, given, rng.normal(0, JITTER, len(links.first)))
        return inherited_labels(tree, TRUSTED_WITH_CHAINS if chained else TRUSTED_WITHOUT)[: len(given)]

    def vote(given: np.ndarray, trees: int) -> tuple[np.ndarray, np.ndarray]:
        votes = np.zeros((len(given), given.max() + 2))
        for _ in range(trees):
            votes[np.arange(len(given)), spread(given)] += 1 / trees
        return np.where(votes[:, -1] < 0.5, votes[:, :-1].argmax(1), -1), votes.max(1)

    if not chained:
        return Teaching(spread(labels), chained, 1.0)
    taught, agreement = vote(labels, TREES)

    # Hide some labels, and see whether the chains find them. No class loses all its labels.
    given = np.flatnonzero(labels >= 0)
    given = given[np.argsort(labels[given], kind="stable")]
    spare = given[np.bincount(labels[given])[labels[given]] > 1]
    right = tried = 0
    for hidden in filter(len, (spare[fold::FOLDS] for fold in range(FOLDS))):
        found = vote(np.where(np.isin(np.arange(len(labels)), hidden), -1, labels), 3)[0][hidden]
        right = right + (found == labels[hidden]).sum()
        tried = tried + (found >= 0).sum()
    # With few to hide, lean on the trees' agreement, in a form that tracked accuracy on development chips.
    agreed = np.minimum(1, agreement[taught >= 0] / 0.9).mean() ** 4
    spread_wrong = 1 - (right + 10 * agreed) / (tried + 10)
    return Teaching(taught, chained, float(1 - spread_wrong * (labels[taught >= 0] < 0).mean()))
