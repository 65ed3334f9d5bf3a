"""Whether a pool has aspect chains, which label reaches each chip along them, and how far to trust that."""

from typing import NamedTuple

import numpy as np

from sarjax.estimate import can_be_held_out
from sarjax.matching.checking import outvoted, unlabelled_objects
from sarjax.matching.config import MatchConfig
from sarjax.matching.grouping import inherited_labels, merge_tree
from sarjax.matching.links import Links, links_of
from sarjax.matching.objects import objects_of, within
from sarjax.matching.registration import Framing
from sarjax.pool import Pool

IMAGINED = 10  # triangles, or hidden labels, that a share starts from, so that a few cannot decide it
CHECKING_TREES = 3  # that vote on hidden labels
FULL_AGREEMENT = 0.9  # a share of the trees' votes that counts as all


class Spread(NamedTuple):
    labels: np.ndarray  # −1 where no label reaches
    chained: bool  # whether the pool has aspect chains
    reliability: float  # the expected share of those labels that are right
    outvoted: dict[int, int]  # the rows whose labels were set aside, each with its likelier class
    unlabelled: list[np.ndarray]  # the rows of each sizeable object that no label reached
    hidden: np.ndarray  # labelled rows that were hidden in turn, with their groups,
    found: np.ndarray  # and the class that then reached each, or −1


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


def spread_over(pool: Pool, labels: np.ndarray, groups: np.ndarray, seed: int, config: MatchConfig) -> Spread:
    """`spread` along a pool's links, which is done once for these labels."""

    def work() -> Spread:
        links = links_of(pool, config)
        objects = objects_of(pool, config) if has_chains(links, config) else None
        return spread(links, objects, labels, groups, seed, config)

    return pool.remembered(("spread", labels.tobytes(), groups.tobytes(), seed, config), work)


def spread(
    links: Links,
    objects: np.ndarray | None,
    labels: np.ndarray,
    groups: np.ndarray,
    seed: int,
    config: MatchConfig,
) -> Spread:
    """Spread labels from 0 to K − 1 over the chips labelled −1, by the vote of jittered merge trees.

    `objects` is None if the pool has no chains.
    """
    rng = np.random.default_rng([seed, 4])

    def vote(given: np.ndarray, trees: int, trusted: float) -> tuple[np.ndarray, np.ndarray]:
        """Each chip's class, and the share of the trees that agree."""
        if (given >= 0).all():
            return given, np.ones(len(given))
        votes = np.zeros((len(given), labels.max() + 2))
        for _ in range(trees):
            tree = merge_tree(links, given, config, rng.normal(0, config.jitter, len(links.first)))
            votes[np.arange(len(given)), inherited_labels(tree, trusted)[: len(given)]] += 1 / trees
        return np.where(votes[:, -1] < 0.5, votes[:, :-1].argmax(1), -1), votes.max(1)

    nothing = np.zeros(0, int)
    if objects is None:
        return Spread(vote(labels, 1, config.trusted_without)[0], False, 1.0, {}, [], nothing, nothing)
    links = within(links, objects)
    wrong = outvoted(links, objects, labels, config)
    kept = labels.copy()
    kept[list(wrong)] = -1
    reached, agreement = vote(kept, config.trees, config.trusted_with_chains)

    # Hide labels a group at a time, and see whether the chains find them. No class loses all its labels.
    given = np.flatnonzero(labels >= 0)
    hidden = given[can_be_held_out(labels[given], groups[given])][: config.trial_chips]
    hidden = hidden[np.argsort(labels[hidden], kind="stable")]
    turn = {group: turn for turn, group in enumerate(dict.fromkeys(groups[hidden]))}
    folds = np.array([turn[group] % config.folds for group in groups[hidden]], int)
    found = np.full(len(hidden), -1)
    for fold in np.unique(folds):
        fewer = np.where(np.isin(groups, groups[hidden[folds == fold]]), -1, kept)
        found[folds == fold] = vote(fewer, CHECKING_TREES, -np.inf)[0][hidden[folds == fold]]

    # With few to hide, lean on the trees' agreement, in a form that tracked accuracy on development chips.
    shares = agreement[reached >= 0] / FULL_AGREEMENT
    agreed = np.minimum(1, shares).mean() ** 4
    reliability = ((found == labels[hidden]).sum() + IMAGINED * agreed) / (len(hidden) + IMAGINED)
    unlabelled = unlabelled_objects(objects, reached, config)
    return Spread(reached, True, float(reliability), wrong, unlabelled, hidden, found)
