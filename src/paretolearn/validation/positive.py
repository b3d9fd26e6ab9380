"""Which class a measure such as the recall is about."""

from collections.abc import Sequence
from typing import Any

_YES = ("1", "1.0", "t", "true", "y", "yes")
_CLASSES_LISTED = 12


def position_of(name: Any, names: Sequence[Any], kind: str = "classes") -> int:
    """Where `name` is among `names`. A file or a command line gives any of them as text."""
    for matches in (lambda own: own == name, lambda own: str(own) == str(name)):
        if found := [position for position, own in enumerate(names) if matches(own)]:
            return found[0]
    raise ValueError(f"{name!r} is none of the {kind}, which are {_listed(names)}.")


def evident_positive(classes: Sequence[Any]) -> int | None:
    """The position of the one of two classes that is called 1, true or yes."""
    found = [position for position, name in enumerate(classes) if str(name).lower() in _YES]
    return found[0] if len(classes) == 2 and len(found) == 1 else None


def positive_among(classes: Sequence[Any], positive: Any) -> int:
    if positive is not None:
        return position_of(positive, classes)
    if (evident := evident_positive(classes)) is None:
        raise ValueError(
            f"This measure is about one class. Name one of {_listed(classes)} as `positive`."
        )
    return evident


def _listed(names: Sequence[Any]) -> str:
    shown = ", ".join(map(repr, names[:_CLASSES_LISTED]))
    return shown + ", ..." * (len(names) > _CLASSES_LISTED)
