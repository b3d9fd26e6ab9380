"""A program's inputs, grouped into the variables that a user would name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from paretolearn.program.ops import Calendar, Numbers, OneHot, Ordinal, Reader, Row, Terms
from paretolearn.program.ops.quantise import Quantise
from paretolearn.program.program import Program
from paretolearn.program.tokens import as_written

OTHER = "another value"

_SECONDS_OF_A_DAY = 86_400
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_NAMED_PARTS = {
    "month": dict(enumerate(_MONTHS.split(), start=1)),
    "weekday": dict(enumerate(_WEEKDAYS.split())),
}


@dataclass(frozen=True, eq=False)
class Variable:
    """A number, a date, a term or a category. A one-hot category spans several inputs.

    Attributes
    ----------
    column : str
        The name of the user's column. A date and a text each give several variables.
    name : str
    fill : ndarray of shape (n_entries,)
        Its inputs for a missing value.
    cases : dict
        For a category: its inputs for each value.
    others : tuple of str
        The categories of the training rows that count as `OTHER`, if they are known.
    is_whole : bool
        Whether the training rows had only whole numbers or days.
    """

    column: str
    name: str
    kind: Literal["number", "date", "category", "term"]
    fill: np.ndarray
    cases: dict[str, np.ndarray] = field(default_factory=dict)
    others: tuple[str, ...] = ()
    is_whole: bool = True

    @property
    def is_derived(self) -> bool:
        """Whether it is a part of a date, or a term."""
        return self.name != self.column

    def bound(self, threshold: float) -> tuple[str, bool]:
        """Where values come to exceed `threshold`, in words, and whether that value is still below.

        A program rounds a value to float32 before it compares it. So the text has every digit that
        matters to that, down to a second or a hundredth for large values that are not whole.
        """
        last = np.float32(threshold)
        first = np.nextafter(last, np.float32(np.inf))
        steps = 1 if self.is_whole else _SECONDS_OF_A_DAY if self.kind == "date" else 100
        highest = np.floor((float(last) + float(first)) / 2 * steps)
        highest = (highest - (np.float32(highest / steps) > last)) / steps
        if self.kind == "date":
            moment = pd.Timestamp(max(highest, float(last)), unit="D").round("s")
            return str(moment).removesuffix(" 00:00:00"), True
        below, above = (np.format_float_positional(x + 0, trim="-") for x in (last, first))
        if highest > float(below):
            return np.format_float_positional(highest, trim="-"), True
        is_closed = len(below) <= len(above) or float(above) > highest + 1 / steps
        return (below, True) if is_closed else (above, False)


def variables_of(
    program: Program,
    feature_names: Sequence[Any] | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
) -> list[Variable]:
    """The variables in the order of the inputs.

    `feature_names` name an array's columns. `categories` has all those of a table's columns.
    """
    variables = [v for reader in program.readers for v in _of_reader(reader, feature_names)]
    for place, variable in enumerate(variables):
        if OTHER in variable.cases and categories:
            others = (c for c in categories.get(variable.column, ()) if c not in variable.cases)
            variables[place] = replace(variable, others=tuple(others))
    return variables


def exact_thresholds(program: Program, inputs: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The float program's `thresholds` on `inputs`, moved to where a device's answers change.

    Each is then the highest float32 that is not above the integer threshold once it is converted.
    """
    if not (program.device and len(inputs)):
        return thresholds
    quantise, compiled = cast(Any, program.steps[:2])
    convert = Quantise(quantise.offsets[inputs], quantise.scales[inputs])

    def floats(ranks: np.ndarray) -> np.ndarray:  # float32s are in the order of their bits
        return np.abs(ranks).astype(np.int32).view(np.float32) * np.sign(ranks).astype(np.float32)

    high = np.full(len(inputs), np.float32(np.inf).view(np.int32), np.int64)
    low = -high
    while (high - low > 1).any():
        middle = (low + high) // 2
        is_above = convert(floats(middle)) > compiled.thresholds
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return np.where(np.isfinite(thresholds), floats(low), thresholds)


def owners_of(variables: list[Variable]) -> np.ndarray:
    """For each input, the position of its variable."""
    return np.repeat(np.arange(len(variables)), [len(variable.fill) for variable in variables])


def _of_reader(reader: Reader, feature_names: Sequence[Any] | None) -> Iterator[Variable]:
    fill = np.broadcast_to(getattr(reader, "fill", np.nan), reader.width).astype(float)
    match reader:
        case OneHot(column, values):
            indicators = np.eye(len(values) + 1, len(values))
            cases = dict(zip([*values, OTHER], indicators, strict=True))
            yield Variable(column, column, "category", fill, cases)
        case Ordinal(column, values, numbers):
            numbers = np.arange(len(values)) if numbers is None else numbers
            cases = dict(zip(values, numbers[:, None], strict=True))
            yield Variable(column, column, "category", fill, cases)
        case Terms(column, terms):
            yield from (Variable(column, as_written(term), "term", np.zeros(1)) for term in terms)
        case Calendar(column, parts):
            for part, own in zip(parts, fill[:, None], strict=True):
                cases = {name: np.array([n]) for n, name in _NAMED_PARTS.get(part, {}).items()}
                kind: Any = "category" if cases else "number"
                yield Variable(column, f"{part} of {column}", kind, own, cases)
        case _:
            for name, own in zip(_names(reader, feature_names), fill[:, None], strict=True):
                is_date = name in getattr(reader, "dates", ())
                yield Variable(name, name, "date" if is_date else "number", own)


def _names(reader: Any, feature_names: Sequence[Any] | None) -> Sequence[str]:
    if not isinstance(reader, Row):
        return reader.columns if isinstance(reader, Numbers) else reader.names
    read = np.flatnonzero(
        np.ones(reader.n_features) if reader.select is None else reader.select.mask
    ).tolist()
    return [f"x{i}" if feature_names is None else str(feature_names[i]) for i in read]
