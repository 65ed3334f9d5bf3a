"""Classify synthetic aperture radar chips from few labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data_builder.views import View
    from sarjax.estimator import ChipClassifier, ChipEncoder
    from sarjax.folds import LabelledKFold

__version__ = "0.5.0"
__all__ = ["ChipClassifier", "ChipEncoder", "LabelledKFold", "View"]
USERS_ERRORS = (ValueError, OSError, ArithmeticError)  # which are shown as a message, with no traceback
_HOMES = {"LabelledKFold": "sarjax.folds", "View": "data_builder.views"}


def __getattr__(name: str) -> Any:
    """These are imported on use, because JAX and scikit-learn take seconds to import."""
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, "sarjax.estimator")), name)
    raise AttributeError(f"module 'sarjax' has no attribute {name!r}")
