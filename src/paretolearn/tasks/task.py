"""What splits, scorers, baselines and the report ask about the kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np

from paretolearn.program.ops import Decision
from paretolearn.tasks.predictions import Predictions

Fold = tuple[np.ndarray, np.ndarray]
"""The positions of the training rows, and of the held-out rows."""


class Task(ABC):
    """A kind of target, with what it needs to know of one data set, such as its classes.

    `y` is the target as `encode` gives it, except where a method says that it is the user's.

    Attributes
    ----------
    name : str
        What `task` calls it on the command line and in the readers of files.
    estimator_type : str
        scikit-learn's tag for its estimators.
    noun, plural : str
        What one of its answers is called, and what several are.
    default_measure : str
        The row loss by which a search scores a model if the user names no `scoring`.
    held_out_measure : str
        What that is called among the `usual_measures`.
    whole_mistake : float
        The loss of one wrong row, where mistakes come in whole rows. Otherwise it is 0.
    last_ops : tuple of type
        The decisions in which its programs end.
    takes_rules : bool
        Whether `decide` can change those. A RUN then keeps the scores of its held-out rows.
    can_compare : bool
        Whether `held_out_measure` can say that one model is better than another.
    learner_cost : str
        What is counted by default in a search with a named learner or method.
    scaling : str
        How features are scaled for a learner of the user's.
    target_phrase, guess_phrase, share_phrase : str
        For the report: what a row has, given the number of `names`; what guessing answers; and
        what follows a share of the answers, such as 5%.
    outcome_view : str
        The template of the report that shows the `outcomes`.
    """

    name: ClassVar[str]
    estimator_type: ClassVar[str]
    noun: ClassVar[str]
    plural: ClassVar[str]
    default_measure: ClassVar[str]
    held_out_measure: ClassVar[str]
    whole_mistake: ClassVar[float] = 1.0
    last_ops: ClassVar[tuple[type[Decision], ...]]
    takes_rules: ClassVar[bool] = True
    can_compare: ClassVar[bool] = True
    learner_cost: ClassVar[str] = "bytes"
    scaling: ClassVar[Literal["standard", "minmax"]] = "standard"
    target_phrase: ClassVar[str]
    guess_phrase: ClassVar[str]
    share_phrase: ClassVar[str] = ""
    outcome_view: ClassVar[str]

    # The encoding of y

    @staticmethod
    def takes(y: np.ndarray) -> bool:
        """Among the tasks of one `name`, whether the user's target is of this one."""
        return True

    @classmethod
    @abstractmethod
    def of(cls, y: np.ndarray) -> Self:
        """The task for the user's target."""

    @classmethod
    @abstractmethod
    def of_fitted(cls, decision: Decision, classes: Any) -> Self:
        """That of an estimator whose program ends in `decision`, with its `classes_` or None."""

    def including(self, y: Any) -> "Task":
        """Also with any classes in the user's `y`, such as other rows have. They come last."""
        return self

    @property
    def names(self) -> list[Any]:
        """The classes, or the positions of the labels, if it has such."""
        return []

    @property
    def score_title(self) -> str:
        """What the shares that `explain` gives for a row add up to."""
        return "score"

    @property
    def n_scores(self) -> int:
        """The number of scores that a model gives for a row."""
        return 1

    @abstractmethod
    def check(self, y: Any) -> None:
        """Raise a ValueError if no model can be learned for the user's target."""

    @abstractmethod
    def encode(self, y: Any) -> np.ndarray:
        """The user's target in the form that a program predicts."""

    @abstractmethod
    def decode(self, y: np.ndarray) -> np.ndarray:
        """The inverse of `encode`."""

    def counts(self, y: np.ndarray) -> np.ndarray:
        """The number of rows that have each of `names`."""
        return np.zeros(0, int)

    @abstractmethod
    def subsets(self, y: np.ndarray) -> dict[Any, np.ndarray]:
        """Masks of the rows to tell a user about, such as each class's, by name."""

    def as_columns(self, y: np.ndarray) -> np.ndarray:
        """A matrix of floats, for a quick fit by least squares."""
        return np.column_stack([*self.subsets(y).values()]).astype(float)

    def wild_rows(self, y: np.ndarray, features: Callable[[], Any]) -> np.ndarray:
        """A mask of the targets that must be mistakes. `features` gives the rows as a matrix."""
        return np.zeros(len(y), bool)

    # Splits, for which y may also be the user's

    def strata(self, y: np.ndarray) -> np.ndarray:
        """The classes or labels of which each side of a split should get its share."""
        return y

    def classes_of(self, y: np.ndarray) -> np.ndarray:
        """Each row's one class, or 0 for all rows if they have no such thing."""
        return np.zeros(len(y), int)

    # Measures

    def row_loss_named(self, scoring: str) -> str | None:
        """The one of `measures.ROW_LOSSES` that equals a scorer of scikit-learn's, if one does."""
        return None

    def quick_score(
        self, scoring: str, y: np.ndarray, predictions: Predictions, weights: np.ndarray
    ) -> float | None:
        """A named score without scikit-learn's slow checks, or None if there is no such way."""
        return None

    def as_scored(self, scoring: str) -> "Task":
        """As a scorer of scikit-learn's should see the target. It may refuse the scorer."""
        return self

    def unscorable(self, y: np.ndarray) -> list[Any]:
        """The names that `y` lacks, if that leaves some measures undefined."""
        return []

    @abstractmethod
    def usual_measures(self, y: np.ndarray, predictions: Predictions) -> dict[str, float]:
        """What is reported about held-out rows, whatever the `scoring`."""

    @abstractmethod
    def outcomes(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """What the report shows of the right and the wrong answers."""

    def positive_in(self, y: np.ndarray, named: Any) -> int | None:
        """The position of the class that held-out curves are about, if there is one."""
        if named is not None:
            raise ValueError(f"`positive` names a class, and this target holds {self.plural}.")
        return None

    def curve_inputs(
        self, y: np.ndarray, probabilities: np.ndarray, positive: int | None
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each held-out curve, by name: whether an event happened, and its probability."""
        return {}

    # Other people's models

    @abstractmethod
    def ask(self, model: Any, X: Any) -> Predictions:
        """What any fitted estimator for this task says about the rows X."""

    @abstractmethod
    def guessing(self) -> Any:
        """An unfitted estimator that answers without looking at a row."""

    @abstractmethod
    def baselines(self, y: np.ndarray, n_features: int, is_sparse: bool) -> dict[str, Any]:
        """The usual estimators, unfitted and by name, that a front in bytes is compared with."""
