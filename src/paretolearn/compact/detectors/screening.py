"""Finding the training rows that may be unmarked anomalies, so that they are not learned."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.metrics import pairwise_distances_chunked

from paretolearn.compact.detectors.mixtures import smallest_gaps

_MOST_NEIGHBOURS = 1000
# A row's isolation is the distance within which this share of the rows lies. So a smaller
# cluster of anomalies does not vouch for itself.
_SHARE_NEARBY = 0.03
# With more rows left out than may raise an alarm, the threshold would lie among unlearned rows.
_SHARE_ISOLATED = 0.005
_MOST_OUTLIERS = 0.05
_GAP = 1.5
_LEAST_ISOLATION = 0.1  # in standard deviations; that of a row with many copies is 0
_FEWEST_ROWS = 20
_MEGABYTES_AT_ONCE = 16


class Screened(NamedTuple):
    """An entry for each row.

    Attributes
    ----------
    isolation
        How sparse its place is, as a multiple of the usual row's.
    is_isolated
        The rows in the sparsest places. They are not learned, but may well be normal, so they
        count towards the threshold.
    is_outlier
        Those of them that a clear gap separates from all other rows. They are taken for anomalies.
    """

    isolation: np.ndarray
    is_isolated: np.ndarray
    is_outlier: np.ndarray


def screened(X: np.ndarray, rng: Generator) -> Screened:
    if len(X) < _FEWEST_ROWS:
        return Screened(np.ones(len(X)), *np.zeros((2, len(X)), bool))
    isolation = _isolation_of(X, rng)
    falling = np.sort(isolation)[::-1]
    top = falling[: int(_MOST_OUTLIERS * len(X)) + 1]
    gaps = np.flatnonzero((top[:-1] > _GAP * top[1:]) & (top[:-1] > _typical_distance(X)))
    is_outlier = isolation >= top[gaps[-1]] if len(gaps) else np.zeros(len(X), bool)
    is_isolated = is_outlier | (isolation > falling[int(_SHARE_ISOLATED * len(X))])
    usual = max(np.median(isolation), _LEAST_ISOLATION)
    return Screened(np.maximum(isolation, _LEAST_ISOLATION) / usual, is_isolated, is_outlier)


def _typical_distance(X: np.ndarray) -> float:
    """More than that between two standardised rows, or than a few flags that differ."""
    return max(np.sqrt(2 * X.shape[1]), 4)


def _isolation_of(X: np.ndarray, rng: Generator) -> np.ndarray:
    low, middle, high = np.quantile(X, [_MOST_OUTLIERS, 0.5, 1 - _MOST_OUTLIERS], axis=0)
    # Wild values must not set a column's scale, unless it hardly ever varies otherwise.
    deviations = np.where(low < high, np.clip(X, low, high).std(axis=0), X.std(axis=0))
    deviations = np.maximum(deviations, smallest_gaps(X) / 2)
    Z = ((X - middle) / np.where(deviations > 0, deviations, 1)).clip(-1e6, 1e6)
    others = Z[rng.permutation(len(Z))[:_MOST_NEIGHBOURS]]
    rank = max(int(_SHARE_NEARBY * len(others)), 2)
    chunks = pairwise_distances_chunked(
        Z,
        others,
        reduce_func=lambda distances, _: np.partition(distances, rank, axis=1)[:, rank].copy(),
        working_memory=_MEGABYTES_AT_ONCE,
    )
    return np.concatenate([*chunks])
