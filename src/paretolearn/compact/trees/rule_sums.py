"""The weights of some rules, fitted together and then quantised."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from paretolearn.compact.examples import Examples
from paretolearn.compact.trees.binning import MISSING, Binning, Test
from paretolearn.program.quantised import Quantised
from paretolearn.runtime.clock import check_deadline

RIDGE = 1.0

_N_ITERATIONS = 12


class Rule(NamedTuple):
    """It holds where rule `parent` does, and the test `passes` or fails. Rule 0 always holds."""

    parent: int
    test: Test
    passes: bool


class RuleSum:
    """Logits as a sum of the weights of the rules that hold. Rule i is ``rules[i - 1]``.

    Parameters
    ----------
    examples : Examples
        Their rows are bins.
    directions : ndarray
        For each column, 1 if the sum must not fall as it rises, -1 if it must not rise, or 0.

    Attributes
    ----------
    rows, depths, signs : list
        For each rule: where it holds, its number of tests, and the sign that its weights must have.
    """

    def __init__(self, examples: Examples, directions: np.ndarray) -> None:
        self.examples, self.directions = examples, directions
        self.rules: list[Rule] = []
        self.rows = [np.arange(len(examples.targets), dtype=np.uint32)]
        self.depths, self.signs = [0], [0]
        self.weights = examples.prior_scores[None].astype(float)
        self._conditions: list[frozenset] = [frozenset()]
        self._numbers = {self._conditions[0]: 0}

    def sign_of(self, rule: Rule) -> int | None:
        """None if its tests pull both ways, so that no weight keeps the sum monotonic."""
        own = 0 if rule.test.flags[MISSING] else int(self.directions[rule.test.column])
        own, inherited = own if rule.passes else -own, self.signs[rule.parent]
        return None if own * inherited < 0 else own or inherited

    def rows_of(self, rule: Rule) -> np.ndarray:
        rows = self.rows[rule.parent]
        passes = rule.test.mask.take(self.examples.rows[:, rule.test.column].take(rows))
        return rows.compress(passes == rule.passes)

    def logits(self) -> np.ndarray:
        return self.holds().T @ self.weights.astype(np.float32)

    def include(self, rule: Rule, rows: np.ndarray | None = None) -> int:
        """Its number. A new rule weighs nothing."""
        if rule not in self:
            self._conditions.append(self._conditions_of(rule))
            self.signs.append(self.sign_of(rule) or 0)
            self.depths.append(self.depths[rule.parent] + 1)
            self.rules.append(rule)
            self.rows.append(self.rows_of(rule) if rows is None else rows)
            self.weights = np.vstack([self.weights, 0 * self.weights[0]])
            self._numbers[self._conditions[-1]] = len(self.rules)
        return self._numbers[self._conditions_of(rule)]

    def __contains__(self, rule: Rule) -> bool:
        """With its tests in any order."""
        return self._conditions_of(rule) in self._numbers

    def _conditions_of(self, rule: Rule) -> frozenset:
        return self._conditions[rule.parent] | {(rule.test, rule.passes)}

    def cut_to(self, n_rules: int) -> None:
        del self.rules[n_rules:]
        for values in self.rows, self.depths, self.signs, self._conditions:
            del values[n_rules + 1 :]
        self.weights = self.weights[: n_rules + 1]
        self._numbers = {each: number for number, each in enumerate(self._conditions)}

    def state(self, binning: Binning) -> list[np.ndarray]:
        genes = [(rule.parent, rule.test.column, rule.passes) for rule in self.rules]
        masks = np.concatenate([rule.test.mask for rule in self.rules])
        return [binning.columns, np.array(genes), masks, self.weights.copy()]

    def restore(self, state: list[np.ndarray], binning: Binning) -> None:
        """Take over the rules of `state`, up to the first that tests a column not in `binning`."""
        columns, genes, masks, weights = state
        place_of, start = {column: i for i, column in enumerate(binning.columns.tolist())}, 0
        for parent, column, passes in genes.tolist():
            if (place := place_of.get(columns[column])) is None:
                break
            end = start + len(binning.features[place])
            self.include(Rule(parent, Test(place, masks[start:end].tobytes()), bool(passes)))
            start = end
        self.weights = np.array(weights[: len(self.rules) + 1])
        if len(self.rules) < len(genes):
            self.refit()

    def refit(
        self, n_iterations: int = _N_ITERATIONS, frozen: np.ndarray | None = None
    ) -> np.ndarray:
        """Lower the penalised log loss in the weights that are not `frozen`. Gives the logits."""
        examples, holds = self.examples, self.holds()
        ridge, n_scores = self.ridges(), examples.n_scores
        stats = examples.derivatives(holds.T @ self.weights.astype(np.float32))[1]
        # In these units the Hessian has a diagonal of 1, which L-BFGS needs to start well.
        units = 1 / np.sqrt(holds @ stats[:, n_scores:] + RIDGE).astype(float)

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            check_deadline()
            values = scaled.reshape(units.shape) * units
            total, stats = examples.derivatives(holds.T @ values.astype(np.float32))
            slopes = holds @ stats[:, :n_scores] + ridge * values
            return total + (ridge * values**2).sum() / 2, (slopes * units).ravel()

        low, high = self.bounds()
        if frozen is not None:
            low, high = (np.where(frozen, self.weights, bound) for bound in (low, high))
        bounds = Bounds((low / units).ravel(), (high / units).ravel())
        start, options = (self.weights / units).ravel(), {"maxiter": n_iterations}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self.weights = np.clip(found.x.reshape(units.shape) * units, low, high)
        return holds.T @ self.weights.astype(np.float32)

    def ridges(self) -> np.ndarray:
        """The penalty on each rule's squared weights."""
        ridges = RIDGE * (np.arange(len(self.weights)) > 0)[:, None]
        if self.examples.loss.has_dispersion:  # a weight far above the noise is no accident
            noise = self.examples.loss.dispersion(self.examples.mean_loss(self.logits()))
            ridges = ridges * noise / (noise + np.square(self.weights))
        return ridges

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        signs = np.array(self.signs)[:, None]
        return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)

    def quantised(self, bits: int, refit: bool) -> tuple[Quantised, np.ndarray]:
        """The rules' weights, and a bias that makes up for their rounding on average.

        With `refit`, the common rules are rounded first, and the others make up for that too.
        """
        scale = Quantised.of(self.weights[1:], bits).scale
        shares = (self.holds() @ self.examples.weights) / self.examples.weights.sum()
        # No level is 0, so a weight of 0 must round to the side of its sign.
        nudges = np.array(self.signs)[:, None] * scale / 1000
        if refit:
            frozen = (shares >= np.median(shares[1:])) & (np.arange(len(shares)) > 0)
            self.weights[frozen] = Quantised.of((self.weights + nudges)[frozen], bits, scale).values
            self.refit(_N_ITERATIONS // 2, frozen[:, None])
        weights = Quantised.of((self.weights + nudges)[1:], bits, scale)
        bias = self.weights[0] + shares[1:] @ (self.weights[1:] - weights.values)
        return weights, self.examples.loss.symmetric(bias)

    def holds(self) -> sparse.csr_array:
        """(rules x rows) 1 where a rule holds."""
        indices, starts = (
            np.concatenate(self.rows).view(np.int32),
            np.cumsum([0, *map(len, self.rows)]),
        )
        parts = np.ones(len(indices), np.float32), indices, starts.astype(np.int32)
        return sparse.csr_array(parts, shape=(len(self.rows), len(self.rows[0])))
