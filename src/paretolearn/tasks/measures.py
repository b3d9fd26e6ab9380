"""The usual losses, computed directly: scikit-learn's checks take longer than its sums."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata

from paretolearn.tasks.predictions import Predictions

if TYPE_CHECKING:
    from paretolearn.tasks.categorical import Categorical
    from paretolearn.tasks.task import Task

NO_PROBABILITIES = (
    "needs probabilities, and the classifier gives none. Choose another `estimator`, or a measure "
    "of its decisions, such as `scoring=f1_macro`."
)

_LEAST_PROBABILITY = np.finfo(float).eps


def error(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """For labels, a row is wrong if any of its labels is."""
    return (predictions.predicted != y).reshape(len(y), -1).any(axis=1)


def hamming_loss(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    return (predictions.predicted != y).reshape(len(y), -1).mean(axis=1)


def log_loss(task: "Categorical", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """For labels, the mean over them."""
    return task.log_losses(y, _probabilities(predictions))


def brier_loss(task: "Categorical", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """The mean over the classes or labels."""
    return np.square(_probabilities(predictions) - task.indicators(y)).mean(axis=1)


def squared_error(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    return np.square(predictions.predicted - y)


def absolute_error(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    return np.abs(predictions.predicted - y)


def false_alarms(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """Their mean is the share of a detector's normal rows that raise an alarm."""
    return _mean_among(y == 0, predictions.predicted)


def missed_anomalies(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    return _mean_among(y == 1, 1 - predictions.predicted)


def misranked_pairs(task: "Task", y: np.ndarray, predictions: Predictions) -> np.ndarray:
    """Their mean is one minus a detector's AUC, and their spread is that of DeLong's test."""
    is_anomaly, scores = y == 1, np.asarray(predictions.margins)
    below = rankdata(scores)  # and then the share of the other kind that scores lower
    for own in (is_anomaly, ~is_anomaly):
        below[own] = (below[own] - rankdata(scores[own])) / (~own).sum()
    of_anomalies = _mean_among(is_anomaly, 1 - below)
    return of_anomalies + _mean_among(~is_anomaly, below) - of_anomalies.mean()


def _mean_among(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A loss for every row, whose mean and its uncertainty are those of the `values` of `rows`."""
    mean = values[rows].mean()
    return mean + rows * (values - mean) / rows.mean()


ROW_LOSSES: dict[str, Callable[[Any, np.ndarray, Predictions], np.ndarray]] = {
    "error": error,
    "balanced_error": error,  # on rows that are weighted so that all classes weigh the same
    "hamming_loss": hamming_loss,
    "log_loss": log_loss,
    "brier_loss": brier_loss,
    "false_alarms": false_alarms,
    "missed_anomalies": missed_anomalies,
    "1 - roc_auc": misranked_pairs,
    "mae": absolute_error,
    "mse": squared_error,
    "rmse": squared_error,
}
ROOTS = ("rmse",)
"""Those of `ROW_LOSSES` that are the square root of their mean over the rows."""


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


def mean_auc(
    scoring: str, indicators: np.ndarray, predictions: Predictions, weights: np.ndarray
) -> float:
    """The area under the ROC curve of each class or label against the rest, or of all pairs.

    `scoring` is scikit-learn's name for it. Unlike theirs, the mean skips those that no row has,
    or every row. It is NaN for none.
    """
    scores = predictions.margins if predictions.probabilities is None else predictions.probabilities
    if scores is None:
        raise ValueError(f"This measure {NO_PROBABILITIES}")
    pairs, by_share = "_ovo" in scoring, scoring.endswith("weighted")
    members = indicators * weights[:, None]
    areas, shares = [], []
    for own in np.flatnonzero(totals := members.sum(axis=0)):
        # For each row, the weight of the members that outrank it. A tie counts half.
        levels = np.unique(scores[:, own], return_inverse=True)[1]
        at_level = np.bincount(levels, members[:, own])
        above = (totals[own] - at_level.cumsum() + at_level / 2)[levels] / totals[own]
        others = np.delete(members, own, axis=1) if pairs else (weights - members[:, own])[:, None]
        others = others[:, others.any(axis=0)]
        sizes = others.sum(axis=0)
        areas += [*(above @ others / sizes)]
        shares += [*(totals[own] + pairs * sizes)]
    return float(np.average(areas, weights=shares if by_share else None)) if areas else np.nan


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
        raise ValueError(f"This measure {NO_PROBABILITIES}")
    return predictions.probabilities
