"""Pruning and rounding a sum of rules by the exact curvature of its loss.

A precise target needs both: a rule that was the best when it was added is often of no use once
later ones are there, and rounding each weight by itself adds more error than the rules leave.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from paretolearn.compact.networks.training import rounded
from paretolearn.compact.trees.rule_growing import BYTES_OF_A_THRESHOLD
from paretolearn.compact.trees.rule_sums import Rule, RuleSum
from paretolearn.program.quantised import Quantised
from paretolearn.runtime.clock import check_deadline

_ROWS_AT_ONCE = 4096
# Past 128 tests each rule takes a byte more, so a test may be worth more than its own bytes.
_WORTHS_OF_A_TEST = (1, 4)
_SHARES_OF_THE_RANGE = np.array([1, 0.8, 0.6, 0.45, 0.3, 0.2])


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The penalised loss of some rules' weights w, as ``w @ hessian @ w / 2 - pulls @ w``.

    The first weight is the bias. It is exact for the squared loss, and near the optimum for others.
    """

    rules: list[Rule]
    hessian: np.ndarray
    pulls: np.ndarray

    @classmethod
    def of(cls, total: RuleSum) -> Self:
        """For a sum with one score, and no constraint on its weights' signs."""
        holds, logits = total.holds().tocsc(), total.logits()
        gradients, curvatures = total.examples.derivatives(logits)[1].T
        hessian, roots = np.diag(total.ridges()[:, 0]), np.sqrt(curvatures, dtype=float)
        for start in range(0, len(logits), _ROWS_AT_ONCE):
            check_deadline()
            rows = slice(start, start + _ROWS_AT_ONCE)
            block = holds[:, rows].toarray() * roots[rows]
            hessian += block @ block.T
        # Some rules are sums of others, and with little noise the ridges alone are below rounding.
        hessian += np.diag(np.diag(hessian) * 1e-8 + 1e-9)
        slopes = holds @ gradients.astype(float) + (total.ridges() * total.weights)[:, 0]
        return cls([*total.rules], hessian, hessian @ total.weights[:, 0] - slopes)

    def pruned(self, admits: Callable[[Sequence[Rule]], bool], rule_bytes: float) -> Self:
        """With the most useful rules that are admitted, or with one if none is."""
        if admits(self._rules(everything := np.arange(len(self.rules)) + 1)[0]):
            return self._only(everything)
        inverse = linalg.inv(self.hessian, check_finite=False)
        orders = (
            self._least_useful_first(inverse, n * BYTES_OF_A_THRESHOLD / rule_bytes)
            for n in _WORTHS_OF_A_TEST
        )
        return min((self._within(order, admits) for order in orders), key=lambda own: own.loss)

    @property
    def loss(self) -> float:
        return -self.pulls @ linalg.solve(self.hessian, self.pulls, assume_a="pos") / 2

    def _within(self, order: np.ndarray, admits: Callable[[Sequence[Rule]], bool]) -> Self:
        low, high = 0, len(order) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle) if admits(self._rules(order[middle:])[0]) else (middle + 1, high)
            )
        return self._only(order[low:])

    def _only(self, kept: np.ndarray) -> Self:
        rules, numbers = self._rules(kept)
        return type(self)(rules, self.hessian[np.ix_(numbers, numbers)], self.pulls[numbers])

    def _rules(self, kept: np.ndarray) -> tuple[list[Rule], np.ndarray]:
        """The rules with these numbers, and the old number of each new one, from rule 0 on.

        Parents come first, so that a byte can name them for longer.
        """
        parents = [self.rules[number - 1].parent for number in kept]
        numbers = np.append(0, kept[np.lexsort((kept, ~np.isin(kept, parents)))])
        new = dict(zip(numbers.tolist(), range(len(numbers)), strict=True))
        rules = [self.rules[number - 1] for number in numbers[1:]]
        return [rule._replace(parent=new[rule.parent]) for rule in rules], numbers

    def _least_useful_first(self, inverse: np.ndarray, test_size: float) -> np.ndarray:
        """The rules' numbers. Each loses the least for its bytes, once the rest make up for it.

        That is Optimal Brain Surgeon (Hassibi and Stork, 1993). No rule goes before its children.
        """
        weights, order = inverse @ self.pulls, []
        parents = np.array([0, *(rule.parent for rule in self.rules)])
        place_of: dict[object, int] = {None: 0}
        tests = np.array([0, *(place_of.setdefault(r.test, len(place_of)) for r in self.rules)])
        n_children, n_uses = np.bincount(parents, minlength=len(parents)), np.bincount(tests)
        variances, columns = np.diag(inverse).copy(), np.empty_like(inverse)
        for step in range(len(self.rules)):
            saved = 1 + test_size * (n_uses[tests] == 1)
            losses = np.square(weights) / np.maximum(variances, 1e-30) / saved
            order.append(gone := int(np.where(n_children, np.inf, losses).argmin()))
            column = inverse[gone] - columns[:step, gone] @ columns[:step]
            weights -= column * (weights[gone] / column[gone])
            columns[step] = column / np.sqrt(column[gone])
            variances -= np.square(columns[step])
            n_children[gone] = 1  # so that it is not taken again
            n_children[parents[gone]] -= 1
            n_uses[tests[gone]] -= 1
        return np.array(order)

    def quantised(self, bits: int) -> tuple[Quantised, np.ndarray]:
        """The rules' weights, and the bias.

        They are rounded one at a time, the commonest rule first, and the rest make up for each
        (Frantar et al., 2023). A finer step that cuts off the largest weights is tried too.
        """
        order = np.append(1 + np.argsort(-np.diag(self.hessian)[1:], kind="stable"), 0)
        hessian, pulls = self.hessian[np.ix_(order, order)], self.pulls[order]
        inverse = linalg.inv(hessian, check_finite=False)
        factor, best = linalg.cholesky(inverse, check_finite=False), inverse @ pulls
        widest = max(2 * np.abs(best[:-1]).max() / (2**bits - 1), 1e-12)
        scales = (widest * _SHARES_OF_THE_RANGE).astype(np.float32)
        weights, losses = np.tile(best, (len(scales), 1)), np.zeros(len(scales))
        for i in range(len(order) - 1):
            errors = (weights[:, i] - rounded(weights[:, i], scales, bits)) / factor[i, i]
            weights[:, i:] -= np.outer(errors, factor[i, i:])
            losses += np.square(errors)
        found = weights[losses.argmin(), np.argsort(order)]
        return Quantised.of(found[1:, None], bits, scales[losses.argmin()]), found[:1]
