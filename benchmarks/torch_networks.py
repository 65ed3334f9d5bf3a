"""The same networks in PyTorch, written as its users would. Importing sarjax would add JAX to its memory."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MOBILENET = ((64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1))
EFFICIENTNET = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)


def mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def table_2(outputs: int, conv: Any = nn.Conv2d, pool: Any = nn.MaxPool2d, flat: int = 2048) -> nn.Sequential:
    stages = [(conv(a, b, 3, padding=1), nn.ReLU(), pool(2)) for a, b in pairwise((1, 16, 32, 64, 128))]
    return nn.Sequential(*sum(stages, ()), nn.Flatten(), mlp(flat, 1000, 500, 250, outputs))


class Cnn1d(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        layers = table_2(classes, nn.Conv1d, nn.MaxPool1d, 16384)
        self.convolutions = layers[:-2]
        self.dense = layers[-2:]

    def forward(self, x: Tensor) -> Tensor:
        x = self.convolutions(2 * torch.tanh(x[:, None] / 2))
        return self.dense(x - x.mean(2, keepdim=True))


def conv_norm(
    a: int, b: int, size: int, stride: int = 1, groups: int = 1, then: Any = nn.ReLU
) -> nn.Sequential:
    conv = nn.Conv2d(a, b, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(b), then())


def pooled(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class BasicBlock(nn.Module):
    def __init__(self, a: int, b: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_norm(a, b, 3, stride), conv_norm(b, b, 3, then=nn.Identity))
        self.shortcut = conv_norm(a, b, 1, stride, then=nn.Identity) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.shortcut(x))


def resnet18(*stem: nn.Module) -> nn.Sequential:
    widths = pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512))
    return pooled(*stem, *(BasicBlock(a, b, b // a) for a, b in widths))


def mobilenet_v1(stem_stride: int, width: float, classes: int) -> nn.Sequential:
    a = int(32 * width)
    layers = [conv_norm(8, a, 3, stem_stride)]
    for channels, stride in MOBILENET:
        layers += [conv_norm(a, a, 3, stride, groups=a), conv_norm(a, int(channels * width), 1)]
        a = int(channels * width)
    return nn.Sequential(pooled(*layers), nn.Linear(a, classes))


class MBConv(nn.Module):
    def __init__(self, a: int, b: int, expansion: int, size: int, stride: int, drop: float) -> None:
        super().__init__()
        wide = a * expansion
        self.drop = drop
        self.residual = stride == 1 and a == b
        self.expand = conv_norm(a, wide, 1, then=nn.SiLU) if expansion > 1 else nn.Identity()
        self.depthwise = conv_norm(wide, wide, size, stride, groups=wide, then=nn.SiLU)
        self.gate = nn.Sequential(nn.Linear(wide, a // 4), nn.SiLU(), nn.Linear(a // 4, wide), nn.Sigmoid())
        self.project = conv_norm(wide, b, 1, then=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        y = self.depthwise(self.expand(x))
        y = self.project(y * self.gate(y.mean((2, 3)))[:, :, None, None])
        return (
            x + y * F.dropout(y.new_ones(len(y), 1, 1, 1), self.drop, self.training) if self.residual else y
        )


def efficientnet_b(stem_stride: int, variant: int, classes: int) -> nn.Sequential:
    width, depth, dropout = ((1, 1, 0.2), (1, 1.1, 0.2), (1.1, 1.2, 0.3), (1.2, 1.4, 0.3))[variant]

    def scaled(channels: int) -> int:
        return 8 * max(int(channels * width + 4) // 8, math.ceil(0.9 * channels * width / 8))

    a = scaled(32)
    top = scaled(1280)
    blocks = [
        (scaled(channels), expansion, size, 1 if i else stride)
        for expansion, size, stride, channels, repeats in EFFICIENTNET
        for i in range(math.ceil(repeats * depth))
    ]
    layers = [conv_norm(8, a, 3, stem_stride, then=nn.SiLU)]
    for i, block in enumerate(blocks):
        layers.append(MBConv(a, *block, 0.2 * i / len(blocks)))
        a = block[0]
    return nn.Sequential(
        pooled(*layers, conv_norm(a, top, 1, then=nn.SiLU)), nn.Dropout(dropout), nn.Linear(top, classes)
    )


class UNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()

        def twice(a: int, b: int) -> nn.Sequential:
            return nn.Sequential(conv_norm(a, b, 3), conv_norm(b, b, 3))

        self.down = nn.ModuleList(twice(a, b) for a, b in pairwise((8, 16, 32, 64, 128, 256)))
        self.up = nn.ModuleList(
            nn.ModuleList([nn.ConvTranspose2d(2 * b, b, 2, 2), twice(2 * b, b)]) for b in (128, 64, 32, 16)
        )
        self.logits = nn.Linear(256 + 16, classes)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            skips.append(x := block(F.max_pool2d(x, 2) if level else x))
        bottleneck = skips.pop()
        for enlarge, block in self.up:
            x = block(torch.cat([skips.pop(), enlarge(x)], 1))
        return self.logits(torch.cat([bottleneck.mean((2, 3)), x.mean((2, 3))], 1))


class Unfold(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.view(-1, 4, 4, 4, 4, 8).permute(0, 5, 1, 3, 2, 4).reshape(-1, 8, 16, 16).contiguous()


def simclr_network() -> nn.Sequential:
    encoder = resnet18(conv_norm(1, 64, 7, 2), nn.MaxPool2d(3, 2, 1))
    return nn.Sequential(encoder, nn.Linear(512, 2048), nn.BatchNorm1d(2048), nn.ReLU(), nn.Linear(2048, 128))


def _unfolded(build: Callable[..., nn.Module], *settings: Any) -> Callable[[int], nn.Module]:
    return lambda classes: nn.Sequential(nn.Dropout(0.15), Unfold(), build(*settings, classes))


# Each name to a function of the number of classes. Heads take 2048 features.
NETWORKS: dict[str, Callable[[int], nn.Module]] = {
    "pretext": lambda _: table_2(9),
    "simclr": lambda _: simclr_network(),
    "cnn": Cnn1d,
    "resnet18": _unfolded(lambda k: nn.Sequential(resnet18(conv_norm(8, 64, 3, 2)), nn.Linear(512, k))),
    "unet": _unfolded(UNet),
    "gan": lambda k: nn.ModuleList([mlp(100 + k, 256, 512, 2048), mlp(2048, 512, 256, k + 1)]),
    **{f"mobilenet_{w:03d}": _unfolded(mobilenet_v1, 1, w / 100) for w in (100, 75, 50, 25)},
    **{f"efficientnet_b{b}": _unfolded(efficientnet_b, 1, b) for b in range(4)},
    "linear": lambda k: nn.Linear(2048, k),
}
