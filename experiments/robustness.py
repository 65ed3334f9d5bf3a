"""How accuracy holds up when the test chips are disturbed, or the pool is poorer."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from data_builder import Chips, DataError
from experiments import cli, perturbations
from experiments.cell import Cell
from experiments.cli import ListFlag, UsageError, blame, whole_number
from experiments.data import load_data, source
from experiments.protocol import Setup, add_label_flags, common_flags, fraction, run_experiment

CLUTTER = ("swapped_clutter", "clutter_only")
CHECKS = ("none", *CLUTTER, "shift", "speckle", "thin_pool", "unequal_classes", "unlabelled_classes")


def chosen_checks(values: Any) -> Sequence[str]:
    checks = values.checks or ("none", *CLUTTER * bool(values.masks), "shift", "speckle", "thin_pool")
    if unknown := [name for name in checks if name not in CHECKS]:
        raise UsageError(f"--checks: unknown check {unknown[0]!r}; choose from {', '.join(CHECKS)}")
    if set(checks) & set(CLUTTER) and not values.masks:
        raise UsageError("--masks is needed for the clutter checks")
    return checks


def disturbed(setup: Setup) -> Iterator[tuple[str, int | None, Chips]]:
    """Each check that changes the test chips, its level, and the chips. All seeds get the same ones."""
    values = setup.flags
    checks = chosen_checks(values)
    test = setup.chips[setup.n_train :]
    if set(checks) & {*CLUTTER, "shift", "speckle"} and len(setup.views) < len(setup.chosen):
        raise UsageError(
            "--checks: features from a file cannot follow a change to the test chips; leave those checks out"
        )
    if set(checks) & {*CLUTTER, "shift"}:
        wide = load_data(source(values), setup.views, perturbations.WIDE)[1]
    if set(checks) & set(CLUTTER):
        with blame("masks", DataError):
            masks = perturbations.read_masks(Path(values.masks).expanduser(), test)
    if "swapped_clutter" in checks:
        yield "swapped_clutter", None, wide.changed(_seeded(perturbations.swapped_clutter, masks))
    if "clutter_only" in checks:
        yield "clutter_only", None, wide.changed(partial(perturbations.bare_ground, masks=masks))
    for distance in values.shifts * ("shift" in checks):
        yield "shift", distance, wide.changed(_seeded(perturbations.shifted, distance))
    for looks in values.looks * ("speckle" in checks):
        speckled = perturbations.speckled_logarithm if test.logarithmic else perturbations.speckled
        yield "speckle", looks, test.changed(_seeded(speckled, looks))


def _seeded(change: Callable[..., np.ndarray], level: Any) -> Callable[[np.ndarray], np.ndarray]:
    """The change, with the same draws for every view."""
    return lambda pixels: change(pixels, level, np.random.default_rng(0))


def poorer(setup: Setup, split: dict[str, Any], seed: int) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Each check that changes the training chips, its level, and what it replaces in the split."""
    checks = chosen_checks(setup.flags)
    labels = setup.chips.labels
    rng = np.random.default_rng([seed, 6])
    labelled = split["labelled"]
    pool = split["pool"]
    test = split["test"]
    luck = rng.random(setup.n_train)[pool]
    classes = rng.permutation(len(setup.chips.classes))
    for share in map(float, setup.flags.pools * ("thin_pool" in checks)):
        spare = np.setdiff1d(pool[np.argsort(luck)], labelled, assume_unique=True)
        kept = spare[: max(0, round(share * len(pool)) - len(labelled))]
        yield "thin_pool", share, {"pool": np.union1d(labelled, kept)}
    if "unequal_classes" in checks:
        kept = pool[(luck < 1 / 3) | np.isin(labels[pool], classes[len(classes) // 2 :])]
        yield "unequal_classes", None, {"pool": np.union1d(labelled, kept)}
    if "unlabelled_classes" in checks:
        if len(classes) < 3:
            raise UsageError("--checks=unlabelled_classes needs at least three classes")
        known = np.isin(labels, classes[round(0.3 * len(classes)) :])
        yield "unlabelled_classes", None, {"labelled": labelled[known[labelled]], "test": test[known[test]]}


def cells(setup: Setup) -> Iterator[Cell]:
    chips = setup.chips
    tests: list[tuple[str, Any, dict[str, Any]]] = (
        [("none", None, {})] if "none" in chosen_checks(setup.flags) else []
    )
    for check, level, test in disturbed(setup):
        tests.append((check, level, {"test": len(chips) + np.arange(len(test))}))
        chips += test
    with_all = replace(setup, chips=chips)
    for seed in setup.flags.seeds:
        for split in setup.label_splits(seed):
            for check, level, change in (*tests, *poorer(setup, split, seed)):
                changed: dict[str, Any] = split | change | {"as_paper": False}
                changed["columns"] = split["columns"] | {"check": check, "level": level}
                yield from (with_all.cell(method, seed, **changed) for method in setup.methods())


def main(argv: Sequence[str]) -> int:
    values = common_flags("robustness")
    add_label_flags(values, k="1")
    values.set_default("pool", "all")
    about = f"From {', '.join(CHECKS)}. Left out: all but the last two; clutter needs --masks."
    for flag in (
        ListFlag("checks", None, str, about),
        ListFlag("shifts", "2,4,8", whole_number(1, perturbations.LARGEST_SHIFT), "Pixels off centre."),
        ListFlag("looks", "16,4,1", whole_number(1), "Looks of the added speckle; fewer is rougher."),
        ListFlag("pools", "0.3,0.1", fraction, "Shares of the pool to keep. Labelled chips always stay."),
    ):
        flags.DEFINE_flag(flag, values)
    flags.DEFINE_string("masks", None, "An .npz with a mask for each test chip; 0 is ground.", values)
    return cli.main(__doc__, values, partial(run_experiment, "robustness", cells), argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
