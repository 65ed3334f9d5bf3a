"""The form in which every part of a model saves itself: JSON settings and plain arrays."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, get_type_hints

import jax
import numpy as np
from flax import nnx

Arrays = dict[str, np.ndarray]


class State(NamedTuple):
    settings: dict[str, Any]
    arrays: Arrays


class UnsavableError(ValueError):
    """A part is the user's own code, which no file of ours may hold."""


def nested(separator: str = "-", **parts: Mapping[str, np.ndarray]) -> Arrays:
    """Several parts' arrays, each under its part's name."""
    return {
        f"{part}{separator}{name}": array for part, named in parts.items() for name, array in named.items()
    }


def part(arrays: Mapping[str, np.ndarray], prefix: str, separator: str = "-") -> Arrays:
    """One part of `nested`."""
    start = prefix + separator
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}


def check_shapes(arrays: Arrays, **shapes: tuple[int, ...]) -> None:
    for name, shape in shapes.items():
        if arrays[name].shape != shape:
            raise ValueError(f"the array {name} has shape {arrays[name].shape}, not {shape}")


def from_settings[T](kind: type[T], settings: Mapping[str, Any]) -> T:
    """A frozen dataclass from the JSON of its `asdict`.

    Fields that are not there take their defaults, and settings that are no longer fields are passed over.
    """
    types = get_type_hints(kind)
    known = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    values = {name: value for name, value in settings.items() if name in known}
    for name in values:
        if is_dataclass(types[name]):
            values[name] = from_settings(types[name], settings[name])
        elif isinstance(settings[name], list):
            values[name] = tuple(settings[name])
    return kind(**values)


def tree_arrays(tree: Any) -> Arrays:
    """A tree's leaves, by their paths."""
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def as_tree(arrays: Arrays, like: Any) -> Any:
    """The inverse of `tree_arrays`, on the default device."""
    shapes = {_name(path): leaf.shape for path, leaf in jax.tree.leaves_with_path(like)}
    if {name: array.shape for name, array in arrays.items()} != shapes:
        raise ValueError("its arrays do not fit its configuration")
    return jax.tree.map_with_path(lambda path, _: jax.device_put(arrays[_name(path)]), like)


def network_arrays(network: nnx.Module) -> Arrays:
    return tree_arrays(nnx.to_pure_dict(nnx.state(network)))


def filled[T](network: T, arrays: Arrays) -> T:
    """The network, holding what `network_arrays` gave."""
    nnx.update(network, as_tree(arrays, nnx.to_pure_dict(nnx.state(network))))
    return network


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")
