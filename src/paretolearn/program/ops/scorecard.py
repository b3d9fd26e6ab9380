"""A scorecard: whole points for the bin that each column is in, added up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import ANY_INPUTS, MISSING, Call, Case, Kernel, words
from paretolearn.program.ops.affine import Affine
from paretolearn.program.ops.op import Lowering, Site, Step, as_float32, cannot_lower
from paretolearn.program.ops.quantise import NO_CONVERSION, for_thresholds
from paretolearn.program.ops.rules import Conditions
from paretolearn.program.quantised import narrowed


class Column(NamedTuple):
    """The `entries` of the input that a column spans, and its parts of a `Scorecard`'s arrays."""

    entries: slice
    thresholds: np.ndarray | None
    points: np.ndarray

    def bins(self, x: np.ndarray) -> np.ndarray:
        """The position in `points` for each row of the whole input."""
        own = x[:, self.entries]
        if self.thresholds is None:
            passed: Any = (own > 0) @ np.arange(1, own.shape[1] + 1)
        else:
            passed = np.searchsorted(self.thresholds, own[:, 0])
        return np.where(np.isnan(own[:, 0]), 0, 1 + passed)


@dataclass(frozen=True, eq=False)
class Scorecard(Step):
    """The total of `base` and each column's points. The columns follow each other in the input.

    Attributes
    ----------
    sizes : ndarray of shape (n_columns,)
        For a number, how many thresholds it has. For a column of categories, minus how many
        indicators it spans, of which at most one is 1.
    thresholds : ndarray of float32
        Those of each number in turn, rising. A number that equals one is in the bin below it.
    points : ndarray of int
        For each column: those of a missing value; those of its lowest bin, or of any category
        without an indicator; and those of each further bin, or of each indicator.
    base : int
    """

    sizes: np.ndarray
    thresholds: np.ndarray
    points: np.ndarray
    base: int = 0

    width = 1

    @cached_property
    def columns(self) -> list[Column]:
        columns, entry, threshold, point = [], 0, 0, 0
        for size in self.sizes.tolist():
            entries = slice(entry, entry := entry + max(-size, 1))
            own = self.thresholds[threshold : (threshold := threshold + max(size, 0))]
            points = self.points[point : (point := point + 2 + abs(size))].astype(int)
            columns.append(Column(entries, None if size < 0 else own, points))
        return columns

    @property
    def compared(self) -> np.ndarray:
        """The entry of the input that each threshold is for."""
        starts = [column.entries.start for column in self.columns]
        return np.repeat(starts, np.maximum(self.sizes, 0))

    @property
    def n_bins(self) -> int:
        """Besides those for missing values. Categories with the same points share a bin."""
        return sum(
            len(set(points[1:]) if thresholds is None else points[1:])
            for _, thresholds, points in self.columns
        )

    def __call__(self, x: Any) -> np.ndarray:
        x = as_float32(x)
        totals = np.full(len(x), float(self.base))
        for column in self.columns:
            totals += column.points[column.bins(x)]
        return totals[:, None]

    @cached_property
    def as_tests(self) -> tuple[Conditions, Affine]:
        """The same total as a sum over tests, each of which adds the difference that it makes."""
        inputs, thresholds, gains, start = [], [], [], self.base
        for entries, cuts, (missing, first, *others) in self.columns:
            if cuts is None:
                inputs += [entries.start, *range(entries.start, entries.stop)]
                thresholds += [np.nan, *[0] * len(others)]
                gains += [missing - first, *np.subtract(others, first)]
            else:
                inputs += [entries.start] * (1 + len(cuts))
                thresholds += [np.nan, *cuts]
                gains += [missing - first, *np.diff([first, *others])]
            start += first
        none = np.zeros(0, np.uint8)
        tests = Conditions(narrowed(inputs), np.array(thresholds, np.float32), none, none)
        return tests, Affine(np.array(gains, np.float32)[:, None], np.array([start], np.float32))

    def lower(self, lowering: Lowering) -> None:
        """The points stay as they are."""
        lowering.require_first(self)
        if lowering.rest:
            raise cannot_lower(lowering.rest[0])
        quantise, thresholds = NO_CONVERSION, self.thresholds
        if lowering.rows is not None:
            whole, rows = lowering.whole, lowering.rows
            quantise, thresholds = for_thresholds(self.compared, thresholds, whole, rows)
        lowering.add(quantise, replace(self, thresholds=thresholds))

    def calls(self, site: Site) -> Iterator[Call]:
        """Each entry of the table is an input, a threshold, and the points for exceeding it."""
        positions, n_tests = site.positions, len(self.points) - len(self.sizes)

        def table() -> np.ndarray:
            tests, sums = self.as_tests
            gains, for_missing = sums.weights[:, 0], np.isnan(tests.thresholds)  # type: ignore[index]
            # Every value exceeds MISSING, so such a test takes back the points of a missing one.
            start = sums.bias + gains[for_missing].sum()
            entries = (
                tests.inputs if positions is None else positions[tests.inputs],
                np.where(for_missing, MISSING, tests.thresholds),
                np.where(for_missing, -gains, gains),
            )
            return words(n_tests, start, np.column_stack(entries))

        yield Call(Kernel(Scorecard, "add_points"), {"test": n_tests}, 2 + 3 * n_tests, table, 1)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        for n_columns, size in product((1, 3, 12), (1, 6)):
            points = np.tile(np.arange(size + 2), n_columns)
            card = cls(np.full(n_columns, size), np.full(n_columns * size, 50.0), points)
            yield Case(next(card.calls(Site(device))), ANY_INPUTS)
