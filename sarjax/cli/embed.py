"""`sarjax embed`."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from data_builder.files import arrays_in, check_replaceable, replacing
from sarjax.classifier.storage import load_encoder_model
from sarjax.cli.chips import with_reading_flags
from sarjax.cli.stream import Stream

FORMAT_VERSION = 1


def _is_ours(path: Path) -> bool:
    return arrays_in(path) == {"features", "paths", "format_version"}


def run(arguments: Namespace) -> int:
    check_replaceable(arguments.out, "a file of features", lambda: _is_ours(arguments.out))
    model = with_reading_flags(load_encoder_model(arguments.model), arguments)
    stream = Stream(arguments.paths, arguments.include, model)
    names, features = map(np.concatenate, zip(*stream.through(model.encoder.transform), strict=True))
    with replacing(arguments.out, "wb") as file:
        np.savez(file, features=features, paths=names, format_version=FORMAT_VERSION)
    print(f"Wrote {arguments.out}: {features.shape[1]} features for each of {len(names)} chips.")
    return stream.status()
