"""One decision tree: the quickest kind of model, and seldom the smallest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.families.binned import binned, reading, stump
from paretolearn.compact.families.family import Student
from paretolearn.compact.trees.binning import MISSING, Binning
from paretolearn.compact.trees.growing import Tree, grown
from paretolearn.compact.trees.splitting import Splitter
from paretolearn.program.ops import Trees
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised, narrowed

_LEAST_BYTES_OF_A_SPLIT = 6
_MOST_LEAVES, _EXAMPLES_FOR_A_LEAF = 4096, 8


class Shape(NamedTuple):
    """As many leaves as fit with at least `bits` for each of their scores."""

    bits: int


class SingleTrees:
    shape = Shape
    is_nested = True
    is_monotonic = False

    def smallest(self, data: DistillationSet, budget: Budget) -> Program:
        return stump(data, data.ranked_features(budget.order)[:1])

    def candidates(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        return [Shape(4 if data.n_scores > 2 else 6)]

    def plain(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        return []

    def varied(
        self, shape: Shape, growth: float, data: DistillationSet, budget: Budget, rng: Generator
    ) -> Shape:
        return shape if growth != 1 else Shape(int(rng.integers(2, 9)))

    def fit(
        self,
        shape: Shape,
        data: DistillationSet,
        budget: Budget,
        rng: Generator,
        warm_start: Student | None,
        final: bool,
    ) -> Student:
        binning, examples = binned(data, budget)
        splitter = Splitter(examples.rows, binning, ridge=1, most_members=1)
        splitter.costs[binning.starts[:-1] + MISSING] = np.inf  # such rows fail every test
        # With a Hessian of 1 the gain is that of the squared error, as in CART.
        weights = np.tile(examples.weights[:, None], data.n_scores)
        stats = np.hstack(
            [(examples.targets - examples.prior) * weights, weights], dtype=np.float32
        )
        n_leaves = min(budget.size // _LEAST_BYTES_OF_A_SPLIT, len(stats) // _EXAMPLES_FOR_A_LEAF)
        rows = np.arange(len(stats), dtype=np.uint32)
        tree = grown(splitter, rows, stats, int(np.clip(n_leaves, 2, _MOST_LEAVES)))
        if not tree.nodes:
            return Student(self.smallest(data, budget), [])
        sums, totals = np.split(tree.values, 2, axis=1)
        shares = examples.loss.inside(examples.prior + sums / (totals + 1))
        logits = examples.loss.symmetric(examples.loss.link(shares))
        cut = _Cuts(replace(tree, values=logits), binning, data)
        n_splits = budget.largest(lambda n: cut(n, shape.bits), len(tree.nodes))
        program = cut(n_splits, max(shape.bits, budget.largest(lambda b: cut(n_splits, b), 8)))
        return Student(program if budget.admits(program) else self.smallest(data, budget), [])

    def lineage(self, shape: Shape) -> None:
        return None

    def describe(self, program: Program) -> str | None:
        step = program.steps[-1]
        return f"a tree with {step.leaves.shape[0]} leaves" if isinstance(step, Trees) else None


class _Cuts:
    """The programs of a tree's first splits."""

    def __init__(self, tree: Tree, binning: Binning, data: DistillationSet) -> None:
        self._tree, self._data = tree, data
        features, thresholds = [], []
        for test in tree.tests:
            is_categorical = binning.is_categorical[test.column]
            features.append(binning.features[test.column][test.mask.argmax()])
            thresholds.append(0.5 if is_categorical else binning.threshold_of(test))
        self._features, self._thresholds = np.array(features), np.array(thresholds, np.float32)

    def __call__(self, n_splits: int, bits: int) -> Program:
        splits = self._tree.nodes[:n_splits]
        leaves = np.setdiff1d(np.arange(2 * n_splits + 1), splits)
        children = np.argsort(np.concatenate([splits, leaves]))[1:].reshape(-1, 2)
        features, inputs = np.unique(self._features[:n_splits], return_inverse=True)
        first, values = np.zeros(1, np.uint8), Quantised.of(self._tree.values[leaves], bits)
        step = Trees(
            first, first, narrowed(inputs), self._thresholds[:n_splits], narrowed(children), values
        )
        return replace(reading(self._data, features, features[:0]), steps=(step,))
