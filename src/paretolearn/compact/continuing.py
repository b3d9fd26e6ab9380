"""Training a validated model further, on more rows."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.distillation.scaling import Scaling
from paretolearn.compact.families.family import Student
from paretolearn.compact.finishing import independent_batches
from paretolearn.compact.students import Candidate, built, logits_of
from paretolearn.compact.training_data import Stream
from paretolearn.program.program import Program
from paretolearn.runtime.memo import Memo
from paretolearn.runtime.workers import Workers
from paretolearn.search.driver import Driver

_MOST_ROWS_TO_COMPARE_ON = 5000


@dataclass(frozen=True, eq=False)
class Model:
    """A trained program, with all that it takes to train it further. It holds no rows.

    Attributes
    ----------
    state : list of ndarray
        As in a `Student`.
    scalings : list of Scaling
        Those of the rows that chose the program's inputs.
    """

    program: Program
    state: list[np.ndarray]
    candidate: Candidate
    budget: Budget
    scalings: list[Scaling]


@dataclass(frozen=True, eq=False)
class AllRows:
    """The workers hold the distillation set on all rows, or a fold's if there was no time."""

    workers: Workers[DistillationSet]
    memo: Memo

    @classmethod
    def of(cls, data: DistillationSet, driver: Driver) -> Self:
        return cls(driver.workers(data), driver.memo("stored models"))

    @property
    def can_train(self) -> bool:
        return not len(self.workers.shared.test)

    def best_first(self, models: Sequence[Model]) -> list[Model]:
        """By the loss that training on all rows lowers."""
        if len(models) < 2 or models[0].program.inputs is None:  # synthetic rows have no windows
            return list(models)
        data = self.workers.shared
        sample = data.examples.sample(_MOST_ROWS_TO_COMPARE_ON, data.data.generator(Stream.FINAL))
        return sorted(
            models, key=lambda model: sample.mean_loss(logits_of(model.program, data, sample.rows))
        )

    def continued(self, models: Sequence[Model], keep_inputs: bool = False) -> Iterator[Model]:
        """Each of `models`, which come smallest first, after more training on all rows.

        A network starts from its own weights. Rules and trees grow again on their own columns,
        as far as possible from the next smaller model of their lineage.

        A fold chose any costly features on only a part of the evidence, which loses much. So unless
        it must `keep_inputs`, a model takes those of all rows, and keeps its shape and budget.
        """
        data = self.workers.shared
        is_anew = data.has_costly_inputs and not keep_inputs
        train = _anew if is_anew else _continued
        lineages = [
            model.candidate.lineage(model.budget) if model.candidate.family.is_nested else place
            for place, model in enumerate(models)
        ]
        smaller: dict[Any, Student] = {}
        for batch in independent_batches(lineages):
            tasks = [(models[place], smaller.get(lineages[place])) for place in batch]
            phase = f"Training model {batch[-1] + 1} of {len(models)} on all rows"
            found = self.memo.mapped(self.workers, train, tasks, phase, [*map(_key, tasks)])
            for place, (program, state) in zip(batch, found, strict=True):
                smaller[lineages[place]] = Student(program, state)
                scalings = data.scalings if is_anew else models[place].scalings
                yield replace(models[place], program=program, state=state, scalings=scalings)


def _key(task: tuple[Model, Student | None]) -> bytes:
    model, smaller = task
    named = [model.candidate.genes, model.program.to_dict(), smaller and smaller.program.to_dict()]
    return hashlib.sha256(json.dumps(named, default=int).encode()).digest()


def _continued(all_rows: DistillationSet, task: tuple[Model, Student | None]) -> tuple:
    model, smaller = task
    candidate, budget = model.candidate, model.budget
    inputs = model.program.inputs
    data = all_rows if inputs is None else all_rows.only(inputs, model.scalings)
    start = smaller if candidate.family.is_nested else Student(model.program, model.state)
    rng = data.data.generator(Stream.CONTINUED, *candidate.genes)
    program, state = candidate.family.fit(
        candidate.shape, data, replace(budget, order=0), rng, start, True
    )
    return built(program, data, budget), state


def _anew(data: DistillationSet, task: tuple[Model, Student | None]) -> tuple:
    model, smaller = task
    if model.program.inputs is None:  # it reads the windows themselves, so no fold chose for it
        return _continued(data, task)
    candidate, budget = model.candidate, model.budget
    rng = data.data.generator(Stream.CONTINUED, *candidate.genes)
    program, state = candidate.family.fit(candidate.shape, data, budget, rng, smaller, True)
    return built(program, data, budget), state
