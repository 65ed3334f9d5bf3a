"""Measure how far the default model can be trusted: unknown objects, wrong labels and estimates.

The checks on vehicles take a named data set. Those on satellite chips take `--folders`, in the layout of
`--dataset=folder`.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from benchmarks import satellite
from benchmarks.satellite import draw
from data_builder import Chips
from experiments import cli
from experiments.data import data_flags, load_data, source
from sarjax.classifier.novelty import MatchNovelty
from sarjax.cli.chips import pool_cache
from sarjax.methods import Chain
from sarjax.methods.base import Task
from sarjax.metrics import calibration_error
from sarjax.pool import Pool

TRIPLES = 15
SHOTS = 3  # labels for each vehicle of a triple
NOTHING: Any = None  # matching reads no encoder or encoding


def unlabelled(train: Chips, test: Chips, draws: int) -> Iterator[str]:
    """Pools of three vehicles, each of which in turn has no label."""
    rng = np.random.default_rng(0)
    shares = []
    for triple in rng.permutation(list(combinations(range(len(train.classes)), 3)))[:TRIPLES]:
        chips = train[np.isin(train.labels, triple)]
        new = test[np.isin(test.labels, triple)]
        pool = Pool(chips.pixels, pool_cache())
        for left_out in triple:
            labels = (
                np.unique(np.where(chips.labels == left_out, -1, chips.labels), return_inverse=True)[1] - 1
            )
            novelty = MatchNovelty.fit(NOTHING, Task.of(pool, draw(labels, SHOTS, rng)))
            unknown = novelty.score(new.pixels, NOTHING) > novelty.limit
            shares.append([unknown[new.labels == left_out].mean(), unknown[new.labels != left_out].mean()])
    its, others = np.transpose(shares)
    yield f"its chips unknown: mean {its.mean():.1%}, least {its.min():.1%}"
    yield f"the others' unknown: mean {others.mean():.1%}, most {others.max():.1%}"


def wrong(train: Chips, test: Chips, draws: int) -> Iterator[str]:
    """One wrong label among three for each of three vehicles, and a tenth of ten for each of all."""
    for classes, shots, count in ((3, 3, 1), (len(train.classes), 10, len(train.classes))):
        for seed in range(draws):
            rng = np.random.default_rng([seed, classes])
            chosen = np.sort(rng.choice(len(train.classes), classes, replace=False))
            chips = train[np.isin(train.labels, chosen)]
            new = test[np.isin(test.labels, chosen)]
            labels = draw(np.searchsorted(chosen, chips.labels), shots, rng)
            spoilt = rng.choice(np.flatnonzero(labels >= 0), count, replace=False)
            labels[spoilt] = (labels[spoilt] + rng.integers(1, classes, count)) % classes
            pool = Pool(chips.pixels, pool_cache())
            encoder = Chain().fit(pool, labels, seed=seed)
            named = np.isin(pool.order[list(encoder.findings.doubted)], spoilt)
            accuracy = np.mean(chosen[encoder.transform(new.pixels)[:, :classes].argmax(1)] == new.labels)
            naming = f"{named.sum()} wrong and {(~named).sum()} right ones named"
            yield f"{count} of {classes * shots} labels: {naming}, test {accuracy:.1%}"


def estimate(train: Chips, test: Chips, draws: int) -> Iterator[str]:
    pool = Pool(train.pixels, pool_cache())
    for shots in satellite.SHOTS:
        for seed in range(draws):
            encoder = Chain().fit(pool, draw(train.labels, shots, np.random.default_rng(seed)), seed=seed)
            scores = encoder.transform(test.pixels)[:, : len(train.classes)]
            right = scores.argmax(1) == test.labels
            error = calibration_error(scores.max(1), right)
            yield f"{shots} labels: estimate {encoder.estimate}, test {right.mean():.1%}, ECE {error:.3f}"


CHECKS = {check.__name__: check for check in (unlabelled, wrong, estimate)}


def run(values: Any) -> int:
    if unknown := set(values.checks) - set(CHECKS):
        raise cli.UsageError(f"--checks: unknown {unknown.pop()!r}; choose from {', '.join(CHECKS)}")
    if values.folders:
        for line in satellite.measure([Path(folder).expanduser() for folder in values.folders], values.draws):
            print(line, flush=True)
        return 0
    train, test = load_data(source(values))
    for name in values.checks:
        for line in CHECKS[name](train, test, values.draws):
            print(f"{name}: {line}", flush=True)
    return 0


def main(argv: Sequence[str]) -> int:
    values = data_flags("simulated")
    flags.DEFINE_flag(cli.ListFlag("checks", ",".join(CHECKS), str, "The checks on vehicles."), values)
    flags.DEFINE_flag(
        cli.ListFlag("folders", None, str, "Sets of satellite chips, to check instead."), values
    )
    flags.DEFINE_integer("draws", 10, "Of the labels.", 1, None, values)
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
