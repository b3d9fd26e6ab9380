"""Targets as a matrix of labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets


def as_labels(y: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """A boolean (rows x labels) matrix, and the classes if `y` is 1-D: one label per class."""
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.ndim == 1:
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y has one class, {classes.tolist()[0]!r}; at least two are needed. To learn what "
                "is normal from these rows alone, use `task=anomaly` or a detector, such as "
                "TableDetector."
            )
        return codes[:, None] == np.arange(len(classes)), classes
    is_binary = (y == 0) | (y == 1)
    if not is_binary.all():
        row, label = np.argwhere(~is_binary)[0]
        raise ValueError(
            f"A 2-D y must hold labels as 0 or 1, but row {row}, column {label} is "
            f"{y[row].tolist()[label]!r}. Pass classes as a 1-D y."
        )
    return y.astype(bool), None


def without_gaps(y: Any) -> Any:
    """`y` for scikit-learn's checks, which overlook None and turn nullable types into floats."""
    values = np.asarray(y)
    if values.ndim and values.dtype == object and len(gaps := np.argwhere(pd.isna(values))):
        raise ValueError(
            f"y has {len(gaps):,} missing values, the first in row {gaps[0, 0]}. Leave those rows "
            "out."
        )
    if isinstance(y, pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values.ravel()).infer_objects().to_numpy().reshape(values.shape)
    return y


def label_classes(n_labels: int) -> np.ndarray:
    """`classes_` for labels, in a form that scikit-learn cannot take for two classes."""
    return np.arange(n_labels) if n_labels > 2 else np.tile([0, 1], (n_labels, 1))
