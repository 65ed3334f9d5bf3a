"""`sarjax label`."""

import logging
import secrets
import sys
import threading
import webbrowser
from argparse import Namespace
from functools import partial

from waitress import create_server

from data_builder import folders
from data_builder.chips import DataError
from data_builder.files import check_replaceable
from data_builder.folders import Entry
from data_builder.reading import Reading
from sarjax.classifier.storage import check_destination
from sarjax.cli import fit, predict
from sarjax.cli.chips import new_auto, new_reading, pool_cache, read_training_set
from sarjax.cli.stream import Stream
from sarjax.labelling import guide_for
from sarjax.labelling.ledger import Ledger
from sarjax.labelling.sitting import Sitting
from sarjax.methods import Auto
from sarjax.methods.base import Task
from sarjax.page.app import Desk, Progress, make_app
from sarjax.page.pictures import Pictures
from sarjax.pool import Pool
from sarjax.training.loop import Monitor

HOST = "127.0.0.1"


def run(arguments: Namespace) -> int:
    table = arguments.labels
    arguments.out = arguments.out or table.with_suffix(".model")
    arguments.predictions = arguments.predictions or table.with_name(f"{table.stem}-predictions.csv")
    if len({path.resolve() for path in (table, arguments.out, arguments.predictions)}) < 3:
        raise DataError("--labels, --out and --predictions must be three different files")
    check_replaceable(table, "a table", lambda: True)
    check_destination(arguments.out)
    predict.check_destination(arguments.predictions)
    root = arguments.chips.absolute()
    reading = new_reading(arguments)
    method = new_auto(arguments)
    entries = folders.entries(root, reading, arguments.include)
    ledger = Ledger(table, root, entries, bool(arguments.include))
    entries = folders.to_train_on(root, entries)

    desk = Desk(partial(_finish, arguments, method.epochs), [str(arguments.out), str(arguments.predictions)])
    address = _serve(desk, arguments.port)
    print(address, flush=True)
    if not arguments.no_browser:  # in a thread, since a browser in the terminal would block
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    _prepare(desk, ledger, entries, reading, method, arguments.seed)
    print(f"Ready. Each label goes straight into {table}; Ctrl+C stops.", file=sys.stderr)
    try:
        threading.Event().wait()
    except KeyboardInterrupt:
        print(f"\nStopped. The labels are in {table}.", file=sys.stderr)
    return 0


def _serve(desk: Desk, port: int) -> str:
    """Start listening, and return the page's address."""
    token = secrets.token_urlsafe(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a gallery's pictures always queue
    try:
        server = create_server(make_app(desk, token), host=HOST, port=port, threads=8)
    except OSError as error:
        raise DataError(
            f"--port={port} cannot be used: {error.strerror}; leave it out for a free one"
        ) from error
    threading.Thread(target=server.run, daemon=True).start()
    return f"http://{HOST}:{server.effective_port}/{token}/"


def _prepare(
    desk: Desk, ledger: Ledger, entries: list[Entry], reading: Reading, method: Auto, seed: int
) -> None:
    """The work that needs no labels."""
    progress = desk.preparing
    progress.at(f"Reading {len(entries)} chips")
    chips = read_training_set(entries, reading, method.takes)
    progress.at("Looking for chains, and for what the chips share")
    pool = Pool(chips.pixels, pool_cache())
    chips = chips._replace(pixels=pool.pixels[:0])  # the pool has them
    monitor = Monitor(lambda history: progress.at("Learning the pool", len(history.epochs) / method.epochs))
    guide = guide_for(method, Task.of(pool, chips.labels, seed, monitor, groups=chips.groups))
    sitting = Sitting(ledger, entries, chips, pool, guide)
    desk.pictures = Pictures(chips.reading, [entry.path for entry in sitting.entries], pool.pixels)
    shared_gain = chips.reading.shared_gain
    desk.display = {"bands": chips.reading.bands, "shared_gain": shared_gain, "ground": not guide.objects}
    desk.sitting = sitting


def _finish(arguments: Namespace, epochs: int, progress: Progress) -> list[str]:
    """What `sarjax fit` does with the table, and then `sarjax predict` with its pool."""
    model, entries, lines = fit.fit_and_save(
        Namespace(**vars(arguments), method=Auto.name, head=None, unlabeled=[]),
        say=lambda _: progress.at("Fitting"),
        on_epoch=lambda history: progress.at("Training", len(history.epochs) / epochs),
    )
    progress.at("Classifying the pool")
    stream = Stream([arguments.chips / entry.name for entry in entries], (), model)
    lines += predict.write_predictions(model, stream, arguments.predictions)
    print(*lines, sep="\n", file=sys.stderr)
    return lines
