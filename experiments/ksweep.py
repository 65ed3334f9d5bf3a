"""Accuracy against the number of labels: the paper's main experiment (section 3.6.2)."""

import sys
from collections.abc import Sequence
from functools import partial

from experiments import cli
from experiments.cell import Cell
from experiments.protocol import Setup, add_label_flags, common_flags, run_experiment


def cells(setup: Setup) -> list[Cell]:
    return [
        setup.cell(method, seed, **split)
        for seed in setup.flags.seeds
        for split in setup.label_splits(seed)
        for method in setup.methods()
    ]


def main(argv: Sequence[str]) -> int:
    values = common_flags("ksweep")
    add_label_flags(values, k="0.1,0.5,1")
    return cli.main(__doc__, values, partial(run_experiment, "ksweep", cells), argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
