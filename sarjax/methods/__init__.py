"""Methods turn chips into a frozen encoder, which can be saved and loaded."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

from flax import nnx

from sarjax import checkpoint
from sarjax.methods.base import Encoder, Method
from sarjax.methods.chain import Chain
from sarjax.methods.controls import Pixels, Random
from sarjax.methods.pretext import Pretext
from sarjax.methods.registered import Registered
from sarjax.methods.simclr import Simclr, SimclrUntrained
from sarjax.methods.supervised import Supervised
from sarjax.training.loop import History

__all__ = [
    "METHODS",
    "Chain",
    "Encoder",
    "Method",
    "Pixels",
    "Pretext",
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
    for method in (Pretext, Simclr, Chain, Random, Pixels, Supervised, SimclrUntrained, Registered)
}


def make_method(name: str, **settings: Any) -> Method:
    """The named method, with those of the `settings` that it has and that are not None."""
    if name not in METHODS:
        raise ValueError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    kind = METHODS[name]
    return kind(**{f.name: settings[f.name] for f in fields(kind) if settings.get(f.name) is not None})


def encoder_config(encoder: Encoder) -> dict[str, Any]:
    """All of an encoder but its arrays, as JSON values."""
    config = {"method": encoder.method.config(), "history": asdict(encoder.history), "source": encoder.source}
    return config | {"sizes": getattr(encoder.network, "sizes", {})}


def blank_encoder(config: dict[str, Any]) -> Encoder:
    """The encoder that `encoder_config` describes, with its arrays still to be filled."""
    settings = dict(config["method"])
    method = METHODS[settings.pop("name")](**settings)
    network = method.build(rngs=nnx.Rngs(0), **config.get("sizes", {}))
    return Encoder(method, network, History(**config["history"]), config["source"])


def save_encoder(encoder: Encoder, directory: str | PathLike[str]) -> None:
    """Write an encoder, with its settings and history, to a folder that does not exist yet."""
    checkpoint.save(Path(directory), checkpoint.arrays_of(encoder.network), encoder_config(encoder))


def load_encoder(directory: str | PathLike[str]) -> Encoder:
    """Restore an encoder on this machine's default device, wherever it was trained."""
    try:
        encoder = blank_encoder(checkpoint.read_config(Path(directory)))
    except (KeyError, TypeError) as error:
        raise checkpoint.CheckpointError(f"{directory} holds no encoder that this release knows") from error
    arrays, _ = checkpoint.restore(Path(directory), nnx.to_pure_dict(nnx.state(encoder.network)))
    nnx.update(encoder.network, arrays)
    return encoder
