"""From files to NumPy arrays. Nothing here imports JAX."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from data_builder.chips import Chips, DataError

__all__ = ["DATASETS", "Chips", "DataError", "load"]

# Name to module and TFDS builder. They are imported on use, because TFDS is slow to import.
BUILDERS = {
    "sample": ("sample", "Sample"),
    "sample_decibel": ("sample", "SampleDecibel"),
    "mstar_soc": ("mstar", "MstarSoc"),
    "mstar_depression": ("mstar", "MstarDepression"),
    "mstar_serials": ("mstar", "MstarSerials"),
    "simulated": ("simulated", "Simulated"),
}
DATASETS = (*BUILDERS, "folder")


def load(
    name: str, data_dir: str | PathLike[str] | None = None, *, size: int = 64, **options: Any
) -> tuple[Chips, Chips]:
    """A data set's training and test chips, cropped to the central size×size.

    `data_dir` is the user's copy of the source files. A named data set is built once for each content, and
    ordered by class and name. Only `folder` takes options: `scale`, `band`, `window` and `split_seed`.
    """
    if name not in DATASETS:
        raise DataError(f"unknown data set {name!r}; choose from {', '.join(DATASETS)}")
    if name == "folder":
        from data_builder.folder import load_folder
        from data_builder.reading import Reading

        if data_dir is None:
            raise DataError("folder needs the folder that holds your class folders")
        seed = options.pop("split_seed", 0)
        return load_folder(Path(data_dir).expanduser(), Reading(**options), size, seed)
    if options:
        raise DataError(f"--{min(options)} is only for --dataset=folder")
    module, builder = BUILDERS[name]
    return getattr(import_module(f"data_builder.{module}"), builder)(source_dir=data_dir).load(size)
