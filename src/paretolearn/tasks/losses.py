"""The losses that training lowers: their values, derivatives and links.

A loss takes `scores` and `targets` of shape (n_rows, n_scores). The targets are expected
values, since a student learns from its teachers'. For classes and labels, those are probabilities.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, log_expit, log_softmax, logit, softmax, xlogy

from paretolearn.runtime.compiled import compiled

_LOGISTIC, _SOFTMAX, _SQUARED, _POISSON = range(4)
_EPSILON = np.finfo(float).eps
_LEAST_ESTIMATE = 0.02
_LARGEST_LOG_OF_A_MEAN = 12
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_fast = compiled(fastmath=True, error_model="numpy")


@dataclass(frozen=True)
class Loss(ABC):
    """A loss of a model's scores, which a solver takes as an argument.

    Attributes
    ----------
    number : int
        Selects the loss in compiled code, since Numba cannot cache a loop that takes a function.
    boosting_rate : float
        The learning rate of boosted trees whose rounds are slow.
    has_dispersion : bool
        Whether the targets' noise has a size of its own, which may be far below their spread.
    """

    number: ClassVar[int]
    boosting_rate: ClassVar[float]
    has_dispersion: ClassVar[bool] = False

    @abstractmethod
    def value(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each row's loss."""

    def of_probabilities(self, targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Each row's loss as a measure. With independent labels, it is the mean over them."""
        return self.value(targets, self.link(probabilities))

    @abstractmethod
    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """The targets for which `scores` have the lowest loss."""

    @abstractmethod
    def link(self, probabilities: np.ndarray) -> np.ndarray:
        """The inverse of `probabilities`."""

    @abstractmethod
    def bounded_link(self, estimates: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """The scores for estimates of the targets that may be 0 or 1, as a forest's are."""

    def inside(self, means: np.ndarray) -> np.ndarray:
        """Means of the targets, moved just far enough that their `link` is finite."""
        return np.clip(means, 1e-6, 1 - 1e-6)

    def dispersion(self, mean_loss: float) -> float:
        """What divides the loss to give a negative log likelihood, for a model with this loss."""
        return 1.0

    def scores_of_deviations(self, deviations: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """The scores, up to a factor, for a least-squares fit of the targets less their `prior`."""
        return self.bounded_link(deviations + prior, prior)

    def raw_grad(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The gradient of `value` with respect to the scores."""
        return self.probabilities(scores) - targets

    def derivatives(
        self, targets: np.ndarray, weights: np.ndarray, scores: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The weighted sum of `value`, and each row's weighted gradient and then Hessian diagonal.

        It is compiled, since NumPy is slow along short rows.
        """
        n_rows, n_scores = scores.shape
        shifted, stats = np.empty_like(scores), np.empty((n_rows, 2 * n_scores), np.float32)
        totals = np.empty((n_rows, 1 if self.number == _SOFTMAX else n_scores), np.float32)
        _shift(scores, self.number, shifted)
        linear = _fill(scores, np.exp(shifted), targets, weights, self.number, totals, stats)
        return linear + float(weights.astype(float) @ np.log(totals).sum(axis=1)), stats

    def centred(self, scores: np.ndarray) -> np.ndarray:
        """Equivalent scores with a mean of 0 along the last axis, if the loss allows a shift."""
        return scores

    def symmetric(self, scores: np.ndarray) -> np.ndarray:
        """Equivalent scores that are as near 0 as can be, and so need the fewest bits."""
        return scores

    def temperature(self, wanted: float) -> float:
        """That of distillation. It is 1 unless the targets are one distribution over classes."""
        return 1.0


class LogisticLoss(Loss):
    """Binary cross-entropy, summed over independent scores."""

    number, boosting_rate = _LOGISTIC, 0.15

    def value(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return ((1 - targets) * scores - log_expit(scores)).sum(axis=1)

    def of_probabilities(self, targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        yes, no = (np.log(np.maximum(p, _EPSILON)) for p in (probabilities, 1 - probabilities))
        return -(targets * yes + (1 - targets) * no).mean(axis=1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def link(self, probabilities: np.ndarray) -> np.ndarray:
        return logit(probabilities)

    def bounded_link(self, estimates: np.ndarray, prior: np.ndarray) -> np.ndarray:
        low, high = (np.minimum(share / 4, _LEAST_ESTIMATE) for share in (prior, 1 - prior))
        return logit(low + np.clip(estimates, 0, 1) * (1 - low - high) * 0.999)


class SoftmaxLoss(Loss):
    """The cross-entropy of one distribution over the classes."""

    number, boosting_rate = _SOFTMAX, 0.25

    def value(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return -(targets * log_softmax(scores, axis=1)).sum(axis=1)

    def of_probabilities(self, targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return -(targets * np.log(np.maximum(probabilities, _EPSILON))).sum(axis=1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)

    def link(self, probabilities: np.ndarray) -> np.ndarray:
        return self.centred(np.log(probabilities))

    def bounded_link(self, estimates: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return np.log(estimates + min(_LEAST_ESTIMATE, 0.5 / len(prior)))

    def scores_of_deviations(self, deviations: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return deviations

    def centred(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores.mean(axis=-1, keepdims=True)

    def symmetric(self, scores: np.ndarray) -> np.ndarray:
        ends = scores.max(axis=-1, keepdims=True) + scores.min(axis=-1, keepdims=True)
        return scores - ends / 2

    def temperature(self, wanted: float) -> float:
        return wanted


class _LossOfNumbers(Loss):
    """Half the deviance of one number for each row."""

    boosting_rate, has_dispersion = 0.15, True

    @abstractmethod
    def _curvatures(self, means: np.ndarray) -> np.ndarray | float:
        """The second derivative of `value` where the scores give these means."""

    def dispersion(self, mean_loss: float) -> float:
        return max(2 * mean_loss, 1e-6)

    def derivatives(
        self, targets: np.ndarray, weights: np.ndarray, scores: np.ndarray
    ) -> tuple[float, np.ndarray]:
        means, stats = self.probabilities(scores), np.empty((len(scores), 2), np.float32)
        stats[:, 0] = weights * (means - targets)[:, 0]
        stats[:, 1] = weights * self._curvatures(means[:, 0])
        return float((weights * self.value(targets, scores)).sum(dtype=float)), stats


class SquaredLoss(_LossOfNumbers):
    """For targets with a mean of 0 and a variance of 1."""

    number = _SQUARED

    def value(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.square(scores - targets)[:, 0] / 2

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return scores.copy()

    def link(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities

    def bounded_link(self, estimates: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return estimates

    def inside(self, means: np.ndarray) -> np.ndarray:
        return means

    def _curvatures(self, means: np.ndarray) -> float:
        return 1.0


class PoissonLoss(_LossOfNumbers):
    """For amounts from 0 on, with a mean of 1. A score is the logarithm of an expected amount.

    Unlike a fit to the targets' logarithms, it takes zeros, and its predictions are not too low.
    """

    number = _POISSON

    def value(self, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
        means = self.probabilities(scores)
        past_the_bound = means * np.maximum(scores - _LARGEST_LOG_OF_A_MEAN, 0)
        return (xlogy(targets, targets) - targets * (scores + 1) + means + past_the_bound)[:, 0]

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(scores, _LARGEST_LOG_OF_A_MEAN))

    def link(self, probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities)

    def bounded_link(self, estimates: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(estimates, _LEAST_ESTIMATE / 4 * prior))

    def inside(self, means: np.ndarray) -> np.ndarray:
        return np.maximum(means, _LEAST_ESTIMATE / 4)

    def _curvatures(self, means: np.ndarray) -> np.ndarray:
        return means


LOGISTIC, SOFTMAX, SQUARED, POISSON = LogisticLoss(), SoftmaxLoss(), SquaredLoss(), PoissonLoss()


@_fast
def _exp(x: np.float32) -> np.float32:
    """Good to four digits where it matters, and unlike libm's it vectorises."""
    x = min(max(x, np.float32(-30)), np.float32(30)) * np.float32(1 / 256)
    power = _ONE + x * (_ONE + x * (_HALF + x * np.float32(1 / 6)))
    for _ in range(8):
        power *= power
    return power


@_fast
def to_batch_gradient(
    scores: np.ndarray, targets: np.ndarray, weights: np.ndarray, batch: np.ndarray, number: int
) -> None:
    """Overwrite `scores` with the gradient of the batch's mean loss, for the loss's `number`."""
    n_rows, n_scores, softmax = len(scores), scores.shape[1], number == _SOFTMAX
    flat = scores.reshape(-1)
    if softmax:
        for i in range(n_rows):
            top = scores[i, 0]
            for k in range(n_scores):
                top = max(top, scores[i, k])
            for k in range(n_scores):
                scores[i, k] -= top
        for j in range(len(flat)):
            flat[j] = _exp(flat[j])
    elif number == _POISSON:
        for j in range(len(flat)):
            flat[j] = _exp(min(flat[j], np.float32(_LARGEST_LOG_OF_A_MEAN)))
    elif number == _LOGISTIC:
        for j in range(len(flat)):
            flat[j] = _ONE / (_ONE + _exp(-flat[j]))
    for i in range(n_rows):
        total = _ONE
        if softmax:
            total = _ZERO
            for k in range(n_scores):
                total += scores[i, k]
        row = batch[i]
        share, weight = _ONE / total, weights[row] / np.float32(n_rows)
        for k in range(n_scores):
            scores[i, k] = (scores[i, k] * share - targets[row, k]) * weight


@compiled(fastmath=True)
def _shift(logits: np.ndarray, number: int, shifted: np.ndarray) -> None:
    """To at most 0, so that no exponential overflows."""
    softmax = number == _SOFTMAX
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
    number: int,
    totals: np.ndarray,
    stats: np.ndarray,
) -> float:
    """Gives the part of the loss that is not the logarithm of `totals`."""
    n_scores, loss, softmax = logits.shape[1], 0.0, number == _SOFTMAX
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
