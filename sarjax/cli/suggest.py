"""`sarjax suggest`."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np

from data_builder.files import check_replaceable, write_text
from data_builder.label_table import LabelTable
from data_builder.paths import chip_files
from sarjax.chains.grouping import evidence, worth_labelling
from sarjax.chains.links import linked_pool
from sarjax.cli.pool import links_cache, read_pool
from sarjax.report import page

VIEWS = 4  # of each suggested chip's object, beside it


def run(arguments: Namespace) -> int:
    out = arguments.out
    root = arguments.chips.absolute()
    sheet = out.with_name(f"{out.stem}-sheet.html")
    check_replaceable(out, "a table", lambda: True)
    check_replaceable(sheet, "a contact sheet", lambda: page.is_ours(sheet))
    paths = chip_files(arguments.chips)
    listed = _table(out).labels(root, paths)
    pool = read_pool(paths, listed, arguments)
    print("Linking the chips", file=sys.stderr)
    order, links = linked_pool(pool.pixels, links_cache())
    paths = [paths[pool.rows[i]] for i in order]
    pixels = pool.pixels[order]
    labels = pool.labels[order]
    waiting = [row for row, path in enumerate(paths) if path in listed and labels[row] < 0]
    picks = worth_labelling(links, labels, arguments.count, waiting)

    def name(row: int) -> str:
        return paths[row].relative_to(root).as_posix()

    strength = np.where(links.mirrored, -np.inf, evidence(links))
    sections = []
    for row in (*waiting, *picks):
        near = np.flatnonzero((links.first == row) | (links.second == row))
        near = near[np.argsort(-strength[near])[:VIEWS]]
        views = [row, *(links.first[near] + links.second[near] - row)]
        images = (page.chip_image(pixels[i], name(i), 256 if i == row else 128) for i in views)
        sections.append((name(row), " ".join(images)))
    about = f"Type each large chip's class into {out.name}. Beside it are the chips most like it."
    write_text(sheet, page.render("sarjax: chips to label", about, [], sections, contents=False))
    _table(out).append([name(row) for row in picks])  # read again: someone may have typed meanwhile
    print(f"Added {len(picks)} chips to {out}. Look at {sheet}, and fill in the label column.")
    return 0


def _table(path: Path) -> LabelTable:
    return LabelTable.read(path) if path.exists() and path.stat().st_size else LabelTable(path)
