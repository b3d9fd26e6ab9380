"""The user's `scoring` as a loss on some rows, with its uncertainty."""

import warnings
from collections.abc import Callable
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from paretolearn.validation import measures
from paretolearn.validation.positive import OF_ONE_CLASS, OneClass, evident_positive
from paretolearn.validation.predictions import Predictions, Replay
from paretolearn.validation.uncertainty import Estimate, jackknife, of_mean

_FOR_CLASSES = {
    "accuracy": "error",
    "balanced_accuracy": "balanced_error",
    "neg_log_loss": "log_loss",
}
_OF_ONE_CLASS = (*OF_ONE_CLASS, "neg_brier_score")
_F1_FOR_LABELS = {
    "f1_macro": lambda counts: measures.f1(counts).mean(),
    "f1_micro": lambda counts: measures.f1(counts.sum(axis=0)),
}


class Scorer:
    """Gives the loss of any predictions about the same rows.

    Parameters
    ----------
    scoring : str, callable or None
        As in scikit-learn. The loss is one minus the score, or what a ``neg_*`` scorer negates.
    y : ndarray
        Each row's position in `classes`; or its 0/1 labels, and then `classes` is None.
    weights, groups : array-like of shape (n_rows,), optional
        The rows of a group count as one piece of evidence. So should repeats of a row.
    X : optional
        The rows, for a scorer that looks at them.
    default : str, optional
        One of `measures.ROW_LOSSES`, for when `scoring` is None. By default the error for classes,
        and the Hamming loss for labels.

    Attributes
    ----------
    name : str
        One of `measures.ROW_LOSSES`, or else ``"loss"``.
    title : str
        What the loss is, such as ``"1 - f1_macro"``, for `Front.loss`.
    """

    def __init__(
        self,
        scoring: Any,
        y: np.ndarray,
        classes: np.ndarray | None,
        *,
        weights: np.ndarray | None = None,
        groups: Any = None,
        X: Any = None,
        default: str | None = None,
    ) -> None:
        self.scoring, self.y, self.classes = scoring, y, classes
        self._sklearn_scorer = sklearn_scorer(scoring)
        self._X = np.arange(len(y))[:, None] if X is None else X
        self._is_weighted = weights is not None
        self.weights = np.ones(len(y)) if weights is None else weights
        self.units = np.arange(len(y))
        if groups is not None:
            self.units = pd.Series(np.asarray(groups)).factorize(use_na_sentinel=False)[0]
        self._named = scoring if isinstance(scoring, str) else ""
        self._scored_classes = _as_scored(classes, self._named)
        if scoring is None:
            self.name = default or ("hamming_loss" if classes is None else "error")
        else:
            self.name = "loss" if classes is None else _FOR_CLASSES.get(self._named, "loss")
        self.title = title_of(scoring) if self.name == "loss" else self.name

    def loss(self, predictions: Predictions) -> float:
        if self.name in measures.ROW_LOSSES:
            losses = measures.ROW_LOSSES[self.name](self.y, predictions)
            return float(np.average(losses, weights=self._row_weights()))
        loss = self._loss_on(np.arange(len(self.y)), predictions)
        if not np.isfinite(loss):
            raise ValueError(
                f"The measure {self.title} is undefined on the scored rows, which may lack a class "
                "or a label. Choose another `scoring`."
            )
        return loss

    def estimate(self, predictions: Predictions) -> Estimate:
        """The loss, with what a paired comparison needs. For a scorer it costs 40 more calls."""
        if self.name in measures.ROW_LOSSES:
            losses = measures.ROW_LOSSES[self.name](self.y, predictions)
            return of_mean(losses, self._row_weights(), self.units)

        def loss_on(rows: np.ndarray) -> float:
            try:
                with warnings.catch_warnings(action="ignore"):
                    return self._loss_on(rows, predictions[rows])
            except ValueError:  # these rows lack a class
                return np.nan

        return jackknife(self.loss(predictions), loss_on, self.units)

    def _row_weights(self) -> np.ndarray:
        if self.name != "balanced_error":
            return self.weights
        totals = np.bincount(self.y, self.weights)
        return self.weights / np.where(totals > 0, totals, 1)[self.y]

    def _loss_on(self, rows: np.ndarray, predictions: Predictions) -> float:
        y, weights = self.y[rows], self.weights[rows]
        if self.classes is None and self._named in _F1_FOR_LABELS and y.shape[1] > 1:
            counts = measures.label_counts(y, predictions.predicted, weights)
            return float(1 - _F1_FOR_LABELS[self._named](counts))
        if self.classes is not None and self._named == "f1_macro":
            return 1 - measures.macro_f1_of_classes(y, predictions.predicted, weights)
        return shortfall(
            self._sklearn_scorer,
            Replay(predictions, self._scored_classes),
            _safe_indexing(self._X, rows),
            y if self._scored_classes is None else self._scored_classes[y],
            weights if self._is_weighted else None,
        )


def _as_scored(classes: np.ndarray | None, scoring: str) -> np.ndarray | None:
    """scikit-learn's measures of one class take it to be called 1. A "yes" is as clear."""
    if classes is None or scoring not in _OF_ONE_CLASS or len(classes) != 2 or 1 in [*classes]:
        return classes
    if evident_positive(classes) == 1 or scoring == "neg_brier_score":  # the same for either
        return np.arange(2)
    raise ValueError(
        f"`scoring={scoring}` measures one class, and {classes.tolist()} does not say which. Name "
        "it with --positive or, in Python, with the pos_label of make_scorer. Or choose a measure "
        "of both, such as f1_macro."
    )


def sklearn_scorer(scoring: Any) -> Any:
    """`scoring` as a function of (estimator, X, y), or None."""
    if scoring is None or callable(scoring):
        return scoring
    if not isinstance(scoring, str):
        raise ValueError(f"scoring must be one name or scorer; got {scoring!r}.")
    if scoring not in get_scorer_names():
        usual = ["accuracy", "balanced_accuracy", "f1_macro", "f1_micro", "neg_log_loss"]
        close = get_close_matches(scoring, get_scorer_names()) or usual
        raise ValueError(
            f"`scoring={scoring!r}` is none of scikit-learn's scorers. Try {', '.join(close)}."
        )
    return get_scorer(scoring)


def title_of(scoring: Any) -> str:
    """What the loss of `scoring` is called."""
    scoring = scoring.measure if isinstance(scoring, OneClass) else scoring
    name = scoring if isinstance(scoring, str) else "score"
    if _negates_a_loss(sklearn_scorer(scoring)):
        return name.removeprefix("neg_") if isinstance(scoring, str) else "loss"
    return f"1 - {name}"


def shortfall(
    scorer: Callable[..., float], model: Any, X: Any, y: Any, weights: np.ndarray | None = None
) -> float:
    """One minus a fitted model's score, or the loss itself where the scorer negates one."""
    options = {}
    if weights is not None and _takes_weights(scorer):
        options["sample_weight"] = weights
    elif weights is not None:
        warnings.warn(
            "The scorer takes no sample_weight, so it counts all rows alike.", stacklevel=2
        )
    return float((0 if _negates_a_loss(scorer) else 1) - scorer(model, X, y, **options))


def _negates_a_loss(scorer: Any) -> bool:
    # Its repr is the only public place where a scorer tells which it is.
    return "greater_is_better=False" in repr(scorer)


def _takes_weights(scorer: Any) -> bool:
    parameters = signature(scorer).parameters.values()
    return any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in parameters)
