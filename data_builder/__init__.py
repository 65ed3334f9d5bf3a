"""From files to NumPy arrays. Nothing here imports JAX."""

from importlib import import_module
from os import PathLike

from data_builder.chips import Chips, DataError

__all__ = ["DATASETS", "Chips", "DataError", "load"]

# Name to module and TFDS builder. They are imported on use, because TFDS is slow to import.
DATASETS = {
    "sample": ("sample", "Sample"),
    "sample_decibel": ("sample", "SampleDecibel"),
    "mstar_soc": ("mstar", "MstarSoc"),
    "mstar_depression": ("mstar", "MstarDepression"),
    "simulated": ("simulated", "Simulated"),
}


def load(name: str, data_dir: str | PathLike[str] | None = None, *, size: int = 64) -> tuple[Chips, Chips]:
    """A data set's training and test chips, cropped to the central size×size and ordered by class and name.

    `data_dir` is the user's copy of the source files. The data set is built once for each content.
    """
    if name not in DATASETS:
        raise DataError(f"unknown data set {name!r}; choose from {', '.join(DATASETS)}")
    module, builder = DATASETS[name]
    return getattr(import_module(f"data_builder.{module}"), builder)(source_dir=data_dir).load(size)
