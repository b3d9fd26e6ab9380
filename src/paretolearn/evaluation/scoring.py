"""The user's `scoring` as a loss on some rows, with its uncertainty."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.metaestimators import available_if

from paretolearn.evaluation.uncertainty import Estimate, jackknife, of_mean, root_of
from paretolearn.tasks import Task, measures, task_of
from paretolearn.tasks.positive import OneClass
from paretolearn.tasks.predictions import Predictions

_GIVEN_ROWS: ContextVar[tuple[Any, Any]] = ContextVar("given_rows", default=(None, None))


class Scorer:
    """Gives the loss of any predictions about the same rows.

    Parameters
    ----------
    scoring : str, callable or None
        As in scikit-learn. The loss is one minus the score, or what a ``neg_*`` scorer negates.
    y : ndarray
        The target, as `task` encodes it.
    task : Task
    weights, groups : array-like of shape (n_rows,), optional
        The rows of a group count as one piece of evidence. So should repeats of a row.
    X : optional
        The rows, for a scorer that looks at them.
    default : str, optional
        One of `measures.ROW_LOSSES`, for when `scoring` is None. By default the task's.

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
        task: Task,
        *,
        weights: np.ndarray | None = None,
        groups: Any = None,
        X: Any = None,
        default: str | None = None,
    ) -> None:
        self.scoring, self.y = scoring, y
        self.task: Any = task  # whoever makes a scorer knows which kind of task it has
        self._sklearn_scorer = sklearn_scorer(scoring)
        self._X = np.arange(len(y))[:, None] if X is None else X
        self._is_weighted = weights is not None
        self.weights = np.ones(len(y)) if weights is None else weights
        self.units = np.arange(len(y))
        if groups is not None:
            self.units = pd.Series(np.asarray(groups)).factorize(use_na_sentinel=False)[0]
        self._named = scoring if isinstance(scoring, str) else ""
        self._as_scored = task.as_scored(self._named)
        if scoring is None:
            self.name = default or task.default_measure
        else:
            self.name = task.row_loss_named(self._named) or "loss"
        self.title = title_of(scoring) if self.name == "loss" else self.name

    def loss(self, predictions: Predictions) -> float:
        if self.name in measures.ROW_LOSSES:
            losses = measures.ROW_LOSSES[self.name](self.task, self.y, predictions)
            mean = float(np.average(losses, weights=self._row_weights()))
            return mean**0.5 if self.name in measures.ROOTS else mean
        try:
            loss = self._loss_on(np.arange(len(self.y)), predictions)
        except (ValueError, TypeError, AttributeError) as error:
            if not self._named and not (isinstance(error, ValueError) and self._absent_classes):
                raise
            raise self._refusal(predictions, error) from error
        if not np.isfinite(loss):
            raise self._refusal(predictions, None)
        return loss

    def estimate(self, predictions: Predictions) -> Estimate:
        """The loss, with what a paired comparison needs. For a scorer it costs 40 more calls."""
        return replace(self._estimate(predictions), whole_mistake=self.task.whole_mistake)

    def _estimate(self, predictions: Predictions) -> Estimate:
        if self.name in measures.ROW_LOSSES:
            losses = measures.ROW_LOSSES[self.name](self.task, self.y, predictions)
            mean = of_mean(losses, self._row_weights(), self.units)
            return root_of(mean) if self.name in measures.ROOTS else mean

        def loss_on(rows: np.ndarray) -> float:
            try:
                with warnings.catch_warnings(action="ignore"):
                    return self._loss_on(rows, predictions[rows])
            except ValueError:  # these rows lack a class
                return np.nan

        return jackknife(self.loss(predictions), loss_on, self.units)

    @property
    def _absent_classes(self) -> list[Any]:
        return self.task.unscorable(self.y)

    def _refusal(self, predictions: Predictions, error: Exception | None) -> ValueError:
        """Why the measure gives no number here, and one that does."""
        measure = f"`scoring={self._named}`" if self._named else "The scorer"
        if not self.task.names:
            return ValueError(
                f"{measure} cannot score these {self.task.plural}. {error or ''}".strip()
            )
        if isinstance(error, AttributeError) and predictions.probabilities is None:
            return ValueError(f"{measure} {measures.NO_PROBABILITIES}")
        if self._absent_classes and not self._fails_on_all_classes(predictions):
            return ValueError(
                f"{measure} is undefined on scored rows that lack the classes "
                f"{self._absent_classes}, which are too rare. Merge them with others, or choose "
                "`scoring=f1_macro`."
            )
        if error is None:
            return ValueError(
                f"{measure} is undefined on the scored rows, which may lack a class or a label. "
                "Choose another, such as `scoring=f1_macro`."
            )
        target = f"these {len(self.task.names):,} {self.task.plural}"
        akin = [f"{self._named}_{average}" for average in ("macro", "ovr")]
        other = next((name for name in akin if name in get_scorer_names()), "f1_macro")
        return ValueError(f"{measure} is no measure of {target}. Try `scoring={other}`.")

    def _fails_on_all_classes(self, predictions: Predictions) -> bool:
        """Whether a named measure does not suit the target, whichever rows are scored."""
        if not self._named:
            return False
        rows = np.arange(2 * len(self.task.names))
        complete = Scorer(self.scoring, rows // 2, self.task)
        try:
            complete._loss_on(rows, predictions[rows % len(self.y)])
        except (ValueError, TypeError):
            return True
        return False

    def _row_weights(self) -> np.ndarray:
        if self.name != "balanced_error":
            return self.weights
        totals = np.bincount(self.y, self.weights)
        return self.weights / np.where(totals > 0, totals, 1)[self.y]

    def _loss_on(self, rows: np.ndarray, predictions: Predictions) -> float:
        y, weights = self.y[rows], self.weights[rows]
        if (score := self.task.quick_score(self._named, y, predictions, weights)) is not None:
            return 1 - score
        with warnings.catch_warnings():
            # A small model predicts only some classes, and a fold holds only some.
            warnings.filterwarnings("ignore", module=r"sklearn\.metrics")
            return shortfall(
                self._sklearn_scorer,
                _Replay(predictions, self._as_scored),
                _safe_indexing(self._X, rows),
                self._as_scored.decode(y),
                weights if self._is_weighted else None,
            )


class _Replay(BaseEstimator):
    """Repeats `predictions`, so that a scorer, which wants an estimator, can score them."""

    def __init__(self, predictions: Predictions, task: Any) -> None:
        self.predictions = predictions
        self.task = task

    @property
    def classes_(self) -> np.ndarray:
        return self.task.classes_

    def predict(self, X: Any) -> np.ndarray:
        return self.task.decode(self._for(X).predicted)

    @available_if(lambda self: self.predictions.probabilities is not None)
    def predict_proba(self, X: Any) -> Any:
        return self._for(X).probabilities

    @available_if(lambda self: self.predictions.margins is not None)
    def decision_function(self, X: Any) -> np.ndarray:
        return self.task.decision_function(self._for(X).margins)

    def __sklearn_tags__(self) -> Tags:
        return replace(super().__sklearn_tags__(), estimator_type=self.task.estimator_type)

    def _for(self, X: Any) -> Predictions:
        if np.shape(X)[0] != len(self.predictions.predicted):
            raise ValueError("A scorer must ask the estimator about just the rows that it gets.")
        return self.predictions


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


def score_of(scoring: Any, model: Any, X: Any, y: np.ndarray) -> float:
    """A fitted model's score. Where a named measure fails, it does as it would in a search."""
    if callable(scoring):
        return float(scoring(model, X, y))
    with suppress(ValueError, AttributeError), warnings.catch_warnings(action="ignore"):
        if np.isfinite(score := sklearn_scorer(scoring)(model, X, y)):
            return float(score)
    task = task_of(y).including(model.classes_)
    loss = Scorer(scoring, task.encode(y), task).loss(task.ask(model, X))
    return _best_score(sklearn_scorer(scoring)) - loss


def shortfall(
    scorer: Callable[..., float], model: Any, X: Any, y: Any, weights: np.ndarray | None = None
) -> float:
    """One minus a fitted model's score, or the loss itself where the scorer negates one."""
    best = _best_score(scorer)
    if weights is not None:
        try:
            return float(best - scorer(model, X, y, sample_weight=weights))
        except TypeError as error:  # a scorer's signature does not show that of its metric
            if "unexpected keyword argument 'sample_weight'" not in str(error):
                raise
        warnings.warn(
            "The scorer takes no sample_weight, so it counts all rows alike.", stacklevel=2
        )
    return float(best - scorer(model, X, y))


@contextmanager
def scoring_on(search: Any, X: Any) -> Iterator[None]:
    """While `search` is fitted on an encoding of the user's `X`, give its scorer rows of `X`."""
    token = _GIVEN_ROWS.set((search, X))
    try:
        yield
    finally:
        _GIVEN_ROWS.reset(token)


def rows_for_scorer(search: Any, X: Any, rows: np.ndarray) -> Any:
    """What a `scoring` function of `search` gets as X: the rows as the user gave them."""
    if not callable(search.scoring):
        return None
    fitted, given = _GIVEN_ROWS.get()
    X = given if fitted is search and given is not None else X
    return _safe_indexing(X.tocsr() if sparse.issparse(X) else X, rows)


def _best_score(scorer: Any) -> int:
    return 0 if _negates_a_loss(scorer) else 1


def _negates_a_loss(scorer: Any) -> bool:
    # Its repr is the only public place where a scorer tells which it is.
    return "greater_is_better=False" in repr(scorer)
