"""Methods turn chips into a frozen encoder, which can be saved and loaded."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

from sarjax import checkpoint, plugins
from sarjax.estimate import Estimate
from sarjax.methods.auto import Auto
from sarjax.methods.base import Encoder, Encoding, Method
from sarjax.methods.chain import Chain
from sarjax.methods.controls import Pixels, Random
from sarjax.methods.foreign import Foreign
from sarjax.methods.pretext import Pretext
from sarjax.methods.pretrained import Pretrained
from sarjax.methods.registered import Registered
from sarjax.methods.simclr import Simclr, SimclrUntrained
from sarjax.methods.supervised import Supervised
from sarjax.ops.precision import checked_precision
from sarjax.state import State, from_settings
from sarjax.training.loop import History

__all__ = [
    "METHODS",
    "Auto",
    "Chain",
    "Encoder",
    "Encoding",
    "Method",
    "Pixels",
    "Pretext",
    "Pretrained",
    "Random",
    "Registered",
    "Simclr",
    "SimclrUntrained",
    "Supervised",
    "load_encoder",
    "make_method",
    "save_encoder",
]

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Auto,
        Pretext,
        Simclr,
        Chain,
        Pretrained,
        Random,
        Pixels,
        Supervised,
        SimclrUntrained,
        Registered,
    )
}
_SETTINGS = {field.name for method in METHODS.values() for field in fields(method)}


def make_method(method: Any, **settings: Any) -> Method:
    """A method of ours, or the user's own.

    Parameters
    ----------
    method : str, Method or transformer
        A name in `METHODS`, `package.module:name`, a `Method`, or a scikit-learn transformer.
    **settings
        Such as `epochs`. A method that is named takes those that it has, unless they are None.
    """
    if unknown := sorted(settings.keys() - _SETTINGS):
        raise ValueError(
            f"no method has the setting {unknown[0]!r}; choose from {', '.join(sorted(_SETTINGS))}"
        )
    checked_precision(settings.get("precision") or "float32")
    if isinstance(method, Method):
        return method
    if not isinstance(method, str) or plugins.is_named(method):
        return Foreign.of(plugins.Plugin.of(method))
    if method not in METHODS:
        raise ValueError(
            f"unknown method {method!r}; choose from {', '.join(METHODS)}, or package.module:name"
        )
    kind = METHODS[method]
    return kind(**{f.name: settings[f.name] for f in fields(kind) if settings.get(f.name) is not None})


def encoder_state(encoder: Encoder) -> State:
    """An encoder's own state, with its method, its history and its source."""
    own = encoder.state()
    about = {"method": encoder.method.config(), "history": asdict(encoder.history), "source": encoder.source}
    return State(about | {"estimate": encoder.estimate, "sizes": own.settings}, own.arrays)


def restore_encoder(state: State) -> Encoder:
    """The inverse of `encoder_state`. Only our own methods are ever made, so no stored name can run code."""
    settings = {"precision": "float32"} | state.settings["method"]  # formats 1 to 3 had no other
    method = from_settings(METHODS[settings.pop("name")], settings)
    encoder = method.restore(State(state.settings.get("sizes", {}), state.arrays))
    encoder.history = History(**state.settings["history"])
    encoder.estimate = (stored := state.settings.get("estimate")) and Estimate(*stored)
    encoder.source = state.settings["source"]
    return encoder


def save_encoder(encoder: Encoder, directory: str | PathLike[str]) -> None:
    """Write an encoder, with its settings and history, to a folder that does not exist yet."""
    checkpoint.save(Path(directory), encoder_state(encoder))


def load_encoder(directory: str | PathLike[str]) -> Encoder:
    """Restore an encoder on this machine's default device, wherever it was trained."""
    state = checkpoint.restore(Path(directory))
    try:
        return restore_encoder(state)
    except (KeyError, TypeError, ValueError) as error:
        message = f"{directory} is damaged, or holds no encoder that this release knows: {error!r}"
        raise checkpoint.CheckpointError(message) from error
