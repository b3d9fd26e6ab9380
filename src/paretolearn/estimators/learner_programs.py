"""The programs of the classifiers that a selector can have: linear models, trees and their sums."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from paretolearn.data.dataset import Schema
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.table import Table
from paretolearn.estimators import sklearn_trees
from paretolearn.estimators.table_inputs import markers_of, readers_of
from paretolearn.program.ops import Affine, Apply, Log, Numbers, Reader, Rescale, Step
from paretolearn.program.program import Program
from paretolearn.tasks import Categorical, Classification, MultiLabel
from paretolearn.tasks.losses import SOFTMAX
from paretolearn.tasks.predictions import Predictions

_LINEAR = (LogisticRegression, LogisticRegressionCV, LinearDiscriminantAnalysis)
# Added to the probabilities of trees, which can be 0, so that they have logits.
_SMOOTHING = 1e-9


def has_program(classifier: Any) -> bool:
    """Whether `program_of` knows the fitted `classifier`."""
    members = _members(_parts(classifier)[1])
    is_known = all(map(_is_linear, members)) or all(map(sklearn_trees.is_made_of_trees, members))
    return bool(members) and is_known and not _is_normalised(classifier)


def program_of(classifier: Any, encoder: Any, schema: Schema) -> Program:
    """It takes `plain_rows`, and has the classifier's probabilities."""
    readers: tuple[Reader, ...] = (Numbers(tuple(encoder.columns_), np.nan, markers_of(schema)),)
    offset, scale = np.zeros(len(encoder.columns_)), np.ones(len(encoder.columns_))
    if isinstance(encoder, Encoder):
        readers = tuple(readers_of(encoder.codings_, encoder.fill_, schema, encoder.per_length))
        offset, scale = encoder.offset_, encoder.scale_
    (scalers, learner), task = _parts(classifier), task_of_classifier(classifier)
    for scaler in scalers:
        offset = offset + (scaler.mean_ * scale if scaler.with_mean else 0)
        scale = scale * (scaler.scale_ if scaler.with_std else 1)
    if all(map(_is_linear, members := _members(learner))):
        coefficients, intercepts = zip(*(_line(each, len(scale)) for each in members), strict=True)
        weights = np.vstack(coefficients).T / scale[:, None]
        bias = np.hstack(intercepts) - offset @ weights
        steps: tuple[Step, ...] = (Affine(weights, bias),)
    else:
        unscaled = [sklearn_trees.unscaled(each, Rescale(offset, scale)) for each in members]
        steps = _steps_of_trees(unscaled, task, any(np.isnan(r.fill).any() for r in readers))
    return Program(readers, steps, task.decision, dtype="float64")


def task_of_classifier(classifier: Any) -> Categorical:
    """A forest lists the two values of each label as its classes."""
    classes = classifier.classes_
    has_labels = isinstance(classes, list) or getattr(_parts(classifier)[1], "multilabel_", False)
    return MultiLabel(len(classes)) if has_labels else Classification(classes)


def plain_rows(encoder: Any, table: Table) -> Any:
    """The rows as a program takes them: not scaled, and with NaN for a missing value."""
    if not isinstance(encoder, Encoder):
        return encoder.transform(table).to_numpy(float, na_value=np.nan)
    plain, width = copy(encoder), len(encoder.fill_)
    plain.fill_ = np.where(np.arange(width) < width - encoder.n_terms_, np.nan, 0)
    plain.offset_, plain.scale_ = np.zeros(width), np.ones(width)
    return plain.transform(table)


def logits_of(classifier: Any, task: Categorical, predictions: Predictions) -> np.ndarray:
    """The scores that the classifier's program has for the rows of its `predictions`."""
    votes = type(_members(_parts(classifier)[1])[0]) in sklearn_trees.VOTERS
    chances, floor = task.probabilities(predictions), _SMOOTHING if votes else np.finfo(float).tiny
    if task.loss == SOFTMAX:
        return np.log(chances + floor)
    return _log_odds(chances[:, -task.n_scores :], floor)


def _log_odds(chances: np.ndarray, floor: float) -> np.ndarray:
    return np.log(chances + floor) - np.log(1 - chances + floor)


def _steps_of_trees(learners: list[Any], task: Categorical, missing: bool) -> tuple[Step, ...]:
    sums = sklearn_trees.summed(learners, missing=missing)
    if type(learners[0]) is HistGradientBoostingClassifier:
        return (sums,)
    shares = np.asarray(sums.leaves)[:, -task.n_scores :]
    if (n_trees := sklearn_trees.n_trees(learners[0])) == 1:  # so that its leaves read as rules
        is_softmax = task.loss == SOFTMAX
        logits = np.log(shares + _SMOOTHING) if is_softmax else _log_odds(shares, _SMOOTHING)
        return (replace(sums, leaves=logits),)
    floor, scores = _SMOOTHING * n_trees, np.arange(task.n_scores)
    if task.loss == SOFTMAX:
        return replace(sums, leaves=shares), Log(scores, np.full(len(scores), floor))
    return replace(sums, leaves=shares), Apply("log_odds", (floor, n_trees))


def _parts(classifier: Any) -> tuple[list[StandardScaler], Any]:
    """Any standard scalers that a pipeline has before its last step, and that step."""
    if not isinstance(classifier, Pipeline):
        return [], classifier
    *scalers, last = (step for _, step in classifier.steps if step not in (None, "passthrough"))
    return (scalers, last) if all(type(s) is StandardScaler for s in scalers) else ([], classifier)


def _members(learner: Any) -> list[Any]:
    """It alone, or its learners for each label. A forest is never wrapped, as it takes labels."""
    if type(learner) is not OneVsRestClassifier:
        return [learner]
    return [] if type(learner.estimator) in sklearn_trees.VOTERS else learner.estimators_


def _is_linear(learner: Any) -> bool:
    """A label that never varied has a constant in the place of a learner."""
    return type(learner) in _LINEAR or type(learner).__name__ == "_ConstantPredictor"


def _line(learner: Any, width: int) -> tuple[np.ndarray, np.ndarray]:
    if type(learner) in _LINEAR:
        return learner.coef_, learner.intercept_
    return np.zeros(width), _log_odds(learner.y_, _SMOOTHING)


def _is_normalised(classifier: Any) -> bool:
    """Whether it divides each class's own probability by their sum, which is no softmax."""
    learner = _parts(classifier)[1]
    is_one_vs_rest = (
        type(learner) is OneVsRestClassifier
        or getattr(learner, "solver", "") == "liblinear"
        or getattr(learner, "multi_class", "") == "ovr"
    )
    return is_one_vs_rest and len(learner.classes_) > 2 and not getattr(learner, "multilabel_", 0)
