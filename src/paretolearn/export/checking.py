"""Compare what an export answers with what its model does."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from paretolearn.data.frames import table_like
from paretolearn.data.kinds.spelling import STRINGS, as_text
from paretolearn.data.table import Table, days_since_1970
from paretolearn.export.described import Described
from paretolearn.export.from_sklearn.thresholds import unwrapped
from paretolearn.export.targets.target import Inputs, Outputs, positions_among
from paretolearn.program.program import Program

TOLERANCE = 1e-4
_TIE = 1e-6
_FEW, _LITTLE = 0.05, 0.01
_CELLS_AT_MOST = 2**24


@dataclass(frozen=True)
class Agreement:
    """How an export did beside its model.

    Attributes
    ----------
    n_rows : int
    n_same : int
        The rows with the same prediction.
    n_tied : int
        The other rows, where the export chose a class that the model found just as probable.
    largest_difference : float or None
        Between two probabilities. None if the model gives none.
    n_differing : int
        The rows with another prediction that is no tie, or a probability that is off by over 1e-4.
    """

    n_rows: int
    n_same: int
    n_tied: int
    largest_difference: float | None
    n_differing: int

    @property
    def is_poor(self) -> bool:
        """Worse than rounding to float32 explains, which moves few rows, or moves them little."""
        few = _FEW * self.n_rows
        is_far = self.n_differing > few and (self.largest_difference or 0) > _LITTLE
        return is_far or self.n_rows - self.n_same - self.n_tied > few

    def __str__(self) -> str:
        text = f"{self.n_same:,} of {self.n_rows:,} predictions are the model's"
        if self.n_tied:
            text += f", and {self.n_tied:,} more are ties"
        if self.largest_difference is not None:
            text += f"; probabilities differ by at most {self.largest_difference:.1e}"
        return text


def agreement(
    model: Any, described: Described, rows: Any, run: Callable[[Inputs], Outputs]
) -> Agreement:
    """`rows` are as `model.predict` takes them. Of very many, the first ones are used."""
    program = described.program
    if not described.array_shape:
        rows = table_like(rows, unwrapped(model).schema_, unwrapped(model).required_columns_)
    rows = _first(rows, max(_CELLS_AT_MOST // described.first_width, 1))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        expected = model.predict(rows)
        chances = model.predict_proba(rows) if hasattr(model, "predict_proba") else None
    predicted, probabilities = run(inputs_of(program, rows))
    if expected.ndim == 1:
        expected = positions_among(described.names.tolist(), expected.tolist())
    is_same = (predicted == expected).reshape(len(expected), -1).all(axis=1)
    is_tied, differences = np.zeros_like(is_same), np.zeros(len(is_same))
    if chances is not None:
        if isinstance(chances, list):  # for each label, a column for each of its values
            chances = np.column_stack(
                [c @ (k == 1) for c, k in zip(chances, model.classes_, strict=True)]
            )
        differences = np.nan_to_num(np.abs(probabilities - chances), nan=1).max(axis=1)
        if expected.ndim == 1:
            chosen = np.arange(chances.shape[1]) == predicted[:, None]
            is_tied = ~is_same & ((chances * chosen).sum(axis=1) >= chances.max(axis=1) - _TIE)
    return Agreement(
        len(is_same),
        int(is_same.sum()),
        int(is_tied.sum()),
        None if chances is None else float(differences.max()),
        int((~(is_same | is_tied) | (differences > TOLERANCE)).sum()),
    )


def inputs_of(program: Program, rows: Any) -> Inputs:
    """What an export takes for an array or a `Table`."""
    if not isinstance(rows, Table):
        numbers = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=float)
        return Inputs(numbers, np.empty((len(numbers), 0), dtype=object))
    cells = dict(zip(rows.feature_names, map(rows.series, range(len(rows.columns))), strict=True))
    numbers = np.empty((rows.X.shape[0], len(program.number_columns)), dtype=float)
    strings = np.empty((len(numbers), len(program.string_columns)), dtype=object)
    for position, name in enumerate(program.number_columns):
        is_date = cells[name].dtype.kind == "M"
        numbers[:, position] = (
            days_since_1970(cells[name]) if is_date else cells[name].astype(float)
        )
    for position, name in enumerate(program.string_columns):
        words = (
            as_text(cells[name]) if cells[name].dtype.kind == "f" else cells[name].astype(STRINGS)
        )
        strings[:, position] = words.fillna("")
    return Inputs(numbers, strings)


def _first(rows: Any, count: int) -> Any:
    if isinstance(rows, Table):
        return rows.take(np.arange(min(count, rows.X.shape[0])))
    if sparse.issparse(rows):
        return sparse.csr_array(rows)[:count]
    return rows.iloc[:count] if isinstance(rows, pd.DataFrame) else np.asarray(rows)[:count]
