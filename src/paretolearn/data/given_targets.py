"""The `y` of a fit, from any library and in any of its types, as a plain array."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from paretolearn.data.kinds.tags import in_order
from paretolearn.runtime.frames import as_pandas

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float")


def target_of(y: Any, known_tags: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    """Classes or a matrix of labels; and their names, if `y` is a DataFrame or lists of tags."""
    if sparse.issparse(y):
        return y.toarray(), []
    if (lists := _lists_in(y)) is not None:
        if _are_tags(lists, are_rows=isinstance(y, list | tuple), are_known=bool(known_tags)):
            return _labels_of(lists, known_tags)
        y = lists
    y = as_pandas(y)
    names = [str(name) for name in y.columns] if isinstance(y, pd.DataFrame) else []
    values = np.asarray(y)
    if values.ndim and (missing := np.argwhere(pd.isna(values))).size:
        raise ValueError(
            f"Input y contains NaN, or another missing value, in row {missing[0, 0]}, counted "
            "from 0. Leave out the rows that have no target."
        )
    return _unboxed(values) if values.dtype == object and values.size else values, names


def _lists_in(y: Any) -> list[Any] | None:
    """The cells of a flat `y`, if any of them is a collection."""
    is_flat = len(getattr(y, "shape", ())) == 1
    cells = y if isinstance(y, list | tuple) else np.asarray(y).tolist() if is_flat else ()
    are_lists = [isinstance(cell, _COLLECTIONS) and getattr(cell, "ndim", 1) for cell in cells]
    if not any(are_lists):
        return None
    if not all(are_lists):
        row = are_lists.index(False)
        raise ValueError(
            f"y holds lists of tags, but {cells[row]!r} in row {row}, counted from 0. Make every "
            "row a list, which is empty if the row has no tags."
        )
    return list(cells)


def _are_tags(lists: list[Any], are_rows: bool, are_known: bool) -> bool:
    """Lists of one length may also be the rows of a matrix: of 0/1 labels, or of one class."""
    lengths = {len(cell) for cell in lists}
    if lengths == {0} or len(lengths) > 1 or isinstance(lists[0], set | frozenset):
        return True
    if are_rows and lengths == {1} and not are_known:
        return False
    return any(
        isinstance(tag, str) or (not are_rows and tag not in (0, 1)) for tag in chain(*lists)
    )


def _labels_of(lists: list[Any], known: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    tags = [{str(tag).strip() for tag in cell if not pd.isna(tag)} - {""} for cell in lists]
    if not (names := list(known) or in_order(set().union(*tags))):
        raise ValueError("y holds lists of tags, but all of them are empty.")
    tags = [of_row.intersection(names) for of_row in tags]
    return MultiLabelBinarizer(classes=names).fit_transform(tags), names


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
