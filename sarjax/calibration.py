"""Making a model as confident, on average, as it is accurate."""

import numpy as np

TEMPERATURES = np.geomspace(0.25, 1000, 166)  # that are tried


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
    misses = [abs(tempered(logits, each).max(1).mean() - accuracy) for each in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(misses)])


def likeliest_temperature(logits: np.ndarray, labels: np.ndarray, shares: np.ndarray, imagined: int) -> float:
    """The temperature under which held-out (N, K) logits make their labels likeliest.

    Each class counts by its share. So many `imagined` chips are of any class, so that a few answers that are
    all right do not make it certain.
    """
    classes = logits.shape[1]
    weights = shares[labels] / np.bincount(labels)[labels]
    doubt = imagined / (len(labels) + imagined)
    wanted = (1 - doubt) * np.eye(classes)[labels] + doubt / classes
    losses = [-(wanted * log_odds(tempered(logits, each))).sum(1) @ weights for each in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(losses)])


def assumed_accuracy(classes: int) -> float:
    """How sure to be when nothing could be measured: a little better than chance."""
    return 0.15 + 0.85 / classes


def diluted(probabilities: np.ndarray, reliability: float) -> np.ndarray:
    """Allow for a model whose own teaching was right only this often. The order of the classes stays."""
    classes = probabilities.shape[1]
    kept = max(0.02, (reliability * classes - 1) / (classes - 1))
    return kept * probabilities + (1 - kept) / classes
