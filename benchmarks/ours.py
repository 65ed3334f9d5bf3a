"""sarjax's side of each comparison, through the code that its commands run."""

import csv
import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.work import CLASSES, EXTRACTIONS, FEATURES, STEPS, Files, Sweep, examples
from experiments.cell import Cell
from experiments.runner import ExperimentRun
from experiments.workdir import Workdir
from experiments.workers import LocalWorkers
from sarjax import runtime
from sarjax.cli import main as sarjax
from sarjax.heads import make_head
from sarjax.heads.architectures import ARCHITECTURES
from sarjax.methods import METHODS, make_method
from sarjax.methods.pretext import PretextObjective
from sarjax.methods.simclr import SimclrNetwork, SimclrObjective
from sarjax.models.pretext_cnn import PretextNetwork
from sarjax.ops.precision import in_precision
from sarjax.training.loop import Monitor, TrainingRun, make_engine
from sarjax.training.plan import Plan
from sarjax.training.step import Objective

PRECISIONS = {"sarjax": None, "sarjax32": "float32", "sarjax16": "bfloat16"}  # None is each one's default


def about() -> tuple[str, str]:
    """The library, and the kind of device that it uses."""
    return f"JAX {jax.__version__}", jax.devices()[0].device_kind


def trainee(case: str) -> tuple[nnx.Module, Objective]:
    if case == "pretext":
        return PretextNetwork(9, rngs=nnx.Rngs(0)), PretextObjective()
    if case == "simclr":
        return SimclrNetwork(rngs=nnx.Rngs(0)), SimclrObjective()
    build, objective = ARCHITECTURES[case]
    return build(FEATURES, CLASSES, rngs=nnx.Rngs(0)), objective


def repeater(case: str, form: str) -> Callable[[int], Any]:
    """A function that takes so many steps, or extracts so many times, and returns the last outcome."""
    runtime.configure()
    data = examples(case)
    settings: dict[str, Any] = {"precision": PRECISIONS[form]}
    if case in EXTRACTIONS:
        encoder = make_method("pretrained" if case == "extract_pretrained" else "random", **settings).fit(
            data[0]
        )
        return lambda times: [encoder.transform(data[0])[0].sum() for _ in range(times)][-1]
    owner: Any = make_method(case, **settings) if case in METHODS else make_head(case, **settings)[-1]
    plan = Plan(1, STEPS[case], 1e-3)
    size = len(data[0])
    turns = count()
    engine = make_engine([TrainingRun(*trainee(case), data, np.zeros(size, bool), plan, 0, Monitor())])

    def steps(times: int) -> Any:
        turn = next(turns)
        rows = np.random.default_rng(turn).integers(size, size=times * plan.batch_size)
        with in_precision(owner.precision):
            return engine.epoch([plan.epoch(rows, turn, 0)], [[]])[0][0][times - 1][0]

    return steps


def classify(files: Files, form: str, folder: Path) -> np.ndarray:
    """`sarjax fit` from an empty cache, and then `sarjax predict`."""
    os.environ["SARJAX_CACHE"] = str(folder / "cache")
    model = f"{folder}/model"
    out = folder / "predictions.csv"
    train, new = (str(paths[0].parent.parent) for paths in files)
    if sarjax(["fit", train, f"--out={model}"]) or sarjax(["predict", model, new, f"--out={out}"]):
        raise RuntimeError("sarjax could not classify the files")
    with out.open(newline="") as file:
        answers = {row["path"]: row["label"] for row in csv.DictReader(file)}
    return np.array([answers[str(path)] for path in files.new])


def sweep(work: Sweep, form: str, folder: Path) -> list[dict[str, Any]]:
    """Run the sweep as `experiments.ksweep` does, storing everything but the report. Returns its rows."""
    runtime.configure()
    fixed: dict[str, Any] = {"epochs": work.epochs, "patience": work.epochs, "precision": PRECISIONS[form]}
    source = {"dataset": "benchmark"}
    workdir = Workdir(folder)
    cells = [
        Cell(
            source,
            work.chips,
            rows,
            rows,
            work.test,
            make_method("pretext", **fixed),
            seed,
            work.heads,
            fixed,
        )
        for seed, rows in work.splits
    ]
    with workdir.locked():
        run = ExperimentRun("benchmark", cells, workdir, "")
        run.execute(LocalWorkers(workdir, work.jobs))
    if run.failures:
        raise RuntimeError(run.failures[0])
    return run.rows
