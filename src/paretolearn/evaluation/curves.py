"""What follows from saying yes above each of some thresholds, and how sure that is."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import stats

from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.program.records import Record

Figures = dict[str, Any]
"""For each measure: the estimate, and the ends of its interval."""

_MOST_BLOCKS = 64
_NEARLY_HALF = 0.49683  # exactly halfway between two quantised scores there may be a third


@dataclass(frozen=True, eq=False)
class Rows:
    """Scored rows. `units` numbers their independent parts from 0."""

    weights: np.ndarray
    units: np.ndarray

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def are_plain(self) -> bool:
        return self.n_units == len(self.units) and not np.ptp(self.weights)


@dataclass(frozen=True, eq=False)
class Curve(Record):
    """Rows are positive or not, and are flagged if their score is above a threshold.

    Attributes
    ----------
    thresholds : ndarray of shape (n_thresholds,)
        Rising. All rows count as above the first.
    found, flagged : ndarray of shape (n_models, n_thresholds)
        The weight of the flagged positives and of all flagged rows, as a share of all. First by
        the models of the folds; then, if it is known, by the stored model, which saw the rows.
    n_flagged : ndarray of shape (n_thresholds,)
    n_positive, n_units : int
    design_effects : tuple of float
        By what factor groups and weights raise the variance of the precision, the recall and the
        share flagged.
    """

    thresholds: np.ndarray
    found: np.ndarray
    flagged: np.ndarray
    n_flagged: np.ndarray
    n_positive: int
    n_units: int
    design_effects: tuple[float, ...]

    @classmethod
    def of(
        cls, scores: np.ndarray, positive: np.ndarray, rows: Rows, thresholds: np.ndarray
    ) -> Self:
        """Of one model. The first threshold is lowered if some of its `scores` are not above it."""
        if scores.min() <= thresholds[0]:
            thresholds = np.append(np.float32(_below(scores.min())), thresholds[1:])
        shares, passed = rows.weights / rows.weights.sum(), np.searchsorted(thresholds, scores)
        found = _above(passed, shares * positive, len(thresholds))
        flagged = _above(passed, shares, len(thresholds))
        n_flagged = _above(passed, np.ones(len(scores)), len(thresholds))[0]
        n_positive, effects = int(positive.sum()), (1.0, 1.0, 1.0)
        if not rows.are_plain:
            blocks = rows.units % _MOST_BLOCKS
            hits = _above(passed, shares * positive, len(thresholds), blocks)
            said = _above(passed, shares, len(thresholds), blocks)
            effects = (
                _design_effect(hits, said, n_flagged),
                _design_effect(hits, hits[:, :1], n_positive),
                _design_effect(said, said[:, :1], len(scores)),
            )
        return cls(
            thresholds,
            found.astype(np.float32),
            flagged.astype(np.float32),
            n_flagged.astype(np.uint32),
            n_positive,
            rows.n_units,
            effects,
        )

    def beside(self, stored: "Curve") -> Self:
        """The folds' curve, with that of the `stored` model as its second."""
        found = np.vstack([self.found[:1], stored.found])
        flagged = np.vstack([self.flagged[:1], stored.flagged])
        return replace(self, thresholds=stored.thresholds, found=found, flagged=flagged)

    @property
    def precision(self) -> np.ndarray:
        """Of shape (3, n_models, n_thresholds): the estimate, and the ends of its interval."""
        # A stored model that flags fewer rows than the folds' models has less evidence.
        n_rows = self.n_flagged * _ratio(self.flagged, self.flagged[0])
        return self._interval(self.found, self.flagged, n_rows / self.design_effects[0])

    @property
    def recall(self) -> np.ndarray:
        n_rows = self.n_positive / self.design_effects[1]
        return self._interval(self.found, self.found[:, :1], n_rows)

    @property
    def share(self) -> np.ndarray:
        n_rows = self.n_flagged[0] / self.design_effects[2]
        return self._interval(self.flagged, self.flagged[:, :1], n_rows)

    def _interval(self, part: np.ndarray, whole: np.ndarray, n: np.ndarray | float) -> np.ndarray:
        return wilson_interval(_ratio(part.astype(float), whole), n, quantile_for(self.n_units))


def wilson_interval(rate: Any, n: Any, z: float) -> np.ndarray:
    """A share of `n` rows, and the ends of an interval that holds for few rows and near 0 or 1."""
    if np.isinf(z):
        return np.array([rate, 0 * rate, 0 * rate + 1])
    middle = (n * rate + z**2 / 2) / (n + z**2)
    reach = z * np.sqrt(n * rate * (1 - rate) + z**2 / 4) / (n + z**2)
    return np.clip([rate, middle - reach, middle + reach], 0, 1)


@cache
def quantile_for(n_units: int) -> float:
    """How many standard errors an interval reaches to each side."""
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, n_units - 1)) if n_units > 1 else np.inf


def thresholds_for(scores: np.ndarray, positive: np.ndarray, most: int) -> np.ndarray:
    """Halfway between scores. They crowd at both ends, where demanding promises are met."""
    distinct, picked = np.unique(scores), [scores.min(keepdims=True)]
    for side, count in ((scores[positive], most * 3 // 4), (scores[~positive], most // 4)):
        if len(side):
            ranks = np.sin(np.linspace(0, np.pi / 2, count)) ** 2 * (len(side) - 1)
            picked.append(np.sort(side)[np.rint(ranks).astype(int)])
    halfway = np.append(_below(distinct[0]), distinct[:-1] + _NEARLY_HALF * np.diff(distinct))
    return np.unique(halfway[np.searchsorted(distinct, np.concatenate(picked))].astype(np.float32))


def _below(score: float) -> float:
    return score - 1 - abs(score)


def _above(
    n_passed: np.ndarray, weights: np.ndarray, n_thresholds: int, blocks: np.ndarray | int = 0
) -> np.ndarray:
    """For each block and threshold, the weight of its rows that passed it."""
    shape = (int(np.max(blocks)) + 1, n_thresholds + 1)
    totals = np.bincount(blocks * shape[1] + n_passed, weights, shape[0] * shape[1]).reshape(shape)
    return totals[:, :0:-1].cumsum(axis=1)[:, ::-1]


def _design_effect(parts: np.ndarray, wholes: np.ndarray, n_rows: np.ndarray | int) -> float:
    """A ratio's variance between blocks over that for independent rows, pooled over thresholds."""
    n_blocks, whole = len(parts), wholes.sum(axis=0)
    rates = _ratio(parts.sum(axis=0), whole)
    pulls = (parts - rates * wholes) / np.where(whole > 0, whole, 1)
    variances = np.square(pulls).sum(axis=0) * n_blocks / max(n_blocks - 1, 1)
    independent = (rates * (1 - rates)).sum()
    return max(1.0, float((variances * n_rows).sum() / independent)) if independent else 1.0


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.minimum(part / np.where(whole > 0, whole, 1), 1)
