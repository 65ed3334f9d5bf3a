"""From files to NumPy arrays. Nothing here imports JAX."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from data_builder.chips import Chips, DataError
from data_builder.views import PAPER_VIEW, SIDE, View, in_view

__all__ = ["DATASETS", "Chips", "DataError", "View", "load"]

# Name to module and TFDS builder. They are imported on use, because TFDS is slow to import.
BUILDERS = {
    "sample": ("sample", "Sample"),
    "sample_decibel": ("sample", "SampleDecibel"),
    "sample_synthetic": ("sample", "SampleSynthetic"),
    "mstar_soc": ("mstar", "MstarSoc"),
    "mstar_soc_full": ("mstar", "MstarSocFull"),
    "mstar_configuration": ("mstar", "MstarConfiguration"),
    "mstar_version": ("mstar", "MstarVersion"),
    "mstar_depression": ("mstar", "MstarDepression"),
    "mstar_depression45": ("mstar", "MstarDepression45"),
    "mstar_soc_depression": ("mstar", "MstarSocDepression"),
    "mstar_serials": ("mstar", "MstarSerials"),
    "simulated": ("simulated", "Simulated"),
}
DATASETS = (*BUILDERS, "folder")


def load(
    name: str,
    data_dir: str | PathLike[str] | None = None,
    *,
    size: int = SIDE,
    views: Iterable[View] = (),
    classes: Sequence[str] | None = None,
    unlabeled: str | PathLike[str] | None = None,
    **options: Any,
) -> tuple[Chips, Chips]:
    """A data set's training and test chips.

    A named data set is built once for each content, and ordered by class and name.

    Parameters
    ----------
    name : str
        One of `DATASETS`.
    data_dir : path, optional
        Your copy of its source files.
    size : int
        The side of `Chips.pixels`. Above 64, the usual window comes with more of its surround.
    views : iterable of View
        Further forms to load the chips in, for `Chips.seen_as`.
    classes : sequence of str, optional
        Only these classes.
    unlabeled : path, optional
        A folder whose chips follow the training chips, with the label −1.
    **options
        For `folder`: `scale`, `band`, `window`, `axes`, `variable`, `include`, `labels` and `split_seed`, as
        the flags of those names. With a named data set, the first five say how to read `unlabeled`.
    """
    if name not in DATASETS:
        raise DataError(f"unknown data set {name!r}; choose from {', '.join(DATASETS)}")
    views = [view for view in dict.fromkeys(views) if view != PAPER_VIEW]
    further = None if unlabeled is None else Path(unlabeled).expanduser()
    if name == "folder":
        from data_builder.folder_dataset import load_folder

        if data_dir is None:
            raise DataError("folder needs the folder that holds your chips")
        return load_folder(Path(data_dir).expanduser(), size, views, classes, further, **options)
    from data_builder.reading import FILE_OPTIONS

    for_further = {*FILE_OPTIONS, "window"} if further else set()
    if unused := set(options) - for_further:
        raise DataError(f"--{min(unused)} is only for --dataset=folder")
    module, builder_name = BUILDERS[name]
    builder = getattr(import_module(f"data_builder.{module}"), builder_name)
    train, test = builder.loaded(data_dir, size, classes)
    if further:
        train = train.with_unlabelled(*builder.further(data_dir, size, classes, further, options), views={})
    return with_views(train, views), with_views(test, views)


def with_views(chips: Chips, views: Iterable[View]) -> Chips:
    """For chips whose `pixels` hold all that is known of them: one band, at its gain."""
    surround = chips.pixels.shape[1] / SIDE
    made = {str(view): in_view(chips.pixels, view, round(surround * view.side)) for view in views}
    return replace(chips, views=made)
