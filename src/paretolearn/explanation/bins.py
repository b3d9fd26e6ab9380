"""A scorecard by column: each bin in words with its points, and what a total means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import floor, log
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from paretolearn.explanation.variables import OTHER, Variable, exact_thresholds, owners_of
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import Scorecard, TwoClasses, dense
from paretolearn.program.ops.op import as_float32
from paretolearn.program.ops.scorecard import Column
from paretolearn.program.program import Program

_MOST_OTHERS_NAMED = 8


@dataclass(frozen=True, eq=False)
class Bins:
    """A variable's lines on the card. The last is that of a missing value.

    Attributes
    ----------
    variable : Variable
    columns : list of Column
        Its parts of the program's `Scorecard`: one, unless it is a category of a sparse table.
    points : list of int
    groups : list of list of str, or None
        For a category, the cases of each line but the last.
    """

    variable: Variable
    columns: list[Column]
    points: list[int]
    groups: list[list[str]] | None = None

    @classmethod
    def of(cls, variable: Variable, columns: list[Column]) -> Self:
        missing = sum(int(column.points[0]) for column in columns)
        if variable.kind != "category":
            return cls(variable, columns, [*columns[0].points[1:].tolist(), missing])
        cases = np.pad([*variable.cases.values()], [(0, 0), (columns[0].entries.start, 0)])
        groups: dict[int, list[str]] = {}
        for case, points in zip(variable.cases, _points_of(columns, cases).tolist(), strict=True):
            groups.setdefault(points, []).append(case)
        points = sorted(groups)
        return cls(variable, columns, [*points, missing], [groups[each] for each in points])

    @property
    def thresholds(self) -> Any:
        return self.columns[0].thresholds

    @property
    def labels(self) -> list[str]:
        variable = self.variable
        if self.groups is not None:
            is_closed = OTHER not in variable.cases and not variable.is_derived
            return [*map(self._listed, self.groups), "missing" + ", or any other value" * is_closed]
        bounds = [variable.bound(threshold) for threshold in self.thresholds]
        lows = ["", *(f"{'above' if is_in else 'from'} {text}" for text, is_in in bounds)]
        highs = [*(f"{'up to' if is_in else 'below'} {text}" for text, is_in in bounds), ""]
        spans = (", ".join(filter(None, ends)) for ends in zip(lows, highs, strict=True))
        return [*(span or "any value" for span in spans), "missing"]

    def _listed(self, group: list[str]) -> str:
        names = [case for case in group if case != OTHER]
        if OTHER in group and len(self.variable.others) <= _MOST_OTHERS_NAMED:
            names += self.variable.others
        listed = ", ".join(map(repr, names))
        return f"{listed}, or " * bool(names) + "any other value" if OTHER in group else listed

    def lines(self, x: np.ndarray) -> np.ndarray:
        """The line that each of the program's first vectors is on."""
        bins = self.columns[0].bins(x)
        if self.groups is None:
            return (bins - 1) % len(self.points)
        found = np.searchsorted(self.points[:-1], _points_of(self.columns, x))
        return np.where(bins, found, len(self.groups))


def _points_of(columns: list[Column], x: np.ndarray) -> Any:
    return sum(column.points[column.bins(x)] for column in columns)


def is_scorecard(program: Program) -> bool:
    return bool(program.steps) and isinstance(program.steps[-1], Scorecard)


@dataclass(frozen=True, eq=False)
class BinCard:
    """`base` and the points of one line for each variable add up to the program's score."""

    base: int
    variables: list[Bins]
    decision: TwoClasses

    @classmethod
    def of(cls, program: Program, variables: list[Variable]) -> Self:
        """For a device, the thresholds are where the integer program's fall in the user's units."""
        card, decision = cast(Any, (uncompiled(program).steps[0], program.decision))
        thresholds = exact_thresholds(program, card.compared, card.thresholds)
        columns = Scorecard(card.sizes, thresholds, card.points).columns
        owners = owners_of(variables)[[column.entries.start for column in columns]]
        bins = [
            Bins.of(variable, [columns[i] for i in np.flatnonzero(owners == owner)])
            for owner, variable in enumerate(variables)
        ]
        return cls(card.base, bins, decision)

    def tallies(self, vectors: Any, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each line: its share of the rows, and the share that is of the second class too."""
        x, shares = as_float32(dense(vectors)), weights / weights.sum(dtype=float)

        def of(bins: Bins) -> np.ndarray:
            lines, sides = bins.lines(x), (shares, shares * targets)
            return np.column_stack([np.bincount(lines, own, len(bins.points)) for own in sides])

        return np.vstack([*map(of, self.variables)]).astype(np.float32)

    @property
    def points_to_double_the_odds(self) -> int:
        return round(log(2) / self.decision.scale)

    @property
    def cut(self) -> int:
        """The lowest total whose answer is the second class."""
        return floor(self.decision.threshold) + 1

    def lines(self, tallies: np.ndarray | None, classes: Sequence[Any], event: int) -> pd.DataFrame:
        """The card, by the variables' names. `event` is the class whose rate is given."""

        def lines() -> Iterator[tuple[str, str, int]]:
            yield "(every row)", "starts with", self.base
            for bins in self.variables:
                for label, points in zip(bins.labels, bins.points, strict=True):
                    yield bins.variable.name, label, points

        title = f"points for {classes[1]}"
        table = pd.DataFrame(lines(), columns=["name", "bin", title]).set_index("name")
        if tallies is not None:
            everyone = tallies[: len(self.variables[0].points)].sum(axis=0)
            shares, seconds = np.vstack([everyone, tallies]).astype(float).T
            rates = seconds / np.where(shares > 0, shares, np.nan)
            table["share of rows"] = shares.round(6)
            table[f"rate of {classes[event]}"] = (rates if event else 1 - rates).round(6)
        return table.astype({title: "Int64"})

    def totals(self, classes: Sequence[Any], event: int) -> pd.DataFrame:
        """The probability of the class `event`, and the answer, for any total that can occur."""
        least, most = (sum(end(own.points) for own in self.variables) for end in (min, max))
        totals = self.base + np.arange(least, most + 1)
        answers = np.array([*classes, None], object)[self.decision(totals[:, None])]  # unsure is -1
        chances = self.decision.probabilities(totals[:, None])[:, event]
        return pd.DataFrame(
            {f"probability of {classes[event]}": chances, "answer": answers}, totals
        )
