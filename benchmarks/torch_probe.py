"""What a user would try in PyTorch: a frozen DINOv2-small, and a linear probe on its class token."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from benchmarks.torch_steps import DEVICE, Form
from benchmarks.work import Files

BACKBONE = "facebook/dinov2-small"
USUAL_SIDE = 224
BATCH_SIZE = 16


def extractor(form: Form, side: int) -> Callable[[np.ndarray], np.ndarray]:
    """From (N, H, W) chips in [0, 1] to their class tokens."""
    from transformers import AutoModel

    form.set_up()
    network = AutoModel.from_pretrained(BACKBONE).to(DEVICE).eval()
    network = network.to(torch.bfloat16) if form.mixed else network  # frozen, so once is enough

    def tokens(chips: Tensor) -> Tensor:
        images = (F.interpolate(chips[:, None], side, mode="bilinear") - 0.45) / 0.225
        return network(images.expand(-1, 3, -1, -1).to(network.dtype)).pooler_output.float()

    forward = form.graphed_if_asked(form.compiled_if_asked(tokens))

    @torch.no_grad()
    def extract(chips: np.ndarray) -> np.ndarray:
        return torch.cat(
            [forward(batch.to(DEVICE)).cpu() for batch in torch.from_numpy(chips).split(BATCH_SIZE)]
        ).numpy()

    return extract


def classify(files: Files, form: Form) -> np.ndarray:
    """From files to the new ones' classes."""
    from sklearn.linear_model import LogisticRegression

    extract = extractor(form, USUAL_SIDE)

    def features(paths: Sequence[Path]) -> np.ndarray:
        chips = np.stack([np.asarray(Image.open(path), np.float32) for path in paths])
        return extract(np.sqrt(chips / chips.max((1, 2), keepdims=True)))

    probe = LogisticRegression(class_weight="balanced").fit(
        features(files.train), [p.parent.name for p in files.train]
    )
    return probe.predict(features(files.new))
