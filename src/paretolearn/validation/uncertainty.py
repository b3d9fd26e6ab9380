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
    """A loss, and how far each independent part of the rows pulled it up or down.

    Two models err on largely the same rows, so their pulls cancel in a difference.
    """

    loss: float
    pulls: np.ndarray
    n_rows: int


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


def jackknife(loss: float, loss_on: Callable[[np.ndarray], float], units: np.ndarray) -> Estimate:
    """Any other loss, by leaving out each block of the units in turn."""
    n_blocks = min(_JACKKNIFE_BLOCKS, int(units.max()) + 1)
    if n_blocks < 2:
        return Estimate(loss, np.zeros(1), len(units))
    without = np.array([loss_on(np.flatnonzero(units % n_blocks != b)) for b in range(n_blocks)])
    without[~np.isfinite(without)] = loss
    return Estimate(loss, (without.mean() - without) * (n_blocks - 1) / n_blocks, len(units))


def standard_error(first: Estimate, second: Estimate) -> float:
    """That of the difference between two losses that one `Scorer` gave."""
    n_parts = len(first.pulls)
    squares = np.square(first.pulls - second.pulls).sum(dtype=float)
    return float(np.sqrt(squares * n_parts / max(n_parts - 1, 1)))


def validated(front: Front, estimates: Sequence[Estimate]) -> Front:
    """`front` with the standard errors that an estimate of each point's loss gives."""
    return replace(front, validated=True, standard_errors=standard_errors(estimates))


def standard_errors(estimates: Sequence[Estimate]) -> np.ndarray:
    """For `Front.standard_errors`. Of equal losses, the first counts as the best."""
    best = min(estimates, key=lambda estimate: estimate.loss)
    return np.array([standard_error(estimate, best) for estimate in estimates])


def difference(first: Estimate, second: Estimate) -> Difference:
    """A paired t interval, wider by one row: as in McNemar's test, errors come in whole rows."""
    gap, n_parts = first.loss - second.loss, len(first.pulls)
    reach = np.inf
    if n_parts > 1:
        quantile = stats.t.ppf((1 + CONFIDENCE) / 2, n_parts - 1)
        reach = float(quantile * standard_error(first, second) + 1 / first.n_rows)
    return Difference(gap, gap - reach, gap + reach, n_parts)
