"""Classify synthetic aperture radar chips from few labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data_builder.views import View
    from sarjax.estimator import ChipClassifier, ChipEncoder, LabelledKFold

__version__ = "0.4.0"
__all__ = ["ChipClassifier", "ChipEncoder", "LabelledKFold", "View"]


def __getattr__(name: str) -> Any:
    """The estimators are imported on use, because JAX and scikit-learn take seconds to import."""
    if name in __all__:
        return getattr(import_module("data_builder.views" if name == "View" else "sarjax.estimator"), name)
    raise AttributeError(f"module 'sarjax' has no attribute {name!r}")
