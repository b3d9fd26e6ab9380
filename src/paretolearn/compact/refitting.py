"""Training a front's points again, on more rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.recipe import Tuning
from paretolearn.compact.distillation.teaching import retaught
from paretolearn.compact.finishing import trained_in_turn
from paretolearn.compact.students import Candidate, Students
from paretolearn.compact.training_data import TrainingData
from paretolearn.decisions.tuning import with_decision
from paretolearn.program.costs import Platform
from paretolearn.program.program import Program
from paretolearn.search.driver import Driver


@dataclass(frozen=True, eq=False)
class Plan:
    """How a fit made its points."""

    tuning: Tuning
    candidates: list[Candidate]
    budgets: list[Budget]


def retrained(
    programs: Sequence[Program], plan: Plan, data: TrainingData, platform: Platform, driver: Driver
) -> list[Program]:
    """The like of each program, with its decision. Where that costs more, the program itself."""
    budgets = [
        replace(
            plan.budgets[candidate.budget],
            platform=platform,
            limits=platform.of(program),
            decision=data.decision if program.decision.n_bytes else data.plain_decision,
        )
        for program, candidate in zip(programs, plan.candidates, strict=True)
    ]
    workers = driver.workers(([retaught(data, plan.tuning, driver)], budgets))
    candidates = [
        candidate._replace(budget=place) for place, candidate in enumerate(plan.candidates)
    ]
    finalists = trained_in_turn(candidates, Students(workers, driver.memo("students")))
    renewed = []
    for old, finalist, budget in zip(programs, finalists, budgets, strict=True):
        new = with_decision(finalist.program, old.decision)
        renewed.append(new if budget.covers(platform.of(new)) else old)
    return renewed
