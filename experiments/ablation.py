"""Which pretext tasks matter: Table 5's 15 combinations of task groups, ranked by the mean over heads.

With --tasks, that one subset is run instead.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from absl import flags

from experiments import cli
from experiments.cell import Cell
from experiments.protocol import Setup, add_label_flags, common_flags, run_experiment
from sarjax.transforms import GROUPS, describe_tasks, resolve_tasks

TABLE_5 = ["+".join(groups) for size in range(len(GROUPS), 0, -1) for groups in combinations(GROUPS, size)]


def cells(setup: Setup) -> Iterator[Cell]:
    if "pretext" not in setup.flags.methods:
        raise cli.UsageError("--methods must include pretext, whose tasks the ablation varies")
    if setup.flags.tasks and setup.flags.combinations:
        raise cli.UsageError("give --tasks for one subset or --combinations for several, not both")
    chosen = (
        [setup.flags.tasks] if setup.flags.tasks else [[each] for each in setup.flags.combinations or TABLE_5]
    )
    methods = dict.fromkeys(method for tasks in chosen for method in setup.methods(tasks=tasks))
    for seed in setup.flags.seeds:
        for split in setup.label_splits(seed):
            yield from (setup.cell(method, seed, **split) for method in methods)


def main(argv: Sequence[str]) -> int:
    values = common_flags("ablation")
    add_label_flags(values, k="1")
    about = "Subsets to compare, each of tasks or groups joined by +. Left out: Table 5's."
    flags.DEFINE_flag(
        cli.ListFlag("combinations", None, lambda s: describe_tasks(resolve_tasks([s])), about), values
    )
    return cli.main(__doc__, values, partial(run_experiment, "ablation", cells), argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
