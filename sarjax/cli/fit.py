"""`sarjax fit`."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_builder import folders
from data_builder.chips import DataError
from data_builder.folders import Entry
from data_builder.reading import Reading
from sarjax import plugins
from sarjax.classifier import advice
from sarjax.classifier.fitting import choose, fit_model
from sarjax.classifier.model import Model
from sarjax.classifier.storage import check_destination, load_model, save_model
from sarjax.cli.chips import new_reading, pool_cache, read_training_set
from sarjax.state import UnsavableError
from sarjax.training.loop import History, Monitor


def run(arguments: Namespace) -> int:
    print(*fit_and_save(arguments, print)[2], sep="\n")
    return 0


def fit_and_save(
    arguments: Namespace, say: Callable[[str], object], on_epoch: Callable[[History], object] = lambda _: None
) -> tuple[Model, list[Entry], list[str]]:
    """The model, the chips of its pool, and the lines that tell of it."""
    for role in ("method", "head"):
        if plugins.is_named(name := getattr(arguments, role)):
            raise UnsavableError(f"--{role}: {plugins.why_unsavable(role, name)}")
    method, head = choose(
        arguments.method, arguments.head, arguments.epochs, arguments.backbone, arguments.precision
    )
    check_destination(arguments.out)
    reading = new_reading(arguments)
    entries = _entries(arguments, reading)
    chips = read_training_set(entries, reading, method.takes)
    counts = np.bincount(chips.labels[chips.labels >= 0])
    say("Labels: " + ", ".join(f"{name} {count}" for name, count in zip(chips.classes, counts, strict=True)))

    with tqdm(desc="Training", total=getattr(method, "epochs", None), unit=" epochs", mininterval=1) as bar:
        monitor = Monitor(lambda history: (bar.update(), on_epoch(history)))
        model, findings = fit_model(chips, method, head, arguments.seed, pool_cache(), monitor)
    save_model(model, arguments.out)
    # This proves the file, and compiles a first prediction.
    load_model(arguments.out).answer(model.pixels([entries[chips.rows[0]].path]))
    names = [_located(entries[row], arguments.labels) for row in chips.rows]
    lines = [f"{method.name} {model.encoder.note}."] if model.encoder.note else []
    lines += [*advice.reach(findings, chips.classes), *advice.worries(findings, chips, names)]
    estimate = advice.about_estimate(model.classifier.estimate, len(chips.classes))
    return model, entries, [*lines, f"Wrote {arguments.out}. {estimate}"]


def _located(chip: Entry, table: Path | None) -> str:
    return f"{table}, line {chip.line}: {chip.name}" if chip.line and chip.label else chip.name


def _entries(arguments: Namespace, reading: Reading) -> list[Entry]:
    """The chips of the folder, and then those of each `--unlabeled` one."""
    try:
        chips = folders.labelled(arguments.chips, reading, arguments.include, arguments.labels)
    except folders.NoClassError as error:
        raise DataError(f"{error} (with no --labels, folders name the classes)") from error
    chips = folders.to_train_on(arguments.chips, chips)
    for folder in arguments.unlabeled:
        if not arguments.labels and arguments.chips.resolve() in folder.resolve().parents:
            # A folder of unlabelled chips that lies among the class folders is no class.
            inside = folder.resolve().relative_to(arguments.chips.resolve()).as_posix()
            chips = [chip for chip in chips if not chip.name.startswith(f"{inside}/")]
        listed = {chip.path for chip in chips}
        more = folders.to_train_on(folder, folders.entries(folder, reading, arguments.include))
        chips += [chip for chip in more if chip.path not in listed]
    if (count := len(folders.index_classes([chip.label for chip in chips])[0])) < 2:
        raise DataError(
            f"{arguments.labels or arguments.chips} names {count} class(es), and fit needs two or more"
        )
    return chips
