"""What a model said about some rows, in one form for every task."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions, which are positions among classes, 0/1 labels or numbers, and how sure they are.

    `probabilities` and `margins` have a column for each class or label, where a model gives them.
    """

    predicted: np.ndarray
    probabilities: np.ndarray | None = None
    margins: np.ndarray | None = None

    @property
    def ranks(self) -> np.ndarray:
        """The finest thing that there is to order the answers by."""
        parts = self.probabilities, self.margins, self.predicted
        return next(part for part in parts if part is not None)

    @property
    def confidences(self) -> np.ndarray | None:
        """The probabilities or, if there are none, the margins brought between 0 and 1."""
        if self.probabilities is not None or self.margins is None:
            return self.probabilities
        return expit(self.margins).reshape(len(self.margins), -1)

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


def outputs_of(model: Any, X: Any) -> tuple[Any, np.ndarray | None, np.ndarray | None]:
    """Any classifier's predictions, its probabilities, and its margins if it has only those."""
    probabilities = probabilities_of(model, X) if hasattr(model, "predict_proba") else None
    has_margins = probabilities is None and hasattr(model, "decision_function")
    return model.predict(X), probabilities, model.decision_function(X) if has_margins else None
