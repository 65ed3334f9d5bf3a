"""From a name as someone typed it to the chips of a folder."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from data_builder.paths import loosely, stack_and_index


class Finder:
    """Finds the chips that a typed name may mean."""

    def __init__(self, root: Path, chips: Sequence[Path], table_folder: Path) -> None:
        self.root = root
        self._folders = [root, Path(), table_folder]  # that a relative path may start from, best first
        self._exact: dict[str, list[Path]] = defaultdict(list)
        self._loose: dict[str, list[Path]] = defaultdict(list)
        self._bare: dict[str, list[Path]] = defaultdict(list)
        self._found: dict[str, list[Path]] = {}
        top = root.absolute()
        tops = {_tidy(top), _tidy(root.resolve())}
        for chip in chips:
            file, _ = stack_and_index(chip)
            for name in {
                f"{each}/{path.relative_to(top).as_posix()}" for each in tops for path in (chip, file)
            }:
                self._exact[name].append(chip)
                self._loose[loosely(name)].append(chip)
            for name in {chip.name, file.name, file.stem}:
                self._bare[loosely(name)].append(chip)

    def _places(self, name: str) -> list[str]:
        return [_tidy(folder / PurePosixPath(name.replace("\\", "/"))) for folder in self._folders]

    def find(self, name: str) -> list[Path]:
        if name not in self._found:
            self._found[name] = self._look_for(name)
        return self._found[name]

    def _look_for(self, name: str) -> list[Path]:
        for place in self._places(name):
            if found := self._exact.get(place) or self._loose.get(loosely(place)):
                return list(dict.fromkeys(found))
        return self._bare.get(loosely(name), [])

    def exists(self, name: str) -> bool:
        """Whether it names a file, though not one of the chips. A bare name could be of any folder."""
        files = (stack_and_index(Path(place))[0] for place in self._places(name))
        return "/" not in loosely(name) or any(file.is_file() for file in files)

    @staticmethod
    def is_one_stack(chips: Sequence[Path]) -> bool:
        return len({stack_and_index(chip)[0] for chip in chips}) == 1


def _tidy(path: Path) -> str:
    """Absolute, with no `..` in it."""
    return Path(os.path.normpath(path.absolute())).as_posix().rstrip("/")
