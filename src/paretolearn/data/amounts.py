"""A target of numbers: telling it from numbered classes, and reading it."""

import re

import numpy as np

from paretolearn.data.kinds.cells import Cells
from paretolearn.data.kinds.column_reader import ColumnReader, unread_values
from paretolearn.data.kinds.dates import are_durations, parse_durations
from paretolearn.data.kinds.numerals import parse_numbers
from paretolearn.data.readers.source import ReadOptions, Source

_FEW_FRACTIONS, _FEW_GRADES, _MANY_CLASSES = 10, 20, 100
_NAMED_AS_CLASSES = re.compile(r"(^|[\W_])(class|label|category|code|id)$", re.IGNORECASE)
_PADDED = re.compile(r"0\d+")


def are_amounts(cells: Cells, name: str = "", *, in_time: bool = False) -> bool:
    """Whether the target in the column `name` holds amounts, and not grades or numbered classes.

    If the rows are `in_time`, numbers that go up or down a step at a time are amounts too.
    """
    values, counts = cells.values, cells.counts
    if len(values) <= 2 or any(map(_PADDED.fullmatch, values)):
        return False
    readings = (parse_numbers(values, mark) for mark in ".,")
    numbers = parse_durations(values) if are_durations(values) else max(readings, key=_n_known)
    if _n_known(numbers) <= 0.9 * len(values):
        return False
    if (np.modf(numbers)[0] != 0)[np.isfinite(numbers)].any():
        return len(values) > _FEW_FRACTIONS or 2 * len(values) > counts.sum()
    if 10 * len(values) > 9 * counts.sum() and len(values) > _FEW_FRACTIONS:
        return True
    if len(values) <= _FEW_GRADES or _NAMED_AS_CLASSES.search(name):
        return False
    if in_time:
        steps = np.abs(np.diff(numbers.argsort().argsort()[cells.indices[cells.is_filled]]))
        if np.count_nonzero(steps) >= 2 * len(values) and np.median(steps[steps > 0]) == 1:
            return True
    return len(values) > _MANY_CLASSES or counts.max() > 2 * counts.min() or counts.min() <= 2


def _n_known(numbers: np.ndarray) -> int:
    return int(np.isfinite(numbers).sum())


def read_amounts(
    source: Source, position: int, options: ReadOptions
) -> tuple[np.ndarray, list[str]]:
    """The column's numbers, with NaN for a missing one; and notices. A duration is in seconds."""
    reader = ColumnReader(source, options)
    cells = reader.cells(position)
    if cells.values and are_durations(cells.values):
        numbers = parse_durations(cells.values)
        reader.note(position, "holds times, which are read as seconds.")
    else:
        numbers = reader.numbers(position, cells)
    cure = " If the target holds classes, add `task=classification`."
    reader.refuse_words(position, cells, numbers, "numbers to predict", cure)
    reader.note_missing_words(position, unread_values(cells, numbers))
    y = reader.without_markers(cells.spread(numbers))
    if np.isinf(y).any():
        raise ValueError(
            f"the target {reader.name(position)!r} is infinite on "
            f"{source.locate(int(np.isinf(y).argmax()))}. Correct it, or add `missing='inf'`."
        )
    return y, reader.notices
