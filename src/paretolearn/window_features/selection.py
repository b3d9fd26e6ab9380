"""Choosing features that reconstruct a teacher's scores, under costs that they share.

This is MOEA/D-SPAR's problem with the scores as Y, and with limits on flash, RAM and cycles in the
place of a number of features. Its own children, solver and survival run here. Only the steps of the
local search differ: they go by a feature's gain for its price.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import sparse

from paretolearn.compact.search import WithinLimits
from paretolearn.features.spar.problem import SparProblem, ragged
from paretolearn.features.spar.reconstruction import residual_norm, solve
from paretolearn.features.spar.variation import Move, RefineChildren
from paretolearn.program.costs import Prices
from paretolearn.program.ops.windows import Windows
from paretolearn.runtime.clock import check_deadline
from paretolearn.runtime.workers import Workers
from paretolearn.search.loop import Search
from paretolearn.search.moead import MOEAD
from paretolearn.search.stepwise import Gram, draw_n_extra, dropped, forward

Chosen = Sequence[int] | np.ndarray
"""Positions among the candidates."""

# A limit that is half as full as the fullest counts a quarter as much, and none counts for nothing.
_PRESSURE, _LEAST_PRESSURE = 2, 0.01
_LEAST_PRICE = 1e-9
_EFFORT = 1200  # generations times features: a larger set takes longer, and gains less


@dataclass(frozen=True, eq=False)
class SharedCosts:
    """Which (features x pieces of work) are needed, and the flash, RAM and cycles of each piece."""

    needs: sparse.csr_array
    prices: np.ndarray

    @classmethod
    def of(cls, bank: Windows, prices: Prices) -> Self:
        of_features = [bank.work_for(feature) for feature in bank.features]
        pieces = {key: work for own in of_features for key, work in own.items()}
        places = {key: place for place, key in enumerate(pieces)}
        needed = [[places[key] for key in own] for own in of_features]
        starts = np.cumsum([0, *map(len, needed)])
        needs = sparse.csr_array((np.ones(starts[-1]), np.concatenate(needed), starts))
        return cls(needs, np.array([prices.of(work)[:3] for work in pieces.values()], float))

    def only(self, features: np.ndarray) -> Self:
        return replace(self, needs=self.needs[features])

    def plus(self, price: ArrayLike, needs: Any = None) -> Self:
        """With more pieces of work at `price`, given which (features x pieces) are needed. By
        default each feature has one of its own, such as a model's weights for it."""
        needs = sparse.eye_array(self.needs.shape[0]) if needs is None else sparse.csr_array(needs)
        prices = np.vstack([self.prices, np.tile(price, (needs.shape[1], 1))])
        return type(self)(sparse.hstack([self.needs, needs], format="csr"), prices)

    def total(self, chosen: Chosen) -> np.ndarray:
        return (self._users(chosen) > 0) @ self.prices

    def to_add(self, chosen: Chosen) -> np.ndarray:
        """What each feature would cost beside those `chosen`."""
        return self.needs @ (self.prices * (self._users(chosen) == 0)[:, None])

    def shares(self, chosen: Chosen) -> np.ndarray:
        """What each of those `chosen` costs, if each piece's price is split among its users."""
        users = np.maximum(self._users(chosen), 1)
        return (self.needs @ (self.prices / users[:, None]))[list(chosen)]

    def amortised(self, limits: np.ndarray) -> Self:
        """With each piece's price split among as many users as a set within `limits` may have."""
        users = self._users(range(self.needs.shape[0]))
        least = (self.needs @ (self.prices / np.maximum(users, 1)[:, None]) / limits).max(axis=1)
        share_chosen = min(1 / (np.median(least) * len(least) + _LEAST_PRICE), 1)
        return replace(self, prices=self.prices / (1 + share_chosen * (users - 1).clip(0)[:, None]))

    def _users(self, chosen: Chosen) -> np.ndarray:
        is_chosen = np.zeros(self.needs.shape[0])
        is_chosen[list(chosen)] = 1
        return self._needed_by @ is_chosen

    @cached_property
    def _needed_by(self) -> sparse.csc_array:
        return self.needs.T


@dataclass(frozen=True, eq=False)
class Subproblem:
    """The best set within `limits` of flash, RAM and cycles.

    A feature's price is the sum of the shares of the limits that it takes. Each share counts by how
    full its limit already is (after Toyoda, 1975), so a limit that will not bind costs little.
    If there are `expected` costs, prices go by those.
    """

    gram: Gram
    costs: SharedCosts
    limits: np.ndarray
    expected: SharedCosts | None = None

    def allows(self, chosen: Chosen) -> bool:
        return bool((self.costs.total(chosen) <= self.limits).all())

    def loss(self, chosen: Chosen) -> float:
        return residual_norm(self.gram, solve(self.gram, np.sort(chosen), "r1"))

    def greedy(self, rng: Generator | None = None) -> np.ndarray:
        """The better of two forward selections. With `rng`, their gains are blurred at random.

        No single feature is worth a large kernel's code, so the second expects others to share it.
        """
        both = self, replace(self, expected=self.costs.amortised(self.limits))
        return np.sort(min((each.grown(rng=rng) or self.cheapest for each in both), key=self.loss))

    @cached_property
    def start(self) -> np.ndarray:
        """The plain `greedy` set, which a search starts from."""
        return self.greedy()

    def grown(self, start: Chosen = (), rng: Generator | None = None) -> list[int]:
        """Forward selection until nothing more fits."""
        return self._grown(start, rng, self.limits, len(self.gram))

    def swapped(self, start: Chosen, rng: Generator) -> np.ndarray:
        """Admit a few promising features beyond the limits, and then drop the least useful."""
        full = self.grown(self._shrunk(start))
        more = self._grown(full, rng, np.inf, int(draw_n_extra(len(full), rng)))
        return np.sort(self.grown(self._shrunk(more)) or self.cheapest)

    def ranked(self, chosen: Chosen) -> np.ndarray:
        """By backward elimination, so that each beginning is a good smaller set."""
        subset = np.array(chosen)
        return subset[[*dropped(self.gram, subset, prices=self._savings)][::-1]]

    @property
    def cheapest(self) -> list[int]:
        """Stands in where nothing fits, or nothing is of any use."""
        return [int((self.costs.to_add([]) / self.limits).max(axis=1).argmin())]

    def _grown(
        self, start: Chosen, rng: Generator | None, limits: ArrayLike, most: int
    ) -> list[int]:
        chosen = [*start]

        def prices() -> np.ndarray:
            check_deadline()
            more, spent = self.costs.to_add(chosen), self.costs.total(chosen)
            flash, ram, cycles = (more <= limits - spent).T
            more = self.expected.to_add(chosen) if self.expected else more
            return np.where(flash & ram & cycles, self._price(more, spent), np.inf)

        for feature in islice(forward(self.gram, np.array(start, int), 0, rng, (), prices), most):
            chosen.append(feature)  # one at a time, since `prices` reads the list
        return chosen

    def _shrunk(self, start: Chosen) -> list[int]:
        chosen = [*start]
        drops = dropped(self.gram, np.array(start, int), prices=self._savings)
        while chosen and not self.allows(chosen):
            chosen.remove(start[next(drops)])
        return chosen

    def _savings(self, chosen: np.ndarray) -> np.ndarray:
        return self._price(self.costs.shares(chosen), self.costs.total(chosen))

    def _price(self, costs: np.ndarray, spent: np.ndarray) -> np.ndarray:
        fullness = spent / self.limits + _LEAST_PRICE
        pressure = (fullness / fullness.max()) ** _PRESSURE + _LEAST_PRESSURE
        return costs @ (pressure / self.limits) + _LEAST_PRICE


@dataclass(kw_only=True)
class PricedProblem(SparProblem):
    """Its first population is `starts`, and its objectives are the loss and the three costs."""

    subproblems: Sequence[Subproblem]
    starts: Sequence[np.ndarray]
    objective_names: tuple[str, ...] = ("loss", "flash", "ram", "cycles")

    def sample(self, rng: Generator) -> np.ndarray:
        return ragged(self.solve(self.starts))

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        costs = [self.subproblems[0].costs.total(Z["feature"]) for Z in genomes]
        return np.column_stack([super().evaluate(genomes)[:, 0], costs])


class _RefineWithinLimits(RefineChildren):
    problem: PricedProblem

    def _swapped(self, moves: list[Move]) -> list[np.ndarray]:
        return [
            self.problem.subproblems[subproblem].swapped(rows, np.random.default_rng(seed))
            for rows, subproblem, _, seed in moves
        ]


def selected(
    subproblems: Sequence[Subproblem], most_generations: int, seed: int
) -> list[np.ndarray]:
    """The best set for each. They share their rows and costs. With no generations it is greedy."""
    starts = [each.start for each in subproblems]
    problem = PricedProblem(
        Workers(subproblems[0].gram, n_jobs=1),
        np.array([*map(len, starts)]),
        "r1",
        "greedy",
        subproblems=subproblems,
        starts=starts,
    )
    algorithm = MOEAD(WithinLimits(np.array([each.limits for each in subproblems])))
    search = Search(problem, _RefineWithinLimits(problem, local_search_rate=1), algorithm)
    state = search.start(seed)
    for _ in range(min(most_generations, _EFFORT // problem.sizes.max() + 1)):
        state = search.step(state, seed)
    return [solution["feature"].copy() for solution in state.population.genomes]


@cache
def compile_selection() -> None:
    """Choose among two features. Only the first call after installing takes long."""
    gram = Gram(np.eye(2), np.ones((2, 1)), 3.0, np.arange(2))
    costs = SharedCosts(sparse.eye_array(2, format="csr"), np.ones((2, 3)))
    selected([Subproblem(gram, costs, np.ones(3))], 1, 0)
