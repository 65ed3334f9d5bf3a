"""Making a model as confident, on average, as it is accurate."""

import numpy as np


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.asarray(probabilities, np.float64) + 1e-12)


def tempered(logits: np.ndarray, temperature: float) -> np.ndarray:
    """(N, K) probabilities."""
    odds = np.exp((logits - logits.max(1, keepdims=True)) / temperature)
    return odds / odds.sum(1, keepdims=True)


def temperature_for(logits: np.ndarray, accuracy: float) -> float:
    """The temperature at which the mean top probability of (N, K) logits is `accuracy`.

    A few labels can estimate one accuracy, where they could not fit a curve.
    """
    candidates = np.geomspace(0.25, 100, 120)
    misses = [abs(tempered(logits, each).max(1).mean() - accuracy) for each in candidates]
    return float(candidates[np.argmin(misses)])


def estimated_accuracy(correct: np.ndarray, classes: int) -> float:
    """The share of true values, drawn by two imagined trials towards a little better than chance."""
    return float((correct.sum() + 2 * (0.15 + 0.85 / classes)) / (len(correct) + 2))


def diluted(probabilities: np.ndarray, reliability: float) -> np.ndarray:
    """Allow for a model whose own teaching was right only this often. The order of the classes stays."""
    classes = probabilities.shape[1]
    kept = max(0.02, (reliability * classes - 1) / (classes - 1))
    return kept * probabilities + (1 - kept) / classes
