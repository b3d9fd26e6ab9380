"""Fitting candidates, each once, on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.families import KINDS
from paretolearn.compact.families.family import Family, Student
from paretolearn.compact.training_data import Stream
from paretolearn.program.program import Program
from paretolearn.runtime.memo import Memo
from paretolearn.runtime.workers import Workers

N_GENES = 2 + max(len(family.shape._fields) for family in KINDS)

_MOST_CALIBRATION_ROWS = 4000


class Candidate(NamedTuple):
    """A shape, with the positions of its budget and of its family in `KINDS`."""

    budget: int
    kind: int
    shape: Any

    @property
    def family(self) -> Family:
        return KINDS[self.kind]

    @property
    def genes(self) -> list[int]:
        return [self.budget, self.kind, *self.shape, *[0] * (N_GENES - 2 - len(self.shape))]

    def lineage(self, budget: Budget) -> Any:
        """Equal for the candidates that can start from each other's weights."""
        return self.kind, budget.order, self.family.lineage(self.shape)

    @classmethod
    def of(cls, genes: Sequence[int]) -> "Candidate":
        shape = KINDS[genes[1]].shape
        return cls(genes[0], genes[1], shape(*genes[2 : 2 + len(shape._fields)]))


class Trial(NamedTuple):
    """A student of the first fold, its loss on that fold's validation set, and its costs."""

    program: Program
    state: list[np.ndarray]
    loss: float
    costs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Students:
    """The workers hold each fold's distillation set, and the budgets."""

    workers: Workers[tuple[list[DistillationSet], list[Budget]]]
    memo: Memo

    @property
    def sets(self) -> list[DistillationSet]:
        return self.workers.shared[0]

    @property
    def budgets(self) -> list[Budget]:
        return self.workers.shared[1]

    def tried(self, candidates: Sequence[Candidate]) -> list[Trial]:
        tasks = [(candidate, None) for candidate in candidates]
        keys = [_key(-1, [candidate]) for candidate in candidates]
        found = self.memo.mapped(self.workers, _tried, tasks, "Trying shapes", keys)
        return [Trial(*each) for each in found]

    def known(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return [candidate for candidate in candidates if _key(-1, [candidate]) in self.memo]

    def tried_next(self, lineage: Sequence[Candidate], last: Trial | None) -> Trial:
        """The last of `lineage`, from the trial of the one before it."""
        task = lineage[-1], last and Student(last.program, last.state)
        keys = [_key(-1, lineage)]
        return Trial(*self.memo.mapped(self.workers, _tried, [task], "Trying shapes", keys)[0])

    def trained(
        self, lineages: Sequence[tuple[Sequence[Candidate], Sequence[Student | None]]], phase: str
    ) -> list[list[Student]]:
        """The last of each lineage in full, in each fold, from the students of the one before."""
        tasks, keys = [], []
        for lineage, last in lineages:
            tasks += [(position, lineage[-1], student) for position, student in enumerate(last)]
            keys += [_key(position, lineage) for position in range(len(last))]
        found = iter(self.memo.mapped(self.workers, _trained, tasks, phase, keys))
        return [[Student(*next(found)) for _ in last] for _, last in lineages]


def logits_of(program: Program, data: DistillationSet, cells: Any) -> np.ndarray:
    return program.decision.scale * program.scores(data.data.inputs.take(cells, program.inputs))


def held_out_loss(program: Program, data: DistillationSet) -> float:
    """Against the true targets, where `validation` has mostly the teachers'."""
    scores = program.scores(data.data.features_for(program, data.test))
    return data.data.labelled[data.test].mean_loss(program.decision.scale * scores)


def built(program: Program, data: DistillationSet, budget: Budget) -> Program:
    """As it will run on the budget's platform."""
    rows = data.rows[:: 1 + data.n_rows // _MOST_CALIBRATION_ROWS]
    return budget.platform.built(program, data.data.features_for(program, rows), budget.kernel)


def _key(position: int, lineage: Sequence[Candidate]) -> bytes:
    return np.array([position, *(gene for each in lineage for gene in each.genes)], "<i4").tobytes()


def _tried(
    shared: tuple[list[DistillationSet], list[Budget]], task: tuple[Candidate, Student | None]
) -> tuple:
    (candidate, warm_start), data = task, shared[0][0]
    budget, rng = shared[1][candidate.budget], data.data.generator(Stream.TRIAL, *candidate.genes)
    program, state = candidate.family.fit(candidate.shape, data, budget, rng, warm_start, False)
    if program.inputs is None:  # it reads the windows, which synthetic rows lack
        return program, state, held_out_loss(program, data), budget.costs(program)
    loss = data.validation_loss(logits_of(program, data, data.validation.rows))
    return program, state if candidate.family.is_nested else [], loss, budget.costs(program)


def _trained(
    shared: tuple[list[DistillationSet], list[Budget]], task: tuple[int, Candidate, Student | None]
) -> tuple:
    position, candidate, warm_start = task
    data, budget = shared[0][position], shared[1][candidate.budget]
    rng = data.data.generator(Stream.FINAL, position, *candidate.genes)
    program, state = candidate.family.fit(candidate.shape, data, budget, rng, warm_start, True)
    return built(program, data, budget), state
