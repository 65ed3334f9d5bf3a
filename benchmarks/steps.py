"""Time each training step beside the same step in PyTorch, alternating the sides in one process.

Needs the `benchmark` extra. Both sides use the default allocator, and the GPU if JAX has one.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from absl import flags
from flax import nnx

from experiments import cli
from experiments.results import as_text
from experiments.workdir import versions
from sarjax.heads import HEADS
from sarjax.heads.architectures import ARCHITECTURES
from sarjax.methods import Pretext, Simclr
from sarjax.methods.pretext import PretextObjective
from sarjax.methods.simclr import SimclrNetwork, SimclrObjective
from sarjax.models.pretext_cnn import FEATURES, PretextNetwork
from sarjax.training.step import Batch, Stepper, batches

CASES = ("pretext", "simclr", *ARCHITECTURES)
CLASSES = 10
TURN_SECONDS = 0.5  # how long one side runs before the next takes over


def ours(case: str) -> tuple[Stepper, tuple[np.ndarray, ...]]:
    """Our stepper for a case, and one batch of random data."""
    rng, rngs = np.random.default_rng(0), nnx.Rngs(0)
    if case == "pretext":
        chips = rng.random((Pretext.batch_size, 64, 64), np.float32)
        return Stepper(PretextNetwork(9, rngs=rngs), PretextObjective()), (chips,)
    if case == "simclr":
        chips = rng.random((Simclr.batch_size, 64, 64), np.float32)
        return Stepper(SimclrNetwork(rngs=rngs), SimclrObjective()), (chips,)
    (build, objective), size = ARCHITECTURES[case], HEADS[case]().batch_size
    data = rng.standard_normal((size, FEATURES), np.float32), rng.integers(CLASSES, size=size)
    return Stepper(build(FEATURES, CLASSES, rngs=rngs), objective), data


def time_turn(step: Callable[[], Any], count: int) -> float:
    """Seconds a step. Reading the last loss waits for the device."""
    started = time.perf_counter()
    losses = [step() for _ in range(count)]
    if not np.isfinite(losses[-1].tolist()).all():
        raise ArithmeticError("a benchmarked step gave a loss that is not finite")
    return (time.perf_counter() - started) / count


def compare(case: str, turns: int) -> list[str]:
    from benchmarks.torch_steps import make_step

    (stepper, arrays), rng = ours(case), np.random.default_rng(0)
    size, gpu = len(arrays[0]), jax.default_backend() == "gpu"

    def next_batch() -> Batch:
        """Labels are drawn anew: a memorised batch has denormal gradients, which are slow on a CPU."""
        for labels in arrays[1:]:
            rng.shuffle(labels)
        return next(batches(arrays, np.arange(size), size, rng))

    plain, tuned = (make_step(case, CLASSES, tuning, gpu) for tuning in (False, True))
    sides: list[Callable[[], Any]] = [
        lambda: stepper.step(next_batch(), 1e-3),
        lambda: plain(next_batch().arrays),
        lambda: tuned(next_batch().arrays),
    ]
    first = [time_turn(side, 1) for side in sides]
    counts = [max(2, round(TURN_SECONDS / time_turn(side, 2))) for side in sides]
    times = np.array([list(map(time_turn, sides, counts)) for _ in range(turns)])
    ratios = np.percentile(times[:, 1:] / times[:, :1], [50, 0, 100], axis=0).T
    speed_ups = [f"{median:.2f} ({low:.2f}–{high:.2f})" for median, low, high in ratios]
    return [case, *(f"{1000 * t:.1f}" for t in np.median(times, axis=0)), *speed_ups, f"{first[0]:.0f}"]


def run(values: Any) -> int:
    if unknown := set(values.cases) - set(CASES):
        raise cli.UsageError(f"--cases: unknown case {unknown.pop()!r}; choose from {', '.join(CASES)}")
    try:
        import torch
    except ImportError as error:
        raise cli.UsageError("PyTorch is missing: pip install '.[benchmark]'") from error
    print(f"JAX {jax.__version__}, PyTorch {torch.__version__}, {versions()['device']}", flush=True)
    table = [["step", "sarjax ms", "plain ms", "tuned ms", "× plain", "× tuned", "compile s"]]
    for case in values.cases:
        table.append(compare(case, values.turns))
        print(*table[-1], file=sys.stderr, flush=True)
    print(as_text(table))
    return 0


def main(argv: Sequence[str]) -> int:
    values = flags.FlagValues()
    flags.DEFINE_list("cases", list(CASES), "The steps to time.", values)
    flags.DEFINE_integer(
        "turns", 7, "Turns for each side; ratios show median, least and most.", 1, None, values
    )
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
