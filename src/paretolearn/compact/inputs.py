"""The features that a search chooses among, and how a program reads those that it chose."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from paretolearn.compact.convolutions.signals import Signals
from paretolearn.program.ops import Reader, Row, Select

NUMBER = -1


@dataclass(frozen=True, eq=False)
class Inputs:
    """Serves arrays. Subclasses serve tables and windows.

    A search holds its rows as *cells*: a number for each column, NaN where it is missing, and for a
    category its position. A program takes *features*, among which each category has an indicator.

    Attributes
    ----------
    columns : ndarray of shape (n_features,)
        The column of cells that each feature comes from, in rising order.
    categories : ndarray of shape (n_features,)
        The category that each feature indicates, or `NUMBER`.
    n_terms : int
        How many features, the last ones, say whether a text has a term.
    signals : Signals or None
        The windows that the cells were computed from, if any.
    """

    columns: np.ndarray
    categories: np.ndarray
    n_terms: int = 0
    signals: Signals | None = field(default=None, kw_only=True)

    @classmethod
    def of_numbers(cls, n_features: int, **more: Any) -> Self:
        return cls(np.arange(n_features), np.full(n_features, NUMBER), **more)

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, cells: Any, features: np.ndarray) -> Any:
        """Some rising `features` of the rows. They are CSR if the cells are."""
        columns, categories = self.columns[features], self.categories[features]
        indicators = np.flatnonzero(categories != NUMBER)
        if not sparse.issparse(cells):
            X = cells.take(columns, axis=1)
            found = X[:, indicators]
            X[:, indicators] = np.where(np.isnan(found), np.nan, found == categories[indicators])
            return X
        if not len(indicators):
            return cells[:, columns]
        end = indicators[-1] + 1
        first = self.take(cells[:, : columns[end - 1] + 1].toarray(), features[:end])
        return sparse.hstack([sparse.csr_array(first), cells[:, columns[end:]]], format="csr")

    def readers(self, features: np.ndarray, fill: np.ndarray) -> tuple[Reader, ...]:
        """They give these rising `features`, and for a missing one its entry of `fill`."""
        mask = np.zeros(len(self), bool)
        mask[features] = True
        return (Row(len(self), None if len(features) == len(self) else Select(mask)),)

    def spelling_bytes(self) -> np.ndarray:
        """About what it takes to read each feature, for a greedy search to go by."""
        return np.ones(len(self))

    def by_feature(self, values: Any, names: np.ndarray | None) -> np.ndarray:
        """`monotonic_cst` for each feature. `names` are those of X's columns, if it has any."""
        known = list(range(len(self))) if names is None else names.tolist()
        return by_column(values, known)

    def penalties(self) -> np.ndarray:
        """About 1 for each feature, and more for a term that has to earn its place."""
        return np.ones(len(self))

    def without_repeats(self, counts: np.ndarray) -> np.ndarray:
        """Each term's number of texts, but 0 for a term that only repeats another."""
        return counts


def by_column(values: Any, columns: list[Any]) -> np.ndarray:
    """`monotonic_cst`, which has one entry for each of `columns` or is a dict of some of them."""
    if isinstance(values, dict):
        if unknown := [name for name in values if name not in columns]:
            raise ValueError(f"`monotonic_cst` names {unknown[0]!r}, which is no column of X.")
        values = [values.get(name, 0) for name in columns]
    if np.shape(values) != (len(columns),) or not all(value in (-1, 0, 1) for value in values):
        raise ValueError(
            f"`monotonic_cst` takes 1, -1 or 0 for each of the {len(columns)} columns, or a dict."
        )
    return np.array(values, int)
