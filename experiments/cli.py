"""Parsing absl flags and flag files, and turning a user's mistake into one message."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from absl import flags

from sarjax import runtime

CONFIGS = Path(__file__).parent / "configs"


class UsageError(ValueError):
    """The command cannot run as given."""


def main(
    about: str | None, values: flags.FlagValues, command: Callable[[Any], int], argv: Sequence[str]
) -> int:
    """Parse `argv` into `values` and run the command. Returns the exit status: 2 for a user's mistake."""
    if {"-h", "--help", "--helpfull"} & set(argv):
        shipped = ", ".join(sorted(path.name for path in CONFIGS.glob("*.flags")))
        print(f"{about}\n{values.get_help(include_special_flags=False)}")
        print(f"\n--flagfile=FILE reads flags from a file; later flags win. In {CONFIGS}: {shipped}")
        return 0
    runtime.configure()
    try:
        with blame(None, flags.Error):
            stray = values(["", *_expand(argv)])[1:]
        if stray:
            raise UsageError(f"{stray[0]!r} is not a flag; write --name=value, with no spaces in a list")
        return command(values)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes.", file=sys.stderr)
        return 130


@contextmanager
def blame(flag: str | None, *errors: type[Exception]) -> Iterator[None]:
    """Report these errors as a mistake in the named flag."""
    try:
        yield
    except errors as error:
        raise UsageError(f"--{flag}: {error}" if flag else str(error)) from error


def _expand(argv: Iterable[str], including: tuple[Path, ...] = ()) -> Iterator[str]:
    """Put each flag file's lines in its place. Unlike absl, this finds shipped files and takes a BOM."""
    arguments = iter(argv)
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = Path(value if equals else next(arguments, "")).expanduser()
        if not path.exists() and path.parent in (Path(), Path("experiments/configs")):
            path = CONFIGS / path.name if (CONFIGS / path.name).exists() else path
        if path.resolve() in including:
            raise UsageError(f"--flagfile={path} includes itself")
        with blame(f"flagfile={path}", OSError, UnicodeDecodeError):
            lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
        wanted = (line for line in lines if line and not line.startswith(("#", "//")))
        yield from _expand(wanted, (*including, path.resolve()))


class ListFlag(flags.Flag):
    """A comma-separated list whose items are parsed as they are read. Giving it clears its rival."""

    def __init__(self, name: str, default: str | None, item: Callable[[str], Any], help: str) -> None:
        self._item = item
        self.rival: Any = None
        super().__init__(flags.ListParser(), flags.ListSerializer(","), name, default, help)

    def _parse(self, argument: Any) -> Any:
        try:
            items = list(dict.fromkeys(map(self._item, super()._parse(argument) or ())))
        except (ValueError, ArithmeticError) as error:
            raise flags.IllegalFlagValueError(f"--{self.name}={argument}: {error}") from error
        if not items:
            raise flags.IllegalFlagValueError(f"--{self.name} is empty")
        return items

    def parse(self, argument: Any) -> None:
        super().parse(argument)
        if self.rival is not None:
            self.rival.value = None


def whole_number(low: int, high: int = 10**9) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise ValueError(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return parse
