"""`sarjax fit`."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_builder.chips import DataError
from data_builder.label_table import LabelTable
from data_builder.paths import chip_files, class_folders, index_classes
from sarjax.cli.pool import links_cache, read_pool
from sarjax.fitting import choose, fit_model
from sarjax.model_file import check_destination, load_model, save_model
from sarjax.training.loop import Monitor


def run(arguments: Namespace) -> int:
    choice = choose(arguments.method, arguments.head, arguments.epochs)
    check_destination(arguments.out)
    if arguments.labels:
        paths = chip_files(arguments.chips)
        names = LabelTable.read(arguments.labels).labels(arguments.chips, paths)
    else:
        names = _class_folders(arguments.chips, arguments.unlabeled)
        paths = list(names)
    if (count := len(index_classes(list(filter(None, names.values())))[0])) < 2:
        raise DataError(
            f"{arguments.labels or arguments.chips} names {count} class(es), and fit needs two or more"
        )
    more = [path for folder in arguments.unlabeled for path in chip_files(folder)]
    pool = read_pool(list(dict.fromkeys(paths + more)), names, arguments)
    counts = np.bincount(pool.labels[pool.labels >= 0])
    print("Labels:", ", ".join(f"{name} {count}" for name, count in zip(pool.classes, counts, strict=True)))

    with tqdm(
        desc="Training", total=getattr(choice[0], "epochs", None), unit=" epochs", mininterval=1
    ) as bar:
        monitor = Monitor(lambda _: bar.update(), cache=links_cache())
        model = fit_model(pool, choice, arguments.seed, monitor)
    save_model(model, arguments.out)
    load_model(arguments.out).answer(pool.pixels[:1])  # proves the file, and compiles a first prediction
    print(f"Wrote {arguments.out}.")
    if (accuracy := model.fitted_classifier.expected_accuracy) is None:
        print("No accuracy could be estimated from these labels, so its probabilities are not calibrated.")
    else:
        print(f"The training chips suggest an accuracy near {accuracy:.0%}; sarjax evaluate measures it.")
    return 0


def _class_folders(root: Path, unlabelled: list[Path]) -> dict[Path, str]:
    """A folder of unlabelled chips that lies among the class folders is no class."""
    try:
        names = class_folders(root)
    except DataError as error:
        raise DataError(f"{error} (with no --labels, folders name the classes)") from error
    inside = {folder.resolve() for folder in unlabelled}
    pooled = {name for name in set(names.values()) if (root / name).resolve() in inside}
    return {path: "" if name in pooled else name for path, name in names.items()}
