"""From the commands' flags to chips, so that all read them alike."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from data_builder.cache import cache_dir
from data_builder.folders import Entry, index_classes
from data_builder.reading import FILE_OPTIONS, Reading
from data_builder.training_set import TrainingSet
from data_builder.views import View
from sarjax.classifier.model import EncoderModel, Model
from sarjax.methods import Auto


def pool_cache() -> Path:
    return cache_dir() / "pools"


def _file_options(arguments: Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in (*FILE_OPTIONS, "gain")}


def new_reading(arguments: Namespace) -> Reading:
    return Reading(window=arguments.window, **_file_options(arguments))


def new_auto(arguments: Namespace) -> Auto:
    return Auto(
        arguments.epochs or Auto.epochs, arguments.backbone, precision=arguments.precision or Auto.precision
    )


def with_reading_flags[M: EncoderModel](model: M, arguments: Namespace) -> M:
    return replace(model, reading=model.reading.overridden(**_file_options(arguments)))


def gain_alerts(model: Model, pixels: np.ndarray) -> list[str]:
    """What to tell a user whose chips seem to be on another gain than the model's."""
    if (gain := model.better_gain(pixels)) == 1:
        return []
    return [
        "These chips seem to be on another gain than the training chips, and the model uses brightness. If "
        "so, give --gain with the true factor on their amplitudes, which looks like "
        f"{gain * model.reading.gain:.2g}."
    ]


def read_training_set(chips: Sequence[Entry], reading: Reading, view: View) -> TrainingSet:
    classes, labels = index_classes([chip.label for chip in chips])
    print(f"Reading {len(chips)} chips", file=sys.stderr)
    read = TrainingSet.read(
        [chip.path for chip in chips], labels, classes, reading, view, [chip.group for chip in chips]
    )
    about = f"{len(read.rows)} distinct chips, {(read.labels >= 0).sum()} of them labelled"
    if read.reading.bands > 1:
        about += f", of {read.reading.bands} bands each (if those are chips, give --axes=NHW)"
    if view.gain and not read.reading.shared_gain:
        about += "; each was stretched alone, so its brightness is not used"
    print(f"{about}; keeping the central {read.reading.window_for(view)} pixels of each", file=sys.stderr)
    return read
