"""How one of the user's columns becomes numbers."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder

from paretolearn.data.encoding.vocabulary import Repeats, TermFinder, find_terms
from paretolearn.data.kinds.spelling import TRUTH, as_text
from paretolearn.data.table import Column, days_since_1970
from paretolearn.program.tokens import as_written

DAYS = "days"
_MILLISECONDS_OF_A_DAY = 86_400_000

MAX_CATEGORIES = 50
# Of one column. A model that takes its terms unweighted chooses a few, and the others take all.
MAX_TERMS, MAX_WEIGHTED_TERMS, MAX_DENSE_TERMS = 60_000, 10_000, 1000


@dataclass(frozen=True)
class Coding:
    """A column's outputs, which are NaN for a missing value.

    Attributes
    ----------
    column : str
    kind : str
        A "number" stays as it is, and a "date" becomes days since 1970. An "ordinal" column has
        one output, which is the entry of `numbers` for each of `values`, and NaN for any other.
        A "one_hot" column has a 0/1 output for each of `values`. So has a "text" column, whose
        `values` are terms in sorted order, and in which a missing value is an empty text.
        A date with `values` has an output for each: its "days", "weekday", "month" or "hour".
        An "index" is a "one_hot" in one output: the position in `values`, or -1 for any other.
    unseen : float or None
        An "ordinal" column's output for any other value, if that is not to count as missing.
    """

    column: str
    kind: Literal["number", "date", "ordinal", "one_hot", "index", "text"]
    values: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()
    unseen: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached tables."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def width(self) -> int:
        if self.kind == "date":
            return len(self.values) or 1
        return len(self.values) if self.kind in ("one_hot", "text") else 1

    @property
    def has_days(self) -> bool:
        """Whether a date's first output is its days since 1970."""
        return self.values[:1] in ((), (DAYS,))

    @property
    def names(self) -> list[str]:
        """Such as ``"age"``, ``"colour=red"`` or ``"subject: top up"``."""
        if self.kind == "text":
            return [f"{self.column}: {as_written(term)}" for term in self.values]
        if self.kind == "date" and self.values:
            return [self.column if v == DAYS else f"{self.column}: {v}" for v in self.values]
        if self.kind == "one_hot":
            return [f"{self.column}={value}" for value in self.values]
        is_indicator = self.numbers in ((0,), (0, 1)) and not self.is_zero_one
        return [f"{self.column}={self.values[-1]}" if is_indicator else self.column]

    @property
    def is_zero_one(self) -> bool:
        return dict(zip(self.values, self.numbers, strict=False)) == {"0": 0, "1": 1}

    def only(self, outputs: np.ndarray) -> "Coding":
        """With just these of its outputs, of which there is at least one."""
        if len(outputs) == self.width:
            return self
        return replace(self, values=tuple(self.values[output] for output in outputs))

    @cached_property
    def finder(self) -> TermFinder:
        """Gives a text column's outputs, from `texts_of` its cells."""
        return TermFinder(self.values)

    def encode(self, cells: pd.Series) -> Any:
        """The (rows x width) outputs of any column but text."""
        if self.kind == "date" and self.values:
            return _parts_of(Coding(self.column, "date").encode(cells)[:, 0], self.values)
        if cells.dtype.kind == "M":
            return days_since_1970(cells)[:, None]
        if not self.values:
            try:
                return cells.to_numpy(float, na_value=np.nan)[:, None]
            except (TypeError, ValueError) as error:
                raise ValueError(f"Column {self.column!r} must hold numbers: {error}.") from None
        if not isinstance(cells.dtype, pd.CategoricalDtype):
            cells = as_text(cells).astype("category")
        categorical, (row_of, outputs) = cells.array, self._table
        unseen, missing = len(self.values), len(self.values) + 1
        rows = [row_of.get(str(value), unseen) for value in categorical.categories.tolist()]
        return outputs[np.array([*rows, missing])[categorical.codes]]  # NaN's index is -1

    @cached_property
    def _table(self) -> tuple[dict[str, int], np.ndarray]:
        """Each value's row, and the outputs for the values, for any other value and for NaN."""
        outputs = np.full((len(self.values) + 2, self.width), np.nan)
        if self.kind == "ordinal":
            outputs[:-1, 0] = [*self.numbers, np.nan if self.unseen is None else self.unseen]
        elif self.kind == "index":
            outputs[:-1, 0] = [*range(len(self.values)), -1]
        else:
            known = np.array(self.values, dtype=object)
            encoder = OneHotEncoder(categories=[known], sparse_output=False)
            outputs[:-2], outputs[-2] = encoder.fit_transform(known[:, None]), 0
        return {value: row for row, value in enumerate(self.values)}, outputs


def as_terms(name: str, texts: list[str], *, weighted: bool, dense: bool = False) -> Coding:
    """An output for each of the commonest terms of the normalised `texts`."""
    terms, counts = find_terms(texts)
    if weighted:
        counts = Repeats(terms).zeroed(counts)
    most = MAX_DENSE_TERMS if dense else MAX_WEIGHTED_TERMS if weighted else MAX_TERMS
    most = min(int(np.count_nonzero(counts)), most)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:most])
    return Coding(name, "text", tuple(terms[position] for position in commonest))


def as_one_number(column: Column) -> Coding:
    """Categories count as themselves if all are numbers, and otherwise as their positions."""
    if not column.categories:
        return Coding(column.name, "date" if column.kind == "date" else "number")
    numbers = tuple(column.category_numbers().tolist())
    return Coding(column.name, "ordinal", column.categories, numbers)


def as_date(name: str, cells: pd.Series, with_days: bool = True) -> Coding | None:
    """Its days since 1970 if wanted, and those of its weekday, month and hour that vary."""
    names = ("weekday", "month", "hour")
    parts = _parts_of(days_since_1970(cells.dropna()), names)
    varying = tuple(compress(names, (parts != parts[:1]).any(axis=0)))
    if not with_days:
        return Coding(name, "date", varying) if varying else None
    return Coding(name, "date", (DAYS, *varying) if varying else ())


def _parts_of(days: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """As a program's `Calendar` defines them."""
    hours = np.rint(np.nan_to_num(days) * _MILLISECONDS_OF_A_DAY) // (_MILLISECONDS_OF_A_DAY / 24)
    months = (hours // 24).astype("datetime64[D]").astype("datetime64[M]").astype(int)
    parts = {
        DAYS: days,
        "weekday": (hours // 24 + 3) % 7,
        "month": months % 12 + 1,
        "hour": hours % 24,
    }
    return np.where(
        np.isnan(days)[:, None], np.nan, np.column_stack([parts[name] for name in names])
    )


def as_indicators(
    column: Column, cells: pd.Series, is_sparse: bool, as_index: bool = False
) -> tuple[Coding, list[str]]:
    """One 0/1 output for two categories, or else one for each of the commonest; and any notice.

    With `as_index`, one output tells all categories apart.
    """
    name, counts, notices = column.name, cells.value_counts(sort=False), []
    seen = list(column.categories if len(column.categories) <= 2 else counts.index[counts > 0])
    # Marking the value that sparse rows omit would fill the matrix.
    omitted = column.series(np.zeros(1))[0] if is_sparse else None
    if len(seen) <= 2:
        # The value coded as 1 comes last: a "yes" if there is one, else the second.
        seen = seen or [column.categories[0]]
        seen.sort(key=lambda value: (value != omitted, TRUTH.get(value.lower(), False)))
        return Coding(name, "ordinal", tuple(seen), (0.0, 1.0)[: len(seen)]), []
    if as_index and not is_sparse:
        return Coding(name, "index", tuple(seen)), []
    if len(seen) > MAX_CATEGORIES:
        notices.append(
            f"Column {name!r} has {len(seen):,} categories. "
            f"Only the {MAX_CATEGORIES} commonest are told apart."
        )
        commonest = set(counts.nlargest(MAX_CATEGORIES).index)
        seen = [value for value in seen if value in commonest]
    return Coding(name, "one_hot", tuple(value for value in seen if value != omitted)), notices
