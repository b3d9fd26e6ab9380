"""What a classifier said about some rows, in one form for classes and for labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions, which are positions among the classes or 0/1 labels, and how sure they are.

    `probabilities` and `margins` have a column for each class or label, where a model gives them.
    """

    predicted: np.ndarray
    probabilities: np.ndarray | None = None
    margins: np.ndarray | None = None

    @property
    def ranks(self) -> np.ndarray:
        """For labels, the finest thing that there is to order them by."""
        parts = self.probabilities, self.margins, self.predicted
        return next(part for part in parts if part is not None)

    def __getitem__(self, rows: np.ndarray) -> "Predictions":
        parts: Any = (part if part is None else part[rows] for part in vars(self).values())
        return Predictions(*parts)


def joined(parts: list[Predictions]) -> Predictions:
    """The predictions for the rows of each part in turn."""
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return Predictions(*(None if field[0] is None else np.concatenate(field) for field in fields))  # type: ignore[arg-type]


def probabilities_of(model: Any, X: Any) -> np.ndarray:
    """As one table, also from a forest, which gives one for each label."""
    probabilities = model.predict_proba(X)
    if not isinstance(probabilities, list):
        return probabilities
    pairs = zip(probabilities, model.classes_, strict=True)
    return np.column_stack([table @ (values == 1) for table, values in pairs])


def ask(model: Any, X: Any, classes: np.ndarray | None) -> Predictions:
    """What a fitted model predicts. `classes` is None for labels, and may exceed the model's."""
    predicted = model.predict(X)
    probabilities = probabilities_of(model, X) if hasattr(model, "predict_proba") else None
    has_margins = probabilities is None and hasattr(model, "decision_function")
    margins = model.decision_function(X) if has_margins else None
    if classes is None:
        predicted = predicted.toarray() if sparse.issparse(predicted) else np.asarray(predicted)
        predicted = predicted.reshape(len(predicted), -1).astype(np.int8)
        if probabilities is not None:  # one label may come as two classes
            probabilities = probabilities[:, -predicted.shape[1] :]
        return Predictions(predicted, probabilities, margins)

    def widened(table: np.ndarray | None, absent: float) -> np.ndarray | None:
        if table is None:
            return None
        table = np.column_stack([-table, table]) / 2 if table.ndim == 1 else table
        if table.shape[1] != len(model.classes_):
            return None  # such as a margin for each pair of classes
        whole = np.full((len(table), len(classes)), absent)
        whole[:, positions.get_indexer(model.classes_)] = table
        return whole

    positions = pd.Index(classes)
    lowest = 0 if margins is None else -np.abs(margins).max() - 1
    return Predictions(
        positions.get_indexer(np.ravel(predicted)),
        widened(probabilities, 0.0),
        widened(margins, lowest),
    )


class Replay(ClassifierMixin, BaseEstimator):
    """Repeats `predictions`, so that a scorer, which wants an estimator, can score them."""

    def __init__(self, predictions: Predictions, classes: np.ndarray | None) -> None:
        self.predictions = predictions
        self.classes = classes

    @property
    def classes_(self) -> np.ndarray:
        # A row for each label, since scikit-learn would take two labels for two classes.
        labels = np.tile([0, 1], (self.predictions.predicted.shape[-1], 1))
        return labels if self.classes is None else self.classes

    def predict(self, X: Any) -> np.ndarray:
        predicted = self._for(X).predicted
        return predicted if self.classes is None else self.classes[predicted]

    @available_if(lambda self: self.predictions.probabilities is not None)
    def predict_proba(self, X: Any) -> Any:
        return self._for(X).probabilities

    @available_if(lambda self: self.predictions.margins is not None)
    def decision_function(self, X: Any) -> np.ndarray:
        margins: Any = self._for(X).margins
        is_binary = self.classes is not None and len(self.classes) == 2
        return margins[:, 1] - margins[:, 0] if is_binary else margins

    def _for(self, X: Any) -> Predictions:
        if np.shape(X)[0] != len(self.predictions.predicted):
            raise ValueError("A scorer must ask the estimator about just the rows that it gets.")
        return self.predictions
