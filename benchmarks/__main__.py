"""Time sarjax beside PyTorch, in turns: training steps, extraction, a sweep, and files to predictions.

Needs the `benchmark` extra. Both libraries use the GPU if there is one.
"""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from absl import flags

from benchmarks import sides
from benchmarks.sides import PEERS, Side
from benchmarks.work import CLASSES, EXTRACTIONS, PAPER_CHIPS, STEPS, SWEEP_HEADS, Files, Sweep
from data_builder.scattering import simulated_chips
from experiments import cli
from experiments.data import data_flags, load_data, source
from experiments.protocol import fraction
from experiments.results import as_text, data_title, group

REPEATED = (*STEPS, *EXTRACTIONS)
CASES = (*REPEATED, "sweep", "auto", "trees", "pretrain")
TREES = ("random_forest", "xgboost", "gradient_boosting")
TURN_SECONDS = 0.5  # how long one side runs before the next takes over
WARM_UP = 4  # steps or extractions, in which each side compiles or records its graphs
LEAST_IN_TURN = 12  # steps or extractions; a SimCLR epoch on the paper's chips has as many
# Sweeps' k, seeds and epochs, meant to take plain PyTorch under eight minutes.
CPU_SLICE = ["0.05", "0.1", "0.2"], [0, 1], 6
GPU_SLICE = ["0.05", "0.1", "0.2", "0.35", "0.5"], [0, 1], 15


def ratios(forms: Sequence[str], times: np.ndarray) -> list[str]:
    """From (turns, forms) seconds: our speed over plain PyTorch's, and over that of its fastest form."""
    plain = forms.index("plain") if "plain" in forms else None
    medians = np.median(times, axis=0)
    best = 1 + int(medians[1:].argmin()) if len(forms) > 1 else None

    def against(peer: int | None) -> str:
        if peer is None:
            return ""
        by_turn = times[:, peer] / times[:, 0]
        return f"{np.median(by_turn):.2f} ({by_turn.min():.2f}–{by_turn.max():.2f})"

    return [against(plain), against(best)]


def compare_repeated(case: str, forms: Sequence[str], turns: int) -> list[str]:
    with ExitStack() as stack:
        running = [stack.enter_context(Side(form, cold=False)) for form in forms]
        for side in running:
            side.call(sides.time_turn, case, WARM_UP)
        fitting = [round(TURN_SECONDS / side.call(sides.time_turn, case, 2)) for side in running]
        pairs = list(zip(running, np.maximum(fitting, LEAST_IN_TURN), strict=True))
        times = np.array([[side.call(sides.time_turn, case, n) for side, n in pairs] for _ in range(turns)])
        peaks = " / ".join(side.call(sides.peak_memory) for side in running)
    return [
        case,
        *(f"{1000 * t:.3g}" if t < 1 else f"{1000 * t:.0f}" for t in np.median(times, 0)),
        *ratios(forms, times),
        peaks,
    ]


def from_cold(form: str, work: Sweep | Files) -> tuple[float, Any, str]:
    """Its seconds, its outcome and its peak memory."""
    with Side(form, cold=True) as side:
        return *side.call(
            sides.time_whole, "sweep" if isinstance(work, Sweep) else "classify", work, side.folder
        ), side.call(sides.peak_memory)


def compare_whole(work: Sweep | Files, forms: Sequence[str], turns: int) -> list[list[str]]:
    runs = [[from_cold(form, work) for form in forms] for _ in range(turns)]
    times = np.array([[seconds for seconds, _, _ in turn] for turn in runs])
    peaks = " / ".join(peak for _, _, peak in runs[-1])
    if isinstance(work, Sweep):
        names = "sweep, s", "its SVM's accuracy"
        scores = [[row["accuracy"] for row in rows if row["head"] == "svm"] for _, rows, _ in runs[-1]]
    else:
        names = f"fit on {len(work.train)} files and predict {len(work.new)}, s", "accuracy"
        scores = [answers == [path.parent.name for path in work.new] for _, answers, _ in runs[-1]]
    return [
        ["from a cold start", *forms, "× plain", "× best", "peak GB"],
        [names[0], *(f"{t:.0f}" for t in np.median(times, 0)), *ratios(forms, times), peaks],
        [names[1], *(f"{np.mean(each):.1%}" for each in scores), "", "", ""],
    ]


def run(values: Any) -> int:
    for flag, known in (("cases", CASES), ("peers", PEERS)):
        if unknown := set(values[flag].value or ()) - set(known):
            raise cli.UsageError(f"--{flag}: unknown {unknown.pop()!r}; choose from {', '.join(known)}")
    if len(values.files) != 2:
        raise cli.UsageError("--files takes two different numbers")
    if not find_spec("torch"):
        raise cli.UsageError("PyTorch is missing: pip install '.[benchmark]'")
    with Side("sarjax", cold=False) as ours, Side("plain", cold=False) as peer:
        jax, device = ours.call(sides.about)
        torch, peer_device = peer.call(sides.about)
    if (cpu := device == "cpu") != (peer_device == "cpu"):
        raise cli.UsageError(
            f"{jax} would use {device}, and {torch} {peer_device}; install both for one device"
        )
    print(f"{jax}, {torch}, {device}", flush=True)
    whole = set(values.cases) - set(REPEATED)
    if whole and values.dataset:
        train, test = load_data(source(values))
    elif whole:  # which needs no TFDS
        train = simulated_chips([-(-PAPER_CHIPS[0] // CLASSES)] * CLASSES, "train")
        test = simulated_chips([-(-PAPER_CHIPS[1] // CLASSES)] * CLASSES, "test")

    forms = ["sarjax" + (values.precision or "")[-2:], *(values.peers or PEERS)]
    forms = [form for form in forms if not (cpu and form.startswith("graphed"))]
    table = [["ms", *forms, "× plain", "× best", "peak GB"]]
    for case in (case for case in values.cases if case in REPEATED):
        table.append(compare_repeated(case, forms, values.turns))
        print(*table[-1], file=sys.stderr, flush=True)
    if table[1:]:
        print(as_text(table), flush=True)
    if whole:
        print(f"\n{data_title(values.dataset or 'simulated', train.simulated)}")
    # On a CPU, compiling outlasts a whole job.
    forms = [form for form in forms if values.peers or not (cpu and form.startswith("compiled"))]
    if "auto" in whole:
        with TemporaryDirectory() as folder:
            files = Files.written(train, test, tuple(values.files), Path(folder))
            print(as_text(compare_whole(files, forms, values.sweep_turns)), flush=True)
    if "sweep" in whole:
        k, seeds, epochs = CPU_SLICE if cpu else GPU_SLICE
        work = Sweep.of(
            train,
            test,
            values.k or k,
            values.seeds or seeds,
            SWEEP_HEADS,
            values.sweep_epochs or values.epochs or epochs,
        )
        print(as_text(compare_whole(work, forms, values.sweep_turns)), flush=True)
    if "trees" in whole:
        _, rows, _ = from_cold(forms[0], Sweep.of(train, test, [1], [0], TREES, 1)._replace(jobs=1))
        for (head,), (row,) in group(rows, "head").items():
            print(f"{head} on {row['n_train']} chips: {row['fit_s']:.1f} s", flush=True)
    if "pretrain" in whole:
        _, (row,), _ = from_cold(forms[0], Sweep.of(train, test, [1], [0], ("svm",), values.epochs or 60))
        print(f"pretext on {row['n_train']} chips, {row['pretrain_steps']} steps: {row['pretrain_s']:.0f} s")
    return 0


def main(argv: Sequence[str]) -> int:
    values = data_flags(None)
    for flag in (
        cli.ListFlag("cases", ",".join(CASES), str, "What to time."),
        cli.ListFlag(
            "peers", None, str, "PyTorch's forms. Left out: all, but no compiled whole job on a CPU."
        ),
        cli.ListFlag("k", None, fraction, "The sweep's fractions. Left out: to suit the device."),
        cli.ListFlag(
            "files", "3000,10000", cli.whole_number(1), "For auto: files to fit on, and to predict."
        ),
        cli.ListFlag("seeds", None, cli.whole_number(0), "The sweep's seeds."),
    ):
        flags.DEFINE_flag(flag, values)
    flags.DEFINE_integer("epochs", None, "Of each network in sweep and pretrain.", 1, None, values)
    flags.DEFINE_integer("sweep_epochs", None, "The same, for the sweep alone.", 1, None, values)
    flags.DEFINE_enum(
        "precision", None, ["float32", "bfloat16"], "Ours. Left out: each network's default.", values
    )
    about = "Turns for each side; ratios show the median, the least and the most."
    flags.DEFINE_integer("turns", 5, about, 1, None, values)
    flags.DEFINE_integer("sweep_turns", 1, "The same, for sweep and auto.", 1, None, values)
    return cli.main(__doc__, values, run, argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
