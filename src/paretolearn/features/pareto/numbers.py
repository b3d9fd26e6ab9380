"""Any table as finite numbers. The surrogates read these; the user's model never does."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_MOST_CATEGORIES = 16


def as_numbers(X: Any) -> tuple[Any, np.ndarray]:
    """The numbers, and for each of their columns the feature of X that it came from."""
    if sparse.issparse(X):
        if np.isnan(X.data).any():
            X = X.copy()
            np.nan_to_num(X.data, copy=False)
        return X, np.arange(X.shape[1])
    if isinstance(X, np.ndarray) and X.dtype.kind == "f" and not np.isnan(X).any():
        return X, np.arange(X.shape[1])
    table = pd.DataFrame(X).infer_objects()
    blocks = [_numbers_of(cells) for _, cells in table.items()]
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [b.shape[1] for b in blocks])


def _numbers_of(cells: pd.Series) -> np.ndarray:
    """A missing value is marked in a column of its own, since it may say something."""
    is_missing = cells.isna().to_numpy()
    if is_missing.all():
        return np.zeros((len(cells), 1))
    if cells.dtype.kind in "Mm":
        cells = (cells - cells.min()).dt.total_seconds()
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise ValueError(f"Column {cells.name!r} of X contains infinity.")
        filled = np.where(is_missing, np.nanmean(values), values)
        return np.column_stack([filled, is_missing]) if is_missing.any() else filled[:, None]
    indices = cells.astype(str).factorize(use_na_sentinel=False)[0]
    commonest = np.argsort(-np.bincount(indices), kind="stable")[:_MOST_CATEGORIES]
    return (indices[:, None] == commonest).astype(float)
