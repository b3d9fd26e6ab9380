"""What is kept of a regressor's validated errors, so that it can give intervals without data."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from paretolearn.program.ops import Value
from paretolearn.program.records import Record, as_json, from_json

USUAL_COVERAGE = 0.9

# Shares of the rows that lie beyond the kept errors. Wide intervals get the finer steps.
_KEPT_TAILS = np.union1d(np.linspace(0, 1, 201), np.geomspace(1e-4, 0.1, 80))[::-1]
# An error's size is taken to be proportional to 1 + growth * prediction / mean target.
_GROWTHS = (0, 0.3, 1, 3, 10, 30)
_EVIDENCE_FOR_GROWTH = 10  # in units of log likelihood


class Margin(NamedTuple):
    """Half the width of an interval: `amount`, plus a `share` of the prediction."""

    coverage: float
    amount: float
    share: float

    @property
    def sentence(self) -> str:
        more = f" plus {self.share:.0%} of the prediction" * bool(self.share)
        return (
            f"In validation, {100 * self.coverage:g}% of the true values were within "
            f"{significant(self.amount)}{more}, on either side."
        )


@dataclass(frozen=True, eq=False)
class Residuals(Record):
    """The absolute errors on rows that the models were not fitted on.

    Attributes
    ----------
    sizes, shares : ndarray
        Some of the errors in rising order, each divided by ``1 + growth * prediction``; and the
        share of new rows whose errors are no larger.
    growth : float
        Above 0 only for amounts whose errors clearly grow with them.
    """

    sizes: np.ndarray
    shares: np.ndarray
    growth: float = 0.0

    @classmethod
    def of(cls, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray, last: Value) -> Self:
        """From the validated predictions of programs that end in `last`."""
        y, predicted, weights = (each[weights > 0] for each in (y, predicted, weights))
        errors, weights = np.abs(y - predicted), weights / weights.mean()
        may_grow = last.is_exponential and errors.any()
        growth = _likeliest_growth(errors, predicted, weights, last.spread) if may_grow else 0.0
        sizes = errors / (1 + growth * predicted)
        order = np.argsort(sizes, kind="stable")
        # A new row is as likely to take any of the n + 1 ranks, as in conformal prediction.
        shares = weights[order].cumsum() / (len(y) + 1)
        kept = np.unique(np.searchsorted(shares, 1 - _KEPT_TAILS).clip(max=len(y) - 1))
        return cls(sizes[order[kept]], shares[kept], growth)

    def margin(self, coverage: float = USUAL_COVERAGE) -> Margin:
        """With too few rows for the `coverage`, that of the largest error, and its own coverage."""
        amount = float(np.interp(coverage, self.shares, self.sizes))
        return Margin(min(coverage, round(float(self.shares[-1]), 4)), amount, self.growth * amount)

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Residuals":
        return from_json(state)


def _likeliest_growth(
    errors: np.ndarray, predicted: np.ndarray, weights: np.ndarray, mean: float
) -> float:
    """By the likelihood of Laplace's distribution, which a few large errors do not decide."""

    def misfit(growth: float) -> float:
        scales = 1 + growth * predicted
        total = weights @ np.log(scales * np.average(errors / scales, weights=weights))
        return total + _EVIDENCE_FOR_GROWTH * (growth > 0)

    return min((growth / mean for growth in _GROWTHS), key=misfit)


def significant(value: float, n_digits: int = 3) -> str:
    """With that many digits, or more before the point. Only an extreme value has an exponent.

    >>> significant(0.012345), significant(12.345), significant(123456.7), significant(1.5e-9)
    ('0.0123', '12.3', '123,457', '1.5e-09')
    """
    if not 1e-5 <= abs(value) < 1e12:
        return f"{value:z.{n_digits}g}"
    return f"{value:,.{max(n_digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"
