"""What to label next, by the features that `auto` will classify with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sarjax.labelling import chains, cover
from sarjax.matching.links import links_of
from sarjax.matching.objects import objects_of, within
from sarjax.matching.spreading import has_chains
from sarjax.methods.auto import Auto
from sarjax.methods.base import Task

ALIKE = 4  # chips that come with each suggestion


class Suggestions(NamedTuple):
    picks: list[int]  # rows of the pool
    alike: dict[int, np.ndarray]  # for each pick and each waiting chip, those most like it
    found: str  # what the pool holds


def suggest(method: Auto, task: Task, count: int, waiting: Sequence[int] = ()) -> Suggestions:
    """Up to `count` more chips to label. Those that are `waiting` for a label count as having one."""
    if vehicles := method.vehicles(task):
        config = method.chain.matching
        links = links_of(vehicles.pool, config)
        if has_chains(links, config):
            links = within(links, objects_of(vehicles.pool, config))
        picks = chains.worth_labelling(links, task.labels, count, config, waiting)
        alike = {row: chains.closest_views(links, row, ALIKE, config) for row in (*waiting, *picks)}
        return Suggestions(picks, alike, vehicles.found)
    describer, features, _ = method.describe(task)
    kernel = describer.kernel(method.tuning)
    picks = cover.worth_labelling(kernel, features, task.labels, count, method.tuning.penalty, waiting)
    rows = [*waiting, *picks]
    ranked = np.argsort(-kernel(features[rows], features), axis=1)[:, : ALIKE + 1]
    alike = {row: near[near != row][:ALIKE] for row, near in zip(rows, ranked, strict=True)}
    return Suggestions(picks, alike, describer.found)
