"""The summaries of a table's columns and of a recording's channels, which `drift` compares with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from paretolearn.data.encoding.codings import Coding
from paretolearn.data.encoding.encoder import unscaled_outputs
from paretolearn.data.kinds.spelling import as_text
from paretolearn.data.table import Column, Table
from paretolearn.evaluation.drift import TrainingSummary, commonest_columns

_SAMPLES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class TableSummary(TrainingSummary):
    """A category counts as its rank by frequency, and a text as its length.

    Attributes
    ----------
    categories : tuple of tuple of str
        Those that each column had, the commonest first.
    """

    categories: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of_table(cls, table: Table, names: Sequence[str]) -> Self:
        positions = np.flatnonzero(pd.Index(table.feature_names).isin(names))
        positions = commonest_columns(table.X, positions)
        columns = [table.columns[position] for position in positions]
        kinds = [_kind_of(column) for column in columns]
        categories = tuple(
            _by_frequency(table.series(position)) if kind == "category" else ()
            for position, kind in zip(positions.tolist(), kinds, strict=True)
        )
        return cls.of(table, positions, [c.name for c in columns], kinds, categories=categories)

    def _n_rows(self, X: Table) -> int:
        return X.X.shape[0]

    def _values(self, X: Table, rows: np.ndarray) -> np.ndarray:
        table = X if len(rows) == self._n_rows(X) else X.take(rows)
        values = np.empty((len(rows), len(self.names)))
        is_text = np.array(self.kinds, str) == "text"
        if self._codings:
            values[:, ~is_text] = unscaled_outputs(table, self._codings)
        for i in np.flatnonzero(is_text):
            texts = as_text(table.series(table.feature_names.index(self.names[i])))
            values[:, i] = texts.str.len().replace(0, np.nan).to_numpy(float, na_value=np.nan)
        return values

    @cached_property
    def _codings(self) -> list[Coding]:
        def coding(name: str, kind: str, categories: tuple[str, ...]) -> Coding:
            if kind == "zero or one":
                return Coding(name, "ordinal", ("0", "1"), (0.0, 1.0))
            if kind == "category":  # a Coding without values would take it for numbers
                return Coding(name, "index", categories or ("",))
            return Coding(name, "date" if kind == "date" else "number")

        columns = zip(self.names, self.kinds, self.categories, strict=True)
        return [coding(*column) for column in columns if column[1] != "text"]


@dataclass(frozen=True, eq=False)
class ChannelSummary(TrainingSummary):
    """Each channel counts as two columns: the mean of a window, and its standard deviation."""

    noun = "channel"

    @classmethod
    def of_windows(cls, windows: np.ndarray, channels: Sequence[str]) -> Self:
        names = [name.removeprefix("channel ") for name in channels for _ in range(2)]
        positions = np.arange(len(channels)).repeat(2)
        return cls.of(windows, positions, names, ["level", "spread"] * len(channels))

    def _values(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        channels, parts = self.positions[::2], []
        for some in np.array_split(rows, len(rows) * X[0].size // _SAMPLES_AT_ONCE + 1):
            samples = X[np.ix_(some, channels)].astype(float)
            parts.append(np.dstack([samples.mean(axis=2), samples.std(axis=2)]))
        return np.concatenate(parts).reshape(len(rows), len(self.names))

    def _by_name(self, table: pd.DataFrame) -> pd.DataFrame:
        worse = table[["shift", "outside_range", "far_off"]].groupby(level=0, sort=False).max()
        for first, kind in enumerate(("level", "spread")):
            own = table.iloc[first::2]
            worse[kind], worse[f"training_{kind}"] = own["median"], own["training_median"]
        return worse[[*worse.columns.drop("far_off"), "far_off"]]


def _kind_of(column: Column) -> str:
    if column.is_zero_one:
        return "zero or one"
    if column.kind in ("number", "date"):
        return column.kind
    return "text" if column.is_free_text else "category"


def _by_frequency(cells: pd.Series) -> tuple[str, ...]:
    counts = cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return tuple(map(str, counts.index[counts > 0]))
