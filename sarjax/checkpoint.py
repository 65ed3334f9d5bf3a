"""Orbax checkpoints of plain arrays and JSON. They name no device, so they restore on any."""

import json
import shutil
import threading
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

FORMAT_VERSION = 2
_ORBAX = threading.Lock()  # it numbers its operations for the whole process


class CheckpointError(ValueError):
    """A folder is not a checkpoint that this release can read."""


def save(directory: Path, tree: Any, config: dict[str, Any]) -> None:
    """Write the arrays of `tree` and a JSON `config` to a new folder, which appears whole or not at all."""
    import orbax.checkpoint as ocp  # slow to import

    if directory.exists():
        raise FileExistsError(f"{directory} exists, and a checkpoint never overwrites")
    partial = directory.with_name(f".{directory.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    (partial / "config.json").write_text(json.dumps({"format_version": FORMAT_VERSION} | config, indent=1))
    if arrays := _named(tree):
        with _ORBAX:
            ocp.PyTreeCheckpointer().save(partial.absolute() / "arrays", arrays)
    partial.rename(directory)


def read_config(directory: Path) -> dict[str, Any]:
    """The configuration that was saved beside the arrays."""
    try:
        config = json.loads((directory / "config.json").read_bytes())
        version = config.pop("format_version")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CheckpointError(f"{directory} is not a checkpoint: no readable config.json") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise CheckpointError(f"{directory} has checkpoint format {version}; upgrade sarjax to read it")
    return config


def restore(directory: Path, like: Any) -> tuple[Any, dict[str, Any]]:
    """Read arrays into the structure of `like`, on the default device, and the configuration."""
    import orbax.checkpoint as ocp

    config = read_config(directory)
    as_numpy = {
        _name(path): ocp.RestoreArgs(restore_type=np.ndarray) for path, _ in jax.tree.leaves_with_path(like)
    }
    try:
        source = directory.absolute() / "arrays"
        with _ORBAX:
            arrays = ocp.PyTreeCheckpointer().restore(source, restore_args=as_numpy) if as_numpy else {}
    except Exception as error:  # Orbax and TensorStore raise plain Exception too
        raise CheckpointError(f"{directory} is damaged: {str(error).splitlines()[0][:200]}") from error
    return _arranged(arrays, like, str(directory)), config


def arrays_of(network: nnx.Module) -> dict[str, np.ndarray]:
    """A network's variables, by name."""
    return _named(nnx.to_pure_dict(nnx.state(network)))


def fill(network: nnx.Module, arrays: dict[str, np.ndarray]) -> None:
    """The inverse of `arrays_of`."""
    nnx.update(network, _arranged(arrays, nnx.to_pure_dict(nnx.state(network)), "the file"))


def _named(tree: Any) -> dict[str, np.ndarray]:
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def _arranged(arrays: dict[str, np.ndarray], like: Any, source: str) -> Any:
    shapes = {_name(path): leaf.shape for path, leaf in jax.tree.leaves_with_path(like)}
    if {name: array.shape for name, array in arrays.items()} != shapes:
        raise CheckpointError(f"{source} holds arrays that do not fit its configuration")
    return jax.tree.map_with_path(lambda path, _: jax.device_put(arrays[_name(path)]), like)


def latest_snapshot(folder: Path) -> Path | None:
    """The newest whole snapshot of an unfinished training."""
    return max(folder.glob("epoch-*"), default=None)


def save_snapshot(folder: Path, epoch: int, tree: Any, config: dict[str, Any]) -> None:
    """Save a snapshot, and only then delete the older ones."""
    older = list(folder.glob("epoch-*"))
    save(folder / f"epoch-{epoch:08d}", tree, config)
    for path in older:
        shutil.rmtree(path)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")
