"""Classification: each row has one of two or more classes."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.utils import check_random_state

from paretolearn.multilabel.targets import as_labels
from paretolearn.program.ops import Classes, Decision, TwoClasses
from paretolearn.program.quantised import Quantised
from paretolearn.tasks import measures
from paretolearn.tasks.categorical import DECISION_BITS, Categorical
from paretolearn.tasks.losses import LOGISTIC, SOFTMAX, Loss
from paretolearn.tasks.positive import OF_ONE_CLASS, evident_positive, position_of
from paretolearn.tasks.predictions import Predictions, outputs_of
from paretolearn.tasks.task import Fold

_ROW_LOSSES = {
    "accuracy": "error",
    "balanced_accuracy": "balanced_error",
    "neg_log_loss": "log_loss",
}
_PRIOR_POWERS = (0, 0.25, 0.5, 0.75, 1)
_BEYOND_THE_PRIOR = np.array([-2, -1, -0.5, 0.5, 1, 2])


@dataclass(frozen=True, eq=False)
class Classification(Categorical):
    """y holds positions in `classes`. A model has a score for each class, but only one for two."""

    classes: np.ndarray

    noun, plural = "class", "classes"
    is_exclusive = True
    default_measure = "error"
    # The error cannot tell models apart where one class is rare, and the log loss can.
    front_measures = ("error", "log_loss")
    last_ops = (Classes, TwoClasses)
    learner_cost, selector_learner, scaling = "learners", "logistic", "standard"
    target_phrase, guess_phrase, share_phrase = "one of {:,} classes", "the commonest class", ""
    outcome_view = "confusion"

    @staticmethod
    def takes(y: np.ndarray) -> bool:
        return y.ndim == 1

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(np.unique(y))

    @classmethod
    def of_fitted(cls, decision: Decision, classes: Any) -> Self:
        return cls(classes)

    def __str__(self) -> str:
        return f"the classes {self.names}"

    def including(self, y: Any) -> "Classification":
        return Classification(pd.unique(np.concatenate([self.classes, np.unique(y)])))

    @property
    def names(self) -> list[Any]:
        return self.classes.tolist()

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    @property
    def _is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def score_title(self) -> str:
        return f"log-odds of {self.classes[1]}" if self._is_binary else "log-odds"

    def check(self, y: Any) -> None:
        as_labels(y)

    def encode(self, y: Any) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(np.ravel(y))

    def decode(self, y: np.ndarray) -> np.ndarray:
        return self.classes[y]

    def indicators(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] == np.arange(len(self.classes))

    def counts(self, y: np.ndarray) -> np.ndarray:
        return np.bincount(y, minlength=len(self.classes))

    @property
    def n_scores(self) -> int:
        return 1 if self._is_binary else len(self.classes)

    @property
    def loss(self) -> Loss:
        return LOGISTIC if self._is_binary else SOFTMAX

    def likeliest(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, 0].round().astype(int) if self._is_binary else targets.argmax(axis=1)

    def check_monotonic(self) -> None:
        if not self._is_binary:
            raise ValueError(
                "`monotonic_cst` needs two classes, or labels: with more classes it cannot say "
                "whose probability is to rise."
            )

    def folds(self, n_folds: int, y: np.ndarray, groups: Any, seed: int) -> Iterator[Fold]:
        # scikit-learn's splitters refuse when every class is smaller than n_folds.
        if groups is None:
            shuffled = np.random.default_rng(seed).permutation(len(y))
            by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
            tests = (np.sort(by_class[fold::n_folds]) for fold in range(n_folds))
            return ((np.setdiff1d(by_class, test), test) for test in tests)
        if self.counts(y).max() < n_folds:
            return super().folds(n_folds, y, groups, seed)
        # Before scikit-learn 1.8 its own shuffle undoes the stratification. This is the later one.
        names, numbers = np.unique(groups, return_inverse=True)
        groups = np.argsort(check_random_state(seed).permutation(len(names)))[numbers]
        splitter = StratifiedGroupKFold(n_folds)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of small classes
            return (fold for fold in [*splitter.split(y, y, groups)] if len(fold[1]))

    def classes_of(self, y: np.ndarray) -> np.ndarray:
        return y

    def n_informative_rows(self, y: np.ndarray) -> int:
        return int(self.counts(y).min()) if self._is_binary else len(y)

    def row_loss_named(self, scoring: str) -> str | None:
        return _ROW_LOSSES.get(scoring)

    def log_losses(self, y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        of_own_class = np.take_along_axis(probabilities, y[:, None], axis=1)
        return SOFTMAX.of_probabilities(np.ones(1), of_own_class)

    def quick_score(
        self, scoring: str, y: np.ndarray, predictions: Predictions, weights: np.ndarray
    ) -> float | None:
        if scoring == "f1_macro":
            return measures.macro_f1_of_classes(y, predictions.predicted, weights)
        if scoring.startswith("roc_auc_ov"):
            return measures.mean_auc(scoring, self.indicators(y), predictions, weights)
        return None

    def usual_measures(self, y: np.ndarray, predictions: Predictions) -> dict[str, float]:
        errors, balancing = measures.error(self, y, predictions), 1 / self.counts(y)[y]
        balanced = np.average(errors, weights=balancing)
        found = {"error": float(errors.mean()), "balanced_error": float(balanced)}
        has_scores = predictions.probabilities is not None or predictions.margins is not None
        if self._is_binary and has_scores and y.min() < y.max() < 2:
            area = measures.mean_auc("roc_auc", self.indicators(y), predictions, np.ones(len(y)))
            found["1 - roc_auc"] = 1 - area
        return found

    def outcomes(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """A row of (true, predicted, count) for each pair of classes that occurs."""
        pairs = np.column_stack([y, predicted])
        return np.column_stack(np.unique(pairs, axis=0, return_counts=True))

    def positive_in(self, y: np.ndarray, named: Any) -> int | None:
        """The one that is named, or evident, or else the rarer of two."""
        if named is not None:
            return position_of(named, self.names)
        evident = evident_positive(self.classes)
        return int(self.counts(y).argmin()) if evident is None and self._is_binary else evident

    def curve_inputs(
        self, y: np.ndarray, probabilities: np.ndarray, positive: int | None
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        answers = probabilities.argmax(axis=1) == y, probabilities.max(axis=1)
        if positive is None:
            return {"calibration": answers, "error": answers}
        own = y == positive, probabilities[:, positive]
        return {"calibration": own, "precision": own, "error": answers}

    def merged(
        self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        totals = np.bincount(y * len(self.classes) + predicted, weights)
        true, said = np.divmod(np.flatnonzero(totals), len(self.classes))
        return true, said, totals[totals > 0]

    def as_scored(self, scoring: str) -> "Classification":
        """scikit-learn's measures of one class take it to be called 1. A "yes" is as clear."""
        is_of_one_class = scoring in (*OF_ONE_CLASS, "neg_brier_score")
        if not (is_of_one_class and self._is_binary) or 1 in self.names:
            return self
        if evident_positive(self.classes) == 1 or scoring == "neg_brier_score":  # same for either
            return Classification(np.arange(2))
        raise ValueError(
            f"`scoring={scoring}` measures one class, and {self.names} does not say which. Name "
            "it with fit's --positive or, in Python, with the pos_label of make_scorer. Or choose "
            "a measure of both, such as f1_macro."
        )

    def unscorable(self, y: np.ndarray) -> list[Any]:
        return np.delete(self.classes, y).tolist()

    def ask(self, model: Any, X: Any) -> Predictions:
        """The model may know only some of the classes."""

        def widened(table: np.ndarray | None, absent: float) -> np.ndarray | None:
            if table is None:
                return None
            table = np.column_stack([-table, table]) / 2 if table.ndim == 1 else table
            if table.shape[1] != len(model.classes_):
                return None  # such as a margin for each pair of classes
            whole = np.full((len(table), len(self.classes)), absent)
            whole[:, self.encode(model.classes_)] = table
            return whole

        predicted, probabilities, margins = outputs_of(model, X)
        lowest = 0 if margins is None else -np.abs(margins).max() - 1
        return Predictions(
            self.encode(predicted), widened(probabilities, 0.0), widened(margins, lowest)
        )

    def _margins_of(self, probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities)

    def _scores_of(self, margins: np.ndarray) -> np.ndarray:
        return np.diff(margins, axis=1) if self._is_binary else margins

    def decision_function(self, margins: np.ndarray) -> np.ndarray:
        return self._scores_of(margins)[:, 0] if self._is_binary else margins

    @property
    def decision(self) -> Decision:
        return TwoClasses() if self._is_binary else Classes()

    @property
    def largest_decision(self) -> Decision:
        if self._is_binary:
            return TwoClasses(threshold=1.0)
        return Classes(offsets=Quantised.empty((self.n_scores,), DECISION_BITS))

    def offsets_to_try(self, y: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """For the classes' log probabilities: from none up to those that even out their rows."""
        totals = np.bincount(y, weights, len(self.classes))
        rarity = np.where(totals > 0, np.log(totals.max() / np.where(totals > 0, totals, 1)), 0)
        return [power * rarity for power in _PRIOR_POWERS]

    def decisions_to_try(
        self, y: np.ndarray, weights: np.ndarray, probabilities: np.ndarray, measure: str
    ) -> list[Decision]:
        every = self.offsets_to_try(y, weights)
        if not self._is_binary:
            centred = (offsets - offsets.max() / 2 for offsets in every if offsets.any())
            return [Classes(), *(Classes(offsets=Quantised.of(o, DECISION_BITS)) for o in centred)]
        prior = every[-1][0] - every[-1][1]  # the logit at which balanced accuracy peaks
        logits = [*np.linspace(0, prior, 9)]
        # The first two would run off to the farthest one, and the last could gain only by luck.
        if not any(name in measure for name in ("recall", "precision", "balanced_accuracy")):
            logits += [*np.where(_BEYOND_THE_PRIOR * prior > 0, prior, 0) + _BEYOND_THE_PRIOR]
        distinct = dict.fromkeys(float(np.float32(logit)) + 0 for logit in logits)
        return [TwoClasses(threshold=threshold) for threshold in distinct]

    def suits_plain_decision(self, scoring: Any) -> bool:
        return scoring == "accuracy"

    def leads(self, logits: np.ndarray) -> np.ndarray:
        """Each class's logit, less that of the best other class."""
        if self._is_binary:
            return np.hstack([-logits, logits])
        second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
        return logits - np.where(logits == first, second, first)

    def answers(self, logits: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        leads = self.leads(logits)
        return leads.max(axis=1)[:, None], (leads.argmax(axis=1) == y)[:, None]
