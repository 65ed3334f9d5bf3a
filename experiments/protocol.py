"""What all experiments share: their flags, their cells' settings, and the steps from flags to results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from data_builder import Chips, DataError, View
from experiments import subsets
from experiments.cell import Cell
from experiments.cli import ListFlag, UsageError, blame, whole_number
from experiments.cluster import ClusterWorkers
from experiments.data import data_flags, load_data, source
from experiments.feature_file import FeatureFile, is_feature_file
from experiments.report import write_report
from experiments.report.tables import alerts, headline
from experiments.results import as_text, data_title
from experiments.runner import ExperimentRun
from experiments.workdir import Workdir, WorkdirError
from experiments.workers import TOGETHER, LocalWorkers, Workers
from sarjax.heads import HEADS, HeadName, resolve_heads
from sarjax.methods import METHODS, Method, make_method
from sarjax.ops.precision import PRECISIONS
from sarjax.transforms import GROUPS, TASKS, resolve_tasks


def common_flags(experiment: str) -> flags.FlagValues:
    """The flags of every experiment."""
    values = data_flags("simulated")
    for flag in (
        ListFlag(
            "methods",
            "pretext,random,pixels",
            str,
            f"From {', '.join(METHODS)}; package.module:name; FILE.npz.",
        ),
        ListFlag(
            "heads",
            None,
            str,
            f"From {', '.join(HEADS)}; paper, the first 16; package.module:name. Left out: each one's best.",
        ),
        ListFlag("seeds", "0", whole_number(0), "Each seed has its own labels, weights and heads."),
        ListFlag("tasks", None, str, f"Pretext tasks ({', '.join(TASKS)}) or groups ({', '.join(GROUPS)})."),
    ):
        flags.DEFINE_flag(flag, values)
    for name, whose in (("pretrain_epochs", "a method"), ("head_epochs", "a neural head")):
        flags.DEFINE_integer(
            name, None, f"The most epochs {whose} trains. Left out: its own.", 1, None, values
        )
    about = "A DINOv2 model's name or folder, for pretrained and to add to auto. Left out: pretrained's own."
    flags.DEFINE_string("backbone", None, about, values)
    about = "Of the networks' products. Left out: each method's own choice for this machine."
    flags.DEFINE_enum("precision", None, list(PRECISIONS), about, values)
    flags.DEFINE_string("workdir", f"runs/{experiment}", "Where results go, and resume from.", values)
    about = "A Dask scheduler's address, such as tcp://HOST:8786. Left out: this machine."
    flags.DEFINE_string("scheduler", None, about, values)
    about = "The most jobs at a time on this machine. Left out: from its devices and cores."
    flags.DEFINE_integer("jobs", None, about, 1, 256, values)
    about = f"The most heads to train as one program. Left out: {TOGETHER} on a GPU, and 1 on a CPU."
    flags.DEFINE_integer("together", None, about, 1, 256, values)
    flags.DEFINE_boolean("data_parallel", None, "Split each pretraining batch over the devices.", values)
    return values


def add_label_flags(values: flags.FlagValues, k: str) -> None:
    """The flags that say which training chips are labelled, and which are pretrained on."""
    fractions = ListFlag("k", k, fraction, "Fractions of each class to label, in (0, 1].")
    fractions.rival = ListFlag(
        "shots", None, whole_number(1), "Labels a class. The later of k and shots wins."
    )
    fractions.rival.rival = fractions
    flags.DEFINE_flag(fractions, values)
    flags.DEFINE_flag(fractions.rival, values)
    flags.DEFINE_enum(
        "subset", "random", subsets.RULES, "Label random chips, or the lowest azimuths.", values
    )
    about = "Pretrain on the labelled chips (the default with k) or all training chips (with shots)."
    flags.DEFINE_enum("pool", None, ["subset", "all"], about, values)


def fraction(text: str) -> Decimal:
    if not 0 < float(text) <= 1:
        raise ValueError(f"{text} is not a fraction in (0, 1]; for labels a class, use --shots")
    return Decimal(text)


@dataclass(frozen=True)
class Setup:
    """Checked flags and loaded chips, from which an experiment lists its cells."""

    flags: Any
    chips: Chips  # the training chips, then the test chips
    n_train: int
    chosen: dict[str, Method]  # by their names in the flag. A user's own is looked at once
    heads: tuple[HeadName, ...]  # none for each method's best

    @property
    def views(self) -> list[View]:
        return views_of(self.chosen.values())

    @property
    def unlabelled(self) -> np.ndarray:
        """The rows that `--unlabeled` adds to every pool."""
        return np.flatnonzero(self.chips.labels[: self.n_train] < 0)

    def methods(self, **settings: Any) -> list[Method]:
        """Each method, with those of the flags' settings, and of `settings`, that it has."""
        given = {
            "epochs": self.flags.pretrain_epochs,
            "tasks": self.flags.tasks,
            "backbone": self.flags.backbone,
            "precision": self.flags.precision,
        } | settings
        return [
            make_method(name, **given) if name in METHODS else method for name, method in self.chosen.items()
        ]

    def cell(
        self,
        method: Method,
        seed: int,
        columns: dict[str, Any],
        as_paper: bool,
        validation: float | None = None,
        **split: Any,
    ) -> Cell:
        """`as_paper` says whether the split is that of the paper's experiment."""
        capped = (
            self.flags.pretrain_epochs not in (None, getattr(type(method), "epochs", None))
            or self.flags.head_epochs
        )
        whole_sample = self.flags.dataset == "sample" and not (self.flags.classes or self.flags.unlabeled)
        return Cell(
            source=source(self.flags),
            chips=self.chips,
            method=method,
            seed=seed,
            heads=self.heads or resolve_heads([method.best_head]),
            head_settings={
                "epochs": self.flags.head_epochs,
                "validation": validation,
                "precision": self.flags.precision,
            },
            columns=columns | {"paper_protocol": as_paper and whole_sample and not capped},
            **split,
        )

    def label_splits(self, seed: int) -> Iterator[dict[str, Any]]:
        """The split of each k, or of each number of shots, as arguments for `cell`."""
        train = self.chips[: self.n_train]
        everything = np.arange(len(self.chips))
        rule = self.flags.subset
        pool = self.flags.pool or ("all" if self.flags.shots else "subset")
        for k, shots in [(None, n) for n in self.flags.shots or ()] or [(k, None) for k in self.flags.k]:
            with blame(None, DataError):
                labelled = subsets.select(train, rule, seed, k and Fraction(k), shots)
            yield {
                "labelled": labelled,
                "pool": np.union1d(labelled, self.unlabelled)
                if pool == "subset"
                else everything[: self.n_train],
                "test": everything[self.n_train :],
                "columns": {"k": k and float(k), "shots": shots, "subset": rule, "pool": pool},
                "as_paper": k == 1 or (k is not None and (rule, pool) == ("azimuth", "subset")),
            }


def run_experiment(name: str, list_cells: Callable[[Setup], Iterable[Cell]], values: Any) -> int:
    """Check everything, run the cells, and show the results. Returns 1 if any cell failed."""
    methods, heads = _checked_names(values)
    train, test = load_data(source(values), views_of(methods.values()))
    chips = _with_feature_files(train + test, methods.values())
    cells = list(list_cells(Setup(values, chips, len(train), methods, heads)))
    workdir = Workdir(Path(values.workdir).expanduser())
    title = data_title(values.dataset, train.simulated)
    with blame(None, WorkdirError), workdir.locked():
        given = (values[name] for name in values if values[name].value is not None and name != "scheduler")
        used = "".join(f"{flag.serialize()}\n" for flag in given)  # an address is not for a shared report
        run = ExperimentRun(name, cells, workdir, used)
        print(f"{name} on {title}: {len(cells)} cells, {len(run.rows)} results stored", file=sys.stderr)
        run.execute(_workers(values, workdir, cells[0].chips), values.together)
        if run.rows:
            write_report(workdir, run.folder)
            workdir.publish(run.folder)
            print(f"\n{title}\n{as_text(headline(name, run.rows).cells)}\n")
            for alert in alerts(run.rows):
                print(alert)
            for label, file in (
                ("Results:", "results.csv"),
                ("Plot:", "accuracy.png"),
                ("Report:", "report.html"),
            ):
                print(f"{label:8} {workdir.path / file}")
            print(f"A copy that later runs leave alone: {run.folder}")
    for failure in run.failures:
        print(f"error: {failure} (traceback in {run.folder})", file=sys.stderr)
    return 1 if run.failures else 0


def _workers(values: Any, workdir: Workdir, chips: Chips) -> Workers:
    if values.scheduler:
        return ClusterWorkers(values.scheduler, workdir, chips, bool(values.data_parallel))
    return LocalWorkers(workdir, values.jobs, bool(values.data_parallel))


def views_of(methods: Iterable[Method]) -> list[View]:
    return [method.takes for method in methods if isinstance(method.takes, View)]


def _with_feature_files(chips: Chips, methods: Iterable[Method]) -> Chips:
    with blame("methods", DataError):
        read = {
            str(method.takes): method.read(chips.names)
            for method in methods
            if isinstance(method, FeatureFile)
        }
    return replace(chips, views={**chips.views, **read})


def _checked_names(values: Any) -> tuple[dict[str, Method], tuple[HeadName, ...]]:
    with blame("methods", ValueError):
        methods = {
            name: FeatureFile(name) if is_feature_file(name) else make_method(name, backbone=values.backbone)
            for name in values.methods
        }
    with blame("heads", ValueError):
        heads = resolve_heads(values.heads or ())
        for method in methods.values():
            for head in heads or resolve_heads([method.best_head]):
                method.check_head(head)
    with blame("tasks", ValueError):
        resolve_tasks(values.tasks or TASKS)
    if not values.workdir:
        raise UsageError("--workdir is empty")
    if values.scheduler == "":
        raise UsageError("--scheduler is empty")
    return methods, heads
