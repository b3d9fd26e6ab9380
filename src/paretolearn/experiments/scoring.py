"""What a fitted method achieves on the test rows: its chosen point, and the rest of its front."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from paretolearn.codes.fixed import CodeClassifier
from paretolearn.estimators.selected_learners import learner_of
from paretolearn.evaluation.scoring import score_of
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.pareto.costs import FEATURES, LEARNERS
from paretolearn.pareto.front import choose
from paretolearn.runtime.seeding import undisturbed
from paretolearn.tasks import measures, task_of

Scores = dict[str, Any]
"""What a trial measured, as plain data for JSON."""

_MOST_POINTS_SCORED = 20
_MADE_OF_LEARNERS = CodeClassifier, OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier


@dataclass(frozen=True)
class Split:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    groups: np.ndarray | None = None


def is_selector(method: Any) -> bool:
    return hasattr(method, "get_support")


def has_own_classifier(selector: Any) -> bool:
    estimator = getattr(selector, "estimator", None)
    return estimator is not None and is_classifier(estimator)


def scores_of(
    model: Any, split: Split, scoring: Any, size: Callable[[Any], float] | None
) -> Scores:
    """`scoring` and `size` are the user's own, if any."""
    if is_selector(model):
        scores = _of_selector(model, split, scoring)
        if size:
            scores["chosen"] = scores["chosen"] | {"size": float(size(model))}
    else:
        scores = _of_classifier(model, split, scoring, size)
    return scores | {"unit": "size"} if size else scores


def _of_classifier(model: Any, split: Split, scoring: Any, size: Any) -> Scores:
    def point_of(picked: Any) -> Scores:
        cost = float(size(picked)) if size else _measured_size(picked)[0]
        return {"size": cost, **_measures(picked, split.X_test, split.y_test, scoring)}

    chosen = point_of(model)
    points = [] if chosen["size"] is None else [chosen]
    if hasattr(model, "front_") and hasattr(model, "pick"):
        front = model.front_
        best_of_a_size = np.unique([choose(front, most) for most in np.unique(front.sizes)])
        spread = np.linspace(0, len(best_of_a_size) - 1, _MOST_POINTS_SCORED).round().astype(int)
        points = [point_of(model.pick(index=i)) for i in np.unique(best_of_a_size[spread])]
    return {"chosen": chosen, "points": points, "unit": _measured_size(model)[1]}


def _measured_size(model: Any) -> tuple[float | None, str | None]:
    """The size and its unit, where a model has one that is not in doubt."""
    if isinstance(model, Pipeline):  # of which only one step can set the cost
        sizes = [_measured_size(step) for _, step in model.steps]
        known = [size for size in sizes if size[1]]
        return known[0] if len(known) == 1 else (None, None)
    if hasattr(model, "front_") and hasattr(model, "point_index_"):
        return model.front_.sizes[model.point_index_].item(), model.front_.cost
    if is_selector(model):
        return int(model.get_support().sum()), FEATURES.name
    if isinstance(model, _MADE_OF_LEARNERS):
        return len(set(map(id, model.estimators_))), LEARNERS.name
    return None, None


def _of_selector(selector: Any, split: Split, scoring: Any) -> Scores:
    """The points keep the front's order: rising in size, and so falling in the search's loss."""

    def point_of(mask: np.ndarray) -> Scores:
        kept = np.flatnonzero(mask)
        X, X_test = (_safe_indexing(rows, kept, axis=1) for rows in (split.X, split.X_test))
        learner = learner_of(selector, split.y) if has_own_classifier(selector) else MLkNN()
        with undisturbed(learner):
            classifier = (learner if len(kept) else DummyClassifier()).fit(X, split.y)
        return {"size": len(kept), **_measures(classifier, X_test, split.y_test, scoring)}

    masks = selector.front_.solutions if hasattr(selector, "front_") else [selector.get_support()]
    points = [point_of(mask) for mask in masks]
    chosen = points[getattr(selector, "point_index_", 0)]
    scores = {"chosen": chosen, "points": points, "unit": FEATURES.name}
    if not task_of(split.y).is_exclusive:  # the measures of the multi-label papers need both ends
        everything = np.ones(len(masks[0]), dtype=bool)
        scores |= {"no_features": point_of(~everything), "all_features": point_of(everything)}
    return scores


def _measures(classifier: Any, X: Any, y: np.ndarray, scoring: Any) -> dict[str, float]:
    if (task := task_of(y)).is_exclusive:
        found = {"error": float((np.ravel(classifier.predict(X)) != y).mean())}
    else:
        predictions = task.ask(classifier, X)
        found = {"hamming_loss": float((predictions.predicted != y).mean())}
        found["average_precision"] = measures.average_precision(y, predictions.ranks)
    if scoring is not None:
        found["score"] = score_of(scoring, classifier, X, y)
    return found
