"""Finding a pretrained model's files, on the Hugging Face hub or in a folder."""

import hashlib
import json
from functools import cache
from pathlib import Path

from sarjax.models.dinov2 import Dinov2

DEFAULT = "facebook/dinov2-small"
FILES = ("config.json", "model.safetensors")
_EXTRA = "a backbone needs an extra: in sarjax's folder, pip install '.[pretrained]'"


def files_of(backbone: str) -> list[Path]:
    """A folder's `FILES`, or else those of the model of that name, which are downloaded once."""
    folder = Path(backbone).expanduser()
    if folder.exists() or folder.is_absolute() or backbone.startswith(".") or backbone.count("/") != 1:
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise ValueError(
                f"--backbone={backbone} is neither a name like {DEFAULT} nor a folder with {missing[0]}"
            )
        return [folder / name for name in FILES]
    return _downloaded(backbone)


@cache
def _downloaded(backbone: str) -> list[Path]:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ValueError(_EXTRA) from error
    try:
        return [Path(hf_hub_download(backbone, name)) for name in FILES]
    except Exception as error:  # each HTTP library under the hub's client has errors of its own
        raise ValueError(
            f"{backbone} could not be downloaded ({type(error).__name__}). With no connection, copy "
            f"{' and '.join(FILES)} from https://huggingface.co/{backbone} into a folder, and give "
            "--backbone=FOLDER"
        ) from error


def checksum(backbone: str) -> str:
    """Of its files, so that other weights under one name never reuse a result."""
    return "".join(_digest(path, path.stat().st_ctime_ns) for path in files_of(backbone))


@cache
def _digest(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def load(backbone: str, side: int) -> Dinov2:
    try:
        from safetensors.numpy import load_file
    except ImportError as error:
        raise ValueError(_EXTRA) from error
    config, weights = files_of(backbone)
    try:
        return Dinov2.from_original(json.loads(config.read_bytes()), load_file(weights), side)
    except Exception as error:  # a damaged file raises errors of many kinds
        raise ValueError(f"--backbone={backbone} cannot be used: {error}") from error
