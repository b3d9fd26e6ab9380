"""Rows in the order of time: the latest are held out, and each fold learns from the past alone."""

import numpy as np

from paretolearn.validation.splitting import Fold

_SHARES_BEFORE_FOLDS = (0.85, 0.7, 0.55)


def latest_held_out(times: np.ndarray, share: float) -> Fold:
    """(train, test) rows. The share is as near as rows of one time, which stay together, allow."""
    is_late = times >= _first_time_after(times, 1 - share)
    return np.flatnonzero(~is_late), np.flatnonzero(is_late)


def forward_folds(times: np.ndarray) -> list[Fold]:
    """The latest first, since a search runs on the first split."""
    starts = sorted({_first_time_after(times, share) for share in _SHARES_BEFORE_FOLDS})[::-1]
    return [
        (np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < end)))
        for start, end in zip(starts, [np.inf, *starts], strict=False)
    ]


def _first_time_after(times: np.ndarray, share: float) -> float:
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise ValueError(
            "The column of `order_by` has too few different values: it takes earlier rows to learn "
            "from, later ones to validate on, and the latest to hold out."
        )
    return float(distinct[1 + np.abs(counts.cumsum()[:-1] / len(times) - share).argmin()])
