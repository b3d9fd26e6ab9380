"""From the candidates that the search kept to programs on all rows, and their like in each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from paretolearn.compact.families import KINDS
from paretolearn.compact.families.family import Student
from paretolearn.compact.students import Candidate, Students, Trial, built
from paretolearn.program.program import Program
from paretolearn.search.driver import Driver


@dataclass(frozen=True, eq=False)
class Finalist:
    """A candidate, the program that the user would get, and the like of it from the first folds."""

    candidate: Candidate
    program: Program
    of_folds: list[Program]


def finalists_of(
    trials: dict[Candidate, Trial], plain: list[Candidate], students: Students, driver: Driver
) -> list[Finalist]:
    """Each is trained in full while there is time. For the rest, the search's own student."""
    finalists: list[Finalist] = []
    if len(students.sets) > 1 and not driver.is_interrupted:
        with driver.stoppable():
            finalists.extend(trained_in_turn(list(dict.fromkeys([*trials, *plain])), students))
    if unfinished := list(trials)[len(finalists) :]:
        driver.notes.append(
            "The fit was stopped early, so it is validated on one fold, and some points are "
            "trained only on that fold's training rows."
        )
    for candidate in unfinished:
        budget = students.budgets[candidate.budget]
        program = built(trials[candidate].program, students.sets[0], budget)
        finalists.append(Finalist(candidate, program, [program]))
    return finalists


def plain_candidates(students: Students, kinds: Sequence[int], position: int) -> list[Candidate]:
    """Those that compete whatever the search found, within the budget at `position`."""
    data, budget = students.sets[-1], students.budgets[position]
    return [Candidate(position, k, shape) for k in kinds for shape in KINDS[k].plain(data, budget)]


def trained_in_turn(candidates: Sequence[Candidate], students: Students) -> Iterator[Finalist]:
    """Each has a warm start from the last before it of the same lineage."""
    lineages: dict[Any, list[Candidate]] = {}
    last: dict[Any, Sequence[Student | None]] = {}
    for count, candidate in enumerate(candidates, start=1):
        order = students.budgets[candidate.budget].order
        key = candidate.kind, order, candidate.family.lineage(candidate.shape)
        lineages.setdefault(key, []).append(candidate)
        phase = f"Finishing model {count} of {len(candidates)}"
        trained = students.trained(lineages[key], last.get(key, [None] * len(students.sets)), phase)
        last[key] = trained
        *of_folds, program = (student.program for student in trained)
        yield Finalist(candidate, program, of_folds)
