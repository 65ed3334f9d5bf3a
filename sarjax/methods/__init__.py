"""Methods turn chips into a frozen encoder, which can be saved and loaded."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path

from flax import nnx

from sarjax import checkpoint
from sarjax.methods.base import Encoder, Method
from sarjax.methods.controls import Pixels, Random
from sarjax.methods.pretext import Pretext
from sarjax.methods.simclr import Simclr, SimclrUntrained
from sarjax.methods.supervised import Supervised
from sarjax.training.loop import History

__all__ = [
    "METHODS",
    "Encoder",
    "Method",
    "Pixels",
    "Pretext",
    "Random",
    "Simclr",
    "SimclrUntrained",
    "Supervised",
    "load_encoder",
    "save_encoder",
]

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Pretext, Simclr, Random, Pixels, Supervised, SimclrUntrained)
}


def save_encoder(encoder: Encoder, directory: str | PathLike[str]) -> None:
    """Write an encoder, with its settings and history, to a folder that does not exist yet."""
    config = {"method": encoder.method.config(), "history": asdict(encoder.history), "source": encoder.source}
    checkpoint.save(Path(directory), nnx.to_pure_dict(nnx.state(encoder.network)), config)


def load_encoder(directory: str | PathLike[str]) -> Encoder:
    """Restore an encoder on this machine's default device, wherever it was trained."""
    config = checkpoint.read_config(Path(directory))
    try:
        settings = dict(config["method"])
        method = METHODS[settings.pop("name")](**settings)
    except (KeyError, TypeError) as error:
        raise checkpoint.CheckpointError(f"{directory} holds no encoder that this release knows") from error
    network = method.build(rngs=nnx.Rngs(0))
    arrays, _ = checkpoint.restore(Path(directory), nnx.to_pure_dict(nnx.state(network)))
    nnx.update(network, arrays)
    return Encoder(method, network, History(**config["history"]), config["source"])
