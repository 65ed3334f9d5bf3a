"""Heads turn features into classes. Each is a scikit-learn estimator."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sarjax.heads.architectures import ARCHITECTURES
from sarjax.heads.neural import NeuralHead
from sarjax.heads.readout import Readout
from sarjax.heads.svm import LinearSvm
from sarjax.heads.trees import XGBoost, gradient_boosting, random_forest

HEADS: dict[str, Callable[[], BaseEstimator]] = {
    "svm": LinearSvm,
    "random_forest": random_forest,
    "xgboost": XGBoost,
    "gradient_boosting": gradient_boosting,
    **{name: partial(NeuralHead, name) for name in ARCHITECTURES},
    "linear": partial(NeuralHead, "linear", epochs=100, batch_size=64, learning_rate=0.1, patience=10),
    "readout": Readout,
}
PAPER_HEADS = tuple(name for name in HEADS if name not in ("linear", "readout"))
RANDOM_STATE = 42  # Table 3's, which seed 0 gets


def make_head(name: str, *, seed: int = 0, **settings: Any) -> Pipeline:
    """A StandardScaler and the named head, with Table 3's settings.

    `settings`, such as `epochs` and `validation`, replace those of a head that has them, unless None.
    """
    head = HEADS[name]()
    settings = {"random_state": RANDOM_STATE + seed} | settings
    head.set_params(**{k: v for k, v in settings.items() if v is not None and k in head.get_params()})
    scaler = "passthrough" if name == "readout" else StandardScaler()
    return Pipeline([("scaler", scaler), ("head", head)])


def resolve_heads(names: Iterable[str]) -> tuple[str, ...]:
    """Check head names, expand `paper` to the paper's sixteen, and drop repeats."""
    heads = tuple(
        dict.fromkeys(head for name in names for head in (PAPER_HEADS if name == "paper" else [name]))
    )
    if unknown := [name for name in heads if name not in HEADS]:
        raise ValueError(f"unknown head {unknown[0]!r}; choose from paper, {', '.join(HEADS)}")
    return heads
