"""The front among the finalists, and the model that is stored for each of its points.

A point's loss is that of its folds' models on their held-out rows. Its stored model is the best of
them, trained further on all rows. That is checked on the same rows, exactly as it will run. If it
fails, a fold's model is stored in its place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Self

import numpy as np

from paretolearn.compact.budget import Budget, nothing_fits
from paretolearn.compact.continuing import AllRows, Model
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.finishing import Finalist
from paretolearn.compact.training_data import TrainingData
from paretolearn.evaluation.scoring import Scorer
from paretolearn.evaluation.summary import Summary, kept_of, with_stored_model
from paretolearn.evaluation.tuning import predictions_of, tuned_decision, with_decision
from paretolearn.evaluation.uncertainty import standard_errors, validated
from paretolearn.pareto.front import Front, front_order
from paretolearn.program.costs import Platform
from paretolearn.program.ops import Decision
from paretolearn.program.program import Program
from paretolearn.search.driver import Driver
from paretolearn.tasks.predictions import Predictions

ScorerFor = Callable[[np.ndarray, str], Scorer]
"""From the positions of some rows, and the loss for when the user has named none."""

# How far above its validated loss a stored model may be: as a share of that, and on top.
_RELATIVE_SLACK, _ABSOLUTE_SLACK = 0.05, 0.005
_NOT_ON_ALL_ROWS = "For lack of time, some points are trained only on one fold's training rows."


def allowed_for_stored(validated: np.ndarray, whole_mistake: float) -> np.ndarray:
    """The highest losses that a stored model may have, beside its `validated` ones."""
    return validated + _RELATIVE_SLACK * np.abs(validated) + _ABSOLUTE_SLACK * whole_mistake


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Labelled rows in parts, such as each fold's held-out rows, and the front's measures.

    The first of `scorers` gives the front's loss, and points are kept and picked by the last.
    """

    data: TrainingData
    parts: Sequence[np.ndarray]
    scorers: list[Scorer]

    @classmethod
    def of(cls, data: TrainingData, parts: Sequence[np.ndarray], scorer_for: ScorerFor) -> Self:
        rows = np.concatenate(parts)
        scorers = [scorer_for(rows, measure) for measure in data.task.front_measures]
        scorers = scorers if scorers[0].scoring is None else scorers[:1]
        return cls(data, parts, scorers)

    def logits(self, programs: Sequence[Program]) -> np.ndarray:
        """Of each part, by its own program."""
        pairs = zip(programs, self.parts, strict=False)
        return np.vstack([p.decision.scale * self._scores(p, rows) for p, rows in pairs])

    def stored_scores(self, program: Program) -> np.ndarray:
        """Of all the rows, in the program's own units."""
        return np.vstack([self._scores(program, rows) for rows in self.parts])

    def losses(self, predictions: Predictions) -> np.ndarray:
        return np.array([scorer.loss(predictions) for scorer in self.scorers])

    def checked(self, models: Sequence[Model], losses: np.ndarray) -> tuple[Model, np.ndarray]:
        """The first of `models` that is as good as the validated `losses`, and those losses.

        If none is, it is the nearest, and the losses that it misses are raised to its own.
        """
        bounds, misses = allowed_for_stored(losses, self.data.task.whole_mistake), []
        for model in models:
            program = model.program
            own = self.losses(predictions_of(program.decision, self.stored_scores(program)))
            if (own <= bounds).all():
                return model, losses
            misses.append(((own - bounds).max(), model, np.where(own <= bounds, losses, own)))
        return min(misses, key=lambda miss: miss[0])[1:]

    def _scores(self, program: Program, rows: np.ndarray) -> np.ndarray:
        return program.scores(self.data.features_for(program, rows))


@dataclass(frozen=True, eq=False)
class Point:
    """A finalist with its decision in logits, its losses, and the models that could be stored.

    `models` are those within the user's limits. Once the point `is_checked`, there is just one.
    """

    of_folds: list[Program]
    decision: Decision
    losses: np.ndarray
    models: list[Model]
    is_checked: bool = False

    @property
    def model(self) -> Model:
        return self.models[0]

    @cached_property
    def costs(self) -> tuple[int, ...]:
        return max(model.budget.platform.of(model.program) for model in self.models)


def points_of(
    finalists: Sequence[Finalist],
    sets: Sequence[DistillationSet],
    limits: Budget,
    rows: ScoredRows,
) -> list[Point]:
    """The finalists that are within the user's `limits`, as `rows` validate them."""
    points, costs = [], []
    for finalist in finalists:
        students, budget = finalist.students[: len(rows.parts)], finalist.budget
        programs = [student.program for student in students]
        logits = rows.logits(programs)
        decision = tuned_decision(logits, rows.scorers[0])
        models = []
        for (program, state), fold in zip(students, sets, strict=False):
            program = with_decision(program, decision)
            costs.append(limits.platform.of(program))
            if limits.covers(costs[-1]):
                models.append(Model(program, state, finalist.candidate, budget, fold.scalings))
        if models:
            losses = rows.losses(predictions_of(decision, logits))
            points.append(Point(programs, decision, losses, models))
    if not points:
        raise nothing_fits(limits.platform, limits.limits, costs)
    return points


def checked_front(
    points: Sequence[Point], rows: ScoredRows, all_rows: AllRows, limits: Budget, driver: Driver
) -> list[Point]:
    """The non-dominated points, smallest first, each with the model that it stores."""
    points, has_time = list(points), all_rows.can_train and not driver.is_interrupted
    while True:  # a stored model's costs differ a little from its folds', which can admit others
        costs = np.array([point.costs[:2] for point in points])
        criterion = [point.losses[-1] for point in points]
        kept = front_order(np.column_stack([criterion, costs]), costs[:, 0]).tolist()
        if not (waiting := [place for place in kept if not points[place].is_checked]):
            return [points[place] for place in kept]
        parents = [all_rows.best_first(points[place].models) for place in waiting]
        further: list[Model] = []
        if has_time:
            with driver.stoppable():
                further.extend(all_rows.continued([models[0] for models in parents]))
        has_time = len(further) == len(waiting)
        if not has_time and _NOT_ON_ALL_ROWS not in driver.notes:
            driver.notes.append(_NOT_ON_ALL_ROWS)
        for place, models, new in zip_longest(waiting, parents, further):
            point = points[place]
            if new:
                new = replace(new, program=with_decision(new.program, point.decision))
                if limits.covers(limits.platform.of(new.program)):
                    models = [*all_rows.best_first([new, models[0]]), *models[1:]]
            model, losses = rows.checked(models, point.losses)
            points[place] = replace(point, models=[model], losses=losses, is_checked=True)


def front_of(points: Sequence[Point], rows: ScoredRows) -> tuple[Front, list[Summary]]:
    """The front of checked points, and for each what `decide` needs."""
    scorer, estimates, summaries = rows.scorers[0], [], []
    for point in points:
        logits, program = rows.logits(point.of_folds), point.model.program
        predictions = predictions_of(point.decision, logits)
        estimates.append([each.estimate(predictions) for each in rows.scorers])
        stored = program.decision.scale * rows.stored_scores(program)
        summaries.append(kept_of(logits, stored, point.decision, scorer))
    platform, (of_loss, *of_criterion) = (
        points[0].model.budget.platform,
        zip(*estimates, strict=True),
    )
    names = (
        scorer.name,
        *(cost.column for cost in platform.costs[:2]),
        *(each.name for each in rows.scorers[1:]),
    )
    front = Front(
        np.zeros((len(points), len(names))),
        names,
        (),
        np.zeros(0),
        cost=platform.costs[0].name,
        loss=scorer.title,
        criterion=len(names) - 1 if of_criterion else 0,
        criterion_errors=standard_errors(*of_criterion) if of_criterion else None,
    )
    front = _with_losses(validated(front, of_loss), [point.losses for point in points])
    programs = [point.model.program for point in points]
    return with_programs(front, programs, platform, len(rows.data.inputs)), summaries


def refitted(
    front: Front,
    models: Sequence[Model],
    summaries: Sequence[Summary],
    rows: ScoredRows,
    all_rows: AllRows,
) -> tuple[Front, list[Model], list[Summary]]:
    """Each model is trained further on `rows`, and stays as it was if it grows or gets worse."""
    platform, kept, losses, renewed = models[0].budget.platform, [], [], []
    for old, new, stated, summary in zip(
        models,
        all_rows.continued(models, keep_inputs=True),
        front.objectives[:, _loss_columns(front)],
        summaries,
        strict=True,
    ):
        new = replace(new, program=with_decision(new.program, old.program.decision))
        fits = old.budget.covers(platform.of(new.program))
        model, stated = rows.checked(all_rows.best_first([new, old]) if fits else [old], stated)
        logits = model.program.decision.scale * rows.stored_scores(model.program)
        kept.append(model)
        losses.append(stated)
        renewed.append(with_stored_model(summary, logits, rows.scorers[0]))
    programs = [model.program for model in kept]
    front = with_programs(_with_losses(front, losses), programs, platform, len(rows.data.inputs))
    return front, kept, renewed


def with_programs(
    front: Front, programs: Sequence[Program], platform: Platform, n_features: int
) -> Front:
    """`front` with the costs and inputs of these programs for its points."""
    costs, objectives = np.array([platform.of(p) for p in programs]), front.objectives.copy()
    objectives[:, 1 : 1 + len(platform.costs[:2])] = costs[:, :2]
    masks = np.zeros((len(programs), n_features), bool)
    for mask, program in zip(masks, programs, strict=True):
        mask[program.inputs] = True
    ram = costs[:, 2] if len(platform.costs) > 2 else None
    bins = np.array([sum(getattr(step, "n_bins", 0) for step in p.steps) for p in programs])
    front = replace(front, ram=ram, bins=bins if bins.any() else None)
    return replace(front, objectives=objectives, sizes=costs[:, 0], solutions=masks)


def _with_losses(front: Front, losses: Sequence[np.ndarray]) -> Front:
    objectives = front.objectives.copy()
    objectives[:, _loss_columns(front)] = losses
    return replace(front, objectives=objectives)


def _loss_columns(front: Front) -> list[int]:
    return sorted({0, front.criterion})
