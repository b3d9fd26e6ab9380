"""The training rows and the held-out rows, with no row or group on both sides."""

from dataclasses import dataclass, replace

import numpy as np

from paretolearn.data.dataset import Dataset
from paretolearn.data.table import counted
from paretolearn.model.leakage import copies_in, repeats_are_natural, row_digests
from paretolearn.model.ordering import latest_held_out
from paretolearn.validation.splitting import hold_out

HELD_OUT_SHARE = 0.3

_FEWEST_ROWS = 4
_NEAR_THE_SHARE = 0.12


@dataclass(frozen=True, eq=False)
class Sides:
    train: Dataset
    test: Dataset
    notices: list[str]


def sides_of(data: Dataset, test: Dataset | None, seed: int, group_copies: bool) -> Sides:
    """Without `test`, 30% of the rows of `data` are held out: the latest, if they are ordered."""
    if data.times is not None and data.groups is not None:
        raise ValueError("Give either `groups` or `order_by`: no split can respect both.")
    if test is not None:
        return _without_seen_rows(data, test)
    if len(data.y) < _FEWEST_ROWS:
        raise ValueError(
            f"{len(data.y)} rows are too few to hold some out. Add rows, or give more with `test`."
        )
    if data.times is not None:
        return _without_seen_rows(*map(data.take, latest_held_out(data.times, HELD_OUT_SHARE)))
    copies = copies_in(data) if group_copies and data.groups is None else None
    if copies is None or copies.max() + 1 < _FEWEST_ROWS:
        train, held = hold_out(data.y, HELD_OUT_SHARE, seed, data.groups)
        if data.groups is not None:
            sides = _without_seen_rows(data.take(train), data.take(held))
            return replace(
                sides, notices=[*_of_uneven_groups(len(held), len(data.y)), *sides.notices]
            )
        return Sides(data.take(train), data.take(held), [])
    originals = np.unique(copies, return_index=True)[1]
    is_held = np.isin(copies, hold_out(data.y[originals], HELD_OUT_SHARE, seed)[1])
    notice = (
        f"{counted(len(copies) - len(originals), 'row')} of {len(copies):,} repeat an earlier one. "
        "All copies of a row are kept on one side of the split, so that none is scored as new."
    )
    return Sides(data.take(~is_held), data.take(is_held), [notice])


def _of_uneven_groups(n_held: int, n_rows: int) -> list[str]:
    if abs(n_held / n_rows - HELD_OUT_SHARE) <= _NEAR_THE_SHARE:
        return []
    return [
        f"The groups are few or uneven, so {n_held / n_rows:.0%} of the rows are held out and not "
        f"{HELD_OUT_SHARE:.0%}: {n_rows - n_held:,} are for training and {n_held:,} for scoring. "
        "To choose the rows to score on, move them to a file and name it with `test`."
    ]


def _without_seen_rows(train: Dataset, test: Dataset) -> Sides:
    if train.is_sparse != test.is_sparse:
        return Sides(train, test, [])
    is_seen = np.isin(row_digests(test), row_digests(train))
    if not is_seen.any() or repeats_are_natural(train):
        return Sides(train, test, [])
    finding = f"{is_seen.sum():,} of the {len(is_seen):,} held-out rows repeat a training row"
    if is_seen.mean() > 0.5:  # too few would be left
        return Sides(train, test, [f"{finding}, so the scores are too good to hold for new rows."])
    return Sides(train, test.take(~is_seen), [f"{finding}, and are not scored."])
