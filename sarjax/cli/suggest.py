"""`sarjax suggest`."""

import sys
from argparse import Namespace
from pathlib import Path

from data_builder import folders
from data_builder.files import check_replaceable, write_text
from data_builder.label_table import LabelTable
from data_builder.views import PAPER_VIEW
from sarjax.cli.chips import new_reading, pool_cache, read_training_set
from sarjax.labelling.groups import closest_views, worth_labelling
from sarjax.matching.config import MatchConfig
from sarjax.matching.links import links_of
from sarjax.pool import Pool
from sarjax.report import page

VIEWS = 4  # of each suggested chip's object, beside it


def run(arguments: Namespace) -> int:
    out = arguments.out
    root = arguments.chips.absolute()
    sheet = out.with_name(f"{out.stem}-sheet.html")
    check_replaceable(out, "a table", lambda: True)
    check_replaceable(sheet, "a contact sheet", lambda: page.is_ours(sheet))
    reading = new_reading(arguments)
    entries = folders.entries(root, reading, arguments.include)
    entries = folders.labelled_by_table(root, entries, _table(out), bool(arguments.include))
    entries = folders.to_train_on(root, entries)
    chips = read_training_set(entries, reading, PAPER_VIEW)
    print("Linking the chips", file=sys.stderr)
    pool = Pool(chips.pixels, pool_cache())
    config = MatchConfig()
    links = links_of(pool, config)
    entries = [entries[chips.rows[row]] for row in pool.order]
    labels = chips.labels[pool.order]
    pixels = pool.pixels
    waiting = [row for row, entry in enumerate(entries) if entry.line and labels[row] < 0]
    picks = worth_labelling(links, labels, arguments.count, config, waiting)

    def name(row: int) -> str:
        return entries[row].name

    sections = []
    for row in (*waiting, *picks):
        views = [row, *closest_views(links, row, VIEWS, config)]
        images = (page.chip_image(pixels[i], name(i), 256 if i == row else 128) for i in views)
        sections.append((name(row), " ".join(images)))
    about = f"Type each large chip's class into {out.name}. Beside it are the chips most like it."
    write_text(sheet, page.render("sarjax: chips to label", about, [], sections, contents=False))
    _table(out).append([name(row) for row in picks])  # read again: someone may have typed meanwhile
    print(f"Added {len(picks)} chips to {out}. Look at {sheet}, and fill in the label column.")
    return 0


def _table(path: Path) -> LabelTable:
    return LabelTable.read(path) if path.exists() and path.stat().st_size else LabelTable(path)
