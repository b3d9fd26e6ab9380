"""The best test for some rows, by the second-order gain of gradient boosting.

`stats` has a row for each example: the gradient of its loss for each score, then the Hessians.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from paretolearn.compact.examples import Examples, activation
from paretolearn.compact.trees.binning import MISSING, OTHER, Binning, Test
from paretolearn.runtime.compiled import compiled

# A category's mean is noisier than that of a range of numbers.
_SMOOTHING_OF_CATEGORIES = 5

_fast = compiled(fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


def stats_of(examples: Examples, logits: np.ndarray) -> np.ndarray:
    chances, weights = activation(logits, examples.softmax), examples.weights[:, None]
    return np.hstack([(chances - examples.targets) * weights, chances * (1 - chances) * weights])


class Side(NamedTuple):
    """Some rows, and the sum of their stats."""

    rows: np.ndarray
    sums: np.ndarray

    def newton_step(self, ridge: float) -> np.ndarray:
        gradients, hessians = self.sums.reshape(2, -1)
        return -gradients / (hessians + ridge)


@dataclass(eq=False)
class Splitter:
    """Finds the test of the highest gain for its cost.

    Attributes
    ----------
    costs : ndarray
        For each bin of each column, that of the test "above it", "is missing", or for a category
        that of joining a set. Infinite bars it.
    directions : ndarray
        For each column, 1 if the higher side must get the higher score, -1 for the lower, or 0.
    most_members : int
        Of a set of categories.
    """

    bins: np.ndarray
    binning: Binning
    ridge: float
    most_members: int = 64
    costs: np.ndarray = field(init=False)
    directions: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.costs = np.zeros(self.binning.starts[-1])
        self.directions = np.zeros(len(self.binning.columns))
        self._all = np.arange(len(self.binning.columns))
        self._mask = np.zeros(np.diff(self.binning.starts).max(), bool)

    def best(
        self,
        rows: np.ndarray,
        stats: np.ndarray,
        columns: np.ndarray | None = None,
        fixed_cost: float = 1.0,
        room: float = np.inf,
    ) -> tuple[float, Test]:
        """The gain for each unit of cost, which is 0 if no test within `room` helps; and the test."""
        starts, columns = self.binning.starts, self._all if columns is None else columns
        worth, column = _best_test(
            _histogram(self.bins, starts, rows, columns, stats),
            starts,
            self.binning.is_categorical,
            columns,
            self.costs,
            self.directions,
            (float(self.ridge), float(fixed_cost), float(room), float(self.most_members)),
            self._mask,
        )
        return worth, Test(column, self._mask[: starts[column + 1] - starts[column]].tobytes())

    def sides(self, rows: np.ndarray, stats: np.ndarray, test: Test) -> tuple[Side, Side]:
        """The rows that fail the test, and those that pass."""
        failing, passing, sums = _partition(self.bins, rows, stats, test.column, test.mask)
        return Side(failing, sums[0]), Side(passing, sums[1])


@_fast
def _histogram(
    bins: np.ndarray, starts: np.ndarray, rows: np.ndarray, columns: np.ndarray, stats: np.ndarray
) -> np.ndarray:
    n_stats = stats.shape[1]
    sums = np.empty((starts[-1], n_stats), np.float32)
    for column in columns:
        sums[starts[column] : starts[column + 1]] = 0
    columns, starts = columns.astype(np.uint32), starts.astype(np.uint32)  # never negative: faster
    for row in rows:
        if n_stats == 2:
            gradient, hessian = stats[row, 0], stats[row, 1]
            for column in columns:
                place = starts[column] + bins[row, column]
                sums[place, 0] += gradient
                sums[place, 1] += hessian
        else:
            for column in columns:
                place = starts[column] + bins[row, column]
                for k in range(n_stats):
                    sums[place, k] += stats[row, k]
    return sums


@_fast
def _gain(part: np.ndarray, total: np.ndarray, ridge: float, direction: float) -> float:
    """Twice the fall in the loss, over the scores where `part` would move in `direction`."""
    n_scores, gain = len(part) // 2, 0.0
    for k in range(n_scores):
        inside, outside = part[k], total[k] - part[k]
        within = inside / (part[n_scores + k] + ridge)
        without = outside / (max(total[n_scores + k] - part[n_scores + k], 0.0) + ridge)
        fall = inside * within + outside * without - total[k] ** 2 / (total[n_scores + k] + ridge)
        gain += fall * ((without - within) * direction >= 0)
    return gain


@_fast
def _best_test(
    histogram: np.ndarray,
    starts: np.ndarray,
    is_categorical: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    directions: np.ndarray,
    settings: tuple[float, float, float, float],
    mask: np.ndarray,
) -> tuple[float, int]:
    ridge, fixed_cost, room, most_members = settings
    n_stats = histogram.shape[1]
    total, part = np.zeros(n_stats), np.zeros(n_stats)
    for place in range(starts[columns[0]], starts[columns[0] + 1]):
        for k in range(n_stats):
            total[k] += histogram[place, k]
    best, chosen = 1e-9, -1
    for column in columns:
        start, n_bins = starts[column], starts[column + 1] - starts[column]
        # Each way is an order in which bins join the side that passes the test.
        for way in range(4 if is_categorical[column] else 2):
            if way == 0:
                order, penalty, direction = np.full(1, MISSING), ridge, 0.0
            elif not is_categorical[column]:
                order, penalty, direction = np.arange(n_bins - 1, 1, -1), ridge, directions[column]
            else:
                penalty, direction = ridge + _SMOOTHING_OF_CATEGORIES, 0.0
                order = _by_mean(histogram[start : start + n_bins], total, penalty, way)
                order = order[: int(most_members)]
            part[:] = 0
            cost, length = fixed_cost, 0
            for count, place in enumerate(order):
                weight = 0.0
                for k in range(n_stats):
                    part[k] += histogram[start + place, k]
                    weight += abs(histogram[start + place, k])
                if way and not is_categorical[column]:
                    cost = fixed_cost + costs[start + place - 1]
                else:
                    cost += costs[start + place]
                if weight > 0 and cost <= room:
                    worth = _gain(part, total, penalty, direction) / cost
                    if worth > best:
                        best, length = worth, count + 1
            if length:
                chosen = column
                mask[:] = False
                for place in order[:length]:
                    mask[place] = True
    return (best, chosen) if chosen >= 0 else (0.0, columns[0])


@_fast
def _by_mean(histogram: np.ndarray, total: np.ndarray, ridge: float, way: int) -> np.ndarray:
    """Categories by their Newton step in the score that they move most: up (1), or down (2).

    Way 3 gives only the strongest, whatever score it moves.
    """
    n_scores = len(total) // 2
    gains, steps = np.zeros((len(histogram), n_scores)), np.zeros((len(histogram), n_scores))
    for place in range(OTHER + 1, len(histogram)):
        for k in range(n_scores):
            hessian = histogram[place, n_scores + k]
            gradient = histogram[place, k] - hessian * total[k] / (total[n_scores + k] + ridge)
            steps[place, k] = -gradient / (hessian + ridge)
            gains[place, k] = -gradient * steps[place, k]
    keys = gains.sum(axis=1)
    if way < 3:
        keys = steps[:, gains.sum(axis=0).argmax()] * (1.0 if way == 1 else -1.0)
    order = np.argsort(-keys)
    return order[: (keys > 0).sum() if way < 3 else min(1, (keys > 0).sum())]


@_fast
def _partition(
    bins: np.ndarray, rows: np.ndarray, stats: np.ndarray, column: int, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sides, counts = np.empty((2, len(rows)), np.uint32), np.zeros(2, np.uint32)
    sums = np.zeros((2, stats.shape[1]))
    for row in rows:
        side = np.uint8(mask[bins[row, column]])
        sides[side, counts[side]] = row
        counts[side] += 1
        for k in range(stats.shape[1]):
            sums[side, k] += stats[row, k]
    return sides[0, : counts[0]].copy(), sides[1, : counts[1]].copy(), sums
