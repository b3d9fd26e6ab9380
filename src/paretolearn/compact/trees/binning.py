"""Cells as small integers, and tests on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from paretolearn.compact.examples import Examples
from paretolearn.compact.inputs import NUMBER, Inputs
from paretolearn.program.ops import dense

MISSING, OTHER = 0, 1
"""The first bin of every column, and the second of a column of categories."""

_MOST_BINS, _FEWEST_BINS = 256, 32
_MOST_CATEGORIES = 4000
_MOST_ROWS = 50_000
_MOST_ROUND_BINS = 128


class Test(NamedTuple):
    """Whether a column's cell is in one of some bins: a flag for each of them, as bytes."""

    column: int
    flags: bytes

    @property
    def mask(self) -> np.ndarray:
        return np.frombuffer(self.flags, bool)


@dataclass(frozen=True, eq=False)
class Binning:
    """Some columns of cells, each cut at thresholds or told apart by its categories.

    Attributes
    ----------
    columns : ndarray
    thresholds : list of ndarray
        Float32. Bin ``b + 1`` has the numbers that are above b of them. None for categories.
    features : list of ndarray
        For each bin, the feature that a program reads to test for it.
    """

    inputs: Inputs
    columns: np.ndarray
    thresholds: list[Any]
    features: list[np.ndarray]

    @classmethod
    def of(cls, examples: Examples, inputs: Inputs, columns: np.ndarray) -> Self:
        """With many targets a bin costs more time, so there are fewer."""
        n_bins = max(_MOST_BINS // examples.n_scores, _FEWEST_BINS)
        return cls._cut(examples, inputs, columns, partial(_thresholds, n_bins=n_bins))

    @classmethod
    def at_round_numbers(cls, examples: Examples, inputs: Inputs, columns: np.ndarray) -> Self:
        """Fewer bins, for a model that people will read."""
        n_bins = int(np.clip(np.sqrt(len(examples.targets)), _FEWEST_BINS, _MOST_ROUND_BINS))
        cuts = partial(_round_thresholds, n_bins=n_bins)
        return cls._cut(examples, inputs, columns, cuts, _MOST_ROUND_BINS)

    @classmethod
    def _cut(
        cls,
        examples: Examples,
        inputs: Inputs,
        columns: np.ndarray,
        thresholds_of: Callable[[np.ndarray], np.ndarray],
        most_categories: int = _MOST_CATEGORIES,
    ) -> Self:
        every = 1 + len(examples.targets) // _MOST_ROWS
        cells = dense(examples.rows[::every][:, columns]).T
        thresholds: list[Any] = []
        features = []
        for first, values in zip(np.searchsorted(inputs.columns, columns), cells, strict=True):
            if inputs.categories[first] == NUMBER:
                thresholds.append(thresholds_of(values))
                features.append(np.full(len(thresholds[-1]) + 2, first))
            else:
                counts = np.bincount(values[values >= 0].astype(int), minlength=1)
                kept = np.sort(np.argsort(-counts, kind="stable")[:most_categories])
                thresholds.append(None)
                features.append(first + np.r_[counts.argmax(), 0, kept[counts[kept] > 1]])
        return cls(inputs, columns, thresholds, features)

    def __call__(self, cells: Any) -> np.ndarray:
        """The (rows x columns) bins."""
        bins = np.empty((cells.shape[0], len(self.columns)), np.uint16)
        for start in range(0, len(bins), _MOST_ROWS):
            rows = slice(start, start + _MOST_ROWS)
            by_column = dense(cells[rows][:, self.columns]).T.astype(np.float32, order="C")
            bins[rows] = np.column_stack([self._bins(*pair) for pair in enumerate(by_column)])
        return bins

    def _bins(self, column: int, values: np.ndarray) -> np.ndarray:
        if self.is_categorical[column]:
            kept = np.append(self.inputs.categories[self.features[column][OTHER + 1 :]], np.nan)
            places = np.searchsorted(kept, values)
            bins = np.where(kept[places] == values, OTHER + 1 + places, OTHER)
        else:
            bins = 1 + np.searchsorted(self.thresholds[column], values)
        return np.where(np.isnan(values), MISSING, bins)

    @cached_property
    def is_categorical(self) -> np.ndarray:
        return np.array([thresholds is None for thresholds in self.thresholds])

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each column's bins start among those of all columns, and where the last end."""
        return np.cumsum([0, *map(len, self.features)])

    def threshold_of(self, test: Test) -> float:
        """For a test that is not of a set. NaN if it is for a missing value."""
        if test.flags[MISSING]:
            return np.nan
        return float(self.thresholds[test.column][test.mask.argmax() - 2])


def _places_to_cut(values: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the positions among them after which a bin ends.

    Those are at quantiles of the rows and of the distinct values alike, so a spike hides no tail.
    """
    distinct, counts = np.unique(values[~np.isnan(values)].astype(np.float32), return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        shares = np.cumsum(counts / counts.sum() + 1 / len(counts))[:-1] / 2
        below = np.unique(np.searchsorted(shares, np.arange(1, n_bins) / n_bins).clip(0, below[-1]))
    return distinct, below


def _thresholds(values: np.ndarray, n_bins: int) -> np.ndarray:
    distinct, below = _places_to_cut(values, n_bins)
    low, high = distinct[below].astype(float), distinct[below + 1].astype(float)
    # A number with few digits in the middle half of each interval reads best.
    unit = 10 ** np.floor(np.log10((high - low) / 2))
    middles = (np.round((low + high) / 2 / unit) * unit).astype(np.float32)
    return np.where((low <= middles) & (middles < high), middles, distinct[below])


def _round_thresholds(values: np.ndarray, n_bins: int) -> np.ndarray:
    """The roundest number from each place to cut up to the next. It may be one of the values."""
    distinct, below = _places_to_cut(values, n_bins)
    low = distinct[below]
    high = np.append(low[1:], distinct[-1:])[: len(low)]
    found, middles = low.copy(), (low.astype(float) + high) / 2
    finest = np.floor(np.log10(high.astype(float) - low)) - 1
    for unit in 10.0 ** (finest + np.arange(9)[:, None]):  # a float32 has no more digits
        for step in (unit, 5 * unit):
            for rounding in (np.ceil, np.floor):
                with np.errstate(over="ignore"):
                    rounded = (rounding(middles / step) * step).astype(np.float32)
                found = np.where((low <= rounded) & (rounded < high), rounded + 0, found)
    return found
