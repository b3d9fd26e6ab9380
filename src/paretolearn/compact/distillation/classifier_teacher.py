"""The user's own estimator as a teacher. It takes rows in the user's own columns and types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.frozen import (
    frozen_parts,
    has_seen_the_rows,
    is_frozen,
    thawed,
)
from paretolearn.compact.distillation.given_rows import JoinedRows
from paretolearn.compact.distillation.scaling import stacked
from paretolearn.compact.training_data import TrainingData
from paretolearn.evaluation.fitting import fit_weighted
from paretolearn.evaluation.splitting import Fold as Split
from paretolearn.runtime.seeding import seeded_clone
from paretolearn.tasks import Supervised, task_of_model
from paretolearn.tasks.predictions import Predictions

_ROWS_FOR_A_TRIAL = 20
_REFUSALS = (ValueError, TypeError, LookupError, AttributeError)


@dataclass(frozen=True, eq=False)
class ClassifierTeacher:
    """Cloned and fitted in each fold, unless it is frozen.

    Attributes
    ----------
    estimator : estimator
        What the folds use: the user's, or a thawed copy if that has seen their held-out rows.
    y : ndarray
        The user's own classes, 0/1 labels or numbers.
    on_all_rows : estimator
        Fitted at once, so that what it cannot take fails before any other work.
    """

    estimator: Any
    rows: JoinedRows
    y: np.ndarray
    on_all_rows: Any

    @classmethod
    def of(
        cls,
        estimator: Any,
        rows: JoinedRows,
        data: TrainingData,
        splits: Sequence[Split],
    ) -> "ClassifierTeacher":
        task, everything = data.task, np.flatnonzero(data.labelled.weights > 0)
        encoded = task.likeliest(data.labelled.targets)
        y = task.decode(encoded)
        fitted = _fitted(estimator, rows, y, everything, data)
        its_task = predictions_by(fitted, rows.take(everything[:_ROWS_FOR_A_TRIAL]))[1]
        if is_frozen(estimator) or its_task.name != task.name:
            _require_same_targets(its_task, task)

        def answers(model: Any, train: np.ndarray, test: np.ndarray) -> np.ndarray:
            said = task.ask(_fitted(model, rows, y, train, data), rows.take(test))
            return task.as_columns(said.predicted) if said.confidences is None else said.confidences

        is_suspect = splits and frozen_parts(estimator)
        if is_suspect and has_seen_the_rows(estimator, answers, task.as_columns(encoded), splits):
            estimator = thawed(estimator)
        return cls(estimator, rows, y, fitted)

    def logits(self, fold: Fold, rng: Generator) -> np.ndarray:
        data, fitted = fold.data, self.on_all_rows
        if len(fold.test):
            fitted = _fitted(self.estimator, self.rows, self.y, fold.train, data)
        parts = data.labelled.rows, data.unlabelled
        real = stacked([part for part in parts if part is not None])
        rows = self.rows.like(fold.cells, fold.sources, real)
        return data.task.logits(data.task.ask(fitted, rows))


def predictions_by(fitted: Any, X: Any) -> tuple[Predictions, Supervised]:
    """What a fitted teacher says, and the task that it was fitted for."""
    try:
        task = task_of_model(fitted, X)
        return task.ask(fitted, X), task
    except _REFUSALS as error:
        raise ValueError(
            f"The teacher cannot predict the rows of X, which it gets as they are. It says: {error}"
        ) from error


def _fitted(
    estimator: Any, rows: JoinedRows, y: np.ndarray, train: np.ndarray, data: TrainingData
) -> Any:
    if is_frozen(estimator):
        return estimator.estimator
    weights = data.labelled.weights[train].astype(float)
    learner = seeded_clone(estimator, data.seed, b"teacher")
    try:
        return fit_weighted(
            learner, rows.take(train), y[train], weights if np.ptp(weights) else None
        )
    except _REFUSALS as error:
        raise ValueError(
            f"The teacher cannot learn from X, which it gets as it is. A pipeline could encode "
            f"the columns for it. It says: {error}"
        ) from error


def _require_same_targets(theirs: Supervised, ours: Supervised) -> None:
    if type(theirs) is not type(ours) or set(theirs.names) != set(ours.names):
        raise ValueError(
            f"The teacher predicts {theirs}, but y has {ours}. Give them the same, or leave y out."
        )
