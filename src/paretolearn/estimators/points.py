"""A fitted search as `TableClassifier` sees it: each point's classifier, in the user's terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import get_tags

from paretolearn.data.dataset import Schema
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.table import Table
from paretolearn.evaluation.fitting import fit_weighted
from paretolearn.pareto.front import Front
from paretolearn.program.ops import UNSURE, Decision, Labels
from paretolearn.tasks import MultiLabel, Task, task_of
from paretolearn.tasks.predictions import Predictions


@dataclass(frozen=True, eq=False)
class Points:
    """For a search that predicts from all encoded columns, or a classifier with no front.

    The searches that choose among the columns have subclasses.
    """

    search: Any

    reads_text: ClassVar[bool] = False
    """Whether columns of free text are used by default."""

    @classmethod
    def fitted_to(
        cls, search: Any, table: Table, schema: Schema, y: Any, **metadata: Any
    ) -> tuple[Self, Any, Any]:
        """The fitted points, the encoder that gives what they take, and the encoded rows."""
        encoder = encoder_for(search, y)
        X = encoder.fit_transform(table)
        weights = metadata.pop("sample_weight", None)
        return cls(fit_weighted(search, X, y, weights, **metadata)), encoder, X

    @staticmethod
    def monotone_columns(search: Any, schema: Schema) -> list[str]:
        return []

    def encoded(self, encoder: Encoder, table: Table) -> Any:
        """The rows as `fitted_to` gave them, and `refitted` takes them."""
        return encoder.transform(table)

    @property
    def front(self) -> Front | None:
        """The front, with sizes and any masks of columns in terms of the user's own columns."""
        return getattr(self.search, "front_", None)

    @property
    def default_point(self) -> int:
        return int(getattr(self.search, "point_index_", 0))

    def classifier(self, point: int) -> tuple[Any, np.ndarray | None]:
        """The point's classifier, and the mask of the encoded columns that it takes, if not all."""
        return self.search if self.front is None else self.search.pick(index=point), None

    def support(self, point: int) -> np.ndarray | None:
        """The mask of the encoded columns that the point takes, or None if it takes all."""
        return None

    def effects(self, point: int) -> np.ndarray | None:
        """How far each term that the point reads raises each score, if the model can tell."""
        return None

    def trimmed(self, encoder: Encoder) -> tuple[Self, Encoder]:
        """These points and their encoder, without the terms that none of them reads."""
        return self, encoder

    def only(self, point: int) -> Self:
        """A copy that holds only what this point needs."""
        return replace(self, search=self.search.pick(index=point))

    def refitted(
        self, encoder: Encoder, schema: Schema, X: Any, y: np.ndarray, **metadata: Any
    ) -> Self:
        """The same points, trained on these rows."""
        self.search._refit(X, y, **metadata)
        return self


def encoder_for(search: Any, y: np.ndarray) -> Encoder:
    """An unfitted encoder, which gives sparse rows only if the search's learner takes them."""
    learner = search if getattr(search, "estimator", None) is None else search.estimator
    has_tags = hasattr(learner, "__sklearn_tags__")
    return Encoder(task_of(y).scaling, dense=has_tags and not get_tags(learner).input_tags.sparse)


@dataclass(frozen=True, eq=False)
class Redecided:
    """Any fitted classifier, whose predictions are made by a program's kind of `decision`.

    That is given `scores_of` the classifier's outputs. The probabilities stay as they are.
    """

    estimator: Any
    task: Task
    decision: Decision
    scores_of: Callable[[Predictions], Any]

    @classmethod
    def at_thresholds(cls, estimator: Any, thresholds: np.ndarray) -> Self:
        """Predicts each label whose probability, or logistic of its margin, reaches a threshold."""
        decision = Labels(thresholds=np.nextafter(thresholds, -np.inf))  # which it must exceed
        return cls(estimator, MultiLabel(len(thresholds)), decision, attrgetter("confidences"))

    def predict(self, X: Any) -> np.ndarray:
        answers = self.decision(self.scores_of(self.task.ask(self.estimator, X)))
        named = self.task.decode(answers)
        if self.decision.abstains:
            named = named.astype(object)
            named[answers == UNSURE] = None
        return named

    classes_ = property(attrgetter("estimator.classes_"))
    predict_proba = property(attrgetter("estimator.predict_proba"))
    decision_function = property(attrgetter("estimator.decision_function"))
