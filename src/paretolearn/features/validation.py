"""The validated loss of a subset: ML-kNN left one out, or any estimator on folds."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from paretolearn.evaluation.scoring import Scorer, shortfall, sklearn_scorer, title_of
from paretolearn.evaluation.splitting import Fold
from paretolearn.evaluation.tuning import label_thresholds
from paretolearn.evaluation.uncertainty import Estimate, jackknife
from paretolearn.features.learners import fitted_on, take
from paretolearn.multilabel.mlknn import MLkNN, leave_one_out_probabilities
from paretolearn.multilabel.neighbors import nearest
from paretolearn.tasks import Categorical, task_of
from paretolearn.tasks.predictions import Predictions

N_FOLDS = 3
_MOST_DENSE_VALUES = 2**21
_N_BLOCKS = 36


def columns_of(X: Any, subset: np.ndarray) -> Any:
    """A few sparse columns are made dense, since their distances are then much faster."""
    if not sparse.issparse(X):
        return X.take(subset, axis=1)
    return (
        X[:, subset].toarray() if X.shape[0] * len(subset) <= _MOST_DENSE_VALUES else X[:, subset]
    )


@dataclass(frozen=True, eq=False)
class LeftOneOut:
    """ML-kNN's Hamming loss on its training rows, none of which is its own neighbour."""

    X: Any
    labels: np.ndarray
    model: MLkNN
    name = title = "hamming_loss"

    def __call__(self, subset: np.ndarray) -> float:
        # Rounded, so that equal counts of mistakes tie whichever rows they are in.
        return round(self._scorer.loss(self._predictions(subset)), 12)

    def estimate_of(self, subset: np.ndarray) -> Estimate:
        return self._scorer.estimate(self._predictions(subset))

    def _predictions(self, subset: np.ndarray) -> Predictions:
        k = min(self.model.n_neighbors, len(self.labels) - 1)
        neighbours = nearest(columns_of(self.X, subset), None, k)
        return Predictions(
            leave_one_out_probabilities(self.labels, neighbours, self.model.smoothing) >= 0.5
        )

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(None, self.labels, task_of(self.labels))


@dataclass(frozen=True, eq=False)
class CrossValidated:
    """Scores `learner` on some features of X. A subset's loss is the mean over `folds`.

    A trial on one fold is a row of numbers, which caches and checkpoints hold cheaply: the loss,
    the influence of each block of rows on it, and any thresholds for the labels.

    Attributes
    ----------
    default : str, optional
        The loss without `scoring`: by default Brier's, or Hamming's if there are no probabilities.
    tunes_thresholds : bool
        Whether labels are predicted from the probabilities that `scoring` likes best.
    """

    X: Any
    y: np.ndarray
    learner: Any
    folds: tuple[Fold, ...]
    scoring: Any = None
    weights: np.ndarray | None = None
    groups: Any = None
    default: str | None = None
    tunes_thresholds: bool = False

    def __call__(self, features: np.ndarray) -> float:
        return float(self.trials(features, self.folds)[:, 0].mean())

    @property
    def name(self) -> str:
        if self.scoring is not None:
            return "loss"
        has_probabilities = hasattr(self.learner, "predict_proba")
        return self.default or ("brier_loss" if has_probabilities else "hamming_loss")

    @property
    def title(self) -> str:
        if not self._scores_predictions:
            return title_of(self.scoring)
        return self._scorer(np.arange(len(self.y)), None).title

    def trials(self, features: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
        return np.array([self._trial(features, *fold) for fold in folds])

    def estimate(self, trials: np.ndarray) -> Estimate:
        """From the trials on all of `folds`, or on the first few."""
        losses, influences = trials[:, 0], trials[:, 1 : 1 + _N_BLOCKS]
        between_folds = (losses - losses.mean()) @ self._shares[: len(trials)]
        influences = (influences.sum(axis=0) + between_folds) / len(trials)
        return Estimate(
            float(losses.mean()), influences[self._shares[: len(trials)].any(0)], len(self.y)
        )

    def estimate_of(self, features: np.ndarray) -> Estimate:
        return self.estimate(self.trials(features, self.folds))

    def thresholds(self, trials: np.ndarray) -> np.ndarray:
        return trials[:, 1 + _N_BLOCKS :].mean(axis=0)

    def _trial(self, features: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        model = fitted_on(self.learner, self.X, self.y, self.weights, features, train)
        X, thresholds = take(self.X, test, features), np.empty(0)
        if self._scores_predictions:
            scorer, predictions = self._scorer(test, X), self.task.ask(model, X)
            if self.tunes_thresholds and (probabilities := predictions.confidences) is not None:
                thresholds = label_thresholds(scorer, probabilities)
                predictions = replace(
                    predictions, predicted=(probabilities >= thresholds).astype(np.int8)
                )
            estimate = scorer.estimate(predictions)
        else:
            estimate = self._by_asking(model, X, test)
        if not np.isfinite(estimate.loss):
            raise ValueError(
                "The scorer gave no finite score on some fold. That fold may lack a class or a "
                "label: use fewer folds, or another scoring."
            )
        influences = np.zeros(_N_BLOCKS)
        blocks = pd.unique(self._blocks[test])[: len(estimate.influences)]
        influences[blocks] = estimate.influences
        return np.r_[estimate.loss, influences, thresholds]

    def _scorer(self, rows: np.ndarray, X: Any) -> Scorer:
        return Scorer(
            self.scoring,
            self._encoded[rows],
            self.task,
            weights=None if self.weights is None else self.weights[rows],
            groups=self._blocks[rows],
            X=X,
            default=self.name,
        )

    @property
    def _scores_predictions(self) -> bool:
        """A scorer of the user's own may look into the model, and so must get the model itself."""
        is_usual = isinstance(self.scoring, str) or repr(self.scoring).startswith("make_scorer")
        return self.scoring is None or (is_usual and is_classifier(self.learner))

    def _by_asking(self, model: Any, X: Any, test: np.ndarray) -> Estimate:
        def loss_on(rows: np.ndarray) -> float:
            weights = None if self.weights is None else self.weights[test[rows]]
            y = self.y[test[rows]]
            return shortfall(sklearn_scorer(self.scoring), model, take(X, rows), y, weights)

        def loss_on_part(rows: np.ndarray) -> float:
            try:
                with warnings.catch_warnings(action="ignore"):
                    return loss_on(rows)
            except ValueError:  # these rows lack a class
                return np.nan

        units = pd.factorize(self._blocks[test])[0]
        return jackknife(loss_on(np.arange(len(test))), loss_on_part, units)

    @cached_property
    def task(self) -> Categorical:
        return task_of(self.y)

    @cached_property
    def _encoded(self) -> np.ndarray:
        return self.task.encode(self.y)

    @cached_property
    def _blocks(self) -> np.ndarray:
        """Each row's block. A fold has few, since a scorer is called once more for each."""
        units = np.arange(len(self.y))
        if self.groups is not None:
            units = pd.factorize(np.asarray(self.groups), use_na_sentinel=False)[0]
        first_fold = np.full(units.max() + 1, len(self.folds))
        for fold, (_, test) in enumerate(self.folds):
            first_fold[units[test]] = np.minimum(first_fold[units[test]], fold)
        folds = np.unique(first_fold, return_inverse=True)[1]
        per_fold = math.ceil(_N_BLOCKS / (folds.max() + 1))
        turns = pd.Series(folds).groupby(folds).cumcount().to_numpy()
        return ((folds * per_fold + turns % per_fold) % _N_BLOCKS)[units]

    @cached_property
    def _shares(self) -> np.ndarray:
        """Each block's share of the rows that each fold scores."""
        counts = [np.bincount(self._blocks[test], minlength=_N_BLOCKS) for _, test in self.folds]
        return counts / np.sum(counts, axis=1, keepdims=True)
