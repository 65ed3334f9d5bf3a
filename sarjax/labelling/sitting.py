"""One sitting at a pool: what to show of it, and what its owner can do. Chips go by the pool's rows."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from data_builder import copies
from data_builder.chips import DataError
from data_builder.folders import Entry
from data_builder.paths import loosely
from data_builder.training_set import TrainingSet
from sarjax.labelling import adviser
from sarjax.labelling.adviser import Labels, Latest
from sarjax.labelling.guide import Guide
from sarjax.labelling.ledger import Ledger, Mark
from sarjax.pool import Pool

PATIENCE = 0.7  # seconds to wait for the guesses, before going on with earlier ones
ALIKE = 6  # chips that are shown beside one,
EXPLAINING = 4  # labelled chips that explain its answer,
EXAMPLES = 3  # and examples of each class
GUESSES = 3
PAGE = 60  # chips of a gallery
Json = dict[str, Any]


class Sitting:
    """Any thread may call it."""

    def __init__(
        self, ledger: Ledger, entries: Sequence[Entry], chips: TrainingSet, pool: Pool, guide: Guide
    ) -> None:
        self.guide = guide
        self.entries = [entries[chips.rows[row]] for row in pool.order]
        self._ledger = ledger
        self._shapes = [chips.summaries[row].shape for row in pool.order]
        self._copy_groups = chips.groups[pool.order]
        rows = np.argsort(pool.order)[chips.originals]
        self._row_of = {entry.path: int(row) for entry, row in zip(entries, rows, strict=True)}
        self._files: dict[int, list[Path]] = defaultdict(list)  # a chip's exact copies share its row
        for path, row in self._row_of.items():
            self._files[row].append(path)
        self._skipped: tuple[int, ...] = ()
        self._lock = threading.RLock()
        self._labels = self._read_labels()
        self._opinion = Latest(partial(adviser.opinion, guide), self._labels)
        self._check = Latest(partial(adviser.check, guide), self._labels)

    # What its owner can do. Each change is on disk when it returns.

    def mark(self, seen: Mapping[int, str], label: str = "", junk: bool = False) -> None:
        """Give chips a label, or none, or mark them as junk. `seen` has the labels that were shown."""

        def marks() -> dict[Path, Mark]:
            self._follow()
            name = self._ledger.class_named(label) if label else ""
            for row, shown in seen.items():
                if (now := self._label_of(row)) not in ("", shown, name):
                    raise DataError(
                        f"{self.entries[row].name} was labelled {now} meanwhile; nothing was changed"
                    )
            files = [path for row in seen for path in self._marked_files(row, junk)]
            return {path: Mark(self._ledger.mark_of(path).label if junk else name, junk) for path in files}

        with self._lock:
            self._ledger.change(marks)
            self._follow()

    def rename(self, old: str, new: str) -> None:
        """A class that takes another's name joins it."""

        def marks() -> dict[Path, Mark]:
            name = self._ledger.class_named(new)
            name = " ".join(new.split()) if loosely(name) == loosely(old) else name
            rows = self._ledger.rows.items()
            return {path: Mark(name, row.junk) for path, row in rows if loosely(row.label) == loosely(old)}

        with self._lock:
            self._ledger.change(marks)
            self._follow()

    def skip(self, row: int) -> None:
        with self._lock:
            self._skipped = (*self._skipped, row)
            self._follow()

    def undo(self) -> list[int]:
        """Returns the chips that it touched."""
        with self._lock:
            paths = self._ledger.undo()
            self._follow()
        return [self._row_of[path] for path in paths if path in self._row_of]

    # What to show.

    def overview(self, patience: float | None = 0) -> Json:
        """With the next chip to label. It waits so long for guesses that follow the latest labels."""
        problem = ""
        with self._lock:
            try:
                self._ledger.refresh()
            except DataError as error:
                problem = f"{error}. Labelling waits until that is mended."
            self._follow()
            labels = self._labels
        self._opinion.wait(patience)
        if self._opinion.is_fresh and self._check.done[0] is not labels:
            self._check.ask(labels)
        guessed, _, unknown = self._guesses(labels)
        guesses = self._opinion.done[1].guesses
        estimate = self._check.done[1].estimate
        classes = []
        for number, name in enumerate(labels.classes):
            own = np.flatnonzero(labels.numbers == number)
            unlabelled = int(((guessed == number) & (labels.numbers < 0) & ~unknown).sum())
            classes.append(
                {"name": name, "labels": len(own), "guessed": unlabelled, "examples": own[:EXAMPLES].tolist()}
            )
        return {
            "version": [labels.version, self._opinion.done[0].version, self._check.done[0].version],
            "fresh": self._opinion.is_fresh and self._check.done[0] is labels,
            "found": self.guide.found,
            "table": str(self._ledger.file),
            "chips": len(self.entries),
            "classes": classes,
            "reached": float(guesses.reached[~labels.junk].mean())
            if guesses and not labels.junk.all()
            else 0,
            "estimate": estimate and estimate._asdict(),
            "unknown": int(unknown.sum()),
            "doubted": len(self._doubted(labels)),
            "junk": int(labels.junk.sum()),
            "next": self._next(labels),
            "can_undo": self._ledger.can_undo,
            "notice": problem or self._ledger.notice,
        }

    def about(self, row: int) -> Json:
        """One chip, the chips most like it, and the labelled ones that explain its answer."""
        labels = self._labels
        shown = self._tiles([row], labels)[0]
        guessed_by, (_, guesses) = self._opinion.done
        ranked = []
        if guesses and len(guessed_by.classes) > 1:
            best = np.argsort(-guesses.probabilities[row], kind="stable")[:GUESSES]
            ranked = [
                {"name": guessed_by.classes[i], "probability": float(guesses.probabilities[row, i])}
                for i in best
            ]
        guessed = self._guesses(labels)[0][row]
        explaining = self.guide.alike(
            row, EXPLAINING, np.flatnonzero((labels.numbers == guessed) & (guessed >= 0))
        )
        return shown | {
            "shape": self._shapes[row],
            "guesses": ranked,
            "alike": self._tiles(self.guide.alike(row, ALIKE), labels),
            "explaining": self._tiles(explaining, labels),
        }

    def gallery(self, kind: str, name: str = "", page: int = 0) -> Json:
        """A page of the chips `guessed` or `labelled` as a class, or `unknown`, `doubted` or `junk`."""
        labels = self._labels
        guessed, sureness, unknown = self._guesses(labels)
        number = labels.classes.index(name) if name in labels.classes else len(labels.classes)
        members = {
            "guessed": (guessed == number) & (labels.numbers < 0) & ~unknown,
            "labelled": labels.numbers == number,
            "unknown": unknown,
            "doubted": np.isin(np.arange(len(guessed)), list(self._doubted(labels))),
            "junk": labels.junk,
        }
        if kind not in members:
            raise DataError(f"there is no gallery {kind!r}")
        rows = np.flatnonzero(members[kind])
        rows = rows[np.argsort(sureness[rows], kind="stable")]
        pages = max(1, -(-len(rows) // PAGE))
        page = min(max(page, 0), pages - 1)
        tiles = self._tiles(rows[page * PAGE : (page + 1) * PAGE], labels)
        return {"total": len(rows), "page": page, "pages": pages, "chips": tiles}

    def _tiles(self, rows: Any, labels: Labels) -> list[Json]:
        guessed, sureness, unknown = self._guesses(labels)
        doubted = self._doubted(labels)
        names = [*labels.classes, ""]
        return [
            {
                "row": row,
                "name": self.entries[row].name,
                "label": names[labels.numbers[row]],
                "junk": bool(labels.junk[row]),
                "guess": names[guessed[row]],
                "probability": float(sureness[row]),
                "unknown": bool(unknown[row]),
                "likelier": doubted.get(row, ""),
            }
            for row in map(int, rows)
        ]

    def _guesses(self, labels: Labels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each chip's class among these labels', or −1; its probability; and whether it is unknown."""
        guessed_by, (_, guesses) = self._opinion.done
        count = len(self.entries)
        if not guesses:
            return np.full(count, -1), np.zeros(count), np.zeros(count, bool)
        now = np.array([labels.classes.index(c) if c in labels.classes else -1 for c in guessed_by.classes])
        guessed = np.where(labels.junk, -1, now[guesses.probabilities.argmax(1)])
        return guessed, guesses.probabilities.max(1), guesses.unknown & (labels.numbers < 0) & ~labels.junk

    def _doubted(self, labels: Labels) -> dict[int, str]:
        """The labels in doubt that still stand, each with its likelier class."""
        checked, (_, doubted) = self._check.done
        names = [*labels.classes, ""]
        standing = (
            row for row in doubted if names[labels.numbers[row]] == checked.classes[checked.numbers[row]]
        )
        return {row: checked.classes[doubted[row]] for row in standing}

    def _next(self, labels: Labels) -> int | None:
        """The best pick that is still open; failing that, any chip that is, and a skipped one last."""
        is_open = (labels.numbers < 0) & ~labels.junk
        unseen = is_open.copy()
        unseen[list(labels.skipped)] = False
        picks = [row for row in self._opinion.done[1].picks if unseen[row]] or np.flatnonzero(unseen)[
            :1
        ].tolist()
        latest_skips = list(dict.fromkeys(reversed(labels.skipped)))
        return next(iter(picks or [row for row in reversed(latest_skips) if is_open[row]]), None)

    # From the table to the pool's rows.

    def _label_of(self, row: int) -> str:
        number = self._labels.numbers[row]
        return self._labels.classes[number] if number >= 0 else ""

    def _marked_files(self, row: int, junk: bool) -> list[Path]:
        """Of a chip's exact copies, those that the table has, or else the first; and all, to be junk."""
        files = self._files[row]
        return files if junk else [path for path in files if path in self._ledger.rows] or files[:1]

    def _follow(self) -> None:
        if self._labels.version != self._ledger.version + len(self._skipped):
            self._labels = self._read_labels()
            self._opinion.ask(self._labels)

    def _read_labels(self) -> Labels:
        count = len(self.entries)
        said: dict[int, set[str]] = defaultdict(set)
        junk = np.zeros(count, bool)
        scenes = [""] * count
        for path, typed in self._ledger.rows.items():
            if (row := self._row_of.get(path)) is not None:
                said[row] |= {loosely(typed.label)} - {""}
                junk[row] |= typed.junk
                scenes[row] = scenes[row] or typed.group
        agreed = {row: names.pop() for row, names in said.items() if len(names) == 1 and not junk[row]}
        used = set(agreed.values())
        classes = [name for name in self._ledger.classes if loosely(name) in used]
        index = {loosely(name): number for number, name in enumerate(classes)}
        numbers = np.full(count, -1)
        numbers[list(agreed)] = [index[name] for name in agreed.values()]
        groups = self._copy_groups
        if any(scenes):
            groups = copies.joined(count, np.zeros(0, int), groups.tolist(), scenes)
        return Labels(
            self._ledger.version + len(self._skipped), classes, numbers, junk, groups, self._skipped
        )
