"""A data set in memory, and what must be remembered of it to read more rows like it."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import pandas as pd

from paretolearn.data.table import Column, Table
from paretolearn.multilabel.targets import as_labels
from paretolearn.tasks import Categorical, Task, task_of


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How a training file was understood.

    Attributes
    ----------
    columns : list of Column
        Every column of the file in order, the target and those left out included.
    classes : list of int or str
        The classes, sorted. Empty for any other target.
    labels : list of str
        The names of the labels. Empty for any other target.
    tag_separator : str or None
        What separates the labels, if they all come in one column.
    has_names : bool
        Whether the file named its columns.
    missing : list of str
        The user's own spellings of a missing value.
    task : str
        The name of the task that the target was read for.
    counts_ticks : bool
        Whether Parquet's durations were read as bare counts of their unit, as before format 3.
    """

    columns: list[Column]
    classes: list[Any] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    tag_separator: str | None = None
    has_names: bool = False
    missing: list[str] = field(default_factory=list)
    # Kept out of the repr, by which a stopped RUN recognises its data.
    counts_ticks: bool = field(default=False, repr=False)
    task: str = field(default=Categorical.name, repr=False)

    @property
    def target_columns(self) -> list[str]:
        """The names of the columns that held the target."""
        return [column.name for column in self.columns if column.kind == "target"]

    @property
    def by_name(self) -> dict[str, Column]:
        """Each column under its name."""
        return {column.name: column for column in self.columns}

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_dict` reads back."""
        state = asdict(self)
        for column in state["columns"]:
            column["categories"] = list(column["categories"])
        return state

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """The schema that `to_dict` described."""
        columns = [
            Column(**column | {"categories": tuple(column["categories"])})
            for column in state["columns"]
        ]
        earlier: dict[str, Any] = {"counts_ticks": True}  # what a format without the key meant
        return replace(cls(**earlier | state), columns=columns)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset(Table):
    """Features and a target, as `load_dataset` gives them.

    Attributes
    ----------
    X : DataFrame or csr_array of shape (n_rows, n_features)
        Nominal columns are categoricals, in declared order. A sparse matrix holds their values
        if all are numbers, and otherwise their positions in that order.
    y : ndarray of shape (n_rows,) or (n_rows, n_labels)
        Classes, as integers or strings; numbers; or 0/1 labels, in the file's column order.
    columns : list of Column
        The name and kind of each feature.
    notices : list of str
        What was assumed or left out in reading the file.
    schema : Schema
        What it takes to read another file in the same way.
    groups : ndarray of shape (n_rows,) or None
        A number for each row's group, if a column of groups was named.
    times : ndarray of shape (n_rows,) or None
        A number for each row that is larger for a later one, if a column to order by was named.
    """

    y: np.ndarray
    schema: Schema
    groups: np.ndarray | None = None

    _BY_ROW: ClassVar[tuple[str, ...]] = (*Table._BY_ROW, "y", "groups")

    @cached_property
    def task(self) -> Task:
        """The kind of target, with the classes or labels that these rows have."""
        return task_of(self.y, self.schema.task)

    @property
    def class_names(self) -> list[str]:
        """The names of the labels, or of the classes that these rows have."""
        return self.schema.labels or [str(name) for name in self.task.names]

    @property
    def is_multilabel(self) -> bool:
        """Whether `y` holds labels rather than classes."""
        return self.y.ndim == 2

    @property
    def target_names(self) -> list[str]:
        """A name for each column of `y`: the labels, or the one column that held the classes."""
        return self.schema.labels or self.schema.target_columns

    def fingerprint(self) -> str:
        """A digest of the content, whatever its layout in memory."""
        X = self.X
        if self.is_sparse:
            cells = X.data, X.indices, X.indptr
        else:
            cells = pd.util.hash_pandas_object(X, index=False).to_numpy()
        y = as_labels(self.y)[0] if self.task.names else self.task.encode(self.y)
        return joblib.hash((cells, repr(self.columns), y.tobytes()), "sha1")

    def __repr__(self) -> str:
        count = len(self.schema.labels or self.schema.classes)
        targets = f"{count or ''} {self.task.plural}".strip()
        return f"<Dataset: {len(self.y)} rows, {len(self.columns)} features, {targets}>"
