"""Arranging the results still wanted into waves, whose heads can train as one program."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from experiments.cell import Cell
from experiments.jobs import Job
from sarjax.heads import HeadName


class Wave(NamedTuple):
    """Like encoders, and the batches of heads that wait for them all.

    Each encoder trains alone: its convolutions keep a GPU busy, and are slower together.
    """

    encoders: list[Job]
    heads: list[list[Job]]


def arrange(wanted: Iterable[tuple[Cell, HeadName]], together: int) -> list[Wave]:
    """Each encoder and each result once, with at most `together` jobs in a batch."""
    by_encoder: dict[str, dict[str, tuple[Cell, HeadName]]] = defaultdict(dict)
    for cell, head in wanted:
        by_encoder[cell.encoder_key][cell.result_key(head)] = cell, head
    heads_of: dict[Job, list[Job]] = {}
    for group in by_encoder.values():
        cells = [cell for cell, _ in group.values()]
        rows = np.unique(np.concatenate([np.r_[cell.labelled, cell.spare, cell.test] for cell in cells]))
        heads_of[Job(cells[0], rows)] = [Job(cell, rows, head) for cell, head in group.values()]

    def batches(jobs: list[Job], kind: Callable[[Job], Any]) -> list[list[Job]]:
        """Batches of like jobs of like length, since each lasts as long as its longest job."""
        kinds = defaultdict(list)
        for job in jobs:
            kinds[kind(job) if together > 1 and job.needs_device else job].append(job)
        found = []
        for like in kinds.values():
            like.sort(key=lambda job: len(job.cell.labelled if job.head else job.cell.pretrain_rows))
            count = -(-len(like) // together)
            found += [like[i * len(like) // count : (i + 1) * len(like) // count] for i in range(count)]
        return found

    return [
        Wave(encoders, batches([job for each in encoders for job in heads_of[each]], lambda job: job.head))
        for encoders in batches(list(heads_of), lambda job: json.dumps(job.cell.method.config()))
    ]
