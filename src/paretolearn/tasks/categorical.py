"""What classes and labels share: names, probabilities, and decisions that can be tuned."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier

from paretolearn.multilabel.splits import MultilabelStratifiedKFold
from paretolearn.tasks.predictions import Predictions
from paretolearn.tasks.supervised import Supervised
from paretolearn.tasks.task import Fold

DECISION_BITS = 8
# Forests and neighbours give probabilities of 0, which have no logarithm.
_LEAST_PROBABILITY = 1e-4


class Categorical(Supervised):
    """A target of classes, or of several labels.

    Attributes
    ----------
    is_exclusive : bool
        Whether each row has exactly one of `names`.
    selector_learner : str or None
        The learner that a search selects columns for, if not the selector's own default.
    """

    name, estimator_type, held_out_measure = "classification", "classifier", "error"
    is_exclusive: ClassVar[bool]
    selector_learner: ClassVar[str | None]

    @property
    @abstractmethod
    def classes_(self) -> np.ndarray:
        """What scikit-learn expects in a classifier's attribute of this name."""

    @abstractmethod
    def indicators(self, y: np.ndarray) -> np.ndarray:
        """A boolean column for each of `names`."""

    def counts(self, y: np.ndarray) -> np.ndarray:
        return self.indicators(y).sum(axis=0)

    def subsets(self, y: np.ndarray) -> dict[Any, np.ndarray]:
        return dict(zip(self.names, self.indicators(y).T, strict=True))

    @property
    def score_title(self) -> str:
        return "log-odds"

    # Training

    @property
    def n_scores(self) -> int:
        return len(self.names)

    def targets_from(self, predictions: Predictions) -> np.ndarray:
        return self.probabilities(predictions)[:, -self.n_scores :].astype(np.float32, order="C")

    # Stratification

    def folds(self, n_folds: int, y: np.ndarray, groups: Any, seed: int) -> Iterator[Fold]:
        """Shuffled folds, each with its share of every class or label."""
        return MultilabelStratifiedKFold(n_folds, random_state=seed).split(y, y, groups)

    def n_informative_rows(self, y: np.ndarray) -> int:
        """How many rows limit the precision of a validated loss."""
        return len(y)

    # Measures

    @abstractmethod
    def log_losses(self, y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Each row's, from a column of probabilities for each of `names`."""

    def merged(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same three, with rows that agree in y and in their prediction merged if that pays."""
        return y, predicted, weights

    # Other people's models: teachers and baselines

    def probabilities(self, predictions: Predictions) -> np.ndarray:
        """A model's own probabilities, or 1 for what it predicts if it has none."""
        if predictions.probabilities is None:
            return self.indicators(predictions.predicted).astype(float)
        return np.asarray(predictions.probabilities, float)

    def logits(self, predictions: Predictions) -> np.ndarray:
        """A model's scores for `loss`: from its margins, or else from its `probabilities`."""
        if predictions.margins is not None:
            return self._scores_of(predictions.margins.reshape(len(predictions.margins), -1))
        inside = _LEAST_PROBABILITY + (1 - 2 * _LEAST_PROBABILITY) * self.probabilities(predictions)
        return self._scores_of(self._margins_of(inside))

    @abstractmethod
    def _margins_of(self, probabilities: np.ndarray) -> np.ndarray:
        """A logit for each of `names`."""

    def _scores_of(self, margins: np.ndarray) -> np.ndarray:
        return margins

    def decision_function(self, margins: np.ndarray) -> np.ndarray:
        """A margin for each of `names`, in the shape that scikit-learn's scorers expect."""
        return margins

    def adapted(self, classifier: Any) -> Any:
        """A classifier of scikit-learn's that takes classes, made to take this target."""
        return classifier

    def guessing(self) -> Any:
        return DummyClassifier()

    def baselines(self, y: np.ndarray, n_features: int, is_sparse: bool) -> dict[str, Any]:
        if is_sparse:  # a network would have 100 weights for each of very many columns
            linear = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
            return {"logistic regression": linear}
        boosting = HistGradientBoostingClassifier(**self._boosting_settings(y, n_features))
        return {
            "logistic regression": self.adapted(LogisticRegression(max_iter=300)),
            "a network of 100 units": MLPClassifier(solver="lbfgs", alpha=1.0, max_iter=300),
            "gradient boosting": self.adapted(boosting),
        }

    # The last op

    @abstractmethod
    def answers(self, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How sure each answer of the plain decision is, and whether it is right."""
