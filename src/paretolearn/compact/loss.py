"""The log loss and its derivatives in one pass, since NumPy is slow along short rows."""

import numpy as np

from paretolearn.compact.examples import Examples
from paretolearn.runtime.compiled import compiled


def loss_and_stats(examples: Examples, logits: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted sum; and for each row the gradient for each score, then the Hessians."""
    shifted, stats = np.empty_like(logits), np.empty((len(logits), 2 * logits.shape[1]), np.float32)
    _shift(logits, examples.softmax, shifted)
    odds = np.exp(shifted)
    totals = np.empty(logits.shape[: 1 if examples.softmax else 2], np.float32).reshape(
        len(logits), -1
    )
    linear = _fill(
        logits, odds, examples.targets, examples.weights, examples.softmax, totals, stats
    )
    return linear + float(examples.weights.astype(float) @ np.log(totals).sum(axis=1)), stats


@compiled(fastmath=True)
def _shift(logits: np.ndarray, softmax: bool, shifted: np.ndarray) -> None:
    """To at most 0, so that no exponential overflows."""
    for row in range(len(logits)):
        top = logits[row, 0]
        for k in range(logits.shape[1]):
            top = max(top, logits[row, k])
        for k in range(logits.shape[1]):
            shifted[row, k] = max(logits[row, k] - top if softmax else -abs(logits[row, k]), -60)


@compiled(fastmath=True, error_model="numpy")
def _fill(
    logits: np.ndarray,
    odds: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    softmax: bool,
    totals: np.ndarray,
    stats: np.ndarray,
) -> float:
    """Gives the part of the loss that is not the logarithm of `totals`."""
    n_scores, loss = logits.shape[1], 0.0
    for row in range(len(logits)):
        top, total, weight = logits[row, 0], np.float32(0), weights[row]
        for k in range(n_scores):
            top, total = max(top, logits[row, k]), total + odds[row, k]
        totals[row, 0] = total
        for k in range(n_scores):
            logit, chance = logits[row, k], odds[row, k] / total
            if softmax:
                loss += weight * targets[row, k] * (top - logit)
            else:
                totals[row, k] = 1 + odds[row, k]
                chance = (1 if logit > 0 else odds[row, k]) / totals[row, k]
                loss += weight * (max(logit, 0) - targets[row, k] * logit)
            stats[row, k] = weight * (chance - targets[row, k])
            stats[row, n_scores + k] = weight * chance * (1 - chance)
    return loss
