"""MOEA/D-SPAR's problem. A genome is a solution Z, kept as its non-zero rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
from numpy.random import Generator

from paretolearn.features.gram import Gram
from paretolearn.features.spar.kept import Kept
from paretolearn.features.spar.reconstruction import loss_of, records, ridge_of, solve
from paretolearn.features.stepwise import forward
from paretolearn.runtime.memo import Memo
from paretolearn.runtime.workers import Workers


def spread_sizes(largest: int, n_subproblems: int, repeat: bool = False) -> np.ndarray:
    """Sub-problem i of N has the size round(i * largest / N). Only with `repeat` may two agree."""
    sizes = np.arange(1, n_subproblems + 1) * largest / n_subproblems
    sizes = np.maximum(1, np.rint(sizes).astype(int))
    return sizes if repeat else np.unique(sizes)


@dataclass
class SparProblem:
    """Sub-problem i seeks the best Z with at most `sizes[i]` rows.

    `init` is "greedy", "random" for the best Z on random subsets, or "raw" for a random Z.
    """

    workers: Workers[Gram]
    sizes: np.ndarray
    loss: str
    init: str
    solved: Memo[np.ndarray] = field(default_factory=Memo)
    objective_names: tuple[str, ...] = ("loss", "n_features")
    _losses: Kept[float] = field(default_factory=Kept)
    _sampled: list[np.ndarray] = field(default_factory=list)

    def sample(self, rng: Generator) -> np.ndarray:
        gram = self.workers.shared
        if self.init == "greedy":
            path = self._forward_path(self.sizes[-1])
            subsets = [np.sort(path[:size]) for size in self.sizes]
        else:
            subsets = [np.sort(rng.permutation(len(gram))[:size]) for size in self.sizes]
        if self.init == "raw":
            return ragged([records(s, rng.uniform(-1, 1, gram.B[s].shape)) for s in subsets])
        self._sampled = subsets
        return ragged(self.solve(subsets))

    def salvage(self) -> np.ndarray:
        ready = [subset for subset in self._sampled if subset.tobytes() in self.solved]
        return ragged(self.solve(ready or [np.sort(self._forward_path(self.sizes[0]))]))

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        self._losses.keep_only(genomes)
        return np.column_stack([self.losses(genomes), [*map(len, genomes)]])

    def losses(self, solutions: list[np.ndarray] | np.ndarray) -> list[float]:
        gram = self.workers.shared
        return self._losses.of(solutions, lambda new: [loss_of(gram, Z, self.loss) for Z in new])

    def solve(self, subsets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The best Z on each sorted subset. Each distinct subset is solved once."""
        solver = partial(solve, loss=self.loss)
        return self.solved.fetch(
            [subset.tobytes() for subset in subsets],
            lambda new: self.workers.map(solver, [subsets[i] for i in new], "Solving subsets"),
        )

    def _forward_path(self, length: int) -> np.ndarray:
        gram, path = self.workers.shared, []
        steps = forward(gram, np.arange(0), ridge_of(np.sqrt(gram.total), self.loss))
        for feature in islice(steps, length):
            path.append(feature)
            self.workers.clock.check()
        return np.array(path or [0])


def ragged(solutions: Sequence[np.ndarray]) -> np.ndarray:
    return np.fromiter(solutions, dtype=object, count=len(solutions))
