"""Classify synthetic aperture radar chips from few labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sarjax.estimator import ChipClassifier, ChipEncoder, LabelledKFold

__version__ = "0.3.0"
__all__ = ["ChipClassifier", "ChipEncoder", "LabelledKFold"]


def __getattr__(name: str) -> Any:
    """The estimators are imported on use, because JAX and scikit-learn take seconds to import."""
    if name in __all__:
        return getattr(import_module("sarjax.estimator"), name)
    raise AttributeError(f"module 'sarjax' has no attribute {name!r}")
