"""Adding rules one at a time, each for the highest gain for its bytes.

A new rule adds one test to an old one, or to the old one's complement within its parent. A test
that is already there is free, as in ToaD (Herrmann et al., 2026).
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from paretolearn.compact.trees.binning import MISSING, OTHER, Binning, Test
from paretolearn.compact.trees.rule_sums import RIDGE, Rule, RuleSum
from paretolearn.compact.trees.splitting import Splitter
from paretolearn.runtime.clock import check_deadline

BYTES_OF_A_THRESHOLD = 5
_GROWTH_BETWEEN_REFITS = 1.3
_N_RECONSIDERED = 4
_N_TRIES_TO_FILL, _MOST_IDLE = 3, 8
_RULES_FOR_ONE_MORE_IN_A_BATCH = 16
_N_ITERATIONS = 5
_RATE, _LONGEST_STEP = 0.8, 3


@dataclass(eq=False)
class _Parent:
    """A rule that a test may be added to, with the last that was found for it. None is rule 0.

    A column leaves its `columns` once it has promised a gain that the weights' signs do not allow.
    """

    rule: Rule | None
    rows: np.ndarray
    columns: np.ndarray
    worth: float = np.inf
    test: Test | None = None


class RuleGrower:
    """Gains mostly fall as rules are added, so only the best parents are looked at anew."""

    def __init__(self, total: RuleSum, binning: Binning, depth: int, rule_bytes: float) -> None:
        self._total, self._binning, self._depth, self._rule_bytes = (
            total,
            binning,
            depth,
            rule_bytes,
        )
        self._splitter = Splitter(total.examples.rows, binning, RIDGE)
        self._splitter.directions[:] = total.directions
        self._columns = np.arange(len(binning.columns))
        self._features = np.concatenate(binning.features)
        self._is_member = np.repeat(binning.is_categorical, np.diff(binning.starts))
        self._is_member[binning.starts[:-1] + MISSING] = False
        self._start()

    def _start(self) -> None:
        self._test_bytes = np.where(self._is_member, 1.0, BYTES_OF_A_THRESHOLD)
        self._spelling_bytes = self._binning.inputs.spelling_bytes().astype(float)
        self._parents = [_Parent(None, self._total.rows[0], self._columns)]
        self._offered: set[Rule] = set()
        self._n_barred = 0
        for number in range(1, len(self._total.rules) + 1):
            self._note(number)

    def grow(self, admits: Callable[[Sequence[Rule]], bool], most: int) -> None:
        """Costing a program takes longer than finding a rule, so they are added in batches."""
        total, room, n_tries, n_idle = self._total, np.inf, 0, 0
        logits, next_refit = total.logits(), _GROWTH_BETWEEN_REFITS * len(total.rules) + 2
        while len(total.rules) < most and n_tries < _N_TRIES_TO_FILL:
            n_rules, costs = len(total.rules), []
            if n_rules >= next_refit:
                logits, next_refit = (
                    total.refit(_N_ITERATIONS),
                    _GROWTH_BETWEEN_REFITS * n_rules + 2,
                )
                for parent in self._parents:
                    parent.worth = np.inf
            n_barred = self._n_barred
            for _ in range(1 + n_rules // _RULES_FOR_ONE_MORE_IN_A_BATCH):
                costs.append(self._add(logits, room))
            is_idle = len(total.rules) == n_rules and self._n_barred == n_barred
            n_idle = n_idle + 1 if is_idle else 0  # only old weights moved
            if not any(costs) or n_idle > _MOST_IDLE:
                break
            if not admits(total.rules):
                counts = range(n_rules + 1, len(total.rules))
                total.cut_to(
                    n_rules + bisect_right(counts, False, key=lambda n: not admits(total.rules[:n]))
                )
                if len(costs) > 1:
                    break
                self._start()
                logits, room, n_tries = total.logits(), costs[0] - 1, n_tries + 1
        total.refit()

    def _add(self, logits: np.ndarray, room: float) -> float:
        """The best rule within `room`, if there is one, with a Newton step. Gives its bytes."""
        total, n_rules = self._total, len(self._total.rules)
        stats = total.examples.derivatives(logits)[1]
        parent = self._best_parent(stats, room)
        if not (parent.worth and parent.test):
            return 0
        cost = self._cost(parent, parent.test)
        number = 0 if parent.rule is None else total.include(parent.rule, parent.rows)
        sides = self._splitter.sides(parent.rows, stats, parent.test)
        steps = [
            _RATE * side.newton_step(RIDGE).clip(-_LONGEST_STEP, _LONGEST_STEP) for side in sides
        ]
        rule = self._better_side(number, parent.test, steps, [len(side.rows) for side in sides])
        new = total.include(rule, sides[rule.passes].rows)
        of_parent = self._move(number, steps[not rule.passes], logits)
        wanted = steps[rule.passes] - of_parent
        is_cut = (self._move(new, wanted, logits) != wanted) | (of_parent != steps[not rule.passes])
        if is_cut.any() and len(total.rules) == n_rules:  # it would be found again for ever
            parent.columns = parent.columns[parent.columns != parent.test.column]
            self._n_barred += 1
        for added in range(n_rules + 1, len(total.rules) + 1):
            self._note(added, sides[not rule.passes].rows if added == new else None)
        return cost

    def _best_parent(self, stats: np.ndarray, room: float) -> _Parent:
        self._splitter.costs = self._test_bytes + self._spelling_bytes[self._features]
        unknown = [parent for parent in self._parents if parent.worth == np.inf]
        known = nlargest(len(unknown) + _N_RECONSIDERED, self._parents, lambda p: p.worth)
        for parent in (considered := list(dict.fromkeys([self._parents[0], *known]))):
            check_deadline()
            columns = parent.columns
            parent.worth, parent.test = (
                self._splitter.best(parent.rows, stats, columns, self._fixed_cost(parent), room)
                if len(columns)
                else (0, None)
            )
        return max(considered, key=lambda parent: parent.worth)

    def _better_side(
        self, parent: int, test: Test, steps: list[np.ndarray], sizes: list[int]
    ) -> Rule:
        """Either side spans the same sums. The smaller reads better, if its sign allows it."""

        def unfitness(rule: Rule) -> tuple[bool, bool, bool, int]:
            sign, step = self._total.sign_of(rule), steps[rule.passes] - steps[not rule.passes]
            is_new = rule not in self._total
            return sign is None, (sign or 0) * step.sum() < 0, is_new, sizes[rule.passes]

        return min(Rule(parent, test, True), Rule(parent, test, False), key=unfitness)

    def _move(self, number: int, step: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Take as much of the step as the weights' sign allows, and give that."""
        total = self._total
        is_wrong = total.signs[number] * (total.weights[number] + step) < 0
        step = np.where(is_wrong, -total.weights[number], step)
        weights = total.weights[number] + step
        logits[total.rows[number]] += (weights - total.weights[number]).astype(np.float32)
        total.weights[number] = weights
        return step

    def _note(self, number: int, others: np.ndarray | None = None) -> None:
        """A rule's test and inputs are paid for, and it and its complement can be extended."""
        total, rule = self._total, self._total.rules[number - 1]
        places = self._places(rule.test)
        self._spelling_bytes[self._features[places]] = 0
        self._test_bytes[places] *= self._is_member[places]
        if total.depths[number] < self._depth:
            complement = rule._replace(passes=not rule.passes)
            others = total.rows_of(complement) if others is None else others
            for each, rows in (rule, total.rows[number]), (complement, others):
                if each not in self._offered and total.sign_of(each) is not None:
                    self._offered.add(each)
                    self._parents.append(_Parent(each, rows, self._columns))

    def _places(self, test: Test) -> np.ndarray:
        """The bins that hold a test's cost."""
        bins = np.flatnonzero(test.mask)
        if bins[0] > OTHER and not self._binning.is_categorical[test.column]:
            bins = bins[:1] - 1
        return self._binning.starts[test.column] + bins

    def _fixed_cost(self, parent: _Parent) -> float:
        is_there = parent.rule is None or parent.rule in self._total
        return self._rule_bytes * (1 if is_there else 2)

    def _cost(self, parent: _Parent, test: Test) -> float:
        return self._fixed_cost(parent) + self._splitter.costs[self._places(test)].sum()
