"""Where MOEA/D-SPAR's local search acts: on a copy of the parent, as in the paper, or the child."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain

import numpy as np
from numpy.random import Generator

from paretolearn.features.spar.bounds import LowerBound, steepest_direction
from paretolearn.features.spar.children import raw_children
from paretolearn.features.spar.problem import SolutionCache, SparProblem, ragged
from paretolearn.features.spar.reconstruction import WideGram, loss_of, residual_norm, ridge_of
from paretolearn.features.spar.sweeps import Swept, swap_among_rows
from paretolearn.runtime.workers import Workers
from paretolearn.search.protocols import Mating
from paretolearn.search.stepwise import BLUR, Gram, draw_n_extra, swap

RECALL_RATE = 0.5
_BYTES_AT_ONCE = 2**26
_SWAPS_TO_A_TASK = 25

Move = tuple[np.ndarray, int, float, int]
"""For a local search: the subset to start from, its sub-problem, the ridge and a seed."""


@dataclass(frozen=True)
class RefineParents:
    """A raw child competes with a copy of its parent that had the local search. One goes on."""

    problem: SparProblem
    local_search_rate: float
    threads: Workers[Gram]
    sweeps: SolutionCache[Swept] = field(default_factory=SolutionCache)
    bounds: SolutionCache[LowerBound] = field(default_factory=SolutionCache)

    def __call__(self, genomes: np.ndarray, mating: Mating, rng: Generator) -> np.ndarray:
        problem, gram = self.problem, self.problem.workers.shared
        parents = mating.parents[:, 0]
        sizes = problem.sizes[parents]
        searched = np.flatnonzero(rng.random(len(parents)) < self.local_search_rate)
        n_extra = draw_n_extra(sizes, rng)
        self.sweeps.keep_only(genomes)
        self.bounds.keep_only(genomes)
        subsets: list[np.ndarray] = []
        for batch in np.array_split(searched, 1 + len(searched) * gram.G.nbytes // _BYTES_AT_ONCE):
            subsets += self._swapped(genomes[parents[batch]], sizes[batch], n_extra[batch], rng)
        copies = dict(zip(searched.tolist(), problem.solve(subsets), strict=True))
        losses = dict(zip(copies, problem.losses([*copies.values()]), strict=True))
        children = []
        for child, raw in enumerate(raw_children(genomes, mating.parents, sizes, len(gram), rng)):
            parent = genomes[parents[child]]
            is_beaten = child in copies and self._loses_to(losses[child], raw, parent)
            children.append(copies[child] if is_beaten else raw)
        return ragged(children)

    def _loses_to(self, loss: float, raw: np.ndarray, parent: np.ndarray) -> bool:
        """Whether `raw` is no better than `loss`. A quick bound settles that for most children."""
        gram, name = self.threads.shared, self.problem.loss
        [bound] = self.bounds.of(
            [parent], lambda new: [LowerBound.at(gram, P, self._direction) for P in new]
        )
        return loss < bound(raw, name) or loss <= loss_of(gram, raw, name)

    @cached_property
    def _direction(self) -> np.ndarray:
        return steepest_direction(self.threads.shared)

    def _swapped(
        self, parents: np.ndarray, sizes: np.ndarray, n_extra: np.ndarray, rng: Generator
    ) -> Iterator[np.ndarray]:
        sweep = partial(_sweep, loss=self.problem.loss)
        sweeps = self.sweeps.of(
            parents, lambda new: self.threads.map(sweep, new, "Preparing swaps")
        )
        moves = []
        for swept, size, extra in zip(sweeps, sizes.tolist(), n_extra.tolist(), strict=True):
            n_outside = len(swept.features) - swept.n_inside
            n_admitted = min(size + extra - swept.n_inside - len(swept.fixed), n_outside)
            moves.append((swept, size, _blur(n_admitted, n_outside, rng)))
        tasks = [moves[i : i + _SWAPS_TO_A_TASK] for i in range(0, len(moves), _SWAPS_TO_A_TASK)]
        return chain.from_iterable(self.threads.map(_swap_each, tasks, "Swapping features"))


@dataclass(frozen=True)
class RefineChildren:
    """The local search acts on the child, which then brings features from its mates."""

    problem: SparProblem
    local_search_rate: float

    def __call__(self, genomes: np.ndarray, mating: Mating, rng: Generator) -> np.ndarray:
        problem, gram = self.problem, self.problem.workers.shared
        parents = mating.parents[:, 0]
        sizes = problem.sizes[parents]
        children, moves = [*raw_children(genomes, mating.parents, sizes, len(gram), rng)], {}
        for child in np.flatnonzero(rng.random(len(children)) < self.local_search_rate):
            parent = genomes[parents[child]]
            ridge = ridge_of(residual_norm(gram, parent), problem.loss)
            rows = self._rows_to_search(children[child], parent, rng)
            moves[child] = rows, parents[child], ridge, int(rng.integers(2**63))
        subsets = self._swapped(list(moves.values()))
        for child, solution in zip(moves, problem.solve(subsets), strict=True):
            children[child] = solution
        return ragged(children)

    def _swapped(self, moves: list[Move]) -> list[np.ndarray]:
        sizes = self.problem.sizes
        tasks = [(rows, sizes[subproblem], ridge, seed) for rows, subproblem, ridge, seed in moves]
        return list(self.problem.workers.map(_swap, tasks, "Swapping features"))

    def _rows_to_search(self, child: np.ndarray, parent: np.ndarray, rng: Generator) -> np.ndarray:
        """Mates from a random start share few rows, so a child loses more than a swap wins back.

        Some children are therefore offered their parent's rows again. The others explore.
        """
        if self.problem.init == "random" and rng.random() < RECALL_RATE:
            return np.union1d(child["feature"], parent["feature"])
        return child["feature"].copy()


def _sweep(gram: Gram, parent: np.ndarray, loss: str) -> Swept:
    return Swept.on(gram, parent["feature"], ridge_of(residual_norm(gram, parent), loss))


def _swap_each(gram: Gram, moves: list[tuple[Swept, int, np.ndarray]]) -> list[np.ndarray]:
    return [swept.swap(size, blur) for swept, size, blur in moves]


def _swap(gram: Gram, move: tuple[np.ndarray, int, float, int]) -> np.ndarray:
    subset, size, ridge, seed = move
    rng = np.random.default_rng(seed)
    if not (isinstance(gram, WideGram) and len(subset) > len(gram.Y)):
        return swap(gram, subset, size, ridge, rng)
    n_outside = len(gram) - len(subset)
    n_admitted = min(max(size - len(subset), 0) + draw_n_extra(size, rng), n_outside)
    blur = _blur(n_admitted, min(n_outside, 2 * n_admitted), rng)
    return swap_among_rows(gram, subset, size, ridge, blur)


def _blur(n_admitted: int, n_candidates: int, rng: Generator) -> np.ndarray:
    return np.exp(BLUR * rng.standard_normal((n_admitted, n_candidates), dtype=np.float32))
