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
NEED_SURROUND = (*CLUTTER, "shift", "occlusion")
OF_PIXELS = (*NEED_SURROUND, "speckle", "noise", "turned", "turned_pool")
CHECKS = ("none", *OF_PIXELS, "thin_pool", "unequal_classes", "unlabelled_classes")


def chosen_checks(values: Any) -> Sequence[str]:
    checks = values.checks or ("none", *CLUTTER * bool(values.masks), "shift", "speckle", "thin_pool")
    if unknown := [name for name in checks if name not in CHECKS]:
        raise UsageError(f"--checks: unknown check {unknown[0]!r}; choose from {', '.join(CHECKS)}")
    if set(checks) & set(CLUTTER) and not values.masks:
        raise UsageError("--masks is needed for the clutter checks")
    return checks


def disturbed(setup: Setup) -> Iterator[tuple[str, Any, Chips]]:
    """Each check that changes the test chips, its level, and the chips. All seeds get the same ones."""
    values = setup.flags
    checks = chosen_checks(values)
    test = setup.chips[setup.n_train :]
    if set(checks) & set(OF_PIXELS) and len(setup.views) < len(setup.chosen):
        raise UsageError(
            "--checks: features from a file cannot follow a change to the test chips; leave those checks out"
        )
    if set(checks) & set(NEED_SURROUND):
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
    for share in map(float, values.occlusions * ("occlusion" in checks)):
        hidden = _seeded(perturbations.hidden_parts, share)(test.pixels)
        yield "occlusion", share, wide.changed(partial(perturbations.bare_ground, masks=hidden))
    if "noise" in checks:
        if test.logarithmic:
            raise UsageError(f"--checks=noise needs amplitudes, and {values.dataset} has none; use sample")
        for snr in values.snrs:
            yield "noise", snr, test.changed(_seeded(perturbations.with_noise, snr))
        for share in map(float, values.corruptions):
            yield "corruption", share, test.changed(_seeded(perturbations.corrupted, share))
    for how in values.turns * ("turned" in checks):
        yield "turned", how, test.changed(partial(perturbations.turned, how=how))


def _seeded(change: Callable[..., np.ndarray], level: Any) -> Callable[[np.ndarray], np.ndarray]:
    """The change, with the same draws for every view."""
    return lambda pixels: change(pixels, level, np.random.default_rng(0))


def poorer(
    setup: Setup, split: dict[str, Any], seed: int, turned_from: int
) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Each check that changes the training chips, its level, and what it replaces in the split.

    Turned copies of the training chips start at the row `turned_from`.
    """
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
    if "turned_pool" in checks:
        moved = np.arange(setup.n_train)
        moved[pool[luck < 1 / 2]] += turned_from
        yield "turned_pool", None, {"pool": np.sort(moved[pool]), "labelled": np.sort(moved[labelled])}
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
    turned_from = len(chips)
    if "turned_pool" in chosen_checks(setup.flags):
        chips += chips[: setup.n_train].changed(partial(perturbations.turned, how="90"))
    with_all = replace(setup, chips=chips)
    for seed in setup.flags.seeds:
        for split in setup.label_splits(seed):
            for check, level, change in (*tests, *poorer(setup, split, seed, turned_from)):
                changed: dict[str, Any] = split | change | {"as_paper": False}
                changed["columns"] = split["columns"] | {"check": check, "level": level}
                yield from (with_all.cell(method, seed, **changed) for method in setup.methods())


def _decibels(text: str) -> float:
    if not abs(value := float(text)) <= 100:
        raise ValueError(f"{text} is not from -100 to 100 decibels")
    return int(value) if value.is_integer() else value


def _turn(text: str) -> str:
    if text not in perturbations.TURNS:
        raise ValueError(f"{text!r} is not one of {', '.join(perturbations.TURNS)}")
    return text


def main(argv: Sequence[str]) -> int:
    values = common_flags("robustness")
    add_label_flags(values, k="1")
    values.set_default("pool", "all")
    about = f"From {', '.join(CHECKS)}. Left out: none, shift, speckle, thin_pool and, with --masks, clutter."
    for flag in (
        ListFlag("checks", None, str, about),
        ListFlag("shifts", "2,4,8", whole_number(1, perturbations.LARGEST_SHIFT), "Pixels off centre."),
        ListFlag("looks", "16,4,1", whole_number(1), "Looks of the added speckle; fewer is rougher."),
        ListFlag("occlusions", "0.1,0.2,0.3,0.4,0.5", fraction, "Shares of the object to hide."),
        ListFlag("snrs", "10,5,0,-5,-10", _decibels, "Signal-to-noise ratios, in decibels."),
        ListFlag(
            "corruptions", "0.01,0.05,0.1,0.15", fraction, "Shares of the pixels to replace with noise."
        ),
        ListFlag("turns", ",".join(perturbations.TURNS), _turn, "Degrees anticlockwise, and transposes."),
        ListFlag("pools", "0.3,0.1", fraction, "Shares of the pool to keep. Labelled chips always stay."),
    ):
        flags.DEFINE_flag(flag, values)
    flags.DEFINE_string("masks", None, "An .npz with a mask for each test chip; 0 is ground.", values)
    return cli.main(__doc__, values, partial(run_experiment, "robustness", cells), argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
