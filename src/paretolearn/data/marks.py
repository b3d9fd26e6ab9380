"""What a file says of which rows are normal, for a detector. It need not say anything."""

import re
from collections.abc import Sequence

import numpy as np

from paretolearn.data.dataset import Schema
from paretolearn.data.kinds.cells import Cells
from paretolearn.data.readers.source import Source
from paretolearn.data.selection import named_target
from paretolearn.data.table import listed
from paretolearn.tasks.anomaly import ANOMALY, NORMAL, marked, sounds_normal, values_marked

_CODE = re.compile(r"-?\d+|true|false|yes|no", re.IGNORECASE)
_FEWEST_TAKES = 5


def column_of_marks(source: Source) -> int | None:
    """The last that is called as targets are, or has two values and a name such as "is_fault"."""
    names = source.feature_names
    if source.targets:
        return names.index(source.targets[0]) if source.targets[0] in names else None
    about_faults = (p for p, name in enumerate(names) if sounds_normal(name.lower()) is False)
    flags = [position for position in about_faults if len(source.cells(position).values) <= 2]
    return max(flags, default=named_target(names))


def marks_in(cells: Cells, normal: Sequence[str]) -> np.ndarray:
    """Of a training file. A blank is no label, and so is learned as normal."""
    values = cells.spread(np.array(cells.values, object), None)
    marks = np.full(len(values), NORMAL, object)
    if len(cells.values) == 1 and not normal:
        name = cells.values[0].lower()
        is_tick = cells.is_filled.mean() < 0.5 and not (name == "0" or sounds_normal(name))
        marks[cells.is_filled] = f"{ANOMALY if is_tick else NORMAL} ({cells.values[0]})"
    elif cells.values:
        marks[cells.is_filled] = marked(values[cells.is_filled], normal)
    if normal and not values_marked(marks[cells.is_filled], NORMAL):
        raise ValueError(f"`normal` matches none of the target's values, {listed(cells.values)}.")
    return marks.astype(str)


def marks_like(cells: Cells, schema: Schema) -> np.ndarray:
    """Of a test file. What was normal in training is, and so is whatever says so."""
    known = [name for name in values_marked(np.array(schema.classes), NORMAL) if name != NORMAL]
    is_telling = any(
        name in cells.values or _CODE.fullmatch(name) or sounds_normal(name.lower())
        for name in known
    )
    if not is_telling and (
        len(cells.values) != 1 or sounds_normal(cells.values[0].lower()) is not False
    ):
        return marks_in(cells, ())
    verdicts = (name in known or sounds_normal(name.lower()) for name in cells.values)
    marks = [
        f"{NORMAL if is_normal else ANOMALY} ({name})"
        for name, is_normal in zip(cells.values, verdicts, strict=True)
    ]
    return cells.spread(np.array(marks, object), NORMAL).astype(str)


def states_in(stems: Sequence[str]) -> list[str]:
    """What the names of a folder's files say besides their numbers, as "ok" in "ok_017"."""
    states = [re.sub(r"^[\d\W_]+|[\d\W_]+$", "", stem) or NORMAL for stem in stems]
    distinct = set(states)
    are_names = len(distinct) >= max(_FEWEST_TAKES, len(stems) / 2)
    says_nothing = all(sounds_normal(state.lower()) is None for state in distinct - {NORMAL})
    return [NORMAL] * len(stems) if len(stems) == 1 or (are_names and says_nothing) else states
