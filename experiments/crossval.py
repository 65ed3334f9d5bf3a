"""Stratified cross-validation on the first chips of each class (the paper's section 3.6.3)."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from absl import flags
from sklearn.model_selection import StratifiedKFold

from data_builder import Chips
from experiments import cli
from experiments.cell import Cell
from experiments.protocol import Setup, common_flags, run_experiment

PER_CLASS = 92
FOLDS = 5
VALIDATION = 0.25


def first_chips(chips: Chips, per_class: int) -> np.ndarray:
    """Sorted rows of each class's first chips by name, from both splits together."""
    by_name = np.argsort(chips.names, kind="stable")
    chosen = []
    for label, name in enumerate(chips.classes):
        rows = by_name[chips.labels[by_name] == label]
        if len(rows) < per_class:
            raise cli.UsageError(
                f"--per_class={per_class} is more than the {len(rows)} chips of class {name}"
            )
        chosen.append(rows[:per_class])
    return np.sort(np.concatenate(chosen))


def cells(setup: Setup) -> Iterator[Cell]:
    folds = setup.flags.folds
    per_class = setup.flags.per_class
    pretrain_on = setup.flags.pretrain_on
    if folds > per_class:
        raise cli.UsageError(f"--folds={folds} is more than --per_class={per_class}")
    rows = first_chips(setup.chips, per_class)
    everything = pretrain_on == "all"
    for seed in setup.flags.seeds:
        splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(rows, setup.chips.labels[rows])
        for fold, (train, test) in enumerate(splits):
            for method in setup.methods(validation=VALIDATION):
                yield setup.cell(
                    method,
                    seed,
                    {"pool": "all" if everything else "subset", "fold": fold, "pretrain_on": pretrain_on},
                    as_paper=everything and (per_class, folds) == (PER_CLASS, FOLDS),
                    validation=VALIDATION,
                    labelled=rows[train],
                    pool=np.union1d(rows if everything else rows[train], setup.unlabelled),
                    test=rows[test],
                    pool_has_test_chips=everything,
                )


def main(argv: Sequence[str]) -> int:
    values = common_flags("crossval")
    flags.DEFINE_integer("per_class", PER_CLASS, "Chips to take from each class, by name.", 2, None, values)
    flags.DEFINE_integer("folds", FOLDS, "Stratified folds, drawn anew for each seed.", 2, None, values)
    about = "Pretrain inside each fold, or on all chips, test folds included, as the paper does."
    flags.DEFINE_enum("pretrain_on", "fold", ["fold", "all"], about, values)
    return cli.main(__doc__, values, partial(run_experiment, "crossval", cells), argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
