"""The same training steps in PyTorch: transforms on the device, loss, gradients and optimiser."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.torch_graphs import Replayed
from benchmarks.torch_networks import NETWORKS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
INFERENCE_BATCH = 1024 if DEVICE == "cuda" else 64


def smooth(chips: Tensor, sigmas: Tensor, size: int) -> Tensor:
    """A Gaussian of its own width for each of (N, H, W) chips."""
    taps = torch.softmax(
        -0.5 * ((torch.arange(size, device=chips.device) - size // 2) / sigmas[:, None]) ** 2, 1
    )
    padded = F.pad(chips[None], [size // 2] * 4, mode="reflect")
    return F.conv2d(padded, taps[:, None, :, None] * taps[:, None, None, :], groups=len(chips))[0]


def scaled(chips: Tensor) -> Tensor:
    low = chips.amin((1, 2), keepdim=True)
    high = chips.amax((1, 2), keepdim=True)
    return (chips - low) / (high - low)


@torch.autocast(DEVICE, enabled=False)  # as ours, the transforms are exact
def views(chips: Tensor) -> Tensor:
    """(N, 64, 64) chips to their (N, 9, 64, 64) scaled and transformed views."""
    chips = scaled(chips)
    sigmas = chips.new_empty(len(chips)).uniform_(0.5, 1)
    factors = chips.new_empty(len(chips)).uniform_(1.2, 1.5)
    matrices = torch.eye(2, 3, device=chips.device) / factors[:, None, None]
    grid = F.affine_grid(matrices, [len(chips), 1, 64, 64], align_corners=False)
    zoomed = F.grid_sample(chips[:, None], grid, align_corners=False)[:, 0]
    turned = [*(chips.rot90(k, (1, 2)) for k in range(4)), chips.flip(2), chips.flip(1)]
    return torch.stack(
        [*turned, smooth(chips, torch.full_like(sigmas, 0.5), 3), smooth(chips, sigmas, 5), zoomed], 1
    )


def pretext_loss(network: Any, chips: Tensor) -> Tensor:
    labels = torch.arange(9, device=chips.device).repeat(len(chips))
    return F.cross_entropy(network(views(chips).view(-1, 1, 64, 64)), labels)


def simclr_loss(network: Any, chips: Tensor) -> Tensor:
    index = torch.arange(2 * len(chips), device=chips.device)
    chosen = chips.new_empty(len(chips), 9).uniform_().argsort(1)[:, :2]
    z = F.normalize(network(views(chips)[index // 2, chosen.flatten()][:, None]))
    return F.cross_entropy((z @ z.T / 0.5).fill_diagonal_(-torch.inf), index ^ 1)


def head_loss(network: Any, features: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits(network, features), labels)


def gan_loss(network: Any, real: Tensor, labels: Tensor) -> Tensor:
    generator, discriminator = network
    classes = discriminator[-1].out_features - 1
    fake = generator(
        torch.cat([real.new_empty(len(real), 100).normal_(), 10 * F.one_hot(labels, classes)], 1)
    )
    fake = F.layer_norm(fake, fake.shape[1:])
    on_real, on_fake = discriminator(torch.cat([real, fake.detach()])).chunk(2)
    frozen = {name: weights.detach() for name, weights in discriminator.named_parameters()}
    judged = torch.func.functional_call(discriminator, frozen, fake)
    adversarial = F.softplus(-on_real[:, -1]) + F.softplus(on_fake[:, -1]) + F.softplus(-judged[:, -1])
    classes_loss = F.cross_entropy(on_real[:, :-1], labels) + F.cross_entropy(judged[:, :-1], labels)
    return classes_loss + 0.5 * adversarial.mean()


class Lars(torch.optim.SGD):
    @torch.no_grad()
    def step(self) -> None:
        for weights in self.param_groups[0]["params"]:
            if weights.ndim > 1:
                weights.grad.add_(weights, alpha=1e-6)
                weights.grad.mul_(0.001 * weights.norm() / weights.grad.norm().clamp_min(1e-12))
        super().step()


def encode(network: Any, chips: Tensor) -> Tensor:
    return network(scaled(chips)[:, None])


def logits(network: Any, features: Tensor) -> Tensor:
    return network[1](features)[:, :-1] if isinstance(network, torch.nn.ModuleList) else network(features)


class Form(NamedTuple):
    """How hard PyTorch is tuned. `plain` has its defaults."""

    tuned: bool  # channels-last, with a fused optimiser, no denormals and cuDNN's autotuning
    graphed: bool  # on a GPU, with each whole step replayed as a CUDA graph
    compiled: bool  # by `torch.compile`
    mixed: bool  # with products in bfloat16

    @classmethod
    def named(cls, name: str) -> "Form":
        graphed = DEVICE == "cuda" and name.startswith(("graphed", "compiled"))
        return cls(name != "plain", graphed, name.startswith("compiled"), name.endswith("16"))

    def set_up(self) -> None:
        torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")  # JAX's defaults
        torch.backends.cudnn.benchmark = self.tuned
        torch.set_flush_denormal(self.tuned)  # as XLA does

    def compiled_if_asked(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        if not self.compiled:
            return function
        torch.compiler.config.recompile_limit = 64
        return torch.compile(function, dynamic=False)

    def graphed_if_asked(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return Replayed(function) if self.graphed else function


class Peer:
    """One network and its optimiser, in some `Form`."""

    def __init__(self, name: str, classes: int, form: str) -> None:
        self.form = Form.named(form)
        self.form.set_up()
        tuned = self.form.tuned
        layout = torch.channels_last if tuned else torch.contiguous_format
        self.network = network = NETWORKS[name](classes).to(DEVICE, memory_format=layout)
        losses: dict[str, Any] = {"pretext": pretext_loss, "simclr": simclr_loss, "gan": gan_loss}
        self.loss = self.prepared(losses.get(name, head_loss))
        self.validation_loss = self.prepared(head_loss) if name == "gan" else self.loss
        groups = [{"params": network.parameters()}]
        if name == "gan":
            groups = [{"params": network[0].parameters(), "lr": 5e-4}, {"params": network[1].parameters()}]
        kind = {"simclr": Lars, "linear": torch.optim.SGD}.get(name, torch.optim.Adam)
        own = {"capturable": self.form.graphed} if kind is torch.optim.Adam else {"momentum": 0.9}
        self.optimizer = kind(groups, lr=1e-3, fused=tuned or None, **own)
        self.step = self.form.graphed_if_asked(self._step)

    def prepared(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return self.form.compiled_if_asked(
            torch.autocast(DEVICE, torch.bfloat16)(function) if self.form.mixed else function
        )

    def _step(self, *batch: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        value = self.loss(self.network, *batch)
        value.backward()
        self.optimizer.step()
        return value.detach()

    def predictor(self, function: Callable[..., Tensor]) -> Callable[[np.ndarray], np.ndarray]:
        """A function of the network and a batch, over any examples, from host memory to host memory."""
        forward = partial(self.prepared(function), self.network)

        @torch.no_grad()
        def predict(examples: np.ndarray) -> np.ndarray:
            batches = torch.from_numpy(examples).to(DEVICE).split(INFERENCE_BATCH)
            return torch.cat([replayed(batch).float() for batch in batches]).cpu().numpy()

        replayed = self.form.graphed_if_asked(forward)
        return predict
