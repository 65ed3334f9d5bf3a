"""Heads turn features into classes. Each is a scikit-learn estimator.

Each of ours also gives what it has `learnt` as plain arrays, which no upgrade of scikit-learn can make
unreadable, and can `restore` a predictor from them.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sarjax import plugins
from sarjax.heads.architectures import ARCHITECTURES
from sarjax.heads.neural import NeuralHead
from sarjax.heads.readout import Readout
from sarjax.heads.ridge import Ridge
from sarjax.heads.svm import LinearSvm
from sarjax.heads.trees import GradientBoosting, RandomForest, XGBoost
from sarjax.methods.base import READOUT
from sarjax.plugins import Plugin

HEADS: dict[str, Callable[[], BaseEstimator]] = {
    "svm": LinearSvm,
    "random_forest": partial(RandomForest, n_estimators=100, n_jobs=-1),
    "xgboost": XGBoost,
    # The paper leaves the regularisation open. Sampling features is more accurate here, and far faster.
    "gradient_boosting": partial(GradientBoosting, n_estimators=100, learning_rate=0.1, max_features="sqrt"),
    **{name: partial(NeuralHead, name) for name in ARCHITECTURES},
    "linear": partial(NeuralHead, "linear", epochs=100, batch_size=64, learning_rate=0.1, patience=10),
    "ridge": Ridge,
    READOUT: Readout,
}
PAPER_HEADS = tuple(name for name in HEADS if name not in ("linear", "ridge", READOUT))
RANDOM_STATE = 42  # Table 3's, which seed 0 gets
HeadName = str | Plugin


def make_head(head: Any, *, seed: int = 0, **settings: Any) -> Pipeline:
    """A StandardScaler and a head.

    Parameters
    ----------
    head : str or classifier
        A name in `HEADS`, which has Table 3's settings; `package.module:name`; or a scikit-learn classifier.
    seed : int
        Added to Table 3's `random_state`. A user's own head gets that wherever it leaves one as None.
    **settings
        Such as `epochs` and `validation`. They replace those of a head of ours that has them, unless None.
    """
    head = resolve_head(head)
    if isinstance(head, Plugin):
        estimator = head.make(RANDOM_STATE + seed)
    else:
        estimator = HEADS[head]()
        settings = {"random_state": RANDOM_STATE + seed} | settings
        known = estimator.get_params()
        estimator.set_params(
            **{name: value for name, value in settings.items() if value is not None and name in known}
        )
    return Pipeline([("scaler", "passthrough" if head == READOUT else StandardScaler()), ("head", estimator)])


def resolve_head(head: Any) -> HeadName:
    """Check a user's choice."""
    if isinstance(head, Plugin) or (isinstance(head, str) and head in HEADS):
        return head
    if isinstance(head, str) and not plugins.is_named(head):
        raise ValueError(f"unknown head {head!r}; choose from {', '.join(HEADS)}, or package.module:name")
    plugin = Plugin.of(head)
    plugin.make(needs=("fit", "predict"))
    return plugin


def resolve_heads(names: Iterable[str]) -> tuple[HeadName, ...]:
    """Check head names, expand `paper` to the paper's sixteen, and drop repeats."""
    expanded = dict.fromkeys(head for name in names for head in (PAPER_HEADS if name == "paper" else [name]))
    return tuple(map(resolve_head, expanded))


def trains_in_epochs(head: Pipeline) -> bool:
    """Whether it is a network of ours, which runs on the device, takes a `Monitor` and validates itself."""
    return getattr(head[-1], "trains_in_epochs", False)
