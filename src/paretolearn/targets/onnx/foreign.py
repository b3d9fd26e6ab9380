"""Splice into a graph what skl2onnx makes of scikit-learn's estimators.

It converts some without complaint, but wrongly, so they are taken apart here: one-vs-rest for
labels, and trees, forests and boosting, whose missing values or labels' probabilities it loses.
"""

import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import compose, helper
from scipy.special import logit
from skl2onnx import to_onnx
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from paretolearn.codes.learners.margins import ODDS_SMOOTHING
from paretolearn.estimators import sklearn_trees
from paretolearn.targets.from_sklearn.foreign import Foreign, name_of
from paretolearn.targets.onnx.branches import summed_leaves
from paretolearn.targets.onnx.graph import VERSIONS, Graph


def step(g: Graph, foreign: Foreign, x: str, width: int) -> str:
    if foreign.gives == "transform":
        return g.cast(_spliced(g, foreign.estimators[0], x, width, {})[0], g.dtype)
    return g.Concat(*(_margin(g, learner, x, width) for learner in foreign.estimators), axis=1)


def decision(g: Graph, foreign: Foreign, x: str, width: int) -> tuple[str, str | None, bool]:
    """The class's position or the labels, the probabilities if any, and whether they are labels."""
    (classifier,) = foreign.estimators
    if np.ndim(_answer_of(classifier.predict, width)) == 1:
        return *_class(g, classifier, x, width), False
    answer, scores = _labels(g, classifier, x, width)
    has_probabilities = hasattr(classifier, "predict_proba")
    if foreign.thresholds is not None:
        cuts = foreign.thresholds if has_probabilities else logit(foreign.thresholds.clip(0, 1))
        answer = g.GreaterOrEqual(g.cast(scores, g.dtype), g.real(cuts))
    return g.cast(answer, np.int64), scores if has_probabilities else None, True


def _answer_of(method: Callable[[np.ndarray], Any], width: int) -> Any:
    """On one row. Only that tells what form a classifier's answers take."""
    with warnings.catch_warnings(action="ignore"):
        return method(np.zeros((1, width)))


def _labels(g: Graph, classifier: Any, x: str, width: int) -> tuple[str, str]:
    """The labels; and their probabilities, or else their margins."""
    has_probabilities = hasattr(classifier, "predict_proba")
    if type(classifier) is OneVsRestClassifier:
        parts = (_label(g, e, x, width, has_probabilities) for e in classifier.estimators_)
        scores = g.Concat(*parts, axis=1)
        return g.Greater(scores, g.real(0.5 if has_probabilities else 0)), scores
    if type(classifier) in sklearn_trees.VOTERS:
        shares = _shares_of_votes(g, classifier, x)
        return g.Greater(shares, g.real(0.5)), shares
    answer, scores = _spliced(g, classifier, x, width, {"zipmap": False})[:2]
    if has_probabilities and isinstance(_answer_of(classifier.predict_proba, width), list):
        scores = g.Transpose(g.Gather(scores, 1, axis=2))  # from labels x rows x 2
    return answer, scores


def _class(g: Graph, classifier: Any, x: str, width: int) -> tuple[str, str | None]:
    if type(classifier) in sklearn_trees.VOTERS:
        shares = _shares_of_votes(g, classifier, x)
        return g.ArgMax(shares, axis=1, keepdims=0), shares
    if sklearn_trees.is_made_of_trees(classifier):
        logits = summed_leaves(g, sklearn_trees.summed([classifier], missing=True), x)
        logits = g.Pad(logits, [0, 1, 0, 0]) if len(classifier.classes_) == 2 else logits
        return g.ArgMax(logits, axis=1, keepdims=0), g.Softmax(logits, axis=1)
    answer, probabilities = _spliced(g, classifier, x, width, {"zipmap": False})[:2]
    answer, classes = g.Reshape(answer, [-1, 1]), classifier.classes_
    if isinstance(classes[0], str):
        matches = g.Equal(answer, g.strings(classes.tolist()))
    else:
        matches = g.Equal(g.cast(answer, np.int64), classes.astype(int))
    position = g.ArgMax(g.cast(matches, np.int32), axis=1, keepdims=0)
    return position, probabilities if hasattr(classifier, "predict_proba") else None


def _shares_of_votes(g: Graph, classifier: Any, x: str) -> str:
    votes = summed_leaves(g, sklearn_trees.summed([classifier], missing=True), x)
    return g.Div(votes, g.real(sklearn_trees.n_trees(classifier)))


def _label(g: Graph, learner: Any, x: str, width: int, by_probability: bool) -> str:
    """The column of probabilities or margins of one of a one-vs-rest's learners."""
    if not hasattr(learner, "classes_"):  # all training rows had the label, or none
        return g.Expand(g.real(learner.y_.item()), g.Concat(g.Shape(x, end=1), [1], axis=0))
    if not by_probability:
        return _margin(g, learner, x, width)
    return g.cast(g.Gather(_class(g, learner, x, width)[1], [1], axis=1), g.dtype)


def _margin(g: Graph, learner: Any, x: str, width: int) -> str:
    """As `codes.learners.margins.margin`."""
    if hasattr(learner, "decision_function"):
        scores = _spliced(g, learner, x, width, {"zipmap": False, "raw_scores": True})[1]
        return g.cast(g.Gather(scores, [-1], axis=1), g.dtype)
    position, probabilities = _class(g, learner, x, width)
    if probabilities is None:
        return g.Where(g.Equal(g.Unsqueeze(position, [1]), 1), g.real(1), g.real(-1))
    odds = g.Add(g.cast(probabilities, g.dtype), g.real(ODDS_SMOOTHING))
    return g.MatMul(g.Log(odds), g.real([[-1], [1]]))


def _spliced(g: Graph, estimator: Any, x: str, width: int, options: dict[str, Any]) -> list[str]:
    """The names of the estimator's outputs."""
    last = estimator
    while isinstance(last, Pipeline):
        last = last[-1]
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # its own
            model = to_onnx(
                estimator,
                np.zeros((1, width), dtype=np.float32),
                options={id(last): options} if options else None,
                target_opset={domain: VERSIONS[domain] for domain in ("", "ai.onnx.ml")},
            )
    except Exception as error:  # its converters raise all kinds
        reason = textwrap.shorten(str(error), 120)
        raise ValueError(
            f"{name_of(estimator)} cannot be exported, since skl2onnx does not convert it "
            f"({type(error).__name__}: {reason})."
        ) from error
    graph = compose.add_prefix_graph(model.graph, g.new_name() + "/")
    g.nodes.append(helper.make_node("Identity", [g.cast(x, np.float32)], [graph.input[0].name]))
    g.nodes += graph.node
    g.initializers += graph.initializer
    g.domains |= {opset.domain for opset in model.opset_import}
    return [output.name for output in graph.output]
