"""A model as one file: a NumPy archive of plain arrays, one of which is its settings as JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import sarjax
from data_builder.copies import fingerprint
from data_builder.files import arrays_in, check_replaceable, replacing
from data_builder.reading import Reading
from sarjax.checkpoint import CheckpointError
from sarjax.classifier.calibrated import Classifier
from sarjax.classifier.model import EncoderModel, Model
from sarjax.classifier.novelty import KINDS
from sarjax.methods import encoder_state, restore_encoder
from sarjax.state import Arrays, State, nested, part

FORMAT_VERSION = 4
SHARED_FROM = 4096  # bytes: a larger array that two parts hold is written once
_SETTINGS = "sarjax_model"


def check_destination(path: Path) -> None:
    """A model replaces an earlier model, and nothing else."""
    check_replaceable(path, "a model", lambda: _SETTINGS in arrays_in(path))


def save_model(model: EncoderModel, path: Path) -> None:
    """Write the file, which takes the place of an earlier one only once it is whole."""
    check_destination(path)
    settings: dict[str, Any] = {"format_version": FORMAT_VERSION, "sarjax": sarjax.__version__}
    settings["reading"] = asdict(model.reading)
    parts = {}
    settings["encoder"], parts["encoder"] = encoder_state(model.encoder)
    if isinstance(model, Model):
        settings["classes"] = model.classes
        settings["classifier"], parts["head"] = model.classifier.state()
        novelty, parts["novelty"] = model.novelty.state()
        settings["novelty"] = novelty | {"kind": model.novelty.kind}
        parts["seen"] = model.seen
    arrays, settings["same_as"] = _without_repeats(nested(".", **parts))
    text = json.dumps(settings, default=np.generic.item)
    with replacing(path, "wb") as file:
        np.savez(file, allow_pickle=False, **arrays, **{_SETTINGS: np.array(text)})


def _without_repeats(arrays: Arrays) -> tuple[Arrays, dict[str, str]]:
    """The arrays to write, and the name of the original of each of the others."""
    first: dict[Any, str] = {}
    same_as = {}
    for name, array in arrays.items():
        if (
            array.nbytes >= SHARED_FROM
            and (original := first.setdefault((array.dtype, fingerprint(array)), name)) != name
        ):
            same_as[name] = original
    return {name: array for name, array in arrays.items() if name not in same_as}, same_as


def load_encoder_model(path: Path) -> EncoderModel:
    """Read a model, with classes or without. Nothing in the file is run."""
    if _SETTINGS not in arrays_in(path):
        cause = "is not a sarjax model, or is cut short" if path.exists() else "does not exist"
        raise CheckpointError(f"{path} {cause}")
    try:
        with np.load(path, allow_pickle=False) as stored:
            settings = json.loads(stored[_SETTINGS].item())
            if (version := settings["format_version"]) in range(1, FORMAT_VERSION + 1):
                state = State(settings, dict(stored))
                return _restore(state if version >= 3 else _upgraded(state))
    except Exception as error:  # a damaged archive raises errors of many kinds
        raise CheckpointError(f"{path} is damaged: {error!r}") from error
    raise CheckpointError(f"{path} has model format {version}; upgrade sarjax to read it")


def load_model(path: Path) -> Model:
    model = load_encoder_model(path)
    if not isinstance(model, Model):
        raise CheckpointError(f"{path} is an encoder alone, and has no classes")
    return model


def _restore(state: State) -> EncoderModel:
    settings = state.settings
    arrays = state.arrays | {name: state.arrays[original] for name, original in settings["same_as"].items()}
    reading = Reading(**settings["reading"])
    encoder = restore_encoder(State(settings["encoder"], part(arrays, "encoder", ".")))
    if "classifier" not in settings:
        return EncoderModel(reading, encoder)
    classifier = Classifier.restore(State(settings["classifier"], part(arrays, "head", ".")))
    novelty = KINDS[settings["novelty"]["kind"]].restore(
        State(settings["novelty"], part(arrays, "novelty", "."))
    )
    return Model(reading, encoder, settings["classes"], classifier, novelty, part(arrays, "seen", "."))


def _upgraded(old: State) -> State:
    """Formats 1 and 2 as format 3, to which format 4 only adds."""
    reading = old.settings["reading"]
    settings: dict[str, Any] = old.settings | {"same_as": {}}
    settings["reading"] = reading | {"version": 1, "file_bands": None if reading["band"] else 1}
    if "classifier" not in settings:
        return State(settings, old.arrays)
    classifier = settings["classifier"]
    settings["classes"] = classifier["classes"]
    # These models answer with their most probable class, whatever their head's votes.
    head = {"name": classifier["head"], "classes": len(classifier["classes"]), "votes": False}
    settings["classifier"] = classifier | {"head": head}
    settings["novelty"] = {"kind": "match", "limit": classifier["novelty_limit"], "matching": {}}
    # Format 2 left these out where they were the encoder's own.
    exemplars = part(old.arrays, "familiar", ".") or part(old.arrays, "encoder.exemplars")
    return State(settings, old.arrays | nested(".", novelty=exemplars))
