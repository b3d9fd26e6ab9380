"""The readers of a table's numbers, dates and categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from paretolearn.program.kernels import MISSING
from paretolearn.program.ops.op import Reader
from paretolearn.program.ops.quantise import Entry, Quantise
from paretolearn.program.records import bytes_of, spelling_bytes

USUAL_MISSING = ("", "?")
"""Markers of a missing category that every model knows, so that they take none of its bytes."""

_MEANINGS = {
    "weekday": "the weekday, from 0 for Monday",
    "month": "the month, from 1",
    "hour": "the hour, from 0",
}


@dataclass(frozen=True, eq=False)
class Numbers(Reader):
    """Columns of numbers. NaN and each of `missing` give `fill`. `dates` are days since 1970."""

    columns: tuple[str, ...]
    fill: np.ndarray | float
    missing: tuple[float, ...] = ()
    dates: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def number_columns(self) -> tuple[str, ...]:
        return self.columns

    def runs(self, all_columns: list[str]) -> list[tuple[int, int, int]]:
        """Its stretches that are unbroken in `all_columns` too: (start, end, shift to those)."""
        place_of = {name: place for place, name in enumerate(all_columns)}
        shifts = np.array([place_of[name] - i for i, name in enumerate(self.columns)])
        edges = [0, *(np.flatnonzero(np.diff(shifts)) + 1).tolist(), len(shifts)]
        return [(start, end, int(shifts[start])) for start, end in pairwise(edges)]

    def entries(self, conversion: Quantise) -> Iterator[Entry]:
        for i, column in enumerate(self.columns):
            yield Entry(
                i, column, conversion.offsets[i], conversion.scales[i], missing=self.missing
            )


@dataclass(frozen=True, eq=False)
class Calendar(Reader):
    """Parts of a date, in UTC: the weekday from Monday's 0, the month from 1, the hour from 0."""

    column: str
    parts: tuple[Literal["weekday", "month", "hour"], ...]
    fill: np.ndarray | float

    @property
    def width(self) -> int:
        return len(self.parts)

    @property
    def dates(self) -> tuple[str, ...]:
        return (self.column,)

    number_columns = dates
    is_whole = True

    def entries(self, conversion: Quantise) -> Iterator[Entry]:
        for i, part in enumerate(self.parts):
            yield Entry(i, self.column, part=part, meaning=_MEANINGS[part])


@dataclass(frozen=True, eq=False)
class StringReader(Reader):
    """A reader of one column of strings."""

    column: str

    @property
    def string_columns(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True, eq=False)
class OneHot(StringReader):
    """1 for the entry of `values` that the cell equals, else 0. Each of `missing` gives `fill`."""

    values: tuple[str, ...]
    fill: np.ndarray | float
    missing: tuple[str, ...] = ("",)

    is_whole = True

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def n_bytes(self) -> int:
        markers = set(self.missing) - set(USUAL_MISSING) if np.any(self.fill) else ()
        return spelling_bytes([*self.values, *markers]) + bytes_of(self.fill)

    @property
    def row_entries(self) -> list[int]:
        return [self.width]

    def entries(self, conversion: Quantise) -> Iterator[Entry]:
        codes = {value: code for code, value in enumerate(self.values)}
        yield Entry(0, self.column, missing=self.missing, constants={**codes, None: -1})

    def for_integers(self) -> Self:
        if not np.ndim(self.fill):
            return self
        # A category's share of the rows cannot stand in for 0 or 1.
        return replace(self, fill=np.nan if np.isnan(self.fill).any() else 0.0)


@dataclass(frozen=True, eq=False)
class Ordinal(StringReader):
    """A category as its position among `values`, or as that entry of `numbers`.

    A missing or an unseen category gives `fill`. With `unseen`, only each of `missing` does, and
    any other value gives that.
    """

    values: tuple[str, ...]
    numbers: np.ndarray | None
    fill: np.ndarray | float
    unseen: float | None = None
    missing: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return 1

    @property
    def n_bytes(self) -> int:
        markers = set(self.missing) - set(USUAL_MISSING)
        return spelling_bytes([*self.values, *markers]) + bytes_of((self.numbers, self.fill))

    def entries(self, conversion: Quantise) -> Iterator[Entry]:
        numbers = np.arange(len(self.values)) if self.numbers is None else self.numbers
        numbers = np.append(numbers, np.nan if self.unseen is None else self.unseen)
        whole = Quantise(conversion.offsets[0], conversion.scales[0])(numbers)
        codes = np.nan_to_num(whole, nan=MISSING).astype(int).tolist()
        constants = dict(zip([*self.values, None], codes, strict=True))
        yield Entry(0, self.column, missing=self.missing, constants=constants)
