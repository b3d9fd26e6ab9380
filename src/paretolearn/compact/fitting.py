"""One search for compact models, from the training data to the front."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from paretolearn.compact.budget import Budget, nothing_fits
from paretolearn.compact.continuing import AllRows, Model
from paretolearn.compact.convolution_search import CONVOLUTION, ConvolutionSearch
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.distillation.recipe import Recipe, Tuning
from paretolearn.compact.distillation.teachers import Teachers
from paretolearn.compact.distillation.teaching import distillation_sets, retaught
from paretolearn.compact.examples import Examples
from paretolearn.compact.families import KINDS
from paretolearn.compact.finishing import finalists_of, plain_candidates
from paretolearn.compact.front import (
    Point,
    ScoredRows,
    ScorerFor,
    checked_front,
    front_of,
    points_of,
    refitted,
)
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.networks.training import OptimiserSettings, Weights, train
from paretolearn.compact.search import BudgetProblem, search_for
from paretolearn.compact.students import Candidate, Students, Trial, held_out_loss
from paretolearn.compact.sub_problems import series_of_budgets
from paretolearn.compact.training_data import TrainingData
from paretolearn.compact.trees.binning import Binning
from paretolearn.compact.trees.growing import boosted_trees
from paretolearn.evaluation.splitting import Fold, folds_of, sample_rows
from paretolearn.evaluation.summary import Summary
from paretolearn.pareto.front import Front
from paretolearn.program.costs import Platform
from paretolearn.search.driver import Driver
from paretolearn.search.loop import State
from paretolearn.storage.migrations.format_2_search import renew_state
from paretolearn.tasks import task_of
from paretolearn.tasks.losses import LOGISTIC

_SEARCH_ENDS = 0.65  # as a share of `max_time`
_N_FOLDS, _N_PARTS_FOR_ONE = 3, 5
_ENOUGH_HELD_OUT = 500
_MOST_HELD_OUT = 50_000


@dataclass(frozen=True, eq=False)
class Goal:
    """What to search: `limits` on the platform's costs, and positions in `KINDS`."""

    platform: Platform
    limits: tuple[int, ...]
    kinds: list[int]
    n_generations: int


@dataclass(frozen=True, eq=False)
class Trained:
    """A front with its stored models, and what it takes to train them on more rows."""

    front: Front
    models: list[Model]
    summaries: list[Summary]
    tuning: Tuning
    inputs: Inputs


@dataclass(frozen=True, eq=False)
class Outcome:
    """`sets` are those of the folds that validated the points on `rows`."""

    trained: Trained
    points: list[Point]
    state: State
    sets: list[DistillationSet]
    rows: ScoredRows


@dataclass(frozen=True, eq=False)
class _Shortlist:
    """What a search leaves to be trained in full: its best `trials`, and the `plain` candidates."""

    students: Students
    trials: dict[Candidate, Trial]
    plain: list[Candidate]
    state: State


def searched(
    goal: Goal,
    data: TrainingData,
    teachers: Teachers,
    splits: Sequence[Fold],
    scorer_for: ScorerFor,
    driver: Driver,
) -> Outcome:
    """Teach, try shapes for each budget, validate the best, and train those on all rows."""
    sets = distillation_sets(data, teachers, splits, driver)
    all_rows, sets = AllRows.of(sets[-1], driver), sets[: len(splits)]
    limits = Budget(goal.platform, goal.limits, data.decision)
    shortlists = []
    if kinds := [kind for kind in goal.kinds if kind != CONVOLUTION]:
        n_effective = all_rows.workers.shared.n_effective
        shortlists.append(_of_features(replace(goal, kinds=kinds), sets, n_effective, driver))
    if CONVOLUTION in goal.kinds and data.inputs.signals:
        shortlists += _of_convolutions(shortlists, sets, limits, driver)
    finalists = [
        finalist
        for each in reversed(shortlists)  # convolutions are only kept where they win
        for finalist in finalists_of(
            each.trials, each.plain, each.students, driver, all_rows.can_train
        )
    ]
    sets = sets[: min(len(finalist.students) for finalist in finalists)]
    rows = ScoredRows.of(data, [each.test for each in sets], scorer_for)
    points = points_of(finalists, sets, limits, rows)
    points = checked_front(points, rows, all_rows, limits, driver)
    front, summaries = front_of(points, rows)
    models, inputs = [point.model for point in points], replace(data.inputs, signals=None)
    trained = Trained(front, models, summaries, sets[0].tuning, inputs)
    return Outcome(trained, points, shortlists[0].state, sets, rows)


def _of_features(
    goal: Goal, sets: list[DistillationSet], n_effective: int, driver: Driver
) -> _Shortlist:
    families = [KINDS[kind] for kind in goal.kinds]
    series = series_of_budgets(
        replace(sets[0], n_effective=n_effective), families, goal.platform, goal.limits
    )
    budgets = [budget for each in series for budget in each]
    students = Students(driver.workers((sets, budgets)), driver.memo("students"))
    problem = BudgetProblem(students, goal.kinds, [*map(len, series)])
    renew_state(driver, problem, goal.n_generations)
    state = driver.run(search_for(problem), goal.n_generations, share=_SEARCH_ENDS)
    trials = problem.finalists(state.population.genomes, driver)
    plain = plain_candidates(students, goal.kinds, len(series[0]) - 1)
    return _Shortlist(students, trials, plain, state)


def _of_convolutions(
    rivals: list[_Shortlist], sets: list[DistillationSet], limits: Budget, driver: Driver
) -> list[_Shortlist]:
    """One shortlist, or none if they lose to the `rivals`."""
    budget = replace(limits, kernel=limits.platform.kernels[0])
    students = Students(driver.workers((sets, [budget])), driver.memo("convolutions"))
    losses = (held_out_loss(t.program, sets[0]) for each in rivals for t in each.trials.values())
    if trials := ConvolutionSearch(students, min(losses, default=np.inf)).shortlist(driver):
        driver.progress.best = f"best validation loss {min(t.loss for t in trials.values()):.4g}"
        problem = BudgetProblem(students, [CONVOLUTION], [1], trials)
        state = search_for(problem).start_from(problem.best_of(trials))
        return [_Shortlist(students, trials, [], state)]
    if not rivals:
        costs = budget.costs(KINDS[CONVOLUTION].smallest(sets[0], budget))
        raise nothing_fits(budget.platform, budget.limits, [costs])
    return []


def trained_further(
    trained: Trained,
    data: TrainingData,
    teachers: Teachers,
    platform: Platform,
    scorer_for: ScorerFor,
    driver: Driver,
) -> Trained:
    """The same points after more training on `data`. None grows."""
    models = [
        replace(
            model,
            budget=replace(
                model.budget,
                platform=platform,
                limits=platform.of(model.program),
                decision=data.decision if model.program.decision.n_bytes else data.task.decision,
            ),
        )
        for model in trained.models
    ]
    all_rows = AllRows.of(retaught(data, teachers, trained.tuning, driver), driver)
    rows = ScoredRows.of(data, [np.arange(len(data.labelled.targets))], scorer_for)
    front, models, summaries = refitted(trained.front, models, trained.summaries, rows, all_rows)
    return replace(trained, front=front, models=models, summaries=summaries)


def splits_of(
    cv: Any,
    X: Any,
    y: np.ndarray,
    groups: Any,
    seed: int,
    recipe: Recipe | None = None,
    is_sound: bool = False,
) -> tuple[Fold, ...]:
    """By default three folds, or one fifth if that is enough to tell the points apart.

    Models of sound are slow to train, so there it need only be just enough.
    """
    task = task_of(y)
    is_large = is_sound or len(y) >= (recipe or Recipe()).rows_for_one_split
    is_large &= task.n_informative_rows(task.encode(y)) >= _N_PARTS_FOR_ONE * _ENOUGH_HELD_OUT
    if cv is not None or not is_large:
        return folds_of(_N_FOLDS if cv is None else cv, X, y, groups, seed)
    train, test = folds_of(_N_PARTS_FOR_ONE, X, y, groups, seed)[0]
    return ((train, test[sample_rows(len(test), _MOST_HELD_OUT, seed)]),)


@cache
def compile_training() -> None:
    """Train on a few rows. Only the first call after installing takes long."""
    rng, rows = np.random.default_rng(0), np.arange(32, dtype=np.float32).reshape(16, 2)
    targets, weights = (rows[:, :1] > 15).astype(np.float32), np.ones(16, np.float32)
    examples = Examples(rows, targets, weights, LOGISTIC)
    train(Weights.random([2, 1], -1, rng), examples, OptimiserSettings(n_steps=1), rng)
    binning = Binning.of(examples, Inputs.of_numbers(2), np.arange(2))
    next(
        boosted_trees(Examples(binning(rows), targets, weights, LOGISTIC), binning, 1, 2, 1.0, rng)
    )
