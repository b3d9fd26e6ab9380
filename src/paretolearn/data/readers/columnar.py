"""Cells held in Arrow's columns, without a Python string for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa

from paretolearn.data.kinds.cells import Cells
from paretolearn.data.kinds.spelling import tidy
from paretolearn.data.readers.source import Source, numbered

_CELLS_PER_BATCH = 500_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Columnar(Source):
    """A source whose `X` is an Arrow table. A column of kind "text" has "" for a missing value."""

    def series(self, position: int) -> pd.Series:
        return self.X.column(position).to_pandas()

    def numbers(self, positions: list[int]) -> np.ndarray:
        numbers = [self.X.column(position).to_numpy() for position in positions]
        return np.array(numbers, dtype=float).reshape(len(positions), self.X.num_rows).T

    def cells(self, position: int) -> Cells:
        if not pa.types.is_large_string((column := self.X.column(position)).type):
            return super().cells(position)
        encoded = column.combine_chunks().dictionary_encode()
        values = [tidy(value) for value in encoded.dictionary.to_pylist()]
        return Cells.of(values, encoded.indices.to_numpy())

    def _rows_of_X(self, rows: np.ndarray) -> pa.Table:
        return self.X.take(np.arange(self.X.num_rows)[rows])


def arrow_table(columns: list[pa.Array]) -> pa.Table:
    """An `X` for `Columnar`, which keeps the names itself."""
    return pa.Table.from_arrays(columns, numbered("", len(columns)))


def flatten(rows: Iterable[list[str]]) -> pa.Array:
    """All the cells of `rows` in one array."""
    cells = chain.from_iterable(rows)
    batches = [pa.array([], pa.large_string())]
    while batch := list(islice(cells, _CELLS_PER_BATCH)):
        batches.append(pa.array(batch, pa.large_string()))
    return pa.concat_arrays(batches)


def split_columns(cells: pa.Array, width: int) -> list[pa.Array]:
    """The columns of flattened rows that each had `width` cells."""
    n_rows = len(cells) // width
    step, columns = max(1, _CELLS_PER_BATCH // max(n_rows, 1)), []
    for start in range(0, width, step):
        firsts = np.arange(start, min(start + step, width))
        batch = cells.take(np.add.outer(firsts, width * np.arange(n_rows)).ravel())
        columns += [batch.slice(place * n_rows, n_rows) for place in range(len(firsts))]
    return columns
