"""`sarjax embed`."""

from argparse import Namespace

import numpy as np

from data_builder.files import check_replaceable, is_archive_with, replacing
from sarjax.cli.stream import Stream
from sarjax.model_file import load_model

FORMAT_VERSION = 1


def run(arguments: Namespace) -> int:
    check_replaceable(arguments.out, "a file of features", lambda: is_archive_with(arguments.out, "features"))
    model = load_model(arguments.model)
    stream = Stream(arguments.paths, model.reading)
    names, features = map(np.concatenate, zip(*stream.through(model.encoder.transform), strict=True))
    with replacing(arguments.out, "wb") as file:
        np.savez(file, features=features, paths=names, format_version=FORMAT_VERSION)
    print(f"Wrote {arguments.out}: {features.shape[1]} features for each of {len(names)} chips.")
    return stream.status()
