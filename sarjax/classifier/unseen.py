"""Which chips can test a model: those that are no copies of its training chips."""

from typing import NamedTuple

import numpy as np

from data_builder import copies
from data_builder.chips import DataError
from data_builder.folders import Entry, index_classes
from data_builder.survey import Summary, distinct, report_seen, signatures, survey
from sarjax.classifier.model import Model
from sarjax.state import part


class Unseen(NamedTuple):
    chips: list[Entry]
    sizes: np.ndarray  # (N, 2)
    groups: np.ndarray  # (N,), shared by near-copies and by chips of one scene
    alerts: list[str]  # what a reader must know of the others


def unseen(model: Model, chips: list[Entry]) -> Unseen:
    paths = [chip.path for chip in chips]
    summaries = survey(paths, model.reading)
    alerts = []
    rows = np.array(distinct(paths, summaries, index_classes([chip.label for chip in chips])[1]), int)
    if not len(rows):
        raise DataError("every chip to evaluate is under more than one label")
    if len(rows) < len(paths):
        alerts.append(f"{len(paths) - len(rows)} file(s) were left out as copies.")

    seen, labelled = _in_training(model, [summaries[row] for row in rows])
    report_seen([paths[row] for row in rows[seen]], "or are near-copies, which flatters a score")
    if labelled.all():
        raise DataError("every chip to evaluate is a labelled training chip, or a near-copy of one")
    if seen.all():
        alerts.append("Every chip was in the training pool: these figures say nothing of new chips.")
        seen = labelled
    if seen.any():
        alerts.append(f"{seen.sum()} chip(s) were in the training set, or are near-copies, and are left out.")
    kept = [chips[row] for row in rows[~seen]]
    summaries = [summaries[row] for row in rows[~seen]]
    groups = copies.groups_of(signatures(summaries), [chip.group for chip in kept])
    return Unseen(kept, np.array([summary.shape for summary in summaries]), groups, alerts)


def _in_training(model: Model, summaries: list[Summary]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each chip copies a chip of the pool, and whether it copies a labelled one."""
    prints = [summary.fingerprint for summary in summaries]
    trained = model.seen["fingerprints"]
    was_labelled = model.seen.get("labelled", np.zeros(len(trained), bool))
    seen = np.isin(prints, trained)
    labelled = np.isin(prints, trained[was_labelled])
    if stored := part(model.seen, "signatures"):  # models of formats 1 and 2 know exact copies alone
        known, new = copies.copies_among(copies.Signature(**stored), signatures(summaries)).T
        seen[new] = True
        labelled[new[was_labelled[known]]] = True
    return seen, labelled
