"""What to label next, and what the labels so far say, by the features that `auto` will classify with."""

from sarjax.labelling.chains import ChainGuide
from sarjax.labelling.cover import CoverGuide
from sarjax.labelling.guide import Guide
from sarjax.methods.auto import Auto
from sarjax.methods.base import Task


def guide_for(method: Auto, task: Task) -> Guide:
    """This does the work on a pool that needs no labels, or finds it in the cache."""
    if vehicles := method.vehicles(task):
        return ChainGuide(vehicles, method.chain.matching, task.seed)
    return CoverGuide(method, task)
