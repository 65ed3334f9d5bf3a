"""Time `chain` on a data set's training chips, and on pools of several times as many.

A larger pool adds turned forms of the chips, which pass for other objects. It measures cost, not accuracy.
"""

import resource
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from absl import flags
from scipy import ndimage

from experiments import cli, subsets
from experiments.data import data_flags, load_data, source
from experiments.results import as_text
from sarjax.methods import Chain
from sarjax.training.loop import Monitor


def run(values: Any) -> int:
    train, test = load_data(source(values))
    labelled = np.isin(np.arange(len(train)), subsets.select(train, "random", 0, shots=1))
    table = [["pool", "fit, s", "of which epochs, s", "chips predicted a second", "peak so far, GB"]]
    for times in sorted(values.times):
        angles = np.arange(times) * 360 / times
        pool = np.concatenate(
            [ndimage.rotate(train.pixels, a, (1, 2), False, order=0, mode="mirror") for a in angles]
        )
        labels = np.tile(np.where(labelled, train.labels, -1), times)
        training: list[float] = []
        monitor = Monitor(lambda history, log=training: log.append(history.seconds))  # type: ignore[misc]
        encoder = Chain(epochs=values.epochs).fit(pool, labels, monitor=monitor)
        encoder.transform(test.pixels[:256])  # compiles
        started = time.perf_counter()
        encoder.transform(test.pixels)
        rate, peak = (
            len(test) / (time.perf_counter() - started),
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        figures = len(pool), encoder.history.seconds, training[-1], rate
        table.append([*(f"{figure:.0f}" for figure in figures), f"{peak / 2**20:.1f}"])
        print(*table[-1], file=sys.stderr, flush=True)
    print(as_text(table))
    return 0


def main(argv: Sequence[str]) -> int:
    values = data_flags("simulated")
    flags.DEFINE_flag(cli.ListFlag("times", "1,10", cli.whole_number(1), "Sizes of the pool."), values)
    flags.DEFINE_integer("epochs", Chain.epochs, "Epochs, each of which costs the same.", 1, None, values)
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
