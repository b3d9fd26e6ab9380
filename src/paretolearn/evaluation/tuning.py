"""The decision that the user's measure likes best. The probabilities stay as they are."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from paretolearn.evaluation.scoring import Scorer, sklearn_scorer
from paretolearn.program.ops import Decision
from paretolearn.program.program import Program
from paretolearn.tasks.positive import OneClass
from paretolearn.tasks.predictions import Predictions

_OF_CONFUSIONS = re.compile(r"make_scorer\((f1|fbeta|jaccard|precision|recall)_score|.*corrcoef")


def room_for(task: Any, scoring: Any) -> Decision:
    """A placeholder that is as large as `tuned_decision` can be."""
    return task.largest_decision if is_worth_tuning(scoring, task) else task.decision


def tuned_decision(logits: np.ndarray, scorer: Scorer) -> Decision:
    """The best for the out-of-fold `logits` of the scorer's rows. The plain one wins a tie."""
    task = scorer.task
    if not is_worth_tuning(scorer.scoring, task):
        return task.decision
    plain, measure = predictions_of(task.decision, logits), repr(sklearn_scorer(scorer.scoring))
    return min(
        task.decisions_to_try(scorer.y, scorer.weights, plain.ranks, measure),
        key=lambda decision: _loss(scorer, replace(plain, predicted=decision(logits))),
    )


def class_offsets(scorer: Scorer, probabilities: np.ndarray) -> np.ndarray:
    """What to add to each class's log probability, for a model whose probabilities move too."""

    def loss(offsets: np.ndarray) -> float:
        shifted = probabilities * np.exp(offsets)
        shifted /= shifted.sum(axis=1, keepdims=True)
        return scorer.loss(Predictions(shifted.argmax(axis=1), shifted))

    every = scorer.task.offsets_to_try(scorer.y, scorer.weights)
    return every[0] if scorer.scoring is None else min(every, key=loss)


def label_thresholds(scorer: Scorer, probabilities: np.ndarray) -> np.ndarray:
    """For each label, the probability from which on it is best predicted."""
    every = scorer.task.thresholds_to_try(scorer.y, scorer.weights, probabilities)
    if scorer.scoring is None:
        return every[0]
    return min(every, key=lambda t: scorer.loss(Predictions(probabilities >= t, probabilities)))


def with_decision(program: Program, decision: Decision) -> Program:
    """`program`, deciding as `decision` does, which may be in other units."""
    fields = decision.rescaled(program.decision.scale, integer=bool(program.device)).__getstate__()
    return replace(program, decision=replace(program.decision, **fields))


def predictions_of(decision: Decision, scores: np.ndarray) -> Predictions:
    probabilities = decision.probabilities(scores) if decision.has_probabilities else None
    return Predictions(decision(scores), probabilities)


def is_worth_tuning(scoring: Any, task: Any) -> bool:
    """Not for a measure of probabilities, or the error, for which the plain decision is best."""
    if scoring is None or task.suits_plain_decision(scoring):
        return False
    if isinstance(scoring, OneClass):
        return scoring.measure != "average_precision"
    # Its repr is the only public place where a scorer tells what it asks a model for.
    described = repr(sklearn_scorer(scoring))
    return "predict_proba" not in described and "decision_function" not in described


def _loss(scorer: Scorer, predictions: Predictions) -> float:
    """scikit-learn takes long over many rows, and these measures need only one of each kind."""
    if not _OF_CONFUSIONS.match(repr(sklearn_scorer(scorer.scoring))):
        return scorer.loss(predictions)
    y, predicted, weights = scorer.task.merged(scorer.y, predictions.predicted, scorer.weights)
    if len(y) == len(scorer.y):
        return scorer.loss(predictions)
    return Scorer(scorer.scoring, y, scorer.task, weights=weights).loss(Predictions(predicted))
