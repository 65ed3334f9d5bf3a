"""Checking labels against the objects that a pool's chains show."""

import numpy as np

from sarjax.matching.config import MatchConfig
from sarjax.matching.links import Links
from sarjax.matching.objects import parted

MOST_RIVALS = 0.2  # of an object's labels may be of one other class, or else a single one
MOST_OUTVOTED = 0.25  # of all labels; with more, it is the objects that are in doubt


def outvoted(links: Links, objects: np.ndarray, labels: np.ndarray, config: MatchConfig) -> dict[int, int]:
    """The rows whose labels the others on their object contradict, each with the class that those give."""

    def is_one_class(rows: np.ndarray) -> bool:
        counts = np.sort(np.bincount(labels[rows][labels[rows] >= 0], minlength=2))
        return bool(counts[-2] <= max(1, MOST_RIVALS * counts.sum()))

    # Where labels say that an object is two, a weaker cut will do.
    parts = parted(links, objects, config.labels_part, config, is_one_class)
    given = np.flatnonzero(labels >= 0)
    found: dict[int, int] = {}
    agreeing = 0
    for part in np.unique(parts[given]):
        rows = given[parts[given] == part]
        counts = np.bincount(labels[rows])
        if counts.max() > 1 and is_one_class(rows):
            agreeing += int(counts.max())
            found |= {int(row): int(counts.argmax()) for row in rows if labels[row] != counts.argmax()}
    kept = np.bincount(np.delete(labels, list(found)) + 1, minlength=labels.max() + 2)[1:]
    found = {row: likelier for row, likelier in found.items() if kept[labels[row]]}  # no class loses its last
    return found if len(found) <= MOST_OUTVOTED * (agreeing + len(found)) else {}


def unlabelled_objects(objects: np.ndarray, reached: np.ndarray, config: MatchConfig) -> list[np.ndarray]:
    """The rows of each sizeable object that no label reached, the largest first."""
    names, sizes = np.unique(objects[reached < 0], return_counts=True)
    order = np.argsort(-sizes, kind="stable")[: (sizes >= config.smallest_object).sum()]
    return [np.flatnonzero((objects == name) & (reached < 0)) for name in names[order]]
