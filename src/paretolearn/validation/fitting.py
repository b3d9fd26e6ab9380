"""Handing the rows' weights and groups to any learner, however it is nested."""

import warnings
from contextlib import AbstractContextManager, ExitStack
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from paretolearn.runtime.seeding import undisturbed


def takes_weights(learner: Any) -> bool:
    if isinstance(learner, Pipeline):
        return takes_weights(learner[-1])
    if has_fit_parameter(learner, "sample_weight"):
        return True
    passes_on = any(p.kind is p.VAR_KEYWORD for p in signature(learner.fit).parameters.values())
    return passes_on and (not hasattr(learner, "estimator") or takes_weights(learner.estimator))


def weight_argument(learner: Any) -> str:
    """The name under which `learner.fit` takes weights: a pipeline's go to its last step."""
    if get_config()["enable_metadata_routing"] or has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return f"{name}__{weight_argument(last)}"
    if hasattr(learner, "estimator"):  # a grid search passes its arguments on as they are
        return weight_argument(learner.estimator)
    return "sample_weight"


def group_argument(learner: Any) -> str | None:
    """The name under which `learner.fit` takes groups, or None if it has no use for them."""
    if has_fit_parameter(learner, "groups"):
        return "groups"
    if get_config()["enable_metadata_routing"]:
        return "groups" if get_routing_for_object(learner).consumes("fit", ["groups"]) else None
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return (inner := group_argument(last)) and f"{name}__{inner}"
    is_grid_search = hasattr(learner, "cv") and hasattr(learner, "error_score")
    return "groups" if is_grid_search else None


def fit_weighted(learner: Any, X: Any, y: Any, weights: np.ndarray | None) -> Any:
    """`learner`, fitted. If it takes no weights, all rows count alike."""
    with undisturbed(learner), _without_constant_labels(learner):
        _fit(learner, X, y, weights)
    return learner


def _without_constant_labels(learner: Any) -> AbstractContextManager[Any]:
    """A rare label is absent from some folds, and predicting it as absent there is right."""
    stack = ExitStack()
    if isinstance(learner, OneVsRestClassifier):
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Label .* is present in all training examples")
    return stack


def _fit(learner: Any, X: Any, y: Any, weights: np.ndarray | None) -> None:
    if weights is None or not takes_weights(learner):
        learner.fit(X, y)
    elif isinstance(learner, OneVsRestClassifier):  # which passes weights on by routing alone
        with config_context(enable_metadata_routing=True):
            for part in learner.get_params().values():
                if hasattr(part, "set_fit_request") and has_fit_parameter(part, "sample_weight"):
                    part.set_fit_request(sample_weight=True)
            learner.fit(X, y, sample_weight=weights)
    else:
        learner.fit(X, y, **{weight_argument(learner): weights})
