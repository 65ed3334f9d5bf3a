"""What a user's folders and table say of each chip: its class, its split and its group."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from data_builder.chips import DataError
from data_builder.label_table import LabelTable
from data_builder.paths import chip_files, is_visible, log, loosely, stack_and_index
from data_builder.reading import Reading
from data_builder.spelling import check_spellings, is_placeholder, is_vague

_SPLIT = re.compile(
    r"(?:(?P<train>train(?:ing)?(?:[ _-]?val)?)|(?P<val>val(?:id(?:ation|ate)?)?|dev)"
    r"|(?P<test>test(?:s|ing)?|eval(?:uation)?|hold[ _-]?out))"
    r"(?:[ _-]?(?:set|data(?:set)?|split|images?|imgs?|chips|files))?(?:[ _-]?\d+)?"
)


class NoClassError(DataError):
    """A chip lies in no class folder."""


class Entry(NamedTuple):
    """One chip of a folder."""

    path: Path
    name: str  # its path within the folder
    split: str  # "train", "val" or "test" if a folder above it says so, and otherwise ""
    label: str = ""
    group: str = ""
    line: int = 0  # of the table, if it has a row there


def split_named(folder: str) -> str:
    """The split that a folder's name spells, or ""."""
    match = _SPLIT.fullmatch(loosely(folder))
    return (match and match.lastgroup) or ""


def entries(root: Path, reading: Reading, include: Sequence[str] = ()) -> list[Entry]:
    """Every chip below a folder, with no label."""
    top = root.absolute()
    chips = reading.chips_in(chip_files(root, include))
    stacks = [path for path in chips if stack_and_index(path)[1] == 0]
    if stacks:
        log.warning(
            "%d file(s) are stacks of chips, named like %s; if they are bands, give --axes=CHW or --axes=HWC",
            len(stacks),
            stacks[0].name,
        )
    found = []
    for path in chips:
        relative = path.relative_to(top)
        splits = set(map(split_named, relative.parts[:-1]))
        split = next((name for name in ("test", "val", "train") if name in splits), "")
        found.append(Entry(path, relative.as_posix(), split))
    return found


def labelled_by_table(
    root: Path, chips: Sequence[Entry], table: LabelTable, partial: bool = False
) -> list[Entry]:
    """With what the table says of each, less its junk. A `partial` listing lets it name other files too."""
    rows = table.match(root, [chip.path for chip in chips], partial)
    kept = []
    for chip in chips:
        if not (row := rows.get(chip.path)):
            kept.append(chip)
        elif not row.junk:
            kept.append(chip._replace(label=row.label, group=row.group, line=row.line))
    if not kept:
        raise DataError(f"{table.file} marks every chip as junk")
    if len(kept) < len(chips):
        log.warning("Left out %d chip(s) that %s marks as junk", len(chips) - len(kept), table.file)
    return kept


def labelled_by_folder(root: Path, chips: Sequence[Entry], partial: bool = False) -> list[Entry]:
    """Each chip's class is the highest folder above it that is not a split."""
    folders = [[part for part in chip.name.split("/")[:-1] if not split_named(part)] for chip in chips]
    # `--include` may have chosen one folder of several, each of which holds all the classes.
    while partial and len({tuple(parts[:1]) for parts in folders}) == 1 and min(map(len, folders)) > 1:
        folders = [parts[1:] for parts in folders]
    for chip, parts in zip(chips, folders, strict=True):
        if not parts:
            hint = f", and a name like {chip.split} is a split and never a class" if chip.split else ""
            raise NoClassError(
                f"{chip.path} is in no class folder; {root} should hold one for each class{hint}"
            )
    if not partial:
        _check_none_empty(root, chips)
    named = [chip._replace(label=parts[0]) for chip, parts in zip(chips, folders, strict=True)]
    first = {loosely(chip.label): chip for chip in reversed(named)}
    check_spellings({chip.label: str(chip.path.parent) for chip in first.values()})
    for chip in first.values():
        if is_placeholder(chip.label) or is_vague(chip.label):
            log.warning(
                "The folder %s is taken for a class; for chips with no label, use --unlabeled", chip.label
            )
    return named


def _check_none_empty(root: Path, chips: Sequence[Entry]) -> None:
    used = {chip.name.split("/")[0] for chip in chips}
    if any(map(split_named, used)):  # whatever else lies beside splits is no class
        return
    for folder in sorted(root.iterdir()):
        if (
            folder.is_dir()
            and is_visible(folder.name)
            and folder.name not in used
            and not split_named(folder.name)
        ):
            chip_files(folder)  # which says what it holds instead


def labelled(
    root: Path, reading: Reading, include: Sequence[str] = (), table: Path | None = None
) -> list[Entry]:
    """Every chip below a folder, labelled by a table if there is one, and otherwise by class folders."""
    if table:
        read = LabelTable.read(table)
        return labelled_by_table(root, entries(root, reading, include), read, bool(include))
    return labelled_by_folder(root, entries(root, reading, include), bool(include))


def to_train_on(root: Path, chips: Sequence[Entry]) -> list[Entry]:
    """All but those in a test folder, which are counted aloud."""
    kept = [chip for chip in chips if chip.split != "test"]
    if not kept:
        raise DataError(f"all the chips in {root} are in test folders; to train on one, give that folder")
    if left := [chip for chip in chips if chip.split == "test"]:
        log.warning("Left out %d chip(s) in test folders, such as %s", len(left), left[0].path)
    return kept


def held_out_split(chips: Sequence[Entry]) -> str:
    """The split to test on: "test" if there is one, or else "val", or else ""."""
    splits = {chip.split for chip in chips}
    return next((name for name in ("test", "val") if name in splits), "")


def index_classes(names: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """The sorted classes, each in its first spelling, and each name's index among them; −1 for no name."""
    spelling = {loosely(name): unicodedata.normalize("NFC", name) for name in reversed(names) if name}
    classes = tuple(sorted(spelling.values()))
    index = {loosely(name): i for i, name in enumerate(classes)}
    return classes, [index.get(loosely(name), -1) for name in names]
