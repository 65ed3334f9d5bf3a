"""scikit-learn's trees as plain arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from sarjax.state import Arrays


def forest_arrays(trees: Sequence[Any], values: Sequence[np.ndarray]) -> Arrays:
    """All trees' nodes in one table, with what each adds to each class. A leaf is its own child."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        is_leaf = tree.children_left < 0
        children.append(
            root + np.where(is_leaf, np.arange(tree.node_count), [tree.children_left, tree.children_right])
        )
    return {
        "roots": roots,
        "children": np.hstack(children),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate(values),
    }


class Forest(NamedTuple):
    """Predicts from `forest_arrays`."""

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray
    start: np.ndarray | None = None  # if the values are logits, those that they are added to

    def learnt(self) -> Arrays:
        return {name: array for name, array in self._asdict().items() if array is not None}

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        rows = np.arange(len(features))
        total = np.zeros((len(features), self.value.shape[1]))
        for root in self.roots:
            node = np.full(len(features), root)
            for _ in self.feature:  # bounded, whatever the file holds
                right = features[rows, self.feature[node]] > self.threshold[node]
                before = node
                node = self.children[right.astype(int), node]
                if (node == before).all():
                    break
            total += self.value[node]
        return total if self.start is None else softmax(total + self.start, axis=1)
