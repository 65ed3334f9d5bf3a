"""The metrics of the paper's section 3.6.1. Every rate is a fraction."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn import metrics

from sarjax.estimate import Estimate

FPR_PERCENTS = (1, 5, 10, 15, 20)
METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", *(f"tpr_at_fpr_{p:02d}" for p in FPR_PERCENTS))


def micro_roc(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates over all (chip, class) pairs, at every threshold."""
    truth = labels[:, None] == np.arange(probabilities.shape[1])[None, :]
    fpr, tpr, _ = metrics.roc_curve(truth.ravel(), probabilities.ravel(), drop_intermediate=False)
    return fpr, tpr


def evaluate(
    labels: np.ndarray,
    predicted: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray | None = None,
) -> dict[str, float]:
    """Every figure of (N,) labels and predictions and (N, K) probabilities.

    They are `METRICS`, the balanced accuracy, both accuracies' intervals, the commonest class's share, the
    calibration error, and each class's recall and AUC.

    Precision, recall and F1 are macro averages over the classes that have test chips. The AUC and the TPRs
    come from the micro-averaged curve; a TPR is the best whose FPR is within the limit.
    A class with no chip, or with all of them, has a NaN AUC.
    """
    macro = metrics.precision_recall_fscore_support(
        labels, predicted, labels=np.unique(labels), average="macro", zero_division=0
    )[:3]
    fpr, tpr = micro_roc(labels, probabilities)
    tprs = [tpr[fpr <= percent / 100].max() for percent in FPR_PERCENTS]
    scores = dict(
        zip(METRICS, [np.mean(labels == predicted), *macro, metrics.auc(fpr, tpr), *tprs], strict=True)
    )
    groups = np.arange(len(labels)) if groups is None else groups
    overall = Estimate.of(predicted == labels, np.ones(len(labels), bool), groups)
    for name, estimate in (
        ("accuracy", overall),
        ("balanced_accuracy", Estimate.of(predicted, labels, groups)),
    ):
        scores |= {name: estimate.accuracy, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    scores["majority_accuracy"] = np.bincount(labels).max() / len(labels)
    scores["calibration_error"] = calibration_error(probabilities.max(1), predicted == labels)
    for index, name in enumerate(classes):
        truth = labels == index
        scores[f"recall_{name}"] = np.mean(predicted[truth] == index) if truth.any() else math.nan
        defined = truth.any() and not truth.all()
        scores[f"auc_{name}"] = metrics.roc_auc_score(truth, probabilities[:, index]) if defined else math.nan
    return {name: float(score) for name, score in scores.items()}


def alerts(scores: Mapping[str, float]) -> list[str]:
    """What a reader must be told first of figures from `evaluate`."""
    if scores["majority_accuracy"] == 1 or scores["accuracy_low"] > scores["majority_accuracy"]:
        return []
    how = "no better" if scores["accuracy"] <= scores["majority_accuracy"] else "not clearly better"
    return [
        f"Its accuracy, {scores['accuracy']:.1%}, is {how} than always answering the commonest class, which "
        f"scores {scores['majority_accuracy']:.1%}. Its balanced accuracy is "
        f"{scores['balanced_accuracy']:.1%}."
    ]


def confidence_bins(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, ...]:
    """The count, mean confidence and accuracy in each of ten equal bins that is not empty."""
    bins = np.unique(np.minimum(10 * confidence, 9).astype(int), return_inverse=True)[1]
    count = np.bincount(bins)
    return count, np.bincount(bins, confidence) / count, np.bincount(bins, correct) / count


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error of the top answer (Naeini and others, 2015)."""
    count, given, right = confidence_bins(confidence, correct)
    return float(np.average(abs(given - right), weights=count))
