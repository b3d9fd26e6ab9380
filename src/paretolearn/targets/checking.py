"""Compare what an export answers with what its model does."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy import sparse

from paretolearn.data.dataset import Schema
from paretolearn.data.frames import located, table_like
from paretolearn.data.kinds.spelling import spelled
from paretolearn.data.table import Table, days_since_1970
from paretolearn.program.ops import UNSURE, Decision
from paretolearn.program.ops.firing import NO_EVENT
from paretolearn.program.program import Program
from paretolearn.runtime.frames import as_pandas
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.describing import unwrapped
from paretolearn.targets.target import Inputs, Outputs, Rendered, Target, positions_among

TOLERANCE = 1e-4
_TIE = 1e-6
_FEW, _LITTLE = 0.05, 0.01
_CELLS_AT_MOST = 2**24
_STREAMED_VALUES = 2**16
_DURATIONS = ("timedelta", "timedelta64", "time")


@dataclass(frozen=True)
class Agreement:
    """How well an export's answers agree with its model's.

    Attributes
    ----------
    n_rows : int
        The rows that were compared.
    n_same : int
        The rows with the same prediction.
    n_tied : int
        The other rows, where the model found the export's class just as probable as its own.
    largest_difference : float or None
        The largest difference in any probability. None if the model gives no probabilities.
    n_differing : int
        The rows with another prediction that is no tie, or a probability that is off by over 1e-4.
    is_of_values : bool
        Whether it is a regressor's. A difference is then one of values, as a share of the target's
        spread, and two values within 1e-4 are the same.
    is_of_scores : bool
        Whether it is a detector's. A difference is then one of anomaly scores, as a share of the
        model's score or of 100 if that is more.
    """

    n_rows: int
    n_same: int
    n_tied: int
    largest_difference: float | None
    n_differing: int
    is_of_values: bool = False
    is_of_scores: bool = False

    @property
    def is_poor(self) -> bool:
        """Whether too many rows differ, and by too much, for rounding to float32 to explain."""
        few = _FEW * self.n_rows
        is_far = self.n_differing > few and (self.largest_difference or 0) > _LITTLE
        return is_far or (not self.is_of_values and self.n_rows - self.n_same - self.n_tied > few)

    def __str__(self) -> str:
        text = f"{self.n_same:,} of {self.n_rows:,} predictions are the model's"
        if self.n_tied:
            text += f", and {self.n_tied:,} more are ties"
        if self.is_of_values:
            text += f"; they differ by at most {self.largest_difference:.1e} of the target's spread"
        elif self.is_of_scores:
            text += f"; scores differ by at most {self.largest_difference:.1e} of their size"
        elif self.largest_difference is not None:
            text += f"; probabilities differ by at most {self.largest_difference:.1e}"
        return text


@dataclass(frozen=True)
class Reference:
    """Some rows as an export's caller has them, the model's spelling of them, and its answers."""

    inputs: Inputs
    strings_as_read: np.ndarray
    outputs: Outputs
    decision: Decision

    def agreement(self, found: Outputs) -> Agreement:
        expected, probabilities = self.outputs
        if (gaps := self.decision.differences(found.predicted, expected)) is not None:
            gaps = np.nan_to_num(gaps, nan=1)
            n_off = int((gaps > TOLERANCE).sum())
            return Agreement(len(gaps), len(gaps) - n_off, 0, float(gaps.max()), n_off, True)
        is_same = (found.predicted == expected).reshape(len(expected), -1).all(axis=1)
        if self.decision.has_score:
            own, scores = (
                np.ravel(np.asarray(each)) for each in (found.probabilities, probabilities)
            )
            gaps = np.nan_to_num(np.abs(own - scores) / np.abs(scores).clip(100), nan=1)
            n_same = int(is_same.sum())
            n_off = int((~is_same | (gaps > TOLERANCE)).sum())
            return Agreement(len(gaps), n_same, 0, float(gaps.max()), n_off, is_of_scores=True)
        is_tied, differences = np.zeros_like(is_same), None
        if probabilities is not None and found.probabilities is not None:
            differences = np.nan_to_num(np.abs(found.probabilities - probabilities), nan=1).max(
                axis=1
            )
        if probabilities is not None and expected.ndim == 1:
            rows = np.arange(len(expected))
            is_close = (
                np.abs(probabilities[rows, found.predicted] - probabilities[rows, expected]) <= _TIE
            )
            is_tied = ~is_same & is_close & (found.predicted != UNSURE) & (expected != UNSURE)
        is_off = False if differences is None else differences > TOLERANCE
        return Agreement(
            len(is_same),
            int(is_same.sum()),
            int(is_tied.sum()),
            None if differences is None else float(differences.max()),
            int((~(is_same | is_tied) | is_off).sum()),
        )


def checked_stream(
    model: Described, target: Target, rendered: Rendered, windows: np.ndarray
) -> list[str]:
    """A note on the events of an export's stream, which gets some of `windows` one after another.

    In integers they must be the model's. In floats, rounding may move a few.
    """
    program = model.program
    if not program.firing:
        return []
    joined = np.hstack([*windows[: max(_STREAMED_VALUES // windows[0].size, 4)]])
    recordings = np.array([joined, joined[:, ::-1]], np.float32)
    if (found := target.detect(model, rendered, recordings)) is None:
        return [f"{target.name} has the model's answer for one window, and does not detect events."]
    expected = np.full(found.shape, NO_EVENT)
    for answers, recording in zip(expected, recordings, strict=True):
        samples, events = program.detect(recording)
        answers[samples] = events
    n_events = np.count_nonzero(expected != NO_EVENT)
    if not (n_differing := np.count_nonzero(found != expected)):
        return [f"A stream of {found.size:,} samples fired the model's {n_events:,} events."]
    verdict = f"at {n_differing:,} samples its stream differs from the model's {n_events:,} events"
    # An event that moves differs at two samples.
    if program.device or n_differing > 2 + _FEW * n_events:
        raise ValueError(f"Nothing was written, since {verdict}.")
    return [f"The export rounds its scores in its own way, so {verdict}."]


def reference_of(model: Any, described: Described, rows: Any) -> Reference:
    """`rows` are as `model.predict` takes them. Of very many, the first ones are used."""
    n_rows = max(_CELLS_AT_MOST // described.first_width, 1)
    if described.array_shape:
        rows = _first(as_pandas(rows), n_rows)
        outputs = _outputs_of(model, described, rows)
        numbers = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=float)
        strings = np.empty((len(numbers), 0), object)
        return Reference(Inputs(numbers, strings), strings, outputs, described.program.decision)
    program, schema = described.program, unwrapped(model).schema_
    table = _first(table_like(rows, schema, unwrapped(model).required_columns_), n_rows)
    cells = dict(
        zip(table.feature_names, map(table.series, range(len(table.columns))), strict=True)
    )
    numbers = np.empty((table.X.shape[0], len(program.number_columns)))
    for position, name in enumerate(program.number_columns):
        is_date = cells[name].dtype.kind == "M"
        numbers[:, position] = days_since_1970(cells[name]) if is_date else cells[name]
    as_read = _strings([cells[name] for name in program.string_columns], len(numbers))
    inputs = Inputs(numbers, as_read)
    # A Table was already read from its file, and a device takes categories by number.
    if not (isinstance(rows, Table) or program.device):
        given = _cells_as_given(rows, schema, program, n_rows)
        # The manual asks for durations in seconds, since no target has a type for them.
        for name in program.number_columns:
            if name not in program.dates and infer_dtype(given[name]) in _DURATIONS:
                given[name] = cells[name].to_numpy()
        strings = _strings([given[name] for name in program.string_columns], len(numbers))
        inputs = Inputs(numbers, strings, given)
    return Reference(inputs, as_read, _outputs_of(model, described, table), program.decision)


def _cells_as_given(rows: Any, schema: Schema, program: Program, n_rows: int) -> pd.DataFrame:
    """The columns that `program` reads, under its names for them, and otherwise untouched."""
    names = [*program.number_columns, *program.string_columns]
    X, positions = located(rows, schema, names)
    X = X.iloc[:n_rows, positions] if isinstance(X, pd.DataFrame) else X[:n_rows, positions]
    given = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    return given.set_axis(names, axis=1).reset_index(drop=True)


def _strings(columns: list[pd.Series], n_rows: int) -> np.ndarray:
    strings = np.empty((n_rows, len(columns)), dtype=object)
    for position, column in enumerate(columns):
        strings[:, position] = [*map(spelled, column.tolist())]
    return strings


def _outputs_of(model: Any, described: Described, rows: Any) -> Outputs:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the rows
        predicted = model.predict(rows)
        probabilities = model.predict_proba(rows) if hasattr(model, "predict_proba") else None
    if isinstance(probabilities, list):  # for each label, a column for each of its values
        pairs = zip(probabilities, model.classes_, strict=True)
        probabilities = np.column_stack([columns @ (values == 1) for columns, values in pairs])
    if described.program.decision.has_score:
        return Outputs((predicted < 0).astype(int), -model.score_samples(rows))
    if not len(described.names):
        return Outputs(np.asarray(predicted), None)
    if (predicted := np.asarray(predicted)).ndim == 1:
        return Outputs(positions_among(described.names.tolist(), predicted.tolist()), probabilities)
    return Outputs(np.where(pd.isna(predicted), UNSURE, predicted).astype(int), probabilities)


def _first(rows: Any, count: int) -> Any:
    if isinstance(rows, Table):
        return rows.take(np.arange(min(count, rows.X.shape[0])))
    if sparse.issparse(rows):
        return sparse.csr_array(rows)[:count]
    return rows.iloc[:count] if isinstance(rows, pd.DataFrame) else np.asarray(rows)[:count]
