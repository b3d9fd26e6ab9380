"""The usual losses, computed directly: scikit-learn's checks take longer than its sums."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from paretolearn.validation.predictions import Predictions

_LEAST_PROBABILITY = np.finfo(float).eps


def error(y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """For labels, a row is wrong if any of its labels is."""
    return (predictions.predicted != y).reshape(len(y), -1).any(axis=1)


def hamming_loss(y: np.ndarray, predictions: Predictions) -> np.ndarray:
    return (predictions.predicted != y).reshape(len(y), -1).mean(axis=1)


def log_loss(y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """For labels, the mean over them."""
    chances = _probabilities(predictions)
    of_truth = np.where(y, chances, 1 - chances) if y.ndim == 2 else chances[np.arange(len(y)), y]
    return -np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).reshape(len(y), -1).mean(axis=1)


def brier_loss(y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """The mean over the classes or labels."""
    chances = _probabilities(predictions)
    return np.square(chances - _indicators(y, chances.shape[1])).mean(axis=1)


ROW_LOSSES: dict[str, Callable[[np.ndarray, Predictions], np.ndarray]] = {
    "error": error,
    "balanced_error": error,  # on rows that are weighted so that all classes weigh the same
    "hamming_loss": hamming_loss,
    "log_loss": log_loss,
    "brier_loss": brier_loss,
}


def label_counts(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each label, the weight of the rows where it was (found, falsely found, missed)."""
    true, said = y.astype(bool), predicted.astype(bool)
    return np.column_stack([weights @ mask for mask in (true & said, ~true & said, true & ~said)])


def f1(counts: np.ndarray) -> np.ndarray:
    """From `label_counts`, or their sum. It is 0 for a label that is never true or said."""
    found, falsely_found, missed = counts.T
    return 2 * found / np.maximum(2 * found + falsely_found + missed, _LEAST_PROBABILITY)


def macro_f1_of_classes(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """As in scikit-learn, the mean over the classes that are true or said of some row."""
    true, said = np.unique(np.concatenate([y, predicted]), return_inverse=True)[1].reshape(2, -1)
    n_classes = max(true.max(), said.max()) + 1
    right, wrong = weights * (true == said), weights * (true != said)
    counts = [np.bincount(*of, n_classes) for of in ((true, right), (said, wrong), (true, wrong))]
    return float(f1(np.column_stack(counts)).mean())


def average_precision(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Label ranking average precision, over the rows that have a label."""
    labelled = labels.any(axis=1)
    if not labelled.any():
        return 1.0
    labels, probabilities = labels[labelled].astype(bool), probabilities[labelled]
    among_all = rankdata(-probabilities, "max", axis=1)
    among_true = rankdata(np.where(labels, -probabilities, np.inf), "max", axis=1)
    return float((among_true / among_all).mean(axis=1, where=labels).mean())


def _probabilities(predictions: Predictions) -> np.ndarray:
    if predictions.probabilities is None:
        raise ValueError("This measure needs probabilities, and the classifier gives none.")
    return predictions.probabilities


def _indicators(y: np.ndarray, n_classes: int) -> np.ndarray:
    return y if y.ndim == 2 else y[:, None] == np.arange(n_classes)
