"""How well a subset's nearest neighbours share labels, and which features would help."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from paretolearn.features.validation import columns_of
from paretolearn.multilabel.neighbors import nearest
from paretolearn.runtime.compiled import compiled

N_VOTERS = 40
N_SOFT_NEIGHBOURS = 40
TEMPERATURE = 0.5  # as a share of the typical range of a row's distances to its neighbours
_ROWS_PER_NEIGHBOUR = 4  # or among few rows all would have the same neighbours


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Leave-one-out losses that change smoothly with the subset, unlike ML-kNN's own."""

    X: Any
    labels: np.ndarray
    weights: np.ndarray | float = 1.0
    reach: ClassVar[int] = 64

    def __call__(self, subset: np.ndarray) -> float:
        """The squared error of the nearest rows' mean labels, with weights that fall by rank."""
        neighbours = self._nearest(columns_of(self.X, subset), N_VOTERS)
        weights = np.arange(neighbours.shape[1], 0, -1, dtype=np.float32)
        shares = np.broadcast_to(weights / weights.sum(), neighbours.shape)
        errors = _graph(shares, neighbours) @ self.labels - self.labels
        return float((self.weights * np.square(errors)).mean(dtype=float))

    def gradient(self, subset: np.ndarray) -> np.ndarray:
        """The slope of a soft-neighbour loss in each feature's weight. Below 0, more would help."""
        columns = columns_of(self.X, subset)
        neighbours = self._nearest(columns, N_SOFT_NEIGHBOURS)
        norms = np.ravel((columns * columns).sum(axis=1))
        distances = norms[neighbours] - 2 * _products(columns, columns, neighbours)
        temperature = TEMPERATURE * np.ptp(distances, axis=1).mean() or 1.0
        shares = softmax(-distances / temperature, axis=1)
        votes = _graph(shares, neighbours) @ self.labels
        errors = self.weights * (votes - self.labels)
        # How much the loss grows as each pair moves apart, up to a positive factor.
        pull = (errors * votes).sum(axis=1, keepdims=True) - _products(
            errors, self.labels, neighbours
        )
        pairs = _graph(shares * pull, neighbours)
        # The sum of pairs[i, j] * (X[i] - X[j])^2. Each row of `pairs` sums to 0.
        squares = pairs.sum(axis=0) @ (self.X * self.X)
        return np.ravel(squares - 2 * (self.X * (pairs @ self.X)).sum(axis=0))

    def _nearest(self, columns: Any, k: int) -> np.ndarray:
        k = min(k, max(1, len(self.labels) // _ROWS_PER_NEIGHBOUR))
        return nearest(columns, None, k, exact=False)


def neighbourhood_of(
    X: Any, labels: np.ndarray, weights: np.ndarray | float = 1.0
) -> Neighbourhood:
    """In single precision, which centred dense features can bear. `weights` is a column."""
    X = sparse.csr_array(X) if sparse.issparse(X) else np.ascontiguousarray(X - X.mean(axis=0))
    X = (X / (abs(X).max() or 1)).astype(np.float32)
    return Neighbourhood(X, labels.astype(np.float32), weights)


def _graph(values: np.ndarray, neighbours: np.ndarray) -> sparse.csr_array:
    n_rows, k = neighbours.shape
    parts = values.astype(np.float32).ravel(), neighbours.ravel(), np.arange(n_rows + 1) * k
    return sparse.csr_array(parts, shape=(n_rows, n_rows))


def _products(A: Any, B: Any, neighbours: np.ndarray) -> np.ndarray:
    """The dot product of each row of A with its neighbours' rows of B."""
    if sparse.issparse(A):
        return np.column_stack([(A * B[rows]).sum(axis=1) for rows in neighbours.T])
    return _dense_products(A, B, neighbours)


@compiled(fastmath=True)
def _dense_products(A: np.ndarray, B: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    products = np.empty(neighbours.shape, dtype=np.float32)
    for row in range(len(A)):
        for rank, other in enumerate(neighbours[row]):
            total = np.float32(0)
            for column in range(A.shape[1]):
                total += A[row, column] * B[other, column]
            products[row, rank] = total
    return products
