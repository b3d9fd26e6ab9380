"""Whether two losses on the same rows differ by more than chance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from paretolearn.pareto.front import Front

CONFIDENCE = 0.95

_JACKKNIFE_BLOCKS = 40


@dataclass(frozen=True, eq=False)
class Estimate:
    """A loss, and the influence on it of each independent part of the rows, such as a group.

    Two models err on largely the same rows, so their influences cancel in a difference.
    `whole_mistake` is the task's.
    """

    loss: float
    influences: np.ndarray
    n_rows: int
    whole_mistake: float = 1.0


@dataclass(frozen=True)
class Difference:
    """One loss minus another, and the interval that holds the true gap with `CONFIDENCE`.

    `n_parts` counts the independent parts of the rows that it rests on, where that is known.
    """

    gap: float
    low: float
    high: float
    n_parts: int | None = None

    @property
    def is_measurable(self) -> bool:
        return self.low > 0 or self.high < 0


def of_mean(losses: np.ndarray, weights: np.ndarray, units: np.ndarray) -> Estimate:
    """The mean of the rows' losses. `units` numbers the independent parts from 0."""
    loss = float(np.average(losses, weights=weights))
    return Estimate(loss, np.bincount(units, weights * (losses - loss)) / weights.sum(), len(units))


def root_of(mean: Estimate) -> Estimate:
    """Its square root, by the delta method."""
    root = mean.loss**0.5
    return replace(mean, loss=root, influences=mean.influences / (2 * root or 1))


def jackknife(loss: float, loss_on: Callable[[np.ndarray], float], units: np.ndarray) -> Estimate:
    """Estimate a loss that is no mean over rows, by leaving out each block of `units` in turn."""
    n_blocks = min(_JACKKNIFE_BLOCKS, int(units.max()) + 1)
    if n_blocks < 2:
        return Estimate(loss, np.zeros(1), len(units))
    without = np.array([loss_on(np.flatnonzero(units % n_blocks != b)) for b in range(n_blocks)])
    without[~np.isfinite(without)] = loss
    return Estimate(loss, (without.mean() - without) * (n_blocks - 1) / n_blocks, len(units))


def standard_error(first: Estimate, second: Estimate) -> float:
    """The standard error of the difference between two losses on the same rows."""
    n_parts = len(first.influences)
    squares = np.square(first.influences - second.influences).sum(dtype=float)
    return float(np.sqrt(squares * n_parts / max(n_parts - 1, 1)))


def validated(front: Front, estimates: Sequence[Estimate]) -> Front:
    """`front` with the standard errors that an estimate of each point's loss gives."""
    errors, n_parts = standard_errors(estimates), len(estimates[0].influences)
    return replace(front, validated=True, standard_errors=errors, n_parts=n_parts)


def standard_errors(estimates: Sequence[Estimate]) -> np.ndarray:
    """The standard error of each loss's difference from the lowest, or the first of the lowest."""
    best = min(estimates, key=lambda estimate: estimate.loss)
    return np.array([standard_error(estimate, best) for estimate in estimates])


def difference(first: Estimate, second: Estimate) -> Difference:
    """A paired t interval. As in McNemar's test, it is wider by one whole mistake."""
    gap, n_parts = first.loss - second.loss, len(first.influences)
    reach = np.inf
    if n_parts > 1:
        quantile = stats.t.ppf((1 + CONFIDENCE) / 2, n_parts - 1)
        reach = float(quantile * standard_error(first, second) + first.whole_mistake / first.n_rows)
    return Difference(gap, gap - reach, gap + reach, n_parts)
