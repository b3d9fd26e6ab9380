"""From probabilities to the predictions that the user's measure likes best.

The candidates have one or two free numbers, since a threshold fitted to a rare label alone is
mostly luck. The plain rule comes first, and so wins a tie.
"""

import numpy as np
from scipy.special import expit, logit

from paretolearn.validation.predictions import Predictions
from paretolearn.validation.scoring import Scorer

PRIOR_POWERS = (0, 0.25, 0.5, 0.75, 1)
_THRESHOLDS = (0.5, 0.6, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1)


def chances_of(predictions: Predictions) -> np.ndarray | None:
    """The probabilities or, for want of them, the margins brought between 0 and 1."""
    if predictions.probabilities is not None or predictions.margins is None:
        return predictions.probabilities
    return expit(predictions.margins).reshape(len(predictions.margins), -1)


def rarity_of(scorer: Scorer, n_classes: int) -> np.ndarray:
    """The log of how many times rarer than the commonest each class is; 0 if it has no rows."""
    totals = np.bincount(scorer.y, scorer.weights, n_classes)
    return np.where(totals > 0, np.log(totals.max() / np.where(totals > 0, totals, 1)), 0)


def class_offsets(scorer: Scorer, probabilities: np.ndarray) -> np.ndarray:
    """What to add to each class's log probability: up to all that evens out their frequencies."""
    rarity = rarity_of(scorer, probabilities.shape[1])
    if scorer.scoring is None:
        return 0 * rarity

    def loss(offsets: np.ndarray) -> float:
        shifted = probabilities * np.exp(offsets)
        shifted /= shifted.sum(axis=1, keepdims=True)
        return scorer.loss(Predictions(shifted.argmax(axis=1), shifted))

    return min((power * rarity for power in PRIOR_POWERS), key=loss)


def label_thresholds(scorer: Scorer, probabilities: np.ndarray) -> np.ndarray:
    """For each label, the probability from which on it is predicted."""
    ones = np.ones(probabilities.shape[1])
    if scorer.scoring is None:
        return ones / 2
    frequencies = (scorer.weights @ scorer.y + 0.5) / (scorer.weights.sum() + 1)
    reachable = np.array(
        [_best_f1(*pair) for pair in zip(scorer.y.T, probabilities.T, strict=True)]
    )
    candidates = [
        *(threshold * ones for threshold in _THRESHOLDS),
        *(expit(power * logit(frequencies)) for power in PRIOR_POWERS[1:]),
        # With true probabilities, F1 peaks at a threshold of half its peak.
        *(np.maximum(share * reachable, frequencies) for share in (0.4, 0.5, 0.6, 0.7)),
    ]
    return min(
        candidates, key=lambda t: scorer.loss(Predictions(probabilities >= t, probabilities))
    )


def _best_f1(label: np.ndarray, probabilities: np.ndarray) -> float:
    found = np.cumsum(label[np.argsort(-probabilities, kind="stable")])
    return float((2 * found / (np.arange(1, len(found) + 1) + found[-1])).max())
