"""Any number of files through a model, a chunk at a time."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from data_builder.chips import DataError
from data_builder.paths import chip_files
from data_builder.reading import Reading

CHUNK = 1024
T = TypeVar("T")


class Stream:
    """The chips that some files and folders hold. Those that cannot be read are named and counted."""

    def __init__(self, paths: Sequence[Path], reading: Reading) -> None:
        self.reading = reading
        self.failures = 0
        self.names: list[str] = []
        for path in paths:
            try:
                below = len(os.path.join(path.absolute(), ""))  # noqa: PTH118 (a Path for each file is slow)
                found = (
                    [f"{path}/{str(chip)[below:]}" for chip in chip_files(path)]
                    if path.is_dir()
                    else [str(path)]
                )
                self.names += found
            except DataError as error:
                self._fail(error)

    def _fail(self, error: DataError) -> None:
        self.failures += 1
        tqdm.write(f"error: {error}", file=sys.stderr)

    def _read(self, names: Sequence[str]) -> list[np.ndarray | DataError]:
        return list(self.reading.each(list(map(Path, names)), self.reading.frame))

    def through(self, use: Callable[[np.ndarray], T]) -> Iterator[tuple[list[str], T]]:
        """Each chunk's readable files, and `use` of their pixels. The next chunk is read meanwhile."""
        chunks = [self.names[start : start + CHUNK] for start in range(0, len(self.names), CHUNK)]
        done = 0
        with (
            ThreadPoolExecutor(1) as reader,
            tqdm(total=len(self.names), unit=" chips", mininterval=1) as bar,
        ):
            ahead = reader.submit(self._read, self.names[:CHUNK])
            for names, following in zip(chunks, [*chunks[1:], []], strict=False):
                read = ahead.result()
                ahead = reader.submit(self._read, following)
                good = []
                for name, chip in zip(names, read, strict=True):
                    if isinstance(chip, DataError):
                        self._fail(chip)
                    else:
                        good.append((name, chip))
                if good:
                    yield [name for name, _ in good], use(np.stack([chip for _, chip in good]))
                done += len(good)
                bar.update(len(names))
        if not done:
            raise DataError("no chip could be read")

    def status(self) -> int:
        if self.failures:
            print(
                f"{self.failures} file(s) or folder(s) could not be read, and have no row.", file=sys.stderr
            )
        return int(self.failures > 0)
