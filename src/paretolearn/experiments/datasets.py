"""The data sets of a comparison, by name, however the user gave them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array, check_consistent_length

from paretolearn.data.dataset import Dataset, Schema
from paretolearn.data.frames import table_of
from paretolearn.data.given_targets import target_of
from paretolearn.data.loading import load_dataset
from paretolearn.data.table import Column, Table, compact_csr
from paretolearn.runtime.frames import as_pandas
from paretolearn.tasks import Categorical, Task, task_of


class AsGiven(Dataset):
    """The caller's own `X`, of any type that scikit-learn can take rows of."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, X=_safe_indexing(self.X, rows), y=self.y[rows])


def named_datasets(data: Any, preprocess: bool = True, **reading: Any) -> dict[str, Dataset]:
    """Each data set, loaded. All hold classes, or all hold labels."""
    if isinstance(data, str | os.PathLike | Dataset) or _is_pair(data):
        data = [data]
    if not isinstance(data, Mapping):
        sources = list(data)
        data = dict(zip(_names_of(sources), sources, strict=True))
    datasets = {
        str(name): _dataset_of(source, preprocess, reading) for name, source in data.items()
    }
    if not datasets:
        raise ValueError("There is nothing to compare on. Give at least one data set.")
    examples = {dataset.task.plural: name for name, dataset in datasets.items()}
    if len(examples) > 1:
        held = " and ".join(f"{name} holds {kind}" for kind, name in examples.items())
        raise ValueError(f"{held}, which are scored differently. Compare on each kind separately.")
    return datasets


def task_among(datasets: dict[str, Dataset]) -> Task:
    """That of the first. The others have the same kind of target."""
    return next(iter(datasets.values())).task


def _is_pair(source: Any) -> bool:
    if not (isinstance(source, tuple) and len(source) == 2):
        return False
    return hasattr(source[0], "shape") or isinstance(source[0], list)


def _names_of(sources: list[Any]) -> list[str]:
    """File names without their endings, or whole paths where those would be alike."""
    paths = [
        os.fspath(source) if isinstance(source, str | os.PathLike) else f"data {number}"
        for number, source in enumerate(sources, start=1)
    ]
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise ValueError(f"{repeated[0]} is given twice. Give each data set once.")
    stems = [_stem(Path(path)) for path in paths]
    return [s if stems.count(s) == 1 else path for s, path in zip(stems, paths, strict=True)]


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz") else path.stem


def _dataset_of(source: Any, preprocess: bool, reading: dict[str, Any]) -> Dataset:
    if isinstance(source, Dataset):
        if not source.task.names:
            raise ValueError(
                f"A comparison is of classifiers, and this target holds {source.task.plural}. "
                "If those are classes, load it with `task='classification'`."
            )
        return source
    if isinstance(source, str | os.PathLike):
        return load_dataset(Path(source), task=Categorical.name, **reading)
    if _is_pair(source):
        return _of_pair(source[0], source[1], preprocess)
    raise ValueError(
        "A data set must be a path, the result of load_dataset, or a tuple (X, y); "
        f"got a {type(source).__name__}."
    )


def _of_pair(X: Any, y: Any, preprocess: bool) -> Dataset:
    y = target_of(y)[0]
    check_consistent_length(X, y)
    if preprocess:
        table = _table_of(as_pandas(X))
    else:
        table = Table(X=X.tocsr() if sparse.issparse(X) else X, columns=[], notices=[])
    task = task_of(y)
    task.check(y)
    y = task.decode(task.encode(y))
    schema = Schema(
        columns=table.columns,
        classes=task.names if task.is_exclusive else [],
        labels=[] if task.is_exclusive else [f"y{label}" for label in task.names],
        tag_separator=None,
        has_names=False,
        missing=[],
    )
    return (Dataset if preprocess else AsGiven)(
        X=table.X,
        y=y,
        columns=table.columns,
        notices=table.notices,
        schema=schema,
    )


def _table_of(X: Any) -> Table:
    try:
        X = check_array(X, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan")
    except (TypeError, ValueError) as error:
        if isinstance(X, pd.DataFrame):
            return table_of(X, text=True)[0]
        raise ValueError(
            f"X must be a DataFrame or a matrix of numbers ({error}). To hand it to the methods as "
            "it is, give preprocess=False."
        ) from None
    names = [f"x{position}" for position in range(X.shape[1])]
    X = compact_csr(X) if sparse.issparse(X) else pd.DataFrame(X, columns=names)
    return Table(X=X, columns=[Column(name, "number") for name in names], notices=[])
