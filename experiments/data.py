"""The flags that name a data set, and loading it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from absl import flags

import data_builder
from data_builder import Chips, DataError, View
from data_builder.formats.raster import LARGEST_SIDE
from data_builder.reading import FILE_OPTIONS, SMALLEST_WINDOW
from data_builder.scales import SCALES
from data_builder.views import SIDE
from experiments.cli import ListFlag, blame, whole_number

OPTIONS = (*FILE_OPTIONS, "classes", "unlabeled", "include", "labels", "window", "split_seed")


def data_flags(dataset: str | None) -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_enum("dataset", dataset, list(data_builder.DATASETS), "The data set.", values)
    about = "Your copy of its files. Without one, SAMPLE is downloaded."
    flags.DEFINE_string("data_dir", None, about, values)
    flags.DEFINE_string("unlabeled", None, "A folder of more chips for the pool.", values)
    about = "For folder: what pixels hold, where the file does not say. Left out: amplitude."
    flags.DEFINE_enum("scale", None, SCALES, about, values)
    for flag in (
        ListFlag("classes", None, str, "Only these classes. Left out: all."),
        ListFlag("band", None, whole_number(1), "For folder: the bands to read, from 1. Left out: all."),
        ListFlag("variable", None, str, "For folder: the arrays to read from MATLAB, HDF5 or .npz files."),
    ):
        flags.DEFINE_flag(flag, values)
    flags.DEFINE_string(
        "axes", None, "For folder: an array's axes, such as NHW, where they are in doubt.", values
    )
    flags.DEFINE_multi_string("include", None, "For folder: read only the files that match.", values)
    flags.DEFINE_string(
        "labels", None, "For folder: a table of path,label, in place of class folders.", values
    )
    about = "For folder: the side, in pixels, to keep of each chip. Left out: enough for the objects."
    flags.DEFINE_integer("window", None, about, SMALLEST_WINDOW, LARGEST_SIDE, values)
    about = "For a folder with no train/ and test/: the seed of its split. Left out: 0."
    flags.DEFINE_integer("split_seed", None, about, 0, None, values)
    return values


def source(values: Any) -> dict[str, Any]:
    """What these flags say of the data set, in a form that finds it again from any folder."""
    options = {name: values[name].value for name in OPTIONS if values[name].value is not None}
    found = {"dataset": values.dataset, "data_dir": values.data_dir} | options
    return found | {
        name: str(Path(found[name]).expanduser().absolute())
        for name in ("data_dir", "labels", "unlabeled")
        if found.get(name)
    }


def load_data(source: dict[str, Any], views: Iterable[View] = (), size: int = SIDE) -> tuple[Chips, Chips]:
    options = {name: source[name] for name in OPTIONS if name in source}
    with blame("data_dir", DataError), blame(None, OSError):
        return data_builder.load(source["dataset"], source.get("data_dir"), size=size, views=views, **options)
