"""What the estimators for tables and for windows share.

An estimator is a kind of input, such as `TableEstimator`, joined with a kind of target, such as
`EncodingClassifier`.
"""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import clone
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from paretolearn.compact.deciding import DecidingMixin
from paretolearn.compact.distillation.classifier_teacher import predictions_by
from paretolearn.compact.distillation.supervision import require_y
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.compact.explaining import ExplainingMixin
from paretolearn.data.dataset import Schema
from paretolearn.data.given_targets import target_of
from paretolearn.data.table import Table
from paretolearn.estimators.compact import CompactClassifier
from paretolearn.evaluation.drift import DriftMixin
from paretolearn.multilabel.targets import label_classes
from paretolearn.search.estimator import SearchEstimator
from paretolearn.tasks import Categorical, Classification, MultiLabel, Task, task_of
from paretolearn.tasks.predictions import probabilities_of


def _of_search(name: str) -> Any:
    return property(lambda self: getattr(self.search_, name), doc=f"The search's `{name}`.")


class EncodingEstimator(DriftMixin, ExplainingMixin, SearchEstimator):
    """Turns raw inputs into numbers, runs `search` on those, and predicts with one point."""

    search: Any
    search_: Any
    schema_: Schema
    _notes: list[str]
    _default_search: ClassVar[type[CompactEstimator]]

    def predict(self, X: Any) -> np.ndarray:
        """The prediction for each row or window of X, which is given as it was to `fit`.

        A table's columns are matched by name. Labels are predicted as 0 and 1.
        """
        return self._answers(X, lambda rows: self._selected[0].predict(rows))

    history_ = _of_search("history_")
    n_generations_ = _of_search("n_generations_")
    n_evaluations_ = _of_search("n_evaluations_")
    seed_ = _of_search("seed_")
    stop_reason_ = _of_search("stop_reason_")
    teacher_ = _of_search("teacher_")

    @property
    def n_bytes_(self) -> int:
        return self._selected[0].n_bytes_

    @property
    def notes_(self) -> list[str]:  # type: ignore[override]
        return [*self._notes, *getattr(self.search_, "notes_", [])]

    def _target_of(self, y: Any, X: Any) -> tuple[np.ndarray, list[str]]:
        """The `y` of a fit on X as a plain array, and the names of its columns if it has any."""
        teacher: Any = getattr(self.search, "teacher", None)
        require_y(self, teacher, y)
        if y is None:
            said, task = predictions_by(teacher.estimator, X.X if isinstance(X, Table) else X)
            y = task.decode(said.predicted)
        return target_of(y)

    def _task_for(self, y: np.ndarray) -> Task:
        return task_of(y, self._default_search._task_name)

    def _prediction_table(self, X: Any, *, proba: bool = False) -> pd.DataFrame:
        """What the command `predict` writes for the rows or windows X."""
        if proba:
            raise ValueError(f"This model predicts {self._task.plural}, with no probabilities.")
        return pd.DataFrame(self.predict(X), columns=self.schema_.target_columns)

    @abstractmethod
    def _model_of(self, point: int) -> tuple[Any, Any]:
        """The point's estimator, and the encoder that gives just the numbers which it takes."""

    @abstractmethod
    def _encoded(self, X: Any) -> Any:
        """New inputs as the selected point's estimator takes them."""

    @cached_property
    def _selected(self) -> tuple[Any, Any]:
        return self._model_of(self.point_index_)

    def _answers(self, X: Any, answer: Callable[[Any], np.ndarray]) -> Any:
        """What `answer` gives for the encoded rows, in the form that the fit's `y` had."""
        return answer(self._rows_of(X))

    def _rows_of(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():  # which is much quicker to ask
            check_is_fitted(self)
        return self._encoded(X)

    def _unfitted_search(self) -> Any:
        kind = self._default_search
        its_task = getattr(self.search, "_task_name", Categorical.name)
        if isinstance(self.search, SearchEstimator) and its_task != kind._task_name:
            raise ValueError(
                f"{type(self.search).__name__} is for {its_task}, and {type(self).__name__} is "
                f"not. Give it a {kind.__name__} as its search."
            )
        return kind() if self.search is None else clone(self.search)

    def _outputs_of(self, rows: Any) -> np.ndarray:
        """The finest answers that the selected point has for the encoded rows."""
        model = self._selected[0]
        return getattr(model, "predict_proba", model.predict)(rows)

    def _select(self, point: int) -> None:
        super()._select(point)
        self._selected = self._model_of(point)  # now, so that predicting changes nothing
        self._select_summary()

    def _on_point(self, point: int) -> Self:
        """As `pick`, but the copy keeps the whole front."""
        moved = copy(self)
        moved._select(point)
        return moved

    def _record_choice(self, size: float, tolerance: float | None, **limits: int) -> None:
        self.search = self._unfitted_search()
        self.search._record_choice(size, tolerance, **limits)


def _if_classifier_has(method: str) -> Any:
    def check(self: "EncodingClassifier") -> bool:
        if self.__sklearn_is_fitted__():
            return hasattr(self.classifier_, method)
        search = self.search
        if hasattr(search, "get_support"):
            search = getattr(search, "estimator", None)
        return method == "predict_proba" if search is None else hasattr(search, method)

    return available_if(check)


class EncodingClassifier(EncodingEstimator, DecidingMixin, ClassifierMixin, SearchEstimator):
    """For a target of classes, or of several labels."""

    _default_search = CompactClassifier

    @_if_classifier_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each row or window, the probability of each class or label."""
        return self._answers(X, lambda rows: probabilities_of(self.classifier_, rows))

    @_if_classifier_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """The scores that `classifier_` gives the encoded rows."""
        return self._answers(X, lambda rows: self.classifier_.decision_function(rows))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy. With labels, a row counts as right only if all of them are.

        A row that gets no answer, under `decide(max_error=...)`, counts as wrong.
        """
        check_is_fitted(self)
        return super().score(X, target_of(y, self.label_names_)[0], sample_weight)

    @property
    def classifier_(self) -> Any:
        return self._selected[0]

    @property
    def classes_(self) -> np.ndarray:
        classes = self.classifier_.classes_  # a forest lists the two values of each label
        return label_classes(len(classes)) if isinstance(classes, list) else classes

    @property
    def label_names_(self) -> list[str]:
        return self.schema_.labels

    @property
    def _task(self) -> Task:
        if isinstance(self.search_, CompactEstimator):
            return super()._task
        classes = self.classes_
        return MultiLabel(len(classes)) if self.schema_.labels else Classification(classes)

    def _prediction_table(self, X: Any, *, proba: bool = False) -> pd.DataFrame:
        """A column of classes, or a 0/1 column for each label; then a ``p(name)`` for each."""
        labels = self.schema_.labels
        parts = [pd.DataFrame(self.predict(X), columns=labels or self.schema_.target_columns)]
        if proba:
            if not hasattr(self, "predict_proba"):
                raise ValueError("This model gives no probabilities. Fit with another `learner`.")
            names = [f"p({name})" for name in labels or self.classes_]
            parts.append(pd.DataFrame(self.predict_proba(X), columns=names))
        return pd.concat(parts, axis=1)
