"""Multi-label classification: each row has any number of the labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.multiclass import OneVsRestClassifier

from paretolearn.multilabel.targets import as_labels, label_classes
from paretolearn.program.ops import Decision, Labels
from paretolearn.program.quantised import Quantised
from paretolearn.tasks import measures
from paretolearn.tasks.categorical import DECISION_BITS, Categorical
from paretolearn.tasks.losses import LOGISTIC, Loss
from paretolearn.tasks.predictions import Predictions, outputs_of

_THRESHOLDS = (0.5, 0.6, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1)
_PRIOR_POWERS = (0.25, 0.5, 0.75, 1)
_FARTHEST_LOGIT = 12


@dataclass(frozen=True, eq=False)
class MultiLabel(Categorical):
    """y holds a column of 0 and 1 for each label, and a model has a score for each."""

    n_labels: int

    noun, plural = "label", "labels"
    is_exclusive = False
    default_measure = "hamming_loss"
    front_measures = ("brier_loss",)
    last_ops = (Labels,)
    learner_cost, selector_learner, scaling = "columns", None, "minmax"
    target_phrase, guess_phrase = "multi-label: any of {:,}", "the labels that most rows have"
    share_phrase, outcome_view = " of the labels", "label_scores"

    @staticmethod
    def takes(y: np.ndarray) -> bool:
        return y.ndim == 2

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(y.shape[1])

    @classmethod
    def of_fitted(cls, decision: Decision, classes: Any) -> Self:
        return cls(len(classes))

    def __str__(self) -> str:
        return f"{self.n_labels} labels"

    @property
    def names(self) -> list[Any]:
        return list(range(self.n_labels))

    @property
    def classes_(self) -> np.ndarray:
        return label_classes(self.n_labels)

    def check(self, y: Any) -> None:
        as_labels(y)

    def encode(self, y: Any) -> np.ndarray:
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        return y.reshape(len(y), self.n_labels).astype(np.int8)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return y

    def indicators(self, y: np.ndarray) -> np.ndarray:
        return y.astype(bool)

    @property
    def loss(self) -> Loss:
        return LOGISTIC

    def likeliest(self, targets: np.ndarray) -> np.ndarray:
        return targets.round().astype(int)

    def log_losses(self, y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return LOGISTIC.of_probabilities(y, probabilities)

    def quick_score(
        self, scoring: str, y: np.ndarray, predictions: Predictions, weights: np.ndarray
    ) -> float | None:
        if scoring in ("f1_macro", "f1_micro") and self.n_labels > 1:
            counts = measures.label_counts(y, predictions.predicted, weights)
            return float(
                measures.f1(counts if scoring == "f1_macro" else counts.sum(axis=0)).mean()
            )
        if scoring.startswith("roc_auc"):
            return measures.mean_auc(scoring, y, predictions, weights)
        return None

    def usual_measures(self, y: np.ndarray, predictions: Predictions) -> dict[str, float]:
        found = {"error": float(measures.hamming_loss(self, y, predictions).mean())}
        if y.any():
            counts = self.outcomes(y, predictions.predicted)
            found["micro_f1"] = float(measures.f1(counts.sum(axis=0)))
            found["average_precision"] = measures.average_precision(y, predictions.ranks)
        return found

    def outcomes(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A row of (found, falsely found, missed) for each label. An unsure one is not found."""
        return measures.label_counts(y, predicted == 1, np.ones(len(y), dtype=int))

    def curve_inputs(
        self, y: np.ndarray, probabilities: np.ndarray, positive: int | None
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return dict.fromkeys(["calibration", "precision"], (y.ravel() > 0, probabilities.ravel()))

    def ask(self, model: Any, X: Any) -> Predictions:
        predicted, probabilities, margins = outputs_of(model, X)
        if probabilities is not None:  # one label may come as two classes
            probabilities = probabilities[:, -self.n_labels :]
        return Predictions(self.encode(predicted), probabilities, margins)

    def _margins_of(self, probabilities: np.ndarray) -> np.ndarray:
        return logit(probabilities)

    def adapted(self, classifier: Any) -> Any:
        return OneVsRestClassifier(classifier)

    @property
    def decision(self) -> Decision:
        return Labels()

    @property
    def largest_decision(self) -> Decision:
        return Labels(thresholds=Quantised.empty((self.n_labels,), DECISION_BITS))

    def thresholds_to_try(
        self, y: np.ndarray, weights: np.ndarray, probabilities: np.ndarray
    ) -> list[np.ndarray]:
        """Each has, for every label, the probability from which on it is predicted."""
        frequencies = (weights @ y + 0.5) / (weights.sum() + 1)
        best_f1 = np.array([_best_f1(*pair) for pair in zip(y.T, probabilities.T, strict=True)])
        return [
            *(np.full(self.n_labels, threshold) for threshold in _THRESHOLDS),
            *(expit(power * logit(frequencies)) for power in _PRIOR_POWERS),
            # With true probabilities, F1 peaks at a threshold of half its peak.
            *(np.maximum(share * best_f1, frequencies) for share in (0.4, 0.5, 0.6, 0.7)),
        ]

    def decisions_to_try(
        self, y: np.ndarray, weights: np.ndarray, probabilities: np.ndarray, measure: str
    ) -> list[Decision]:
        every = logit(self.thresholds_to_try(y, weights, probabilities))
        moved = (each for each in np.clip(every, -_FARTHEST_LOGIT, _FARTHEST_LOGIT) if each.any())
        return [Labels(), *(Labels(thresholds=Quantised.of(each, DECISION_BITS)) for each in moved)]

    def leads(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def answers(self, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.abs(logits), (logits > 0) == self.indicators(y)


def _best_f1(label: np.ndarray, probabilities: np.ndarray) -> float:
    found = np.cumsum(label[np.argsort(-probabilities, kind="stable")])
    return float((2 * found / (np.arange(1, len(found) + 1) + found[-1])).max())
