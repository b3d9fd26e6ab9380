"""How people and programs write a duration or a time of day."""

import re
from collections.abc import Sequence

import numpy as np

from paretolearn.data.kinds.spelling import is_missing

# As pandas, Python and spreadsheets write them. Days have their own sign: "-1 days +23:00:00".
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? ?\+?)?"
    r"(?:(?P<minus>-)?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])m)?)?",
    re.IGNORECASE | re.ASCII,
)


def parse_durations(values: Sequence[str]) -> np.ndarray:
    """The seconds that each of `values` spells, or NaN. A time of day counts from midnight.

    >>> parse_durations(["0:01:30.5", "1 day, 0:00:01", "1:30 PM", "soon"]).tolist()
    [90.5, 86401.0, 48600.0, nan]
    """
    return np.array([_seconds(value) for value in values], dtype=float)


def are_durations(values: Sequence[str]) -> bool:
    """Whether nearly all of some distinct values are durations, so that the rest are mistakes."""
    if not any(value and _CLOCK.fullmatch(value) for value in values[:20]):
        return False
    filled = [value for value in values if not is_missing(value)]
    return bool(np.isnan(parse_durations(filled)).mean() <= 0.05)


def _seconds(value: str) -> float:
    if not (value and (found := _CLOCK.fullmatch(value))):
        return np.nan
    days, hours, minutes = (int(found[part] or 0) for part in ("days", "hours", "minutes"))
    if found["half"]:
        hours = hours % 12 + 12 * (found["half"].lower() == "p")
    clock = 3600 * hours + 60 * minutes + float((found["seconds"] or "0").replace(",", "."))
    return 86_400 * days + (-clock if found["minus"] else clock)
