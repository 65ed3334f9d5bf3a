"""The folder that holds an experiment's encoders and results. docs/experiments.md describes it."""

import glob
import json
import platform
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

import sarjax
from data_builder import Chips
from data_builder.files import replacing, write_csv, write_json
from sarjax.methods import Encoding

FORMAT_VERSION = 1
# Each run keeps these in its own folder, and the latest run's are copied to the top.
PUBLISHED = ("results.csv", "run.json", "flags.txt", "accuracy.png", "report.html", "figures", "tables")
_MARKER = "workdir.json"
_LIBRARIES = {
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "numpy",
    "scikit-learn",
    "xgboost",
    "pillow",
}


class WorkdirError(ValueError):
    """A workdir cannot be used."""


@dataclass(frozen=True)
class Workdir:
    """Everything stored is named by a hash of its settings, so nothing stale is reused or overwritten."""

    path: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder if need be, and keep other runs out. The lock ends with the process."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise WorkdirError(f"--workdir={self.path} is in use by another run") from error
        except OSError as error:
            raise WorkdirError(f"--workdir={self.path} cannot be written: {error.strerror}") from error
        try:
            self._claim()
            yield
        finally:
            lock.release()

    def _claim(self) -> None:
        if (self.path / _MARKER).exists():
            if (version := self.read_json(_MARKER)["format_version"]) != FORMAT_VERSION:
                raise WorkdirError(f"--workdir={self.path} has format {version}; upgrade sarjax to use it")
        elif foreign := [name for name in PUBLISHED if (self.path / name).exists()]:
            raise WorkdirError(f"--workdir={self.path} holds a {foreign[0]} that is not ours; choose another")
        else:
            write_json(self.path / _MARKER, {"format_version": FORMAT_VERSION})

    def read_json(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except (OSError, ValueError) as error:
            raise WorkdirError(f"{self.path / name} cannot be read: {error}") from error

    def encoder(self, key: str) -> Path:
        return self.path / "encoders" / key

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    def snapshots(self, key: str) -> Path:
        return self.path / "unfinished" / key

    def job_lock(self, key: str) -> FileLock:
        return FileLock(self.cache / "locks" / key)

    @property
    def scratch(self) -> Path:
        """What one run's jobs pass to each other."""
        return self.path / "unfinished" / "scratch"

    def clear_scratch(self, name: str = "") -> None:
        shutil.rmtree(self.scratch / name, ignore_errors=True)

    def save_encoding(self, name: str, encoding: Encoding, columns: dict[str, Any]) -> None:
        for part, array in vars(encoding).items():
            if array is not None:
                with replacing(self.scratch / name / f"{part}.npy", "wb") as file:
                    np.save(file, array)
        write_json(self.scratch / name / "columns.json", columns)

    def encoding(self, name: str) -> tuple[Encoding, dict[str, Any]]:
        """An encoding, read as it is used, and the columns that describe its encoder."""
        folder = self.scratch / name
        parts = {path.stem: np.load(path, "r") for path in folder.glob("*.npy")}
        return Encoding(**parts), json.loads((folder / "columns.json").read_bytes())

    def result(self, key: str) -> dict[str, Any] | None:
        """A finished result, or None."""
        name = f"results/{key}.json"
        return self.read_json(name) if (self.path / name).exists() else None

    def save_predictions(
        self, key: str, chips: Chips, predicted: np.ndarray, probabilities: np.ndarray
    ) -> str:
        """Write each test chip's prediction, and return the file's name within the workdir."""
        name = f"predictions/{key}.csv"
        classes = np.array(chips.classes)
        header = ["name", "label", "predicted", *(f"p_{label}" for label in classes)]
        columns = [chips.names, classes[chips.labels], classes[predicted], *probabilities.T]
        write_csv(self.path / name, header, zip(*columns, strict=True))
        return name

    def save_arrays(self, name: str, compute: Callable[[], dict[str, Any]]) -> str:
        """Store arrays for the report, unless an earlier result has. Returns the name."""
        if not (self.path / name).exists():
            with replacing(self.path / name, "wb") as file:
                np.savez_compressed(file, **compute())
        return name

    def save_result(self, key: str, result: dict[str, Any]) -> None:
        write_json(self.path / "results" / f"{key}.json", result)

    def publish(self, run: Path) -> None:
        """Make the top of the workdir show this run, and nothing of an earlier one."""
        for name in PUBLISHED:
            source = run / name
            target = self.path / name
            if source.is_file():
                with replacing(target, "wb") as file:
                    file.write(source.read_bytes())
            elif target.is_dir() or source.is_dir():
                for path in target.glob("*"):  # copies of an earlier run's files go; a user's own files stay
                    if any(self.path.glob(f"runs/*/{name}/{glob.escape(path.name)}")):
                        path.unlink()
                if source.is_dir():
                    shutil.copytree(source, target, dirs_exist_ok=True)
            else:
                target.unlink(missing_ok=True)


@cache
def versions() -> dict[str, str]:
    """The software and the device that results come from."""
    import jax

    ours = {"sarjax": sarjax.__version__, "python": platform.python_version()}
    found = {name: next(iter(metadata.distributions(name=name)), None) for name in sorted(_LIBRARIES)}
    libraries = {name: package.version for name, package in found.items() if package}
    return ours | libraries | {"device": jax.devices()[0].device_kind}
