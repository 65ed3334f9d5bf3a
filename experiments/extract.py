"""Restore an encoder, and write the features of a data set's chips with their names and labels.

The data set is the one the encoder was made for, unless --dataset says otherwise.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from data_builder import DataError
from data_builder.files import arrays_in, check_replaceable, replacing
from experiments import cli
from experiments.data import data_flags, load_data, source
from experiments.results import SIMULATED
from sarjax.checkpoint import CheckpointError
from sarjax.methods import load_encoder

FORMAT_VERSION = 1
ARRAYS = {"features", "names", "labels", "classes", "split", "simulated", "format_version"}


def extract(values: Any) -> int:
    if not values.checkpoint:
        raise cli.UsageError("--checkpoint is needed: a folder in WORKDIR/encoders, as results.csv names it")
    checkpoint = Path(values.checkpoint).expanduser()
    with cli.blame("checkpoint", CheckpointError):
        encoder = load_encoder(checkpoint)
    dataset = values.dataset or encoder.source.get("dataset")
    if dataset is None:
        raise cli.UsageError(f"--dataset is needed, because {checkpoint} names none")
    recorded = encoder.source if dataset == encoder.source.get("dataset") else {}
    train, test = load_data(
        recorded | {k: v for k, v in source(values).items() if v is not None}, [encoder.takes]
    )
    chips = train + test
    features = encoder.transform(chips.seen_as(encoder.takes))
    out = Path(values.out or f"features-{dataset}-{checkpoint.resolve().name}.npz").expanduser()
    with cli.blame("out", DataError):
        check_replaceable(out, "a file of features", lambda: arrays_in(out) == ARRAYS)
    with cli.blame("out", OSError), replacing(out, "wb") as file:
        np.savez(
            file,
            features=features,
            names=chips.names,
            labels=chips.labels,
            classes=np.array(chips.classes),
            split=np.repeat(["train", "test"], [len(train), len(test)]),
            simulated=chips.simulated,
            format_version=FORMAT_VERSION,
        )
    print(f"Wrote {features.shape[1]} features for each of {len(chips)} {dataset} chips to {out}")
    if chips.simulated:
        print(SIMULATED)
    return 0


def main(argv: Sequence[str]) -> int:
    values = data_flags(None)
    flags.DEFINE_string("checkpoint", None, "The encoder's folder.", values)
    flags.DEFINE_string("out", None, "The file to write. Left out: features-DATASET-CHECKPOINT.npz.", values)
    return cli.main(__doc__, values, extract, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
