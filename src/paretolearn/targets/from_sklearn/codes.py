"""A code classifier as steps: its learners' margins, and then its decoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.utils.extmath import row_norms

from paretolearn.codes.base import BaseCodeClassifier
from paretolearn.codes.decoders.plain import LINKS
from paretolearn.codes.learners.kernels import KernelLearner, shared_support
from paretolearn.codes.learners.margins import LINEAR_TYPES, ThresholdLearner, margin
from paretolearn.estimators import sklearn_trees
from paretolearn.program.ops import (
    Affine,
    Apply,
    Gaussian,
    Losses,
    Rescale,
    Step,
)
from paretolearn.targets.from_sklearn.foreign import Foreign


def code_steps(model: BaseCodeClassifier, scaling: Rescale, *, missing: bool) -> list[Step]:
    """From rows that still need `scaling`, and may have NaN if `missing`, to class scores."""
    decoder, learners = model._decoder, model.estimators_
    is_constant = np.array([isinstance(learner, DummyClassifier) for learner in learners])
    asked = {id(learners[column]): learners[column] for column in np.flatnonzero(~is_constant)}
    # A link works on each margin alone, so a learner's columns add up, and a constant is a bias.
    uses = np.array([[id(learner) == key for learner in learners] for key in asked])
    by_column = decoder.weights.reshape(-1, len(learners), len(model.classes_))
    constants = [[margin(learners[column], [[0]])[0] for column in np.flatnonzero(is_constant)]]
    linked = LINKS[decoder.link](np.array(constants) / decoder.unit)[0]
    bias = decoder.bias + linked @ np.concatenate(by_column[:, is_constant])
    if not asked:
        return [Affine(np.zeros((model.n_features_in_, len(bias))), bias)]
    link: dict[str, list[Step]] = {
        "margin": [],
        "vote": [Apply("vote")],
        "tanh": [Apply("tanh")],
        "loss": [Losses(2 * len(asked))],
    }
    return [
        *_margin_steps([*asked.values()], scaling, missing),
        Rescale(np.zeros(len(asked)), np.full(len(asked), decoder.unit)),
        *link[decoder.link],
        _affine(np.concatenate(uses @ by_column), bias),
    ]


def _margin_steps(learners: Sequence[Any], scaling: Rescale, missing: bool) -> list[Step]:
    if all(isinstance(learner, KernelLearner) for learner in learners):
        return [scaling, *_kernel_steps(learners)]
    if all(type(learner) in LINEAR_TYPES for learner in learners):
        weights = np.vstack([learner.coef_ for learner in learners]).T / scaling.scale[:, None]
        intercepts = np.hstack([learner.intercept_ for learner in learners])
        return [_affine(weights, intercepts - scaling.offset @ weights)]
    if all(map(sklearn_trees.is_made_of_trees, learners)):
        return sklearn_trees.margin_steps(
            [sklearn_trees.unscaled(each, scaling) for each in learners], missing=missing
        )
    if isinstance(learners[0], ThresholdLearner):
        raise ValueError(
            f"A code of {type(learners[0].learner).__name__} cannot be exported, since it decides "
            "at a threshold of its own. Fit the code with the plain learner."
        )
    return [scaling, Foreign(tuple(learners), "margins", len(learners))]


def _kernel_steps(learners: Sequence[KernelLearner]) -> list[Step]:
    vectors, coefficients = shared_support(learners)
    intercepts = np.array([learner.intercept for learner in learners])
    kernel, vectors = learners[0].kernel, vectors.astype(float)
    if kernel.name == "linear":
        return [_affine(vectors.T @ coefficients, intercepts)]
    margins = _affine(coefficients, intercepts)
    if kernel.name == "rbf":
        squares = row_norms(vectors, squared=True)
        products = _affine(2 * kernel.gamma * vectors.T, -kernel.gamma * squares)
        return [Gaussian(products, kernel.gamma), margins]
    products = _affine(kernel.gamma * vectors.T, np.full(len(coefficients), float(kernel.coef0)))
    curve = Apply("power", (kernel.degree,)) if kernel.name == "poly" else Apply("tanh")
    return [products, curve, margins]


def _affine(weights: Any, bias: np.ndarray) -> Affine:
    """With sparse weights if most are 0, as in a one-vs-one code."""
    matrix = sparse.csr_array(weights, dtype=float)
    is_sparse = 0 < matrix.nnz < np.prod(matrix.shape) / 2
    return Affine(matrix if is_sparse else matrix.toarray(), bias)
