"""Heads turn features into classes. Each is a scikit-learn estimator."""

from collections.abc import Callable, Iterable

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sarjax.heads.svm import LinearSvm
from sarjax.heads.trees import XGBoost, gradient_boosting, random_forest

HEADS: dict[str, Callable[[], BaseEstimator]] = {
    "svm": LinearSvm,
    "random_forest": random_forest,
    "xgboost": XGBoost,
    "gradient_boosting": gradient_boosting,
}
RANDOM_STATE = 42  # Table 3's, which seed 0 gets


def make_head(name: str, *, seed: int = 0, epochs: int | None = None) -> Pipeline:
    """A StandardScaler and the named head, with Table 3's settings. `epochs` limits heads that have any."""
    head = HEADS[name]()
    settings = {"random_state": RANDOM_STATE + seed, "epochs": epochs}
    head.set_params(**{k: v for k, v in settings.items() if v is not None and k in head.get_params()})
    return Pipeline([("scaler", StandardScaler()), ("head", head)])


def resolve_heads(names: Iterable[str]) -> tuple[str, ...]:
    """Check head names, and drop repeats."""
    heads = tuple(dict.fromkeys(names))
    if unknown := [name for name in heads if name not in HEADS]:
        raise ValueError(f"unknown head {unknown[0]!r}; choose from {', '.join(HEADS)}")
    return heads
