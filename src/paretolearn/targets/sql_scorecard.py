"""The expressions of a scorecard in SQL, which read as its card does."""

from collections.abc import Callable

import numpy as np

from paretolearn.explanation.bins import Bins
from paretolearn.explanation.variables import OTHER

N_REASONS = 3

Literal = Callable[[str], str]


def value_of(bins: Bins, x: list[str], literal: Literal) -> str:
    """From the first vector: a number or a category as the card names it, or NULL if missing."""
    entries = x[bins.columns[0].entries.start :]
    if bins.groups is None:
        # These round to the threshold in float32, for which SQLite has no type.
        cases = [
            f"WHEN {entries[0]} BETWEEN {_edge(t)} AND {_highest_double(t)} THEN {_edge(t)}"
            for t in bins.thresholds
        ]
        return f"CASE {' '.join(cases)} ELSE {entries[0]} END" if cases else entries[0]
    cases = [f"WHEN {entries[0]} IS NULL THEN NULL"]
    for name, inputs in bins.variable.cases.items():
        if name != OTHER:
            at = int(np.argmax(inputs))
            cases.append(f"WHEN {entries[at]} = {inputs[at]:g} THEN {literal(name)}")
    return f"CASE {' '.join(cases)} ELSE '' END"


def points_of(bins: Bins, value: str, literal: Literal) -> str:
    """A CASE with a line for each of the card's."""
    *points, missing = bins.points
    lines = [f"WHEN {value} IS NULL THEN {missing}"]
    if bins.groups is None:
        for threshold, own in zip(bins.thresholds, points, strict=False):
            lines.append(f"WHEN {value} <= {_edge(threshold)} THEN {own}")
            if bins.variable.kind == "date":  # which is in days since 1970 here
                lines[-1] += f" -- up to {bins.variable.bound(threshold)[0]}"
        lines.append(f"ELSE {points[-1]}")
    else:
        groups = sorted(zip(bins.groups, points, strict=True), key=lambda line: OTHER in line[0])
        for group, own in groups:
            names = ", ".join(map(literal, group))
            lines.append(
                f"ELSE {own}" if OTHER in group else f"WHEN {value} IN ({names}) THEN {own}"
            )
    return "\n      ".join(["CASE", *lines]) + "\n    END"


def strengths_of(points: list[str], answer: str) -> list[str]:
    """Each column's points for the answer, times their count, plus a rank to break ties."""
    count = len(points)
    return [
        f"(2 * {answer} - 1) * {own} * {count} + {count - 1 - i}" for i, own in enumerate(points)
    ]


def reason_of(strength: str, names: list[str]) -> str:
    """The one of `names` that has this strength, or NULL if its points do not favour the answer."""
    count = len(names)
    cases = " ".join(f"WHEN {count - 1 - i} THEN {name}" for i, name in enumerate(names))
    return f"CASE WHEN {strength} >= {count} THEN CASE {strength} % {count} {cases} END END"


def _edge(threshold: np.float32) -> str:
    return str(np.float32(threshold)).removesuffix(".0")


def _highest_double(threshold: np.float32) -> str:
    """That is not above `threshold` once it is rounded. Its exponent tells DuckDB its type."""
    edge = (float(threshold) + float(np.nextafter(threshold, np.float32(np.inf)))) / 2
    digits = repr(float(np.nextafter(edge, -np.inf)) if np.float32(edge) > threshold else edge)
    return digits if "e" in digits else f"{digits}e0"
