"""A fitted head as plain arrays, which no upgrade of scikit-learn can make unreadable."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from flax import nnx
from scipy.special import softmax
from sklearn.pipeline import Pipeline

from sarjax import checkpoint
from sarjax.heads import HEADS
from sarjax.heads.architectures import ARCHITECTURES

Arrays = dict[str, np.ndarray]
Scorer = Callable[[np.ndarray], np.ndarray]  # (N, features) to (N, K) probabilities


def freeze(name: str, pipeline: Pipeline) -> Arrays:
    """What a head from `make_head` has learnt."""
    if name == "readout":
        return {}
    scaler = pipeline[0]
    head = pipeline[-1]
    if name == "svm":
        learnt = {"coef": head.coef_, "intercept": head.intercept_}
    elif name == "xgboost":
        learnt = {"booster": np.frombuffer(head.booster_.save_raw("ubj"), np.uint8)}
    elif name == "random_forest":
        trees = [estimator.tree_ for estimator in head.estimators_]
        learnt = _forest(trees, [tree.value[:, 0] / len(trees) for tree in trees])
    elif name == "gradient_boosting":
        learnt = _boosted(head)
    else:
        learnt = checkpoint.arrays_of(head.network_)
    return learnt | {"scaler_mean": scaler.mean_, "scaler_scale": scaler.scale_}


def thaw(name: str, arrays: Arrays, classes: int) -> Scorer:
    """The frozen head's `predict_proba`."""
    learnt = dict(arrays)
    mean = learnt.pop("scaler_mean")
    scale = learnt.pop("scaler_scale")
    if name in ("random_forest", "gradient_boosting"):
        return partial(_scaled, mean, scale, partial(_walk, learnt))
    head: Any = HEADS[name]()
    head.classes_ = np.arange(classes)
    if name == "svm":
        head.coef_ = learnt["coef"]
        head.intercept_ = learnt["intercept"]
    elif name == "xgboost":
        import xgboost

        head.booster_ = xgboost.Booster(model_file=bytearray(learnt["booster"]))
    else:
        head.network_ = ARCHITECTURES[name].build(len(mean), classes, rngs=nnx.Rngs(0))
        checkpoint.fill(head.network_, learnt)
    return partial(_scaled, mean, scale, head.predict_proba)


def _scaled(mean: np.ndarray, scale: np.ndarray, score: Scorer, features: np.ndarray) -> np.ndarray:
    return score((features - mean.astype(features.dtype)) / scale.astype(features.dtype))


def _forest(trees: list[Any], values: list[np.ndarray]) -> Arrays:
    """All trees' nodes in one table. A leaf is its own child."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [
        root
        + np.where(
            tree.children_left < 0, np.arange(tree.node_count), [tree.children_left, tree.children_right]
        )
        for root, tree in zip(roots, trees, strict=True)
    ]
    return {
        "roots": roots,
        "children": np.hstack(children),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate(values),
    }


def _boosted(head: Any) -> Arrays:
    """Each tree adds to one class's logit. With two classes, only the second has trees."""
    axes = np.eye(len(head.classes_))[-head.estimators_.shape[1] :]
    trees = [estimator.tree_ for estimator in head.estimators_.flat]
    values = [head.learning_rate * tree.value[:, 0] * axes[i % len(axes)] for i, tree in enumerate(trees)]
    return _forest(trees, values) | {"start": np.log(head.init_.class_prior_)}


def _walk(forest: Arrays, features: np.ndarray) -> np.ndarray:
    rows = np.arange(len(features))
    total = np.zeros((len(features), forest["value"].shape[1]))
    for root in forest["roots"]:
        node = np.full(len(features), root)
        for _ in forest["feature"]:  # bounded, whatever the file holds
            right = features[rows, forest["feature"][node]] > forest["threshold"][node]
            node, before = forest["children"][right.astype(int), node], node
            if (node == before).all():
                break
        total += forest["value"][node]
    return softmax(total + forest["start"], axis=1) if "start" in forest else total
