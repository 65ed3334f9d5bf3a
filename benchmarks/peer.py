"""PyTorch's side of each comparison, with stock scikit-learn for the scaler and the SVM."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks import torch_probe
from benchmarks.torch_steps import DEVICE, Form, Peer, encode, logits
from benchmarks.work import CLASSES, EXTRACTIONS, PRETRAINED_SIDE, STEPS, VALIDATION, Files, Sweep, examples
from sarjax.training.validation import hold_out_labelled, hold_out_pool


def about() -> tuple[str, str]:
    return f"PyTorch {torch.__version__}", torch.cuda.get_device_name() if DEVICE == "cuda" else "cpu"


def _on_device(*arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(array).to(DEVICE) for array in arrays]


def repeater(case: str, form: str) -> Callable[[int], Any]:
    """A function that takes so many steps, or extracts so many times, and returns the last outcome."""
    data = examples(case)
    if case == "extract_pretrained":
        extract = torch_probe.extractor(Form.named(form), PRETRAINED_SIDE)
        return lambda times: [extract(data[0])[0].sum() for _ in range(times)][-1]
    if case in EXTRACTIONS:
        peer = Peer("pretext", CLASSES, form)
        peer.network = peer.network[:-1].eval()
        extract = peer.predictor(encode)
        return lambda times: [extract(data[0])[0].sum() for _ in range(times)][-1]
    peer = Peer(case, CLASSES, form)
    tensors = _on_device(*data)

    def steps(times: int) -> float:
        for rows in torch.randint(len(data[0]), (times, STEPS[case]), device=DEVICE):
            loss = peer.step(*(tensor[rows] for tensor in tensors))
        return loss.item()

    return steps


def _train(peer: Peer, name: str, data: list[Tensor], held_out: np.ndarray, epochs: int) -> None:
    """Validate after each epoch and keep the best weights: for a head, those of a moving average."""
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(~held_out)
    validation = np.flatnonzero(held_out)
    size = STEPS[name]
    network = peer.network
    best = np.inf
    kept = None
    judged = network if name == "pretext" else deepcopy(network)
    pairs = [[t for t in each.state_dict().values() if t.is_floating_point()] for each in (judged, network)]
    validation_loss = peer.form.graphed_if_asked(partial(peer.validation_loss, judged))
    one_shape = peer.form.compiled or peer.form.graphed

    def batches(rows: np.ndarray) -> list[tuple[Tensor, ...]]:
        parts = np.array_split(rows, -(-len(rows) // size)) if len(rows) else []
        parts = [np.resize(part, size) for part in parts] if one_shape else parts
        (index,) = _on_device(np.concatenate([rows[:0], *parts]))
        gathered = [tensor[index].split([len(part) for part in parts]) for tensor in data]
        return list(zip(*gathered, strict=True))

    for _ in range(epochs):
        network.train()
        for left, batch in reversed(list(enumerate(batches(rng.permutation(rows))))):
            peer.step(*batch)
            if judged is not network and not left % 8:
                torch._foreach_lerp_(*pairs, 0.5)
        judged.eval()
        with torch.no_grad():
            loss = float(sum(validation_loss(*batch) for batch in batches(validation)))
        if kept is None or loss < best:
            best = loss
            kept = deepcopy(judged.state_dict())
    network.load_state_dict(kept)
    network.eval()


def classify(files: Files, form: str, folder: Path) -> np.ndarray:
    return torch_probe.classify(files, Form.named(form))


def sweep(work: Sweep, form: str, folder: Path) -> list[dict[str, Any]]:
    """Pretrain, extract, and fit and score each head. Only the encoders are stored."""
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    pixels = work.chips.pixels
    labels = work.chips.labels.astype(np.int64)
    results = []
    for seed, rows in work.splits:
        torch.manual_seed(seed)
        peer = Peer("pretext", 9, form)
        held_out = hold_out_labelled(labels[rows], VALIDATION, seed)
        _train(
            peer, "pretext", _on_device(pixels[rows]), hold_out_pool(len(rows), VALIDATION, seed), work.epochs
        )
        peer.network = peer.network[:-1]
        torch.save(peer.network.state_dict(), folder / f"{seed}-{len(rows)}.pt")
        train, test = map(peer.predictor(encode), (pixels[rows], pixels[work.test]))
        scaler = StandardScaler().fit(train)
        train = scaler.transform(train)
        test = scaler.transform(test)
        for name in work.heads:
            if name == "svm":
                predicted = SVC(kernel="linear").fit(train, labels[rows]).predict(test)
            else:
                head = Peer(name, len(work.chips.classes), form)
                _train(head, name, _on_device(train, labels[rows]), held_out, work.epochs)
                predicted = head.predictor(logits)(test).argmax(1)
            results.append({"head": name, "accuracy": (predicted == labels[work.test]).mean()})
    return results
