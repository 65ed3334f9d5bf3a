"""A model as one file: a NumPy archive of plain arrays, one of which is its settings as JSON."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

import sarjax
from data_builder.files import check_replaceable, is_archive_with, replacing
from data_builder.reading import Reading
from sarjax import checkpoint
from sarjax.chains.exemplars import Exemplars
from sarjax.methods import blank_encoder, encoder_config
from sarjax.model import Classifier, Model

FORMAT_VERSION = 2
_SETTINGS = "sarjax_model"


def check_destination(path: Path) -> None:
    """A model replaces an earlier model, and nothing else."""
    check_replaceable(path, "a model", lambda: is_archive_with(path, _SETTINGS))


def save_model(model: Model, path: Path) -> None:
    """Write the file, which takes the place of an earlier one only once it is whole."""
    check_destination(path)
    settings: dict[str, Any] = {"format_version": FORMAT_VERSION, "sarjax": sarjax.__version__}
    settings |= {"reading": asdict(model.reading), "encoder": encoder_config(model.encoder)}
    parts = {"encoder": checkpoint.arrays_of(model.encoder.network), "seen": model.seen}
    if model.classifier is not None:
        classifier = {field.name: getattr(model.classifier, field.name) for field in fields(Classifier)}
        parts["head"] = classifier.pop("learnt")
        familiar = classifier.pop("familiar")
        if familiar is not getattr(model.encoder.network, "exemplars", None):
            parts["familiar"] = checkpoint.arrays_of(familiar)
        settings["classifier"] = classifier
    arrays = {f"{part}.{name}": array for part, named in parts.items() for name, array in named.items()}
    with replacing(path, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays, **{_SETTINGS: np.array(json.dumps(settings))})


def load_model(path: Path) -> Model:
    """Read a model. Nothing in the file is run."""
    if not is_archive_with(path, _SETTINGS):
        cause = "is not a sarjax model, or is cut short" if path.exists() else "does not exist"
        raise checkpoint.CheckpointError(f"{path} {cause}")
    try:
        with np.load(path, allow_pickle=False) as stored:
            settings = json.loads(stored[_SETTINGS].item())
            if (version := settings["format_version"]) in range(1, FORMAT_VERSION + 1):
                return _rebuild(settings, stored)
    except Exception as error:  # a damaged archive raises errors of many kinds
        raise checkpoint.CheckpointError(f"{path} is damaged: {error!r}") from error
    raise checkpoint.CheckpointError(f"{path} has model format {version}; upgrade sarjax to read it")


def _rebuild(settings: dict[str, Any], stored: Any) -> Model:
    def part(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): stored[name] for name in stored.files if name.startswith(prefix)}

    encoder = blank_encoder(settings["encoder"])
    classifier = None
    checkpoint.fill(encoder.network, part("encoder."))
    if "classifier" in settings:
        familiar: Any = getattr(encoder.network, "exemplars", None)
        if arrays := part("familiar."):  # they are stored apart only where they are not the encoder's own
            familiar = Exemplars(len(arrays["labels"]))
            checkpoint.fill(familiar, arrays)
        classifier = Classifier(**settings["classifier"], learnt=part("head."), familiar=familiar)
    return Model(Reading(**settings["reading"]), encoder, classifier, part("seen."))
