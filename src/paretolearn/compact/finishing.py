"""Training in full, in every fold, the candidates that the search kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from paretolearn.compact.budget import Budget
from paretolearn.compact.families import KINDS
from paretolearn.compact.families.family import Student
from paretolearn.compact.students import Candidate, Students, Trial, built
from paretolearn.search.driver import Driver

_FINISHING_ENDS = 0.9  # as a share of `max_time`; the rest is for the stored models
_ON_ONE_FOLD = "The fit was stopped early, so it is validated on one fold."


@dataclass(frozen=True, eq=False)
class Finalist:
    """A candidate, and its student in each fold, or only in the first if time ran out."""

    candidate: Candidate
    budget: Budget
    students: list[Student]


def finalists_of(
    trials: dict[Candidate, Trial],
    plain: list[Candidate],
    students: Students,
    driver: Driver,
    has_time: bool,
) -> list[Finalist]:
    """Each is trained in full while there is time. The rest keep the student of their trial."""
    finalists: list[Finalist] = []
    if has_time and not driver.is_interrupted:
        with driver.stoppable(_FINISHING_ENDS):
            finalists.extend(_trained(list(dict.fromkeys([*trials, *plain])), students))
    if (unfinished := list(trials)[len(finalists) :]) and _ON_ONE_FOLD not in driver.notes:
        driver.notes.append(_ON_ONE_FOLD)
    for candidate in unfinished:
        trial, budget = trials[candidate], students.budgets[candidate.budget]
        program = built(trial.program, students.sets[0], budget)
        finalists.append(Finalist(candidate, budget, [Student(program, trial.state)]))
    return finalists


def plain_candidates(students: Students, kinds: Sequence[int], position: int) -> list[Candidate]:
    """Those that compete whatever the search found, within the budget at `position`."""
    data, budget = students.sets[0], students.budgets[position]
    return [Candidate(position, k, shape) for k in kinds for shape in KINDS[k].plain(data, budget)]


def _trained(candidates: Sequence[Candidate], students: Students) -> Iterator[Finalist]:
    """Each starts from the weights of the last before it of the same lineage."""
    lineages: dict[Any, list[Candidate]] = {}
    last: dict[Any, Sequence[Student | None]] = {}
    keys = [candidate.lineage(students.budgets[candidate.budget]) for candidate in candidates]
    for batch in independent_batches(keys):
        for place in batch:
            lineages.setdefault(keys[place], []).append(candidates[place])
            last.setdefault(keys[place], [None] * len(students.sets))
        phase = f"Validating model {batch[-1] + 1} of {len(candidates)}"
        tasks = [(lineages[keys[place]], last[keys[place]]) for place in batch]
        for place, trained in zip(batch, students.trained(tasks, phase), strict=True):
            last[keys[place]] = trained
            yield Finalist(candidates[place], students.budgets[candidates[place].budget], trained)


def independent_batches(lineages: Sequence[Any]) -> list[list[int]]:
    """The positions in runs that repeat no lineage, so that a run can be trained in parallel."""
    batches: list[list[int]] = []
    for place, lineage in enumerate(lineages):
        if not batches or any(lineages[other] == lineage for other in batches[-1]):
            batches.append([])
        batches[-1].append(place)
    return batches
