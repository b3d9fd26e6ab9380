"""How a file was read, as plain data."""

from typing import Any

import numpy as np
import pandas as pd

from paretolearn.data.dataset import Dataset
from paretolearn.data.table import listed


def describe(dataset: Dataset) -> dict[str, Any]:
    """Describe a data set in a form that is ready for JSON.

    Returns
    -------
    dict
        ``rows`` and ``features``
            The numbers of rows, and of columns that a model may use.
        ``sparse``
            Whether the features are held as a sparse matrix.
        ``task`` and ``target``
            "classes", "labels" or "numbers", and the names of the columns that held them.
        ``columns``
            For each other column: its ``name``, ``kind``, whether it is ``used``, its number of
            ``gaps`` (None unless used) and of ``categories`` (None unless nominal).
        ``free_text``
            The columns with words to learn from, whether or not they are used so.
        ``counts``
            The number of rows for each class or label, by name.
        ``range``
            The least, the median and the greatest of a target of numbers; or None.
        ``labels_per_row``
            The mean number of labels in a row, or None for classes.
        ``warnings``
            The data set's notices, and what else may get in the way of a fit.
    """
    n_missing = _count(dataset, pd.isna)
    columns = [column for column in dataset.schema.columns if column.kind != "target"]
    used = {c.name for c in dataset.columns if c.is_usable or c.is_free_text}
    sizes = dataset.task.counts(dataset.task.encode(dataset.y))
    counts = dict(zip(dataset.class_names, sizes.tolist(), strict=True))
    # A detector's marks are no classes, so one of them may well be in every row.
    marks = (
        {}
        if counts or dataset.y.dtype.kind in "iuf"
        else pd.Series(dataset.y).value_counts().to_dict()
    )
    return {
        "rows": len(dataset.y),
        "features": len(used),
        "sparse": dataset.is_sparse,
        "task": dataset.task.plural,
        "target": dataset.schema.target_columns,
        "columns": [
            {
                "name": column.name,
                "kind": "text" if column.name in dataset.free_text else column.kind,
                "used": column.name in used,
                "gaps": n_missing[column.name] if column.name in used else None,
                "categories": len(column.categories) or None,
            }
            for column in columns
        ],
        "free_text": dataset.free_text,
        "counts": counts or marks,
        "range": None if counts or marks else np.quantile(dataset.y, [0, 0.5, 1]).tolist(),
        "labels_per_row": float(sizes.sum() / len(dataset.y)) if dataset.is_multilabel else None,
        "warnings": [*dataset.notices, *_warnings(dataset, counts)],
    }


def _count(dataset: Dataset, test: Any) -> dict[str, int]:
    """How many of each column's values pass `test`, which must fail for zero."""
    X = dataset.X
    if dataset.is_sparse:
        counts = np.bincount(X.indices[test(X.data)], minlength=X.shape[1]).tolist()
    else:
        counts = [int(test(values).sum()) for _, values in X.items()]
    return dict(zip(dataset.feature_names, counts, strict=True))


def _warnings(dataset: Dataset, counts: dict[str, int]) -> list[str]:
    infinite = _count(dataset, lambda values: (values == np.inf) | (values == -np.inf))
    noun = dataset.task.plural
    findings = {
        "These columns have infinite values, which a fit refuses without `missing='inf'`": [
            name for name, count in infinite.items() if count
        ],
        f"These {noun} have only one row": [name for name, n in counts.items() if n == 1],
        f"These {noun} never occur": [name for name, n in counts.items() if n == 0],
        f"These {noun} are in every row": [
            name for name, n in counts.items() if n == len(dataset.y)
        ],
    }
    return [f"{finding}: {listed(names)}." for finding, names in findings.items() if names]
