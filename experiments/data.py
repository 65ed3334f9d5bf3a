"""The flags that name a data set, and loading it."""

from pathlib import Path
from typing import Any

from absl import flags

import data_builder
from data_builder import Chips, DataError
from data_builder.formats.raster import LARGEST_SIDE, SCALES
from data_builder.reading import SMALLEST_WINDOW
from experiments.cli import blame

FOLDER_FLAGS = ("scale", "band", "window", "split_seed")


def data_flags(dataset: str | None) -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_enum("dataset", dataset, list(data_builder.DATASETS), "The data set.", values)
    about = "Your copy of its files. Without one, SAMPLE is downloaded."
    flags.DEFINE_string("data_dir", None, about, values)
    about = "For folder: what pixels hold, where the file does not say. Left out: amplitude."
    flags.DEFINE_enum("scale", None, SCALES, about, values)
    flags.DEFINE_integer("band", None, "For folder: the band to read, from 1.", 1, None, values)
    about = "For folder: the side, in pixels, to keep of each chip. Left out: enough for the objects."
    flags.DEFINE_integer("window", None, about, SMALLEST_WINDOW, LARGEST_SIDE, values)
    about = "For a folder with no train/ and test/: the seed of its split. Left out: 0."
    flags.DEFINE_integer("split_seed", None, about, 0, None, values)
    return values


def source(values: Any) -> dict[str, Any]:
    """What these flags say of the data set, in a form that finds it again from any folder."""
    data_dir = values.data_dir and str(Path(values.data_dir).expanduser().absolute())
    options = {name: values[name].value for name in FOLDER_FLAGS if values[name].value is not None}
    return {"dataset": values.dataset, "data_dir": data_dir} | options


def load_data(source: dict[str, Any], size: int = 64) -> tuple[Chips, Chips]:
    options = {name: source[name] for name in FOLDER_FLAGS if name in source}
    with blame("data_dir", DataError), blame(None, OSError):
        return data_builder.load(source["dataset"], source.get("data_dir"), size=size, **options)
