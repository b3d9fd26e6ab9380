"""The search for a scorecard: which cuts and categories are worth their bytes.

A scorecard is a sum of terms. A term is a cut of a number, one category, or a column's missing
value. Under a quadratic model of the loss, the gain of adding, removing or exchanging any term is
known exactly, with the refit of all the others, as in stepwise regression.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from paretolearn.compact.examples import Examples
from paretolearn.compact.trees.binning import MISSING, OTHER, Binning
from paretolearn.runtime.clock import check_deadline

MOST_CUTS, _MOST_COLUMNS = 9, 64

_BYTES_OF_A_COLUMN, _BYTES_OF_A_CUT = 3, 5
_RIDGE = 0.1
# These are in nats, summed over the rows.
_LEAST_GAIN, _COST_OF_A_DIGIT = 0.3, 0.1
_N_ROUNDS, _N_NEWTON_STEPS, _MOST_MOVES = 3, 4, 400
_LONGEST_STEP = 2


@dataclass(frozen=True, eq=False)
class Terms:
    """All that a scorecard may have, and the rows to choose by.

    Attributes
    ----------
    examples : Examples
        Their rows are sparse, with a 1 for each of the bins that they are in.
    values : sparse array of shape (n_terms, n_bins)
        Each term in each bin. A cut or a category is 0 on average, and 0 for a missing value. So
        a missing value scores the column's average, unless it has its own term.
    columns, bins : ndarray of shape (n_terms,)
        The column, and its bin: the first above the cut, the category's, or `MISSING`.
    are_cuts, n_bytes, n_digits : ndarray of shape (n_terms,)
    directions : ndarray of shape (n_terms,)
        The sign that a weight must have, or 0.
    """

    examples: Examples
    values: sparse.csr_array
    columns: np.ndarray
    bins: np.ndarray
    are_cuts: np.ndarray
    n_bytes: np.ndarray
    n_digits: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(cls, examples: Examples, binning: Binning, directions: np.ndarray) -> Self:
        """The rows of `examples` hold bins. `directions` has an entry for each column."""
        (n_rows, n_columns), n_bins = examples.rows.shape, binning.starts[-1]
        places = (examples.rows + binning.starts[:-1]).ravel()
        starts = np.arange(n_rows + 1) * n_columns
        rows = sparse.csr_array((np.ones(len(places)), places, starts), (n_rows, n_bins))
        counts = np.split(examples.weights @ rows, binning.starts[1:-1])
        spelling = binning.inputs.spelling_bytes()
        blocks, fields = [], []
        for column, own in enumerate(counts):
            every, cuts = np.arange(len(own)), binning.thresholds[column]
            bins = np.delete(every, OTHER)
            values = (every == bins[:, None] if cuts is None else every >= bins[:, None]) * 1.0
            values[:, 1:] -= (values[:, 1:] @ own[1:] / (own[1:].sum() or 1))[:, None]
            values[0] = every == MISSING
            n_bytes = 1 + spelling[binning.features[column][bins]]
            n_digits = np.zeros(len(bins))
            if cuts is not None:
                n_bytes[:], n_digits[1:] = _BYTES_OF_A_CUT, [*map(_n_digits, cuts)]
            n_bytes[0] = 1
            are_cuts = (bins != MISSING) & (cuts is not None)
            blocks.append(sparse.csr_array(values))
            fields.append([np.full(len(bins), column), bins, are_cuts, n_bytes, n_digits])
        columns, bins, are_cuts, n_bytes, n_digits = map(np.concatenate, zip(*fields, strict=True))
        return cls(
            Examples(rows, examples.targets, examples.weights, examples.loss),
            sparse.csr_array(sparse.block_diag(blocks, "csr")),
            columns,
            bins,
            are_cuts,
            n_bytes,
            n_digits,
            directions[columns] * are_cuts,
        )

    def of_rows(self, terms: list[int]) -> np.ndarray:
        """Each row's value of the constant, and then of each of the `terms`."""
        values = self.examples.rows @ self.values[terms].toarray().T
        return np.column_stack([np.ones(len(values)), values])

    def fitted(self, terms: list[int], weights: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The best weights, from these, without the terms whose weight takes a forbidden sign."""
        design, weights = self.of_rows(terms), weights.copy()
        for _ in range(_N_NEWTON_STEPS):
            gradient, hessian = self.derivatives(design @ weights)
            curvature = design.T @ (hessian[:, None] * design) + _RIDGE * np.eye(len(weights))
            step = np.linalg.solve(curvature, design.T @ gradient + _RIDGE * weights)
            weights -= step / max(1, np.abs(step).max() / _LONGEST_STEP)
            if np.abs(step).max() < 0.02:
                break
        signed = weights[1:] * self.directions[terms]
        if signed.min(initial=0) >= 0:
            return terms, weights
        worst = int(signed.argmin())
        return self.fitted(terms[:worst] + terms[worst + 1 :], np.delete(weights, 1 + worst))

    def derivatives(self, scores: np.ndarray) -> np.ndarray:
        return self.examples.derivatives(scores.astype(np.float32)[:, None])[1].T.astype(float)

    def chosen(
        self, terms: list[int], fits: Callable[[list[int]], bool]
    ) -> tuple[list[int], np.ndarray]:
        """Starting from `terms`, the best that `fits`, with the constant's and their weights."""
        weights = np.append(self.examples.prior_scores, np.zeros(len(terms)))
        terms, weights = self.fitted(terms, weights)
        for _ in range(_N_ROUNDS):
            search = _Stepwise(self, terms, weights)
            search.improve(fits)
            if search.terms == terms:
                break
            terms, weights = self.fitted(search.terms, search.weights)
        return terms, weights


def _n_digits(threshold: np.float32) -> int:
    return len(np.format_float_positional(threshold).replace(".", "").strip("-0"))


class _Stepwise:
    """Weighted least squares that stand in for the loss near one scorecard."""

    def __init__(self, every: Terms, terms: list[int], weights: np.ndarray) -> None:
        self._every, rows = every, every.examples.rows
        scores = every.of_rows(terms) @ weights
        gradient, self._hessian = every.derivatives(scores)
        responses, of_bins = self._hessian * scores - gradient, self._hessian @ rows
        # The constant follows the terms in each of these.
        self._aims = np.append(every.values @ (responses @ rows), responses.sum())
        self._norms = every.values.power(2) @ of_bins + _RIDGE
        self._products = {-1: np.append(every.values @ of_bins, self._hessian.sum() + _RIDGE)}
        self._take(terms)

    def improve(self, fits: Callable[[list[int]], bool]) -> None:
        """Add the term that gains most for its bytes, and revise the others, while that gains."""
        too_many_bytes = np.inf
        for _ in range(_MOST_MOVES):
            check_deadline()
            if self._losses.min(initial=np.inf) < _LEAST_GAIN / 2:
                self._drop(int(self._losses.argmin()))
            elif not self._exchanged(fits):
                n_bytes, gains = self._n_bytes(), self._gains(self._slopes, self._room)
                is_open = self._are_open() & (gains > _LEAST_GAIN) & (n_bytes < too_many_bytes)
                if not is_open.any():
                    return
                best = int((is_open * gains / n_bytes).argmax())
                if not self._added(best, fits):
                    too_many_bytes = n_bytes[best]

    def _added(self, term: int, fits: Callable[[list[int]], bool]) -> bool:
        """Add it, in the place of those that gain least for their bytes, if that is better."""
        before, value = self.terms, self._value
        self._take([*before, term])
        while self._value > value + _LEAST_GAIN / 2:
            if fits(self.terms):
                return True
            self._drop(int((self._losses / self._n_bytes()[self.terms]).argmin()))
        self._take(before)
        return False

    def _drop(self, place: int) -> None:
        self._take(self.terms[:place] + self.terms[place + 1 :])

    def _take(self, terms: list[int]) -> None:
        every, active = self._every, [-1, *terms]
        if new := [term for term in terms if term not in self._products]:
            weighted = self._hessian[:, None] * every.of_rows(new)[:, 1:]
            found = np.vstack([every.values @ (every.examples.rows.T @ weighted), weighted.sum(0)])
            found[new, np.arange(len(new))] += _RIDGE
            self._products.update(zip(new, found.T, strict=True))
        products = np.array([self._products[term] for term in active])
        inverse = np.linalg.inv(products[:, active])
        self.terms, self.weights = terms, inverse @ self._aims[active]
        signed = self.weights[1:] * every.directions[terms]
        if signed.min(initial=0) < 0:
            self._drop(int(signed.argmin()))
            return
        shares = inverse @ products[:, :-1]
        self._slopes = self._aims[:-1] - self.weights @ products[:, :-1]
        self._room = self._norms - (shares * products[:, :-1]).sum(axis=0)
        self._shares, self._variances = shares[1:], inverse.diagonal()[1:]
        digits = _COST_OF_A_DIGIT * every.n_digits[terms]
        self._losses = self.weights[1:] ** 2 / self._variances / 2 - digits
        self._value = self.weights @ self._aims[active] / 2 - digits.sum()

    def _gains(self, slopes: np.ndarray, room: np.ndarray) -> np.ndarray:
        gains = slopes**2 / np.maximum(room, _RIDGE) / 2 - _COST_OF_A_DIGIT * self._every.n_digits
        return np.where(slopes * self._every.directions < 0, 0, gains)

    def _count_by_column(self, counted: np.ndarray | None = None) -> np.ndarray:
        """For each term, how many of the chosen ones are of its column."""
        columns, weights = self._every.columns, None if counted is None else counted[self.terms]
        return np.bincount(columns[self.terms], weights, columns[-1] + 1)[columns]

    def _n_bytes(self) -> np.ndarray:
        """What each term would add or, if it is chosen, takes."""
        others = self._count_by_column()
        others[self.terms] -= 1
        return self._every.n_bytes + _BYTES_OF_A_COLUMN * (others == 0)

    def _are_open(self) -> np.ndarray:
        every = self._every
        are_open = ~every.are_cuts | (self._count_by_column(every.are_cuts) < MOST_CUTS)
        if len(set(every.columns[self.terms])) >= _MOST_COLUMNS:
            are_open &= self._count_by_column() > 0
        are_open[self.terms] = False
        return are_open

    def _exchanged(self, fits: Callable[[list[int]], bool]) -> bool:
        """Make the best exchange of a term for one that takes no more bytes, if that gains."""
        if not self.terms:
            return False
        every, terms, scaled = self._every, self.terms, self._shares / self._variances[:, None]
        slopes = self._slopes + scaled * self.weights[1:, None]
        gains = self._gains(slopes, self._room + scaled * self._shares) - self._losses[:, None]
        n_bytes = self._n_bytes()
        is_move = every.columns == every.columns[terms, None]
        is_move &= every.are_cuts & every.are_cuts[terms, None]
        gains *= is_move | (self._are_open() & (n_bytes <= n_bytes[terms, None]))
        gains[:, terms] = 0
        old, new = np.unravel_index(gains.argmax(), gains.shape)
        if gains[old, new] < _COST_OF_A_DIGIT / 2:
            return False
        exchanged = [*terms[:old], int(new), *terms[old + 1 :]]
        if not (is_move[old, new] or fits(exchanged)):
            return False
        value = self._value
        self._take(exchanged)
        if self._value <= value:  # it made another term take a forbidden sign
            self._take(terms)
        return self.terms is not terms
