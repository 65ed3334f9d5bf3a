"""What to tell the owner of the labels after a fit."""

from collections.abc import Sequence
from typing import Any

from data_builder.training_set import TrainingSet
from sarjax.estimate import Estimate
from sarjax.methods.base import Findings


def reach(findings: Findings, classes: Sequence[Any]) -> list[str]:
    """How far the labels spread, if they did."""
    counts = ", ".join(f"{name} {count}" for name, count in zip(classes, findings.reached, strict=False))
    return [f"Chips that the labels reached: {counts}."] if counts else []


def worries(findings: Findings, chips: TrainingSet, names: Sequence[object]) -> list[str]:
    """A line for each label in doubt, and for each large group with no label."""
    outcome = ", and outvote it." if findings.reached else ". It was still used, so check it."
    doubted = [
        f"{names[row]} is labelled {chips.classes[chips.labels[row]]}, but the other labels say "
        f"{chips.classes[likelier]}{outcome}"
        for row, likelier in sorted(findings.doubted.items())
    ]
    unreached = [
        f"No label reached a group of {size} chips, so its like are unknown. To name it, label {names[row]}"
        for row, size in findings.unreached
    ]
    return doubted + unreached


def about_estimate(estimate: Estimate | None, classes: int) -> str:
    if estimate is None:
        return (
            "There are too few labels to tell its accuracy, so its probabilities are unchecked. Label at "
            "least two chips of each class, from different groups."
        )
    measured = f"On {estimate.trials} held-out labels its balanced accuracy is {estimate}"
    if estimate.low <= 1 / classes:
        chance = f"may be no better than chance, {1 / classes:.0%}"
        return f"{measured}, which {chance}. Check the labels, or add more."
    return f"{measured}."
