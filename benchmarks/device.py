"""A first check of a GPU, in under ten minutes: its agreement with the CPU, and its speed beside PyTorch.

It needs neither TFDS nor XGBoost, and no data. Without PyTorch it only checks the agreement.
"""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from absl import flags

from benchmarks import __main__ as comparison
from benchmarks import sides
from benchmarks.sides import Side
from experiments import cli
from experiments.results import as_text

TOLERANCE = 0.02  # of the largest value; a GPU multiplies float32 with ten bits of precision
MAIN_CASES = "pretext,simclr,resnet18,extract_bulk,pretrain,sweep"
SHORT_SWEEP = ["--k=0.1,0.2,0.5", "--seeds=0,1", "--sweep_epochs=4"]


def outcomes(form: str) -> dict[str, np.ndarray]:
    """Features, matches and first losses, by every kind of kernel. This runs in a side's process."""
    from benchmarks import ours
    from data_builder.scattering import simulated_chips
    from sarjax.methods import make_method

    chips = simulated_chips((12, 12, 12), "train")
    found = {
        f"loss of {case}": np.array(ours.repeater(case, form)(1)) for case in ("pretext", "efficientnet_b0")
    }
    for name in ("random", "simclr_untrained", "registered"):
        found[f"features of {name}"] = (
            make_method(name).fit(chips.pixels, chips.labels).transform(chips.pixels)
        )
    return found


def run(values: Any) -> int:
    with Side("sarjax32", cold=False) as here, Side("sarjax32", cold=False, JAX_PLATFORMS="cpu") as host:
        device = here.call(sides.about)[1]
        found, expected = here.call(outcomes), host.call(outcomes)
    gaps = {name: abs(found[name] - expected[name]).max() / abs(expected[name]).max() for name in expected}
    rows = [[name, f"{gap:.1e}", "agrees" if gap <= TOLERANCE else "DIFFERS"] for name, gap in gaps.items()]
    print(as_text([[f"{device} against the CPU", "largest gap", ""], *rows]), flush=True)
    if not all(gap <= TOLERANCE for gap in gaps.values()):
        return 1
    if not values.ratios or not find_spec("torch"):
        return 0
    return comparison.main([f"--cases={MAIN_CASES}", "--peers=graphed,graphed16", "--turns=3", *SHORT_SWEEP])


def main(argv: Sequence[str]) -> int:
    values = flags.FlagValues()
    flags.DEFINE_boolean("ratios", True, "Go on to time sarjax beside PyTorch.", values)
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
