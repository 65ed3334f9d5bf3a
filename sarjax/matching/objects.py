"""Parting a pool with chains into its objects.

Merging the likeliest groups first can cross from one object to another at a gap in the aspects. The whole of
the one then has little evidence for the whole of the other, which the weakest cut of their links shows.
"""

from collections.abc import Callable

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.grouping import doubt, evidence, link_sums, merge_tree
from sarjax.matching.links import Links, links_of
from sarjax.pool import Pool

DIRECTIONS = 6  # eigenvectors along which cuts are tried
DENSE_UP_TO = 400  # chips, whose eigenvectors are found directly


def objects_of(pool: Pool, config: MatchConfig) -> np.ndarray:
    """A number for each chip of a pool, which those of one object share. It is found once."""
    return pool.learnt("objects", config, lambda: {"objects": find_objects(links_of(pool, config), config)})[
        "objects"
    ]


def find_objects(links: Links, config: MatchConfig) -> np.ndarray:
    count = len(links.background)
    tree = merge_tree(links, np.full(count, -1), config)
    top = np.arange(len(tree.parent))
    for node in np.flatnonzero(tree.score >= config.one_object)[::-1]:
        top[node] = top[tree.parent[node]]
    return parted(links, top[:count], config.one_object, config)


def parted(
    links: Links,
    groups: np.ndarray,
    threshold: float,
    config: MatchConfig,
    is_whole: Callable[[np.ndarray], bool] = lambda rows: False,
) -> np.ndarray:
    """Cut each group again and again, wherever the evidence across is under the threshold."""
    waiting = np.split(
        np.argsort(groups, kind="stable"), np.cumsum(np.unique(groups, return_counts=True)[1])[:-1]
    )
    parts = np.zeros(len(groups), int)
    while waiting:
        rows = waiting.pop()
        side = None if is_whole(rows) else _weakest_cut(links, rows, threshold, config)
        if side is None:
            parts[rows] = rows[0]
        else:
            waiting += [rows[side], rows[~side]]
    return parts


def within(links: Links, objects: np.ndarray) -> Links:
    """Without the links that join two objects."""
    kept = objects[links.first] == objects[links.second]
    fields = ("first", "second", "mirrored", "correlation", "turn")
    return links._replace(**{name: getattr(links, name)[kept] for name in fields})


def _weakest_cut(links: Links, rows: np.ndarray, threshold: float, config: MatchConfig) -> np.ndarray | None:
    """One side of the cut of least conductance, among those with less evidence across than the threshold."""
    count = len(rows)
    is_original = ~links.is_copy[rows]
    if is_original.sum() < 2 * config.smallest_object:
        return None
    place = np.full(len(links.background), -1)
    place[rows] = np.arange(count)
    inside = within(links, np.where(place >= 0, -1, np.arange(len(place))))
    a = place[inside.first]
    b = place[inside.second]
    value = evidence(inside, config)
    sums = link_sums(inside, value, config)
    strength = (sums[1] + sums[3]) * np.clip(value - config.tie_evidence, 0, config.evidence_cap) + 1e-6
    degree = np.bincount(a, strength, count) + np.bincount(b, strength, count) + 1e-6

    least = np.inf
    best = None
    for direction in _slow_directions(a, b, strength, degree):
        # Cut k has the first k + 1 chips in this order on one side.
        order = np.argsort(direction)
        rank = np.argsort(order)
        opens = np.minimum(rank[a], rank[b])
        closes = np.maximum(rank[a], rank[b])
        crossing = [np.bincount(opens, x, count) - np.bincount(closes, x, count) for x in (*sums, strength)]
        across = np.cumsum(crossing, axis=1)
        size = np.cumsum(is_original[order])
        smaller = np.minimum(size, size[-1] - size)
        score = (across[0:4:2] / (across[1:4:2] + doubt(smaller, config))).max(0)
        volume = np.cumsum(degree[order])
        conductance = across[4] / (np.minimum(volume, volume[-1] - volume) + 1e-9)
        conductance[(score >= threshold) | (smaller < config.smallest_object)] = np.inf
        if conductance.min() < least:
            least = conductance.min()
            best = rank <= conductance.argmin()
    return best


def _slow_directions(a: np.ndarray, b: np.ndarray, strength: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """The leading eigenvectors of a random walk along the links, as rows."""
    from scipy import sparse  # slow to import, and predictions need none

    scale = degree**-0.5
    half = sparse.csr_array((strength * scale[a] * scale[b], (a, b)), shape=(len(degree),) * 2)
    walk = half + half.T
    if len(degree) <= DENSE_UP_TO:
        vectors = np.linalg.eigh(walk.toarray())[1][:, -DIRECTIONS - 1 :]
    else:
        start = np.random.default_rng(0).normal(size=len(degree))
        vectors = sparse.linalg.eigsh(walk, DIRECTIONS + 1, which="LA", v0=start, ncv=48, tol=1e-4)[1]
    return (vectors * scale[:, None]).T
