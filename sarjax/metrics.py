"""The metrics of the paper's section 3.6.1. Every rate is a fraction."""

import math
from collections.abc import Sequence

import numpy as np
from sklearn import metrics

FPR_PERCENTS = (1, 5, 10, 15, 20)
METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", *(f"tpr_at_fpr_{p:02d}" for p in FPR_PERCENTS))


def micro_roc(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates over all (chip, class) pairs, at every threshold."""
    truth = labels[:, None] == np.arange(probabilities.shape[1])[None, :]
    fpr, tpr, _ = metrics.roc_curve(truth.ravel(), probabilities.ravel(), drop_intermediate=False)
    return fpr, tpr


def evaluate(
    labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]
) -> dict[str, float]:
    """`METRICS` and each class's `auc_<class>`, from (N,) labels and predictions and (N, K) probabilities.

    Precision, recall and F1 are macro averages. The AUC and the TPRs come from the micro-averaged curve; a
    TPR is the best whose FPR is within the limit. A class with no chip, or with all of them, has a NaN AUC.
    """
    macro = metrics.precision_recall_fscore_support(labels, predicted, average="macro", zero_division=0)[:3]
    fpr, tpr = micro_roc(labels, probabilities)
    tprs = [tpr[fpr <= percent / 100].max() for percent in FPR_PERCENTS]
    scores = dict(
        zip(METRICS, [np.mean(labels == predicted), *macro, metrics.auc(fpr, tpr), *tprs], strict=True)
    )
    recalls = [np.mean(predicted[labels == label] == label) for label in np.unique(labels)]
    scores["balanced_accuracy"] = np.mean(recalls)
    for index, name in enumerate(classes):
        truth = labels == index
        defined = truth.any() and not truth.all()
        scores[f"auc_{name}"] = metrics.roc_auc_score(truth, probabilities[:, index]) if defined else math.nan
    return {name: float(score) for name, score in scores.items()}


def confidence_bins(confidence: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, ...]:
    """The count, mean confidence and accuracy in each of ten equal bins that is not empty."""
    bins = np.unique(np.minimum(10 * confidence, 9).astype(int), return_inverse=True)[1]
    count = np.bincount(bins)
    return count, np.bincount(bins, confidence) / count, np.bincount(bins, correct) / count


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error of the top answer (Naeini and others, 2015)."""
    count, given, right = confidence_bins(confidence, correct)
    return float(np.average(abs(given - right), weights=count))
