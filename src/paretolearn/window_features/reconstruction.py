"""The loss by which features are chosen: how well they reconstruct a teacher's scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from paretolearn.runtime.clock import check_deadline
from paretolearn.search.stepwise import Gram

_FARTHEST = 6  # standard deviations
_ROUNDING = 0.3  # about the standard deviation that rounding to a whole number gives a feature
_STUDENTS_PENALTY = 0.003


@dataclass(frozen=True, eq=False)
class Standard:
    """Gives features a mean of 0 and a variance of about 1, and clips wild values."""

    centres: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        return cls(X.mean(axis=0), 1 / (X.std(axis=0) + np.float32(_ROUNDING)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        X = X - self.centres
        X *= self.factors
        return X.clip(-_FARTHEST, _FARTHEST, out=X)


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A ridge regression of `Y` on any columns of `X`. Both are centred and weighted."""

    X: np.ndarray
    Y: np.ndarray
    penalty: float

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray,
        ridge: float = _STUDENTS_PENALTY,
    ) -> Self:
        X, roots = Standard.of(values)(values), np.sqrt(weights, dtype=np.float32)[:, None]
        X -= weights @ X / weights.sum()
        X *= roots
        Y = roots * (scores - weights @ scores / weights.sum()).astype(np.float32)
        return cls(X, Y, float(ridge * weights.sum()))

    def gram(self, columns: Any = None) -> Gram:
        """Of those `columns`, or of all. Its diagonal holds the penalty."""
        check_deadline()
        X = self.X if columns is None else self.X.take(columns, axis=1)
        G = (X.T @ X).astype(float)
        G[np.diag_indices_from(G)] += self.penalty
        features = np.arange(len(G)) if columns is None else columns
        return Gram(G, (X.T @ self.Y).astype(float), float(np.square(self.Y).sum()), features)

    def gains(self, chosen: np.ndarray) -> np.ndarray:
        """By how much each column would lower the loss of those `chosen`. It needs no `gram` of
        all columns, which for a whole bank would take too long."""
        X, Y = self.X, self.Y
        unexplained = np.einsum("ij,ij->j", X, X)
        if len(chosen):
            lower = linalg.cholesky(self.gram(chosen).G, lower=True).astype(np.float32)
            basis = linalg.solve_triangular(lower, X.take(chosen, axis=1).T, lower=True)
            Y = Y - basis.T @ (basis @ Y)
            unexplained -= np.square(basis @ X).sum(axis=0)
        return np.square(X.T @ Y).sum(axis=1) / (unexplained.clip(0) + self.penalty)
