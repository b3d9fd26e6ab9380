"""The search for the best candidate within each budget, on the first fold.

It is MOEA/D with a sub-problem for each budget. The first population is the best of the families'
own candidates, and that is often hard to beat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.families import KINDS
from paretolearn.compact.students import Candidate, Students, Trial
from paretolearn.runtime.ordering import coarse_to_fine
from paretolearn.search.driver import Driver
from paretolearn.search.loop import Search
from paretolearn.search.moead import MOEAD
from paretolearn.search.protocols import Mating, Memory

_N_SALVAGED, _MOST_BYTES_SALVAGED = 4, 4096
_FULL_EFFORT_BYTES = 1024
_SHARE_FROM_NEIGHBOURS, _TRIES_FOR_A_CHILD = 0.25, 10
# A model competes with those that fit its budget, unless they take this many times its cycles.
_MUCH_SLOWER = 2
_HOPELESS, _N_STEPS_TO_JUDGE = 1.15, 3
# What a loss can still fall by, in multiples of its last fall.
_REMAINING_GAIN = 2
_GAIN_OF_FULL_TRAINING = 0.25  # as a share of what a trial lacks to the teachers
_CLOSE = 1.02
_SHARE_OF_A_LAG = 0.4
_LEAST_GAIN_TO_FINISH_NESTED, _LEAST_GAIN_TO_GROW = 0.001, 0.005


@dataclass(frozen=True, eq=False)
class BudgetProblem:
    """Sub-problem i seeks the candidate of the least validation loss within budget i.

    Attributes
    ----------
    kinds : list of int
        The positions in `KINDS` of those that compete.
    lengths : list of int
        How many of the budgets, in turn, make a series that rises in one cost.
    seeds : dict
        The trials of the families' own candidates so far.
    """

    students: Students
    kinds: list[int]
    lengths: list[int]
    seeds: dict[Candidate, Trial] = field(default_factory=dict)

    @property
    def objective_names(self) -> tuple[str, ...]:
        costs = self.students.budgets[0].platform.costs
        return "guide_loss", *(cost.column for cost in costs)  # released in `history_`

    def sample(self, rng: Generator) -> np.ndarray:
        self.try_seeds()
        return self.best_of(self.seeds)

    def evaluate(self, genomes: np.ndarray) -> np.ndarray:
        trials = self.trials(genomes)
        found = (trials[Candidate.of(genes)] for genes in genomes.tolist())
        return np.array([(trial.loss, *trial.costs) for trial in found])

    def salvage(self) -> np.ndarray:
        budgets = self.students.budgets
        small = [i for i, budget in enumerate(budgets) if budget.size <= _MOST_BYTES_SALVAGED] or [
            0
        ]
        spread = [small[i] for i in coarse_to_fine(len(small))[:_N_SALVAGED]]
        quick = [each for i in spread for each in self._candidates(i, self.kinds[0])[:1]]
        every = [c for i in range(len(budgets)) for c in self._candidates(i, self.kinds[0])]
        self._try([c for c in quick + self.students.known(every) if c not in self.seeds])
        if not any(map(self._fits, self.seeds)):  # only another family is small enough
            self._try([c for kind in self.kinds for c in self._candidates(small[0], kind)])
        return self.best_of(self.seeds)

    def trials(self, genomes: np.ndarray) -> dict[Candidate, Trial]:
        candidates = list(dict.fromkeys(map(Candidate.of, genomes.tolist())))
        children = [candidate for candidate in candidates if candidate not in self.seeds]
        trials = self.seeds | dict(zip(children, self.students.tried(children), strict=True))
        return {candidate: trials[candidate] for candidate in candidates}

    def try_seeds(self) -> None:
        """Each budget's likeliest comes first, and a family that is far behind gets no more."""
        of_budgets: list[list[Candidate]] = []
        seen: set[tuple] = set()
        for kind in (kind for kind in self.kinds if not KINDS[kind].is_nested):
            for position, budget in enumerate(self.students.budgets):
                found = {
                    (c[1:], budget.kernel, budget.order): c
                    for c in self._candidates(position, kind)
                }
                of_budgets.append([found[key] for key in found if key not in seen])
                seen.update(found)
        of_budgets = [of_budgets[i] for i in coarse_to_fine(len(of_budgets)) if of_budgets[i]]
        self._try([first for first, *_ in of_budgets])
        for kind in (kind for kind in self.kinds if KINDS[kind].is_nested):
            for end, length in zip(accumulate(self.lengths), self.lengths, strict=True):
                self._grow(kind, range(end - length, end))
        hopeful = [rest for first, *rest in of_budgets if self._lag(first) < _HOPELESS]
        self._try([candidate for rest in hopeful for candidate in rest])

    def finalists(self, population: np.ndarray, driver: Driver) -> dict[Candidate, Trial]:
        """Those that may well reach the front once they are trained in full, smallest first."""
        with driver.unhurried():
            if not self.seeds:  # the search was resumed past them
                self.try_seeds()
            trials = self.seeds | self.trials(population)
        trials = {c: trial for c, trial in trials.items() if self._fits(c, trial)}
        floor, hoped = self.students.sets[0].teachers_loss, {c: t.loss for c, t in trials.items()}
        for candidate in (c for c in trials if self._is_of_numbers or not c.family.is_nested):
            hoped[candidate] -= _GAIN_OF_FULL_TRAINING * max(hoped[candidate] - floor, 0)
        kept: dict[Candidate, Trial] = {}
        for candidate in sorted(trials, key=lambda c: (self.students.budgets[c.budget].size, c)):
            rivals = self._rivals(candidate, trials)
            least = {other: 1 if other.kind == candidate.kind else _CLOSE for other in rivals}
            if any(hoped[other] * least[other] < hoped[candidate] for other in rivals):
                continue
            gain = self.students.sets[0].data.recipe.least_gain(trials[candidate].program.n_bytes)
            enough = hoped[candidate] * (
                1 + (_LEAST_GAIN_TO_FINISH_NESTED if candidate.family.is_nested else gain)
            )
            if all(hoped[c] > enough for c in rivals if c in kept and c.kind == candidate.kind):
                kept[candidate] = trials[candidate]
        return kept

    def _grow(self, kind: int, positions: range) -> None:
        """Ever larger models of a nested family, for as long as they may catch up."""
        first, last = (self.students.budgets[i] for i in (positions[0], positions[-1]))
        if first.kernel != first.platform.kernels[0] and first.size < last.size:
            return  # a series that differs from another only in its kernel
        lineage: list[Candidate] = []
        for position in positions:
            lineage += self._candidates(position, kind)[:1]
            trials = [self.seeds[candidate] for candidate in lineage[:-1]]
            trial = self.students.tried_next(lineage, trials[-1] if trials else None)
            self.seeds[lineage[-1]] = trial
            # Two steps back, since some budgets are only half a doubling apart.
            if len(trials) > 1 and trials[-1].costs > trials[0].costs:
                gain = trials[-2].loss / trial.loss - 1
                # For a number, rules start far behind a smooth model, and then gain for longer.
                lag = self._lag(lineage[-1]) ** (_SHARE_OF_A_LAG if self._is_of_numbers else 1)
                if lag > _HOPELESS**2 and len(trials) >= _N_STEPS_TO_JUDGE:
                    break
                if max(lag - 1, _LEAST_GAIN_TO_GROW) > _REMAINING_GAIN * gain:
                    break

    @property
    def _is_of_numbers(self) -> bool:
        return self.students.sets[0].truth.loss.has_dispersion

    def _lag(self, candidate: Candidate) -> float:
        """Its loss over the least of another family's that is not much slower."""
        trial = self.seeds[candidate]
        others = [
            other for other in self._rivals(candidate, self.seeds) if other.kind != candidate.kind
        ]
        return trial.loss / max(min((self.seeds[c].loss for c in others), default=trial.loss), 1e-9)

    def _rivals(self, candidate: Candidate, trials: dict[Candidate, Trial]) -> list[Candidate]:
        budget, cycles = self.students.budgets[candidate.budget], sum(trials[candidate].costs[1:2])
        return [
            other
            for other, trial in trials.items()
            if budget.covers(trial.costs) and sum(trial.costs[1:2]) <= _MUCH_SLOWER * cycles
        ]

    def _fits(self, candidate: Candidate, trial: Trial | None = None) -> bool:
        return self.students.budgets[candidate.budget].covers(
            (trial or self.seeds[candidate]).costs
        )

    def _candidates(self, position: int, kind: int) -> list[Candidate]:
        shapes = KINDS[kind].candidates(self.students.sets[0], self.students.budgets[position])
        return [Candidate(position, kind, shape) for shape in shapes]

    def _try(self, candidates: list[Candidate]) -> None:
        self.seeds.update(zip(candidates, self.students.tried(candidates), strict=True))

    def best_of(self, trials: dict[Candidate, Trial]) -> np.ndarray:
        """A population: for each budget the best of `trials`, if possible within it."""

        def best(budget: Budget) -> Candidate:
            return min(trials, key=lambda c: (not budget.covers(trials[c].costs), trials[c].loss))

        return np.array([best(budget).genes for budget in self.students.budgets])


@dataclass(frozen=True, eq=False)
class Variation:
    """A child changes its sub-problem's candidate, or adapts a neighbour's to its own budget."""

    students: Students

    def __call__(self, genomes: np.ndarray, mating: Mating, rng: Generator) -> np.ndarray:
        held = [Candidate.of(genes) for genes in genomes.tolist()]
        return np.array(
            [self._child(held, own, other, rng).genes for own, other, _ in mating.parents]
        )

    def _child(self, held: Sequence[Candidate], own: int, other: int, rng: Generator) -> Candidate:
        data, budgets = self.students.sets[0], self.students.budgets
        for _ in range(_TRIES_FOR_A_CHILD):
            parent = held[other if rng.random() < _SHARE_FROM_NEIGHBOURS else own]
            growth = budgets[own].size / budgets[parent.budget].size
            shape = parent.family.varied(parent.shape, growth, data, budgets[own], rng)
            if (child := Candidate(int(own), parent.kind, shape)) != held[own]:
                break
        return child


@dataclass(frozen=True)
class WithinLimits:
    """Sub-problem i seeks the least first objective whose others are within `limits[i]`."""

    limits: np.ndarray

    def improves(
        self, child: np.ndarray, held: np.ndarray, subproblems: np.ndarray, memory: Memory
    ) -> np.ndarray:
        limits = self.limits[subproblems]
        is_better = (child[0] < held[:, 0]) | (held[:, 1:] > limits).any(axis=1)
        return (child[1:] <= limits).all(axis=1) & is_better


def search_for(problem: BudgetProblem) -> Search:
    limits = np.array([budget.limits for budget in problem.students.budgets])
    algorithm = MOEAD(WithinLimits(limits), effort=np.sqrt(_FULL_EFFORT_BYTES / limits[:, 0]))
    return Search(problem, Variation(problem.students), algorithm)
