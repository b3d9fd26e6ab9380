"""Forward and backward stepwise selection under a ridge loss, for all candidates at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import linalg

# Keeps blocks of duplicate features invertible, as a share of each feature's variance.
JITTER = 1e-9
BLUR = 0.5  # the spread of the logarithm of the factor that blurs a gain
_MOST_EXTRAS_WHEN_SMALL, _FEATURES_PER_EXTRA = 3, 8
_LEAST_GAIN = 1e-13  # as a share of the labels' squared norm

Ridge = np.ndarray | float


@dataclass(frozen=True, eq=False)
class Gram:
    """All that a linear loss needs of centred X and Y.

    ``G = X'X`` and ``B = X'Y`` are over the columns `features`. `total` is the squared norm of Y.
    """

    G: np.ndarray
    B: np.ndarray
    total: float
    features: np.ndarray

    def __len__(self) -> int:
        return len(self.features)

    def block(self, subset: np.ndarray) -> np.ndarray:
        return self.G[subset].take(subset, axis=1)


def forward(
    gram: Gram,
    subset: np.ndarray,
    ridge: Ridge = 0.0,
    rng: Generator | None = None,
    banned: ArrayLike = (),
    prices: Callable[[], np.ndarray] | None = None,
) -> Iterator[int]:
    """Yield the feature that lowers the loss most, again and again, until none does.

    This extends the Cholesky factor of the subset's block by a row per step. With `rng`, the
    gains are blurred at random. With `prices`, which is asked at each step, it takes the largest
    gain for the price, and never a feature whose price is infinite.
    """
    diagonal = _diagonal(gram, ridge)
    factor = np.empty((len(gram), len(gram)))
    size = len(subset)
    gradient = gram.B.copy()
    if size:
        lower = linalg.cholesky(_block(gram, subset, diagonal), lower=True, check_finite=False)
        both = np.hstack([gram.G[subset], gram.B[subset]])
        solved = linalg.solve_triangular(lower, both, lower=True, check_finite=False)
        factor[:size] = solved[:, : len(gram)]
        gradient -= factor[:size].T @ solved[:, len(gram) :]
    unexplained = diagonal - np.einsum("ij,ij->j", factor[:size], factor[:size])
    is_open = ~np.isin(np.arange(len(gram)), np.r_[subset, banned])
    while (is_open := is_open & (unexplained > 10 * JITTER * diagonal)).any():
        gains = np.einsum("ij,ij->i", gradient, gradient) / np.where(is_open, unexplained, np.inf)
        if prices:
            asked = prices()
            gains[np.isinf(asked)] = 0
        if gains.max() <= _LEAST_GAIN * gram.total:
            return
        if prices:
            gains /= asked
        if rng is not None:
            gains *= rng.lognormal(0, BLUR, len(gains))
        best = int(gains.argmax())
        yield best
        pivot = np.sqrt(unexplained[best])
        factor[size] = (gram.G[best] - factor[:size, best] @ factor[:size]) / pivot
        gradient -= np.outer(factor[size], gradient[best] / pivot)
        unexplained -= factor[size] ** 2
        is_open[best] = False
        size += 1


def backward(
    gram: Gram, subset: np.ndarray, size: int, ridge: Ridge = 0.0, forced: ArrayLike = ()
) -> np.ndarray:
    """`subset`, less the feature that is cheapest to drop, again and again, down to `size`."""
    n_drops = len(subset) - size
    if n_drops <= 0:
        return subset
    return np.delete(subset, [*islice(dropped(gram, subset, ridge, forced), n_drops)])


def dropped(
    gram: Gram,
    subset: np.ndarray,
    ridge: Ridge = 0.0,
    forced: ArrayLike = (),
    prices: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Iterator[int]:
    """Yield the position in `subset` of the feature whose loss does least harm, until none is left.

    `prices` gives what dropping each of some features would save, and the harm is divided by that.
    """
    block = _block(gram, subset, _diagonal(gram, ridge))
    lower = linalg.cholesky(block, lower=True, check_finite=False)
    root = linalg.lapack.dtrtri(lower, lower=True)[0]  # the block's inverse is root' root
    weights = root.T @ (root @ gram.B[subset])
    inverse_diagonal = np.einsum("ij,ij->j", root, root)
    downdates = np.empty((len(subset), len(subset)))
    kept = np.ones(len(subset), dtype=bool)
    droppable = ~np.isin(subset, forced)
    for step in range(droppable.sum()):
        # Rounding can take a pivot of duplicate features to 0 or below.
        pivots = np.maximum(inverse_diagonal, 1 / block.diagonal())
        costs = np.einsum("ij,ij->i", weights, weights) / pivots
        if prices:
            costs[kept] /= prices(subset[kept])
        cheapest = np.where(kept & droppable, costs, np.inf).argmin()
        yield int(cheapest)
        column = root[:, cheapest] @ root - downdates[:step, cheapest] @ downdates[:step]
        pivot = np.sqrt(pivots[cheapest])
        downdates[step] = column / pivot
        weights -= np.outer(downdates[step], weights[cheapest] / pivot)
        inverse_diagonal -= downdates[step] ** 2
        kept[cheapest] = False


def swap(
    gram: Gram, subset: np.ndarray, size: int, ridge: Ridge, rng: Generator, forced: ArrayLike = ()
) -> np.ndarray:
    """Admit a few promising features beyond `size`, then drop the cheapest down to `size`."""
    n_extra = int(draw_n_extra(size, rng))
    added = islice(forward(gram, subset, ridge, rng), max(size - len(subset), 0) + n_extra)
    return np.sort(backward(gram, np.array([*subset, *added], dtype=int), size, ridge, forced))


def draw_n_extra(size: Any, rng: Generator) -> Any:
    """How many features a swap admits beyond `size`, which may be an array."""
    return rng.integers(1, _MOST_EXTRAS_WHEN_SMALL + 1 + size // _FEATURES_PER_EXTRA)


def _diagonal(gram: Gram, ridge: Ridge) -> np.ndarray:
    variances = gram.G.diagonal()
    return np.where(variances > 0, variances * (1 + JITTER), 1) + ridge


def _block(gram: Gram, subset: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    block = gram.block(subset)
    np.fill_diagonal(block, diagonal[subset])
    return block
