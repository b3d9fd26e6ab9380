"""A decision tree, or sums of trees.

In a kernel's table, a split is followed by its low branch, and jumps to its high one::

    split: input, jump, threshold        leaf: value, 0

A jump is the low branch's length in words. The first two fields share a word unless the kernel
is "wide". With "missing", the input is doubled, plus 1 if a missing value goes high.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import ANY_INPUTS, BYTE, LARGEST, Call, Case, Kernel, words
from paretolearn.program.ops.decision import Decision
from paretolearn.program.ops.op import Lowering, Site, Step, as_float32, cannot_lower
from paretolearn.program.ops.quantise import NO_CONVERSION, for_thresholds
from paretolearn.program.quantised import Quantised, at_most_8_bits, values_of
from paretolearn.program.records import bytes_of

FAR = 2
"""No branch has this length, so as a jump it says that the true one follows the threshold."""


@dataclass(frozen=True, eq=False)
class Trees(Step):
    """Sums of the leaves that ``x`` reaches.

    Nodes are numbered through all trees: first the splits, and then the leaves. From split i a row
    goes to ``children[i, int(x[inputs[i]] > thresholds[i])]``.

    Attributes
    ----------
    roots, owners : ndarray of shape (n_trees,)
        Where each tree starts, and which sum it adds to. The sums follow each other in the result.
        A single tree stores neither, since both are 0.
    inputs, thresholds : ndarray of shape (n_splits,)
    children : ndarray of shape (n_splits, 2)
    leaves : Quantised or ndarray of shape (n_leaves, n_values)
    missing_go_high : ndarray of shape (n_splits,), or None
        Where NaN takes the second child, at a bit each. By default it never does.
    """

    roots: np.ndarray
    owners: np.ndarray
    inputs: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    leaves: Quantised | np.ndarray
    missing_go_high: np.ndarray | None = None

    @property
    def width(self) -> int:
        return (int(self.owners.max()) + 1) * self.leaves.shape[1]

    @property
    def n_bytes(self) -> int:
        total = bytes_of((self.inputs, self.thresholds, self.children, self.leaves))
        total += (len(self.roots) > 1) * bytes_of((self.roots, self.owners))
        return total + (self.missing_go_high is not None) * -(-len(self.inputs) // 8)

    def __call__(self, x: Any) -> np.ndarray:
        x, leaves, n_splits = as_float32(x), values_of(self.leaves), len(self.inputs)
        reached = np.tile(self.roots.astype(int), len(x))
        moving = np.flatnonzero(reached < n_splits)
        while len(moving):
            splits = reached[moving]
            values = x[moving // len(self.roots), self.inputs[splits]]
            is_high = values > self.thresholds[splits]
            if self.missing_go_high is not None:
                is_high |= np.isnan(values) & self.missing_go_high[splits]
            reached[moving] = nodes = self.children[splits, is_high.view(np.uint8)]
            moving = moving[nodes < n_splits]
        found = leaves[reached - n_splits].reshape(len(x), len(self.roots), -1)
        if len(self.roots) == 1:
            return found[:, 0]
        owned = (self.owners == owner for owner in range(int(self.owners.max()) + 1))
        return np.hstack([found[:, trees].sum(axis=1) for trees in owned])

    def lower(self, lowering: Lowering) -> None:
        lowering.require_first(self)
        if lowering.rest:
            raise cannot_lower(lowering.rest[0])
        if lowering.rows is None:
            lowering.steps += [NO_CONVERSION, self]
            return
        quantise, cuts = for_thresholds(self.inputs, self.thresholds, lowering.whole, lowering.rows)
        leaves = at_most_8_bits(self.leaves)
        most_bits = int(np.log2(LARGEST / np.bincount(self.owners).max() + 1))
        if leaves.bits > most_bits:  # so that no sum leaves int16
            leaves = Quantised.of(leaves.values, most_bits)
        integer = replace(self, thresholds=cuts, leaves=replace(leaves, scale=2.0))
        lowering.steps += [quantise, integer]
        lowering.unit = leaves.scale / 2 or 2.0**-20

    def calls(self, site: Site) -> Iterator[Call]:
        """A single tree holds its answers in its leaves, and so does the decision's job too."""
        last = site.rest[0] if site.rest and len(self.roots) == 1 else None
        is_choice = isinstance(last, Decision) and last.answer_type() == "int"
        if last and is_choice and not last.output_shape((self.width,)):
            site.rest.clear()
            answers = last(values_of(self.leaves)) if site.is_trained else None
            yield self._walk(answers, site.positions)
        else:
            yield self._sum(site.positions, site.is_trained)

    def _walk(self, answers: np.ndarray | None, positions: np.ndarray | None) -> Call:
        """The leaves hold their `answers` plus 1. Without those, all leaves differ."""
        values = range(self.leaves.shape[0]) if answers is None else (answers + 1).tolist()
        layout = _Layout(self, values, max(self.width, 2), positions)
        return Call(
            Kernel.of(Trees, "walk_tree", **layout.options),
            {"split": layout.depth, "far jump": layout.n_far},
            layout.n_words,
            lambda: words(layout.words(*layout.roots)),
            returns=True,
        )

    def _sum(self, positions: np.ndarray | None, is_trained: bool = True) -> Call:
        """For each sum: how many trees it has, where it starts, and each tree after its length.

        A leaf holds its level. If it has several, it holds their row in a list at the start.
        """
        leaves: Any = self.leaves
        (n_leaves, n_values), n_trees = leaves.shape, len(self.roots)
        has_rows = n_values > 1
        values = leaves.levels.ravel().tolist() if is_trained and not has_rows else range(n_leaves)
        layout = _Layout(self, values, n_leaves - 1 if has_rows else 0, positions)
        n_sums, n_listed = self.width // n_values, -(-n_leaves * n_values // 2) * has_rows

        def table() -> np.ndarray:
            parts: list[Any] = [n_sums]
            if has_rows:
                parts += [n_values, n_listed & 0xFFFF, n_listed >> 16, leaves.levels.astype("u1")]
            for owner in range(n_sums):
                owned = [layout.roots[tree] for tree in np.flatnonzero(self.owners == owner)]
                parts += [len(owned), -len(owned) * (2**leaves.bits - 1)]
                parts += [[len(tree) + 1, *tree] for tree in map(layout.words, owned)]
            return words(*parts)

        loops = {"sum": n_sums, "tree": n_trees, "split": layout.depth, "far jump": layout.n_far}
        loops |= {"score": self.width, "level": n_trees * n_values} if has_rows else {}
        n_words = 1 + 3 * has_rows + n_listed + 2 * n_sums + n_trees + layout.n_words
        kernel = Kernel.of(Trees, "sum_trees", rows=has_rows, **layout.options)
        return Call(kernel, loops, n_words, table, self.width)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        # The input, the depth, the splits above that, the trees of a sum, and the sums.
        shapes = [*product((3, 260), (1, 2, 4), [0], (1, 3), (1, 2))]
        shapes += [
            (3, 8, 0, 1, 1),
            (3, 8, 7, 1, 1),
            (3, 9, 0, 1, 1),
            (3, 8, 0, 2, 1),
            (3, 8, 0, 1, 2),
        ]
        for shape, n_values, has_missing in product(shapes, (1, 2, 7), (False, True)):
            trees = cls._full(*shape, n_values, has_missing)
            yield Case(trees._sum(None), ANY_INPUTS[:3])
            if len(trees.roots) == n_values == 1:
                yield Case(trees._walk(None, None), ANY_INPUTS)

    @classmethod
    def _full(cls, *sizes: int) -> Self:
        """Copies of a full tree under a chain of splits, so that some row takes a longest path."""
        position, depth, n_above, n_trees, n_sums, n_values, has_missing = sizes
        n_splits, owners = 2**depth - 1 + n_above, np.arange(n_trees * n_sums) % n_sums
        chain = np.column_stack([np.full(n_above, n_splits), np.arange(n_above) + 1])
        full = np.arange(1, 2 ** (depth + 1) - 1).reshape(-1, 2) + n_above
        # All its paths end in the same two leaves, so that a long tree need not be wide.
        children = np.vstack([chain, np.minimum(full, [n_splits, n_splits + 1])])
        leaves = Quantised.of_levels(np.arange(2 * n_values).reshape(2, -1), 8, 2.0)
        inputs, thresholds, high = (np.full(n_splits, v) for v in (position, 50.0, has_missing))
        return cls(0 * owners, owners, inputs, thresholds, children, leaves, high)


class _Node(NamedTuple):
    """`key` is a split's number, or a leaf's value. The rest describes the tree that starts here.

    `n_far` counts the far jumps on any one path.
    """

    key: int
    length: int
    depth: int = 0
    n_far: int = 0
    low: Any = None
    high: Any = None


class _Layout:
    """Trees whose leaves hold `values`. A split between two equal leaves is left out."""

    def __init__(
        self, trees: Trees, values: Sequence[int], largest: int, positions: np.ndarray | None
    ) -> None:
        self._trees, self._values, self._children = trees, values, trees.children.tolist()
        self._inputs = trees.inputs.astype(int) if positions is None else positions[trees.inputs]
        has_missing = trees.missing_go_high is not None and bool(trees.missing_go_high.any())
        if has_missing:
            self._inputs = 2 * self._inputs + trees.missing_go_high
        self.is_wide = bool(max(largest, self._inputs.max(initial=0)) > BYTE)
        self.roots = [*map(self._node, trees.roots.tolist())]
        self.n_words, self.depth, self.n_far = map(sum, [*zip(*self.roots, strict=True)][1:4])
        self.options = {"wide": self.is_wide, "far": self.n_far > 0, "missing": has_missing}

    def _node(self, number: int) -> _Node:
        if number >= len(self._children):
            return _Node(self._values[number - len(self._children)], 1 + self.is_wide)
        low, high = map(self._node, self._children[number])
        if not low.depth and low == high:
            return low
        is_far = low.length > BYTE and not self.is_wide
        length = 2 + self.is_wide + is_far + low.length + high.length
        depth, n_far = max(low.depth, high.depth) + 1, max(low.n_far, high.n_far) + is_far
        return _Node(number, length, depth, n_far, low, high)

    def words(self, node: _Node) -> list[int]:
        if not node.depth:
            return [node.key, 0][: node.length]
        position, jump = int(self._inputs[node.key]), node.low.length
        threshold = int(self._trees.thresholds[node.key])
        if self.is_wide:
            split = [position, jump, threshold]
        elif jump > BYTE:
            split = [position | FAR << 8, threshold, jump]
        else:
            split = [position | jump << 8, threshold]
        return [*split, *self.words(node.low), *self.words(node.high)]
