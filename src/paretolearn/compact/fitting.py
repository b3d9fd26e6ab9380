"""One search for compact models, from the training data to the front."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.distillation.teaching import distillation_sets
from paretolearn.compact.families import KINDS
from paretolearn.compact.finishing import finalists_of, plain_candidates
from paretolearn.compact.format_2 import renew_state
from paretolearn.compact.front import Point, front_of
from paretolearn.compact.refitting import Plan
from paretolearn.compact.search import BudgetProblem, search_for
from paretolearn.compact.students import Students
from paretolearn.compact.sub_problems import series_of_budgets
from paretolearn.compact.training_data import TrainingData
from paretolearn.pareto.front import Front
from paretolearn.program.costs import Platform
from paretolearn.search.driver import Driver
from paretolearn.search.loop import State
from paretolearn.validation.scoring import Scorer
from paretolearn.validation.splitting import Fold

_SEARCH_ENDS = 0.65  # as a share of `max_time`


@dataclass(frozen=True, eq=False)
class Goal:
    """What to search: `limits` on the platform's costs, and positions in `KINDS`."""

    platform: Platform
    limits: tuple[int, ...]
    kinds: list[int]
    n_generations: int


@dataclass(frozen=True, eq=False)
class Outcome:
    front: Front
    points: list[Point]
    state: State
    sets: list[DistillationSet]
    plan: Plan


def searched(
    goal: Goal,
    data: TrainingData,
    splits: Sequence[Fold],
    scorer_for: Callable[[np.ndarray, str], Scorer],
    driver: Driver,
) -> Outcome:
    """Teach, try shapes for each budget, train the best in full, and validate them."""
    sets = distillation_sets(data, splits, driver)
    families = [KINDS[kind] for kind in goal.kinds]
    series = series_of_budgets(sets[-1], families, goal.platform, goal.limits)
    budgets = [budget for each in series for budget in each]
    students = Students(driver.workers((sets, budgets)), driver.memo("students"))

    problem = BudgetProblem(students, goal.kinds, [*map(len, series)])
    renew_state(driver, problem, goal.n_generations)
    state = driver.run(search_for(problem), goal.n_generations, share=_SEARCH_ENDS)

    trials = problem.finalists(state.population.genomes, driver)
    plain = plain_candidates(students, goal.kinds, len(series[0]) - 1)
    finalists = finalists_of(trials, plain, students, driver)
    front, points = front_of(finalists, sets, scorer_for, goal.platform, goal.limits)
    plan = Plan(sets[0].tuning, [point.finalist.candidate for point in points], budgets)
    return Outcome(front, points, state, sets, plan)
