"""The front among the finalists, by what their programs say about held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.finishing import Finalist
from paretolearn.compact.students import logits_of
from paretolearn.compact.sub_problems import nothing_fits
from paretolearn.decisions.summary import Summary, summary_of
from paretolearn.decisions.tuning import predictions_of, tuned_decision, with_decision
from paretolearn.pareto.front import Front, front_order, take
from paretolearn.program.costs import Platform
from paretolearn.program.program import Program
from paretolearn.validation.predictions import Predictions
from paretolearn.validation.scoring import Scorer
from paretolearn.validation.uncertainty import standard_errors, validated


@dataclass(frozen=True, eq=False)
class Point:
    """A finalist whose program has its decision, and a summary of its validated predictions."""

    finalist: Finalist
    summary: Summary


def front_of(
    finalists: list[Finalist],
    sets: Sequence[DistillationSet],
    scorer_for: Callable[[np.ndarray, str], Scorer],
    platform: Platform,
    limits: tuple[int, ...],
) -> tuple[Front, list[Point]]:
    """`scorer_for` takes the validated rows, and the loss for when the user has named none."""
    data = sets[0].data
    sets = sets[: min(len(finalist.of_folds) for finalist in finalists)]
    rows, plain = np.concatenate([each.test for each in sets]), data.plain_decision
    held_out = [data.labelled.rows[each.test] for each in sets]
    scorer = scorer_for(rows, "brier_loss" if data.multilabel else "error")
    # The error cannot tell models apart where one class is rare, and a proper score can.
    proper = (
        scorer_for(rows, "log_loss") if scorer.scoring is None and not data.multilabel else None
    )

    def logits(programs: Sequence[Program]) -> np.ndarray:
        pairs = zip(programs, held_out, strict=False)
        return np.vstack([logits_of(program, sets[0], cells) for program, cells in pairs])

    def predictions(finalist: Finalist) -> Predictions:
        return predictions_of(decisions[finalist], logits(finalist.of_folds))

    decisions, programs, losses = {}, {}, []
    for finalist in finalists:
        out_of_fold = logits(finalist.of_folds)
        decisions[finalist] = decision = tuned_decision(plain, out_of_fold, scorer)
        programs[finalist] = with_decision(finalist.program, decision)
        found = predictions_of(decision, out_of_fold)
        losses.append([each.loss(found) for each in (scorer, proper) if each])
    costs = np.array([platform.of(program) for program in programs.values()])
    if not len(within := np.flatnonzero((costs <= limits).all(axis=1))):
        raise nothing_fits(platform, limits, costs.tolist())
    loss, *proper_loss = np.transpose(losses)
    everyone = Front(
        np.column_stack([loss, costs[:, :2], *proper_loss]),
        (scorer.name, *(cost.column for cost in platform.costs[:2]), *["log_loss"] * bool(proper)),
        masks_of(list(programs.values()), len(data.inputs)),
        costs[:, 0],
        cost=platform.costs[0].name,
        loss=scorer.title,
        criterion=len(platform.costs[:2]) + 1 if proper else 0,
        ram=costs[:, 2] if len(platform.costs) > 2 else None,
    )
    compared = np.column_stack([everyone.objectives[:, everyone.criterion], costs[:, :2]])
    kept = within[front_order(compared[within], costs[within, 0])]
    points, estimates = [], []
    for finalist in (finalists[position] for position in kept):
        estimates.append(
            [each.estimate(predictions(finalist)) for each in (scorer, proper) if each]
        )
        final = logits([finalist.program] * len(sets))
        summary = summary_of(decisions[finalist], logits(finalist.of_folds), scorer, final)
        points.append(Point(replace(finalist, program=programs[finalist]), summary))
    of_loss, *of_proper = zip(*estimates, strict=True)
    front = validated(take(everyone, kept), of_loss)
    return replace(front, criterion_errors=standard_errors(*of_proper)) if proper else front, points


def with_programs(
    front: Front, programs: Sequence[Program], platform: Platform, n_features: int
) -> Front:
    """`front` with the costs and inputs of other programs for its points."""
    costs, objectives = np.array([platform.of(p) for p in programs]), front.objectives.copy()
    objectives[:, 1 : 1 + len(platform.costs[:2])] = costs[:, :2]
    ram, masks = None if front.ram is None else costs[:, 2], masks_of(programs, n_features)
    return replace(front, objectives=objectives, sizes=costs[:, 0], solutions=masks, ram=ram)


def masks_of(programs: Sequence[Program], n_features: int) -> np.ndarray:
    masks = np.zeros((len(programs), n_features), bool)
    for mask, program in zip(masks, programs, strict=True):
        mask[program.inputs] = True
    return masks
