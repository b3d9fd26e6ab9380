"""One tree, grown best split first, so that its beginnings are the best smaller trees."""

from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from paretolearn.compact.trees.binning import Test
from paretolearn.compact.trees.splitting import Side, Splitter
from paretolearn.runtime.clock import check_deadline
from paretolearn.runtime.compiled import compiled

_MOST_DEPTH = 64  # exports walk a tree by recursion


@dataclass(frozen=True, eq=False)
class Tree:
    """Node 0 is the root. Split i divides ``nodes[i]``: 2i + 1 fails its test, 2i + 2 passes.

    Attributes
    ----------
    nodes, tests : list of length n_splits
    values : ndarray of shape (2 n_splits + 1, n)
        What each node would give as a leaf.
    """

    nodes: list[int]
    tests: list[Test]
    values: np.ndarray

    def add_to(self, totals: np.ndarray, bins: np.ndarray) -> None:
        """Add to each row of `totals` the value of the leaf that it reaches."""
        split_of = np.full(len(self.values), -1)
        split_of[self.nodes] = np.arange(len(self.nodes))
        columns = np.array([test.column for test in self.tests], int)
        starts = np.cumsum([0, *(len(test.flags) for test in self.tests)])
        flags = np.frombuffer(b"".join(test.flags for test in self.tests), np.uint8)
        _add_leaves(totals, bins, split_of, columns, starts, flags, self.values.astype(np.float32))


def grown(
    splitter: Splitter,
    rows: np.ndarray,
    stats: np.ndarray,
    n_leaves: int,
    columns: np.ndarray | None = None,
) -> Tree:
    """Its values are the nodes' sums of `stats`."""
    sides = [Side(rows, stats[rows].sum(axis=0, dtype=float))]
    waiting: list[tuple[float, int, Test]] = []
    nodes: list[int] = []
    tests: list[Test] = []
    n_weighed, depths = 0, [0]
    while len(nodes) + 1 < n_leaves:
        check_deadline()
        for node in range(n_weighed, len(sides)):
            gain, test = splitter.best(sides[node].rows, stats, columns)
            if gain and depths[node] < _MOST_DEPTH:
                heappush(waiting, (-gain, node, test))
        n_weighed = len(sides)
        if not waiting:
            break
        _, node, test = heappop(waiting)
        pair = splitter.sides(sides[node].rows, stats, test)
        if all(len(side.rows) for side in pair):  # otherwise its gain was only rounding
            sides += pair
            depths += [depths[node] + 1] * 2
            nodes.append(node)
            tests.append(test)
    return Tree(nodes, tests, np.array([side.sums for side in sides]))


@compiled()
def _add_leaves(
    totals: np.ndarray,
    bins: np.ndarray,
    split_of: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    flags: np.ndarray,
    values: np.ndarray,
) -> None:
    for row in range(len(bins)):
        node, split = 0, split_of[0]
        while split >= 0:
            node = 2 * split + 1 + np.int64(flags[starts[split] + bins[row, columns[split]]])
            split = split_of[node]
        for k in range(values.shape[1]):
            totals[row, k] += values[node, k]
