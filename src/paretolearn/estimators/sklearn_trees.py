"""scikit-learn's trees, forests and boosting, as steps that take unscaled float32 inputs."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from paretolearn.codes.learners.margins import ODDS_SMOOTHING
from paretolearn.program.ops import (
    Apply,
    Rescale,
    Step,
    Trees,
)

_SINGLE = (DecisionTreeClassifier, ExtraTreeClassifier)
VOTERS = (*_SINGLE, RandomForestClassifier, ExtraTreesClassifier)


class _Nodes(NamedTuple):
    """One tree, whose root comes first. `values` matters for leaves, and the rest for splits."""

    is_leaf: np.ndarray
    inputs: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    missing_go_low: np.ndarray
    values: np.ndarray


def is_made_of_trees(learner: Any) -> bool:
    """Exact types only: a subclass may decide otherwise."""
    if type(learner) is HistGradientBoostingClassifier:
        return learner.is_categorical_ is None
    return type(learner) in VOTERS


def unscaled(classifier: Any, scaling: Rescale) -> Any | None:
    """A copy that needs no `scaling` before it, or None if `classifier` is not made of trees.

    Values often lie right on a threshold, and scaling them once they are rounded to float32 would
    push some across. So the thresholds move to the inputs' own units, and become float32 there.
    """
    if not any(map(is_made_of_trees, _members(classifier))):
        return None
    copy = deepcopy(classifier)
    for learner in filter(is_made_of_trees, _members(copy)):
        if type(learner) is HistGradientBoostingClassifier:
            for nodes in (tree.nodes for trees in learner._predictors for tree in trees):
                _move(nodes["num_threshold"], nodes["feature_idx"], scaling, np.float64)
        else:
            for tree in (member.tree_ for member in _trees_of(learner)):
                _move(tree.threshold, np.maximum(tree.feature, 0), scaling, np.float32)
    return copy


def margin_steps(learners: Sequence[Any], *, missing: bool) -> list[Step]:
    """From the inputs to a margin for each of some binary learners, which are `unscaled` clones."""
    if type(learners[0]) is HistGradientBoostingClassifier:
        return [summed(learners, missing=missing)]
    # In votes, not shares, so that an even vote is a margin of exactly 0.
    votes = n_trees(learners[0])
    both = summed(learners, missing=missing)
    positive = replace(both, leaves=np.asarray(both.leaves)[:, 1:])
    return [positive, Apply("log_odds", (ODDS_SMOOTHING * votes, votes))]


def summed(learners: Sequence[Any], *, missing: bool) -> Trees:
    """For each learner, boosting's margins, or the sum of its trees' probabilities."""
    sums = (trees for learner in learners for trees in _sums(learner))
    trees = [(owner, tree) for owner, of_sum in enumerate(sums) for tree in of_sum]
    is_leaf, inputs, thresholds, children, missing_go_low, values = (
        np.concatenate(parts) for parts in zip(*(tree for _, tree in trees), strict=True)
    )
    sizes = [len(tree.is_leaf) for _, tree in trees]
    starts = np.cumsum([0, *sizes[:-1]])
    numbers = np.argsort(np.argsort(is_leaf, kind="stable"))
    is_split = ~is_leaf
    return Trees(
        roots=numbers[starts],
        owners=np.array([owner for owner, _ in trees]),
        inputs=inputs[is_split],
        thresholds=thresholds[is_split].astype(np.float32),
        children=numbers[(children + np.repeat(starts, sizes)[:, None])[is_split]],
        leaves=values[is_leaf],
        missing_go_high=missing_go_low[is_split] == 0 if missing else None,
    )


def n_trees(learner: Any) -> int:
    return len(_trees_of(learner))


def _members(classifier: Any) -> list[Any]:
    return classifier.estimators_ if type(classifier) is OneVsRestClassifier else [classifier]


def _trees_of(learner: Any) -> list[Any]:
    return [learner] if type(learner) in _SINGLE else learner.estimators_


def _move(thresholds: np.ndarray, inputs: np.ndarray, scaling: Rescale, compared_as: type) -> None:
    """Set each threshold to the highest float32 input that does not exceed it."""
    offset, scale = scaling.offset[inputs], scaling.scale[inputs]
    last: np.ndarray = thresholds.astype(compared_as)
    last = np.where(last > thresholds, np.nextafter(last, -np.inf), last)
    edge = (last.astype(float) + np.nextafter(last, np.inf)) / 2 * scale + offset
    with np.errstate(over="ignore"):
        nearest = edge.astype(np.float32)
    # A float32 stands for the shortest decimal that gives it: 0.1, not 0.10000000149.
    meant = nearest.astype(str).astype(float)
    if compared_as is np.float64:  # boosting's thresholds can be training values, of any length
        meant = np.where(np.isclose(meant, edge, rtol=1e-12, atol=0), meant, -np.inf)
    exceeds = ((meant - offset) / scale).astype(compared_as) > thresholds
    thresholds[:] = np.where(exceeds, np.nextafter(nearest, -np.inf), nearest)


def _leaf_probabilities(values: np.ndarray, learner: Any) -> np.ndarray:
    if learner.n_outputs_ == 1:
        return values[:, 0]
    # A label that never varied has only one of the classes 0 and 1.
    outputs = zip(values.swapaxes(0, 1), learner.classes_, strict=True)
    return np.column_stack([shares[:, : len(seen)] @ (seen == 1) for shares, seen in outputs])


def _sums(learner: Any) -> list[list[_Nodes]]:
    """The trees that add up: all of a forest's, and boosting's for each of its margins."""
    if type(learner) is not HistGradientBoostingClassifier:
        return [[_of_voter(member.tree_, learner) for member in _trees_of(learner)]]
    by_margin = zip(*learner._predictors, strict=True)
    return [
        [_of_booster(tree.nodes, 0 if later else baseline) for later, tree in enumerate(trees)]
        for baseline, trees in zip(learner._baseline_prediction.ravel(), by_margin, strict=True)
    ]


def _of_voter(tree: Any, learner: Any) -> _Nodes:
    return _Nodes(
        tree.children_left < 0,
        tree.feature,
        tree.threshold,
        np.column_stack([tree.children_left, tree.children_right]),
        tree.missing_go_to_left,
        _leaf_probabilities(tree.value, learner),
    )


def _of_booster(nodes: np.ndarray, baseline: float) -> _Nodes:
    return _Nodes(
        nodes["is_leaf"] == 1,
        nodes["feature_idx"],
        nodes["num_threshold"],
        np.column_stack([nodes["left"], nodes["right"]]).astype(int),
        nodes["missing_go_to_left"],
        nodes["value"][:, None] + baseline,
    )
