"""`sarjax suggest`."""

import sys
from argparse import Namespace

from tqdm import tqdm

from data_builder import folders, table_edits
from data_builder.files import check_replaceable, write_text
from data_builder.label_table import LabelTable
from sarjax.cli.chips import new_auto, new_reading, pool_cache, read_training_set
from sarjax.labelling import guide_for
from sarjax.methods.base import Task
from sarjax.pool import Pool
from sarjax.report import page
from sarjax.training.loop import Monitor

ALIKE = 4  # chips that come with each suggestion


def run(arguments: Namespace) -> int:
    out = arguments.out
    root = arguments.chips.absolute()
    sheet = out.with_name(f"{out.stem}-sheet.html")
    check_replaceable(out, "a table", lambda: True)
    check_replaceable(sheet, "a contact sheet", lambda: page.is_ours(sheet))
    reading = new_reading(arguments)
    entries = folders.entries(root, reading, arguments.include)
    entries = folders.labelled_by_table(root, entries, LabelTable.read_or_new(out), bool(arguments.include))
    entries = folders.to_train_on(root, entries)
    method = new_auto(arguments)
    chips = read_training_set(entries, reading, method.takes)
    pool = Pool(chips.pixels, pool_cache())
    entries = [entries[chips.rows[row]] for row in pool.order]
    with tqdm(desc="Learning the pool", unit=" epochs", total=method.epochs, delay=1, mininterval=1) as bar:
        monitor = Monitor(lambda _: bar.update())
        task = Task.of(pool, chips.labels, arguments.seed, monitor, groups=chips.groups)
        waiting = [row for row, entry in enumerate(entries) if entry.line and task.labels[row] < 0]
        guide = guide_for(method, task)
    picks = guide.worth_labelling(task.labels, arguments.count, waiting)
    print(f"Found {guide.found}.", file=sys.stderr)

    def name(row: int) -> str:
        return entries[row].name

    sections = []
    for row in (*waiting, *picks):
        views = [row, *guide.alike(row, ALIKE)]
        pictures = reading.all([entries[i].path for i in views], lambda chip: page.displayed(chip.amplitude))
        images = (
            page.chip_image(x, name(i), 256 if i == row else 128)
            for i, x in zip(views, pictures, strict=True)
        )
        sections.append((name(row), " ".join(images)))
    about = f"Type each large chip's class into {out.name}. Beside it are the chips most like it."
    write_text(sheet, page.render("sarjax: chips to label", about, [], sections, contents=False))
    with table_edits.locked(out):  # read again: someone may have typed meanwhile
        added = [{"path": name(row)} for row in picks]
        write_text(out, table_edits.edited(LabelTable.read_or_new(out), {}, added).text)
    print(f"Added {len(picks)} chips to {out}. Look at {sheet}, and fill in the label column.")
    return 0
