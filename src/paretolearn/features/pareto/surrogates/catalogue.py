"""Cheap losses that behave like the user's model, and so can say which subsets to try on it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from paretolearn.evaluation.splitting import sample_rows
from paretolearn.features.pareto.surrogates.logistic import Logistic
from paretolearn.features.pareto.surrogates.neighbourhood import neighbourhood_of
from paretolearn.features.pareto.surrogates.partition import Partition
from paretolearn.multilabel.mlknn import MLkNN
from paretolearn.tasks import Categorical

MOST_NEIGHBOURS = 1500

_WIDEST_SPREAD = 1000  # within what single precision can square
_LARGEST_C = 100
_OTHER_LINEAR_MODELS = RidgeClassifier | RidgeClassifierCV | LinearDiscriminantAnalysis


class Surrogate(Protocol):
    reach: ClassVar[int]
    """Up to how many columns its gradient can lead a forward selection."""

    def __call__(self, subset: np.ndarray) -> float:
        """The Brier loss that is to be expected on unseen rows."""

    def gradient(self, subset: np.ndarray) -> np.ndarray:
        """For every column, in the subset or not: the lower, the more it helps."""


@dataclass(frozen=True, eq=False)
class ByChoice:
    """`surrogate` for subsets of choices. `owners` gives the choice of each of its columns."""

    surrogate: Surrogate
    owners: np.ndarray

    def __call__(self, subset: np.ndarray) -> float:
        return self.surrogate(np.flatnonzero(np.isin(self.owners, subset)))

    def gradient(self, subset: np.ndarray) -> np.ndarray:
        by_column = self.surrogate.gradient(np.flatnonzero(np.isin(self.owners, subset)))
        return np.bincount(self.owners, by_column)


def surrogates_for(
    learner: Any, X: Any, labels: np.ndarray, weights: np.ndarray, task: Categorical, seed: int
) -> list[Surrogate]:
    """Those that may resemble `learner`, on the numbers `X`."""
    X = X.toarray() if sparse.issparse(X) else X
    core, steps = _taken_apart(learner)
    X = X - X.mean(axis=0)
    # A model that is handed raw numbers feels their scale, unless it is made of trees.
    if steps or not isinstance(core, LogisticRegression | MLkNN | KNeighborsClassifier):
        X = X / np.where((spreads := X.std(axis=0)) > 0, spreads, 1)
    else:
        X = X / np.maximum(X.std(axis=0) / _WIDEST_SPREAD, 1)
    X, labels = X.astype(np.float32), labels.astype(np.float32)
    weights = (weights / weights.mean()).astype(np.float32)[:, None]

    C = core.C if isinstance(core, LogisticRegression) else 1
    logistic = Logistic(
        X.T.copy(), labels.T.copy(), weights[:, 0], task.is_exclusive, 1 / min(C, _LARGEST_C)
    )
    keeps_columns = all(isinstance(step, OneToOneFeatureMixin | SimpleImputer) for step in steps)
    if keeps_columns and _is_linear(core):
        return [logistic]
    near = sample_rows(len(X), MOST_NEIGHBOURS, seed)
    neighbours = neighbourhood_of(X[near], labels[near], weights[near])
    if isinstance(core, MLkNN | KNeighborsClassifier):
        return [neighbours]
    return [logistic, neighbours, Partition(X, labels, weights)]


def _taken_apart(learner: Any) -> tuple[Any, list[Any]]:
    """The model that decides, and the transformers in front of it."""
    if isinstance(learner, Pipeline):
        core, steps = _taken_apart(learner[-1])
        return core, [step for _, step in learner.steps[:-1]] + steps
    if isinstance(learner, OneVsRestClassifier) or (
        hasattr(learner, "refit") and hasattr(learner, "estimator")
    ):
        return _taken_apart(learner.estimator)
    return learner, []


def _is_linear(model: Any) -> bool:
    return (
        hasattr(model, "sparsify")
        or isinstance(model, _OTHER_LINEAR_MODELS)
        or getattr(model, "kernel", None) == "linear"
    )
