"""Any number of files through a model, a chunk at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_builder.chips import DataError
from data_builder.paths import chip_files, stack_and_index
from data_builder.reading import Chip
from data_builder.survey import check_doubts
from sarjax.classifier.model import CHUNK, EncoderModel


class Stream:
    """The chips that some files and folders hold. Those that cannot be read are named and counted."""

    def __init__(self, paths: Sequence[Path], include: Sequence[str], model: EncoderModel) -> None:
        self._model = model
        self._files: list[str] = []  # as text, which takes a third of the memory
        self._failures = 0
        self._negatives = 0
        for path in paths:
            try:
                self._files += map(str, chip_files(path, include, as_given=True) if path.is_dir() else [path])
            except DataError as error:
                self._fail(error)

    def _fail(self, error: DataError) -> None:
        self._failures += 1
        tqdm.write(f"error: {error}", file=sys.stderr)

    def _frame(self, chip: Chip) -> tuple[np.ndarray, str]:
        self._negatives += chip.negatives
        return self._model.frame(chip), chip.doubt

    def through[T](self, use: Callable[[np.ndarray], T]) -> Iterator[tuple[list[str], T]]:
        """Each chunk's readable chips, and `use` of their pixels. The next chunk is read meanwhile."""
        chips = self._model.reading.stream(map(Path, self._files), self._frame)
        done = 0
        with (
            ThreadPoolExecutor(1) as reader,
            tqdm(total=len(self._files), unit=" chips", mininterval=1) as bar,
        ):
            ahead = reader.submit(list, islice(chips, CHUNK))
            while read := ahead.result():
                ahead = reader.submit(list, islice(chips, CHUNK))
                good = []
                for name, chip in read:
                    if isinstance(chip, DataError):
                        self._fail(chip)
                    else:
                        good.append((str(name), *chip))
                if good:
                    names, pixels, doubts = zip(*good, strict=True)
                    check_doubts(doubts, self._model.reading)
                    yield list(names), use(np.stack(pixels))
                done += len(good)
                further = [name for name, _ in read if stack_and_index(name)[1]]  # than each stack's first
                bar.total += len(further)
                bar.update(len(read))
        if not done:
            raise DataError("no chip could be read")

    def status(self) -> int:
        if self._negatives:
            print(f"Read {self._negatives} slightly negative pixel(s) as 0.", file=sys.stderr)
        if self._failures:
            print(
                f"{self._failures} file(s) or folder(s) could not be read, and have no row.", file=sys.stderr
            )
        return int(self._failures > 0)
