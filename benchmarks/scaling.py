"""Time chain, `sarjax fit`, `sarjax predict` and the report on a data set, and on several times as much.

More chips are made by turning the given ones, which then pass for other objects. This measures cost alone.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from absl import flags
from PIL import Image
from scipy import ndimage

from benchmarks.sides import Side, peak_memory
from data_builder import Chips
from data_builder.files import write_csv
from experiments import cli, subsets
from experiments.cell import Cell
from experiments.data import data_flags, load_data, source
from experiments.report import write_report
from experiments.results import as_text
from experiments.runner import ExperimentRun
from experiments.workdir import Workdir
from experiments.workers import LocalWorkers
from sarjax.cli import main as sarjax
from sarjax.methods import Chain, Pixels


def _turned(chips: Chips, times: int) -> Chips:
    angles = np.arange(times) * 360 / times
    forms = (ndimage.rotate(chips.pixels, angle, (1, 2), False, order=0, mode="mirror") for angle in angles)
    return reduce(add, (replace(chips, pixels=pixels) for pixels in forms))


def _write(chips: Chips, folder: Path) -> None:
    folder.mkdir()
    for row, chip in enumerate(chips.pixels):
        Image.fromarray((255 * chip / chip.max()).astype(np.uint8)).save(folder / f"{row}.png")


def _chain(pixels: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    Chain(epochs=epochs).fit(pixels, labels)


def _command(*arguments: Any) -> None:
    if sarjax(list(map(str, arguments))):
        raise RuntimeError(f"sarjax {arguments[0]} failed")


def _report(train: Chips, test: Chips, seeds: int, folder: Path) -> Callable[[], None]:
    """Store a quick sweep. Returns what draws its report."""
    chips = train + test
    workdir = Workdir(folder)
    rows = len(train) + np.arange(len(test))
    splits = [(s, n, subsets.select(train, "random", s, shots=n)) for s in range(seeds) for n in (1, 2, 5)]
    cell = partial(Cell, {"dataset": "benchmark"}, chips, test=rows, method=Pixels(), heads=("svm",))
    cells = [
        cell(few, few, seed=seed, columns={"shots": shots, "paper_protocol": False})
        for seed, shots, few in splits
    ]
    with workdir.locked():
        run = ExperimentRun("ksweep", cells, workdir, "")
        run.execute(LocalWorkers(workdir))
    return partial(write_report, workdir, run.folder)


def _timed(form: str, work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(train: Chips, test: Chips, times: int, epochs: int, folder: Path) -> list[list[str]]:
    """Each job runs in a new process. The sizes share no cache, and `predict` has the one that `fit` left."""
    os.environ["SARJAX_CACHE"] = str(folder / "cache")
    given = np.tile(np.isin(np.arange(len(train)), subsets.select(train, "random", 0, shots=5)), times)
    pool = _turned(train, times)
    new = _turned(test, times)
    _write(pool, folder / "pool")
    _write(new, folder / "new")
    labels = folder / "labels.csv"
    model = folder / "model"
    write_csv(labels, ["path", "label"], ((f"{row}.png", pool.labels[row]) for row in np.flatnonzero(given)))
    options = f"--labels={labels}", "--scale=root", f"--epochs={epochs}", f"--out={model}"
    jobs = {
        "chain": (len(pool), partial(_chain, pool.pixels, np.where(given, pool.labels, -1), epochs)),
        "sarjax fit": (len(pool), partial(_command, "fit", folder / "pool", *options)),
        "sarjax predict": (
            len(new),
            partial(_command, "predict", model, folder / "new", f"--out={folder}/p"),
        ),
        f"report of {3 * times} results": (len(new), _report(train, new, times, folder / "workdir")),
    }
    table = []
    for name, (chips, work) in jobs.items():
        with Side("sarjax", cold=False) as side:
            table.append([name, str(chips), f"{side.call(_timed, work):.1f}", side.call(peak_memory)])
        print(*table[-1], file=sys.stderr, flush=True)
    return table


def run(values: Any) -> int:
    train, test = load_data(source(values))
    table = [["job", "chips", "seconds", "peak GB"]]
    for times in values.times:
        with TemporaryDirectory() as folder:
            table += measure(train, test, times, values.epochs, Path(folder))
    print(as_text(table))
    return 0


def main(argv: Sequence[str]) -> int:
    values = data_flags("simulated")
    flags.DEFINE_flag(cli.ListFlag("times", "1,10", cli.whole_number(1), "Multiples of the chips."), values)
    flags.DEFINE_integer("epochs", Chain.epochs, "chain's epochs, which each cost the same.", 1, None, values)
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
