"""The `y` of a fit, from any library and in any of its types, as a plain array."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from paretolearn.runtime.frames import as_pandas

_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float")


def target_of(y: Any) -> tuple[np.ndarray, list[str]]:
    """Classes or a matrix of labels, and the names of its columns if `y` is a DataFrame."""
    if sparse.issparse(y):
        return y.toarray(), []
    y = as_pandas(y)
    names = [str(name) for name in y.columns] if isinstance(y, pd.DataFrame) else []
    values = np.asarray(y)
    if values.ndim and (missing := np.argwhere(pd.isna(values))).size:
        raise ValueError(
            f"Input y contains NaN, or another missing value, in row {missing[0, 0]}, counted "
            "from 0. Leave out the rows that have no target."
        )
    return _unboxed(values) if values.dtype == object and values.size else values, names


def _unboxed(values: np.ndarray) -> np.ndarray:
    """Nullable columns and those of unlike types come as objects, which scikit-learn refuses."""
    cells = values.ravel().tolist()
    if (held := infer_dtype(cells)) == "string":
        return values
    if held == "decimal":
        cells = [int(cell) if cell == cell.to_integral() else float(cell) for cell in cells]
    elif held not in _NUMBERS and not all(isinstance(c, int | float | np.bool_) for c in cells):
        kinds = " and ".join(sorted({type(cell).__name__ for cell in cells}))
        raise ValueError(
            f"Unknown label type: y holds {kinds}, and a class is a string, a whole number or a "
            "truth value. Turn the classes into strings, as `y.map(str)` does."
        )
    return np.array(cells).reshape(values.shape)
