"""What each of our CPU kernels gains: a whole step's time without it, over that with it."""

import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from absl import flags

from benchmarks import sides
from benchmarks.sides import Side
from experiments import cli
from experiments.results import as_text

TURN_SECONDS = 0.5
WARM_UP = 4  # steps


class Swap(NamedTuple):
    """A function or a limit of ours, what takes its place, and the case that it should help most."""

    ours: str
    plain: Any  # a name, or a value
    case: str


_CONVOLUTION = "sarjax.ops.convolution"
SWAPS = {
    "fused stack": Swap("sarjax.ops.conv_pool:fast_stack", "sarjax.ops.conv_pool:plain_stack", "pretext"),
    "gathered windows": Swap(f"{_CONVOLUTION}:_gathered", f"{_CONVOLUTION}:plain_convolve", "resnet18"),
    "Winograd": Swap(f"{_CONVOLUTION}:_WINOGRAD_PIXELS", np.inf, "simclr"),
    "Winograd on 2×2": Swap("sarjax.ops.winograd:convolve_2x2", "benchmarks.kernels:_gathered", "simclr"),
    "pooling by axis": Swap("sarjax.ops.pooling:fast_max_pool", "sarjax.ops.pooling:plain_max_pool", "cnn"),
    "products' gradients": Swap("sarjax.ops.products:LARGE_KERNEL", np.inf, "gan"),
    "batch norm": Swap("sarjax.models.norm:_normalise", "benchmarks.kernels:_norm", "simclr"),
}


def _gathered(x: Any, kernel: Any) -> Any:
    return resolve_name(f"{_CONVOLUTION}:_gathered")(x, kernel, 1)


def _norm(*arguments: Any) -> Any:
    return resolve_name("sarjax.models.norm:_forward")(*arguments)[0]


def _swap(form: str, swap: Swap) -> None:
    """This runs in a side's process."""
    module, name = swap.ours.split(":")
    plain = resolve_name(swap.plain) if isinstance(swap.plain, str) else swap.plain
    patch.object(resolve_name(module), name, plain).start()


def gain(swap: Swap, turns: int) -> float:
    with Side("sarjax32", cold=False) as ours, Side("sarjax32", cold=False) as plain:
        plain.call(_swap, swap)
        both = ours, plain
        for side in both:
            side.call(sides.time_turn, swap.case, WARM_UP)
        steps = max(WARM_UP, round(TURN_SECONDS / ours.call(sides.time_turn, swap.case, WARM_UP)))
        times = [[side.call(sides.time_turn, swap.case, steps) for side in both] for _ in range(turns)]
    return float(np.median([without / with_it for with_it, without in times]))


def run(values: Any) -> int:
    table = [["kernel", "case", "gain"]]
    for name, swap in SWAPS.items():
        table.append([name, swap.case, f"{gain(swap, values.turns):.2f}"])
        print(*table[-1], file=sys.stderr, flush=True)
    print(as_text(table))
    return 0


def main(argv: Sequence[str]) -> int:
    values = flags.FlagValues()
    flags.DEFINE_integer("turns", 5, "For each side.", 1, None, values)
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
