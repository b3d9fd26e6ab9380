"""Measures of one model on some rows, each with its interval.

`units` numbers the rows' independent parts from 0, such as their groups or their recordings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from paretolearn.evaluation.curves import quantile_for, wilson_interval
from paretolearn.evaluation.uncertainty import CONFIDENCE, Estimate, jackknife

FEWEST_UNITS = 5
"""Fewer give an interval that is too wide to be of any use."""


@dataclass(frozen=True, eq=False)
class Measured:
    """A measure, and the ends of the interval that holds its true value with `CONFIDENCE`."""

    estimate: Estimate
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.estimate.loss

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        """With Student's interval."""
        if (n_parts := len(estimate.influences)) < 2:
            return cls(estimate, -np.inf, np.inf)
        reach = quantile_for(n_parts) * np.sqrt(_variance(estimate))
        return cls(estimate, estimate.loss - reach, estimate.loss + reach)

    @classmethod
    def of_share(cls, estimate: Estimate, n_units: int) -> Self:
        """With Wilson's interval, for the number of independent rows that would vary as much.

        A share of 0 or 1 does not show how its rows vary, so only its `n_units` count.
        """
        share, variance, n_rows = estimate.loss, _variance(estimate), float(n_units)
        if 0 < share < 1:
            n_rows = min(estimate.n_rows, share * (1 - share) / (variance or 1e-300))
        z = quantile_for(len(estimate.influences))
        return cls(estimate, *wilson_interval(np.float64(share), n_rows, z)[1:])

    @classmethod
    def of_hits(cls, hits: np.ndarray, tries: np.ndarray) -> Self:
        """The share of the `tries` that were `hits`, from a count of both for each unit."""
        return cls.of_share(ratio_of(hits, tries), int(np.count_nonzero(tries)))

    @classmethod
    def of_rate(cls, counts: np.ndarray, hours: np.ndarray) -> Self:
        """A count an hour, with Poisson's interval. It is wider if the units differ by more."""
        estimate, total = ratio_of(counts, hours), hours.sum()
        dispersion = max(_variance(estimate) * total**2 / max(counts.sum(), 1), 1)
        count, tail = counts.sum() / dispersion, (1 - CONFIDENCE) / 2
        ends = np.nan_to_num(stats.gamma.ppf([tail, 1 - tail], [count, count + 1]))
        return cls(estimate, *(ends * dispersion / total))


def ratio_of(parts: np.ndarray, wholes: np.ndarray) -> Estimate:
    """The ratio of two sums over units. It is NaN if the second is 0."""
    total = float(wholes.sum()) or np.nan
    ratio = float(parts.sum()) / total
    return Estimate(ratio, (parts - ratio * wholes) / total, np.nan_to_num(total) or 1)


def jackknives(
    measures_on: Callable[[np.ndarray], dict[str, float]], units: np.ndarray
) -> dict[str, Estimate]:
    """`jackknife` for several measures that are computed together."""
    found: dict[bytes, dict[str, float]] = {}

    def on(rows: np.ndarray) -> dict[str, float]:
        if (key := np.packbits(np.bincount(rows, minlength=len(units))).tobytes()) not in found:
            found[key] = measures_on(rows)
        return found[key]

    return {
        name: jackknife(value, lambda rows, name=name: on(rows).get(name, np.nan), units)  # type: ignore[misc]
        for name, value in on(np.arange(len(units))).items()
    }


def _variance(estimate: Estimate) -> float:
    n_parts = len(estimate.influences)
    return float(np.square(estimate.influences).sum() * n_parts / max(n_parts - 1, 1))
