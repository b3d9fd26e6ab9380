"""What in the data would make a score look better than it is, or mean nothing."""

import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn.data.table import Table, listed
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.tasks import Task

_MANY_COPIES = 0.02
_MOST_ROWS_CHECKED = 2000
_MOST_COLUMNS_CHECKED = 2000
# Rows are alike by nature if, with independent columns, this share of them would have a twin.
_NATURAL_TWINS = 0.05
_FEWEST_CHANGES = 20  # fewer changes of the target could all be missing by luck
_GIVEN_AWAY = 0.02  # of the changes that a random order of the rows would show


def row_digests(table: Table) -> np.ndarray:
    """A number for each row, equal for equal rows of any table with the same columns."""
    if not table.is_sparse:
        return pd.util.hash_pandas_object(table.X, index=False).to_numpy()
    X = table.X
    cells = pd.util.hash_array(pd.util.hash_array(X.data) + X.indices.astype(np.uint64))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    return np.diff(sums[X.indptr])


def copies_in(table: Table) -> np.ndarray | None:
    """A number for each row, which its copies share. None if no rows repeat, or do so by chance."""
    numbers, distinct = pd.factorize(row_digests(table))
    if len(distinct) in (1, len(numbers)) or repeats_are_natural(table):
        return None
    return numbers


def many_copies_in(table: Table) -> np.ndarray | None:
    """As `copies_in`, but None unless there are enough to make a validated loss look too good."""
    copies = copies_in(table)
    are_many = copies is not None and copies.max() + 1 <= (1 - _MANY_COPIES) * len(copies)
    return copies if are_many else None


def repeats_are_natural(table: Table) -> bool:
    """Whether the columns have so few values that rows repeat by chance, as new rows would too."""
    if any(column.kind == "text" for column in table.columns):
        return False
    n_rows = table.X.shape[0]
    if table.is_sparse:
        filled = np.bincount(table.X.indices, minlength=table.X.shape[1]) / n_rows
        are_flags = (table.X.data == 1).all()
        agreement = (1 - filled) ** 2 + are_flags * filled**2
    else:
        shares = (cells.value_counts(normalize=True, dropna=False) for _, cells in table.X.items())
        agreement = np.array([np.square(share).sum() for share in shares])
    return bool(n_rows * agreement.prod() >= _NATURAL_TWINS)


def in_training_rows(table: Table, y: np.ndarray, task: Task, label_names: list[str]) -> list[str]:
    """Notices of constant columns, of labels that never occur, and of columns that tell all."""
    names = np.array(table.feature_names, dtype=object)
    targets, counts = label_names or task.names, task.counts(task.encode(y))
    notices = []
    if (constant := _constant_columns(table)).all():
        notices.append("Every column is constant, so there is nothing to learn from.")
    elif constant.any():
        notices.append(
            f"These columns are constant, so they cannot help: {listed(names[constant])}."
        )
    if absent := [targets[position] for position in np.flatnonzero(counts == 0)]:
        notices.append(
            f"These labels never occur in the training rows: {listed(absent)}. They are never "
            "predicted, which makes the Hamming loss look better."
        )
    if giveaways := _giveaways(table, task.strata(y), np.flatnonzero(~constant)):
        told = "a label" if np.size(y[0]) > 1 else "the target"
        notices.append(
            f"Each of these columns gives {told} away: {listed([*names[giveaways]])}. If it will "
            "not be known when you predict, leave it out, or the scores mean nothing. For a file, "
            "use `ignore`."
        )
    return notices


def _constant_columns(table: Table) -> np.ndarray:
    if table.is_sparse:
        return (table.X.max(axis=0) - table.X.min(axis=0)).toarray().ravel() == 0
    varies = table.X.head(20).nunique().to_numpy() > 1  # which settles most columns at once
    constant = np.zeros(len(varies), dtype=bool)
    constant[~varies] = table.X.loc[:, ~varies].nunique().to_numpy() <= 1
    return constant


def _giveaways(table: Table, y: np.ndarray, positions: np.ndarray) -> list[int]:
    """The columns in whose order the target hardly ever changes, beyond where it must."""
    rows = np.random.default_rng(0).permutation(sample_rows(len(y), _MOST_ROWS_CHECKED, 0))
    sample = table.take(rows)
    target = np.column_stack([pd.factorize(own)[0] for own in y[rows].reshape(len(rows), -1).T])
    unavoidable = np.maximum(target.max(axis=0), 1)

    def changes(order: np.ndarray) -> np.ndarray:
        return (target[order[1:]] != target[order[:-1]]).sum(axis=0) - unavoidable

    by_chance = changes(np.arange(len(rows)))
    if sparse.issparse(sample.X):  # the fullest first
        positions = positions[np.argsort(-sample.X.count_nonzero(axis=0)[positions], kind="stable")]
    found = []
    for position in positions[:_MOST_COLUMNS_CHECKED].tolist():
        cells = sample.series(position)
        if cells.dtype.kind in "fM":
            order = np.argsort(cells.to_numpy(), kind="stable")
            n_changes = changes(order)
        else:  # categories have no order, so the target may change between any two
            indices = pd.factorize(cells)[0]
            order = np.argsort(indices, kind="stable")
            within = indices[order[1:]] == indices[order[:-1]]
            n_changes = (target[order[1:]] != target[order[:-1]])[within].sum(axis=0)
            n_changes = n_changes / within.mean() if within.mean() > 0.5 else by_chance
        if ((by_chance >= _FEWEST_CHANGES) & (n_changes <= _GIVEN_AWAY * by_chance)).any():
            found.append(position)
    return sorted(found)
