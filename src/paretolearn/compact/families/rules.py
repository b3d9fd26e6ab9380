"""A weighted sum of short rules, which share their tests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.examples import Examples
from paretolearn.compact.families.binned import binned, directions_of, reading
from paretolearn.compact.families.family import Student, counted
from paretolearn.compact.trees.binning import MISSING, Binning, Test
from paretolearn.compact.trees.growing import boosted_trees
from paretolearn.compact.trees.rule_growing import RuleGrower
from paretolearn.compact.trees.rule_pruning import Quadratic
from paretolearn.compact.trees.rule_sums import Rule, RuleSum
from paretolearn.program.ops import Affine, Conditions, Rules
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised, narrowed

_MOST_RULES, _ROWS_FOR_A_RULE = 1024, 3
_MOST_TARGETS_IN_A_TRIAL = 30_000
_BIAS_BITS = 8
_GROWTH_BEFORE_PRUNING, _DEPTH_FOR_NUMBERS, _THINNING_FOR_NUMBERS = 1.5, 8, 3
_BOOSTED_LEAVES, _MOST_ROUNDS, _BYTES_OF_A_SPLIT = 8, 60, 7
_ROWS_FOR_A_ROUND = 40


class Shape(NamedTuple):
    """Rules of up to `depth` tests. A `plain` sum is boosted trees on the true targets."""

    bits: int
    depth: int = 3
    plain: int = 0


class RuleSums:
    shape = Shape
    is_nested = True
    is_monotonic = True

    def smallest(self, data: DistillationSet, budget: Budget) -> Program:
        """One rule, which weighs nothing."""
        features, first = data.ranked_features(budget.order)[:1], np.zeros(1, np.uint8)
        tests = Conditions(first, np.zeros(1, np.float32), first[:0], first[:0])
        weights = Quantised.of(np.zeros((1, data.n_scores)), 1)
        sums = Affine(weights, Quantised.of(data.truth.prior_scores, _BIAS_BITS))
        steps = tests, Rules(first, first), sums
        return replace(reading(data, features, features[:0]), steps=steps)

    def candidates(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        if data.truth.loss.has_dispersion:
            return [Shape(8, _DEPTH_FOR_NUMBERS)]
        return [Shape(8 if data.n_scores == 1 else 5)]

    def plain(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        if data.truth.loss.has_dispersion:  # a trial cannot tell what the last rules still add
            return self.candidates(data, budget)
        return [Shape(8, plain=1)] if data.data.directions is None else []

    def varied(
        self, shape: Shape, growth: float, data: DistillationSet, budget: Budget, rng: Generator
    ) -> Shape:
        return shape if growth != 1 else Shape(int(rng.integers(3, 9)), int(rng.integers(1, 6)))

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
        if not final:
            examples = _thinned(examples, data.n_rows)

        def untrained(rules: Sequence[Rule]) -> Program:
            weights = Quantised.empty((len(rules), data.n_scores), shape.bits)
            bias = Quantised.empty((data.n_scores,), _BIAS_BITS)
            return _program(rules, Affine(weights, bias), binning, data)

        if shape.plain:
            examples = replace(data.truth, rows=examples.rows[: data.n_rows])
            total = _boosted(examples, binning, budget.size, rng)
            n_rules = len(total.rules)
            total.cut_to(n_rules and budget.largest(lambda n: untrained(total.rules[:n]), n_rules))
        else:
            is_pruned = examples.loss.has_dispersion and data.data.directions is None
            room, most = budget, data.n_effective // _ROWS_FOR_A_RULE + 1
            if is_pruned:
                limits = tuple(int(_GROWTH_BEFORE_PRUNING * limit) for limit in budget.limits)
                room, most = replace(budget, limits=limits), data.n_effective
            total = RuleSum(examples, directions_of(binning, data))
            if warm_start and warm_start.state:
                total.restore(warm_start.state, binning)
                if total.rules and not room.admits(untrained(total.rules)):
                    total.cut_to(0)
            rule_bytes = 2 + shape.bits * data.n_scores / 8
            grower = RuleGrower(total, binning, shape.depth, rule_bytes)
            grower.grow(lambda rules: room.admits(untrained(rules)), min(most, _MOST_RULES))
            if is_pruned and total.rules:
                kept = Quadratic.of(total).pruned(lambda r: budget.admits(untrained(r)), rule_bytes)
                if budget.admits(untrained(kept.rules)):
                    weights, bias = kept.quantised(shape.bits)
                    sums = Affine(weights, Quantised.of(bias, _BIAS_BITS))
                    return Student(_program(kept.rules, sums, binning, data), total.state(binning))
        if not (total.rules and budget.admits(untrained(total.rules))):
            return Student(self.smallest(data, budget), [])
        state = total.state(binning)
        weights, bias = total.quantised(shape.bits, refit=not shape.plain)
        sums = Affine(weights, Quantised.of(bias, _BIAS_BITS))
        return Student(_program(total.rules, sums, binning, data), state)

    def lineage(self, shape: Shape) -> Shape:
        return shape

    def describe(self, program: Program) -> str | None:
        if not any(isinstance(step, Rules) for step in program.steps):
            return None
        tests, rules = program.steps[-3:-1]
        return f"{counted(rules.width, 'rule')} of {counted(tests.width, 'test')}"  # type: ignore[attr-defined]


def _thinned(examples: Examples, n_labelled: int) -> Examples:
    """With many scores or rules a trial is slow. It gets fewer of the other rows, weighing more."""
    n_rows = len(examples.targets)
    every = 1 + n_rows * (examples.n_scores - 1) // _MOST_TARGETS_IN_A_TRIAL
    every = _THINNING_FOR_NUMBERS if examples.loss.has_dispersion else every
    thinned = examples[np.r_[:n_labelled, n_labelled:n_rows:every]]
    thinned.weights[n_labelled:] *= every
    return thinned


def _boosted(examples: Examples, binning: Binning, n_bytes: int, rng: Generator) -> RuleSum:
    """A node weighs what its last failing leaf gives, less the like of its parent."""
    n_rounds = n_bytes // ((_BOOSTED_LEAVES - 1) * (_BYTES_OF_A_SPLIT + examples.n_scores))
    n_rounds = max(1, min(n_rounds, len(examples.targets) // _ROWS_FOR_A_ROUND, _MOST_ROUNDS))
    total, rate = RuleSum(examples, np.zeros(len(binning.columns))), min(0.5, 6 / n_rounds)
    for tree in boosted_trees(examples, binning, n_rounds, _BOOSTED_LEAVES, rate, rng):
        values, rule_of = tree.values.copy(), {0: 0}
        for split, node in reversed(list(enumerate(tree.nodes))):
            values[node] = values[2 * split + 1]
        total.weights[0] += values[0]
        for split, (node, test) in enumerate(zip(tree.nodes, tree.tests, strict=True)):
            for passes, child in enumerate([2 * split + 1, 2 * split + 2]):
                if passes or child in tree.nodes:
                    rule_of[child] = total.include(Rule(rule_of[node], test, bool(passes)))
                    total.weights[rule_of[child]] += values[child] - values[node]
    return total


def _program(
    rules: Sequence[Rule], sums: Affine, binning: Binning, data: DistillationSet
) -> Program:
    def is_set(test: Test) -> bool:
        return bool(binning.is_categorical[test.column]) and not test.flags[MISSING]

    tests = sorted(dict.fromkeys(rule.test for rule in rules), key=is_set)
    sets = [binning.features[test.column][test.mask] for test in tests if is_set(test)]
    single = tests[: len(tests) - len(sets)]
    compared = np.array([binning.features[test.column][MISSING] for test in single], int)
    thresholds = np.array([binning.threshold_of(test) for test in single], np.float32)
    features, inputs = np.unique(np.concatenate([compared, *sets]), return_inverse=True)
    inputs, position_of = narrowed(inputs), {test: place for place, test in enumerate(tests)}
    ends = narrowed(np.cumsum([len(members) for members in sets], dtype=int))
    steps = (
        Conditions(inputs[: len(single)], thresholds, inputs[len(single) :], ends),
        Rules(
            narrowed([rule.parent for rule in rules]),
            narrowed([2 * position_of[rule.test] + (not rule.passes) for rule in rules]),
        ),
        sums,
    )
    return replace(reading(data, features, compared[np.isnan(thresholds)]), steps=steps)
