"""Numeric targets that are almost surely mistakes, such as a misplaced comma or -9999."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

_FEWEST_ON_A_SIDE, _LEAST_SHARE_OF_A_SIDE = 10, 0.2
_MOST_ROWS, _MOST_FAR_ROWS, _MOST_FEATURES_TRIED = 3000, 100, 100
_N_TREES = 40
_SHARE_EXPLAINED = 0.5


def wild_rows(y: np.ndarray, features: Callable[[], Any]) -> np.ndarray:
    """A mask of the targets that lie far beyond all others, with nothing in their rows to say why.

    A rare kind of row that always has a huge target is not wild. `features` gives the rows as a
    matrix, and is seldom called.
    """
    deviations = y - np.median(y)
    n_off_median = int(np.count_nonzero(deviations))
    sides = [_tail_of(side[side > 0], n_off_median) for side in (-deviations, deviations)]
    below, above = sides[0] or sides[1], sides[1] or sides[0]
    if not (below and above):
        return np.zeros(len(y), bool)
    usual, fence = np.where(deviations[:, None] < 0, below, above).T
    is_wild = np.abs(deviations) > fence
    if len(far := np.flatnonzero(is_wild)):
        sizes = np.sign(deviations) * np.log1p(np.abs(deviations) / usual)
        is_wild[far] = _expected(features(), sizes, far) / sizes[far] < _SHARE_EXPLAINED
    return is_wild


def wild_notice(y: np.ndarray, is_wild: np.ndarray) -> str:
    wild, others = y[is_wild], y[~is_wild]
    return (
        f"{len(wild):,} of the {len(y):,} targets, such as "
        f"{wild[np.abs(wild - np.median(others)).argmax()]:,.6g}, lie far beyond the rest, "
        f"which run from {others.min():,.6g} to {others.max():,.6g}. Nothing in their rows says "
        "why, so they are taken for mistakes, and left out."
    )


def _tail_of(distances: np.ndarray, n_on_both_sides: int) -> tuple[float, float] | None:
    """For one side of the median: a large distance that is still usual, and one that is far.

    The faster the quantiles grow, the farther that is. It is 6.6 deviations for a normal target.
    """
    if len(distances) < max(_FEWEST_ON_A_SIDE, _LEAST_SHARE_OF_A_SIDE * n_on_both_sides):
        return None
    inner, outer = np.quantile(distances, [0.6, 0.9], method="lower")
    return outer, outer * max(outer / inner, 2) ** 2


def _expected(X: Any, sizes: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The `sizes` of the `far` rows, by trees that were not fitted on them."""
    rng = np.random.default_rng(0)
    rows = np.union1d(
        rng.permutation(len(sizes))[:_MOST_ROWS], rng.permutation(far)[:_MOST_FAR_ROWS]
    )
    forest = ExtraTreesRegressor(
        _N_TREES,
        max_features=min(X.shape[1], _MOST_FEATURES_TRIED),
        bootstrap=True,
        oob_score=True,
        random_state=0,
    ).fit(_filled(X[rows]), sizes[rows])
    expected = forest.predict(_filled(X[far]))
    expected[np.isin(far, rows)] = forest.oob_prediction_[np.isin(rows, far)]
    return expected


def _filled(X: Any) -> Any:
    if not sparse.issparse(X):
        return np.nan_to_num(X)
    parts = np.nan_to_num(X.data), X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return sparse.csr_array(parts, shape=X.shape)
