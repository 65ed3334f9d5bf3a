"""Orbax checkpoints of a `State`. They name no device, so they restore on any."""

import json
import shutil
import threading
from pathlib import Path

from sarjax.state import State

FORMAT_VERSION = 4
_ORBAX = threading.Lock()  # it numbers its operations for the whole process


class CheckpointError(ValueError):
    """A folder or file is not one that this release can read."""


def save(directory: Path, state: State) -> None:
    """Write a new folder, which appears whole or not at all."""
    import orbax.checkpoint as ocp  # slow to import

    if directory.exists():
        raise FileExistsError(f"{directory} exists, and a checkpoint never overwrites")
    partial = directory.with_name(f".{directory.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    config = {"format_version": FORMAT_VERSION} | state.settings
    (partial / "config.json").write_text(json.dumps(config, indent=1))
    if state.arrays:
        with _ORBAX:
            ocp.PyTreeCheckpointer().save(partial.absolute() / "arrays", state.arrays)
    partial.rename(directory)


def restore(directory: Path) -> State:
    import orbax.checkpoint as ocp

    try:
        config = json.loads((directory / "config.json").read_bytes())
        version = config.pop("format_version")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CheckpointError(f"{directory} is not a checkpoint: no readable config.json") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise CheckpointError(f"{directory} has checkpoint format {version}; upgrade sarjax to read it")
    source = directory.absolute() / "arrays"
    try:
        with _ORBAX:
            return State(config, ocp.PyTreeCheckpointer().restore(source) if source.exists() else {})
    except Exception as error:  # Orbax and TensorStore raise plain Exception too
        raise CheckpointError(f"{directory} is damaged: {str(error).splitlines()[0][:200]}") from error
