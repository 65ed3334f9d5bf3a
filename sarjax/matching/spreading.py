"""Whether a pool has aspect chains, which label reaches each chip along them, and how far to trust that."""

from typing import NamedTuple

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.grouping import inherited_labels, merge_tree
from sarjax.matching.links import Links, links_of
from sarjax.matching.registration import Framing
from sarjax.pool import Pool

IMAGINED = 10  # triangles, or hidden labels, that a share starts from, so that a few cannot decide it
CHECKING_TREES = 3  # that vote on hidden labels
FULL_AGREEMENT = 0.9  # a share of the trees' votes that counts as all


class Spread(NamedTuple):
    labels: np.ndarray  # −1 where no label reaches
    chained: bool  # whether the pool has aspect chains
    reliability: float  # the expected share of those labels that are right


def turn_consistency(links: Links, config: MatchConfig) -> float:
    """The share of triangles of good links in which two turns add up to the third.

    Views of a turning object pass. Copies, and chips that are merely alike, do not.
    """
    least, most = config.triangle_turns
    clear = ~links.mirrored & (links.turn > least) & (links.turn < most)
    count = len(links.background)
    # Each link from both its ends, sorted by chip and then best first.
    a = np.r_[links.first[clear], links.second[clear]]
    b = np.r_[links.second[clear], links.first[clear]]
    order = np.lexsort((links.background[b] / 2 - np.tile(links.correlation[clear], 2), a))
    a = a[order]
    b = b[order]
    turn = np.tile(links.turn[clear], 2)[order]
    rank = np.arange(len(a)) - np.searchsorted(a, a)

    # Two of a chip's best links, and the link between their far ends if there is one.
    best = np.flatnonzero(rank < config.triangle_links)
    one = np.repeat(best, config.triangle_links)
    back = np.tile(np.arange(config.triangle_links) + 1, len(best))
    same_chip = back <= rank[one]
    other = (one - back)[same_chip]
    one = one[same_chip]
    by_pair = np.argsort(a * count + b)
    third = by_pair[np.searchsorted((a * count + b)[by_pair], b[one] * count + b[other]) % max(1, len(a))]
    closed = (a[third] == b[one]) & (b[third] == b[other])
    short, middle, long = np.sort(turn[np.stack([one, other, third])][:, closed], axis=0)
    return float((abs(short + middle - long) < short / 2).sum() / (closed.sum() + IMAGINED))


def has_chains(links: Links, config: MatchConfig) -> bool:
    return turn_consistency(links, config) > config.chained_share


def framing_for(links: Links, config: MatchConfig) -> Framing:
    """Chains show that chips can be centred on their brightest part. Without them, their cutter knew best."""
    return Framing(links.power, has_chains(links, config), config)


def spread_over(pool: Pool, labels: np.ndarray, seed: int, config: MatchConfig) -> Spread:
    """`spread` along a pool's links, which is done once for these labels."""
    key = ("spread", labels.tobytes(), seed, config)
    return pool.remembered(key, lambda: spread(links_of(pool, config), labels, seed, config))


def spread(links: Links, labels: np.ndarray, seed: int, config: MatchConfig) -> Spread:
    """Spread labels from 0 to K − 1 over the chips labelled −1, by the vote of jittered merge trees."""
    chained = has_chains(links, config)
    rng = np.random.default_rng([seed, 4])
    if (labels >= 0).all():
        return Spread(labels, chained, 1.0)

    def one_tree(given: np.ndarray) -> np.ndarray:
        tree = merge_tree(links, given, config, rng.normal(0, config.jitter, len(links.first)))
        trusted = config.trusted_with_chains if chained else config.trusted_without
        return inherited_labels(tree, trusted)[: len(given)]

    def vote(given: np.ndarray, trees: int) -> tuple[np.ndarray, np.ndarray]:
        votes = np.zeros((len(given), given.max() + 2))
        for _ in range(trees):
            votes[np.arange(len(given)), one_tree(given)] += 1 / trees
        return np.where(votes[:, -1] < 0.5, votes[:, :-1].argmax(1), -1), votes.max(1)

    if not chained:
        return Spread(one_tree(labels), chained, 1.0)
    reached, agreement = vote(labels, config.trees)

    # Hide some labels, and see whether the chains find them. No class loses all its labels.
    given = np.flatnonzero(labels >= 0)
    given = given[np.argsort(labels[given], kind="stable")]
    spare = given[np.bincount(labels[given])[labels[given]] > 1]
    right = tried = 0
    for hidden in filter(len, (spare[fold :: config.folds] for fold in range(config.folds))):
        fewer = np.where(np.isin(np.arange(len(labels)), hidden), -1, labels)
        found = vote(fewer, CHECKING_TREES)[0][hidden]
        right += (found == labels[hidden]).sum()
        tried += (found >= 0).sum()
    # With few to hide, lean on the trees' agreement, in a form that tracked accuracy on development chips.
    agreed = np.minimum(1, agreement[reached >= 0] / FULL_AGREEMENT).mean() ** 4
    spread_wrong = 1 - (right + IMAGINED * agreed) / (tried + IMAGINED)
    return Spread(reached, chained, float(1 - spread_wrong * (labels[reached >= 0] < 0).mean()))
