"""What teachers and trainers ask about a target that they learn from."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from paretolearn.program.ops import Decision
from paretolearn.tasks.losses import Loss
from paretolearn.tasks.predictions import Predictions
from paretolearn.tasks.task import Task

_MANY_FEATURES = 100
_ROWS_TO_STOP_EARLY, _ROWS_TO_SPARE = 1000, 20


class Supervised(Task):
    """A task whose models are trained on a `loss`. Their scores for it are called logits.

    Attributes
    ----------
    front_measures : tuple of str
        Those that a front of programs shows by default. Its points are kept and picked by the last.
    """

    front_measures: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """What training lowers."""

    def targets(self, y: np.ndarray) -> np.ndarray:
        """What `loss` takes: a row of `n_scores` float32 for each of `y`."""
        return self.targets_from(Predictions(y))

    @abstractmethod
    def targets_from(self, predictions: Predictions) -> np.ndarray:
        """As `targets`, from what a teacher says."""

    @abstractmethod
    def likeliest(self, targets: np.ndarray) -> np.ndarray:
        """The y that is nearest to `targets`."""

    @abstractmethod
    def logits(self, predictions: Predictions) -> np.ndarray:
        """The scores for `loss` that would give a teacher's predictions."""

    @abstractmethod
    def leads(self, logits: np.ndarray) -> np.ndarray:
        """For each of `subsets`, a score that is above 0 where the logits speak for it."""

    def check_monotonic(self) -> None:
        """Raise a ValueError if `monotonic_cst` has no meaning for this target."""

    @property
    @abstractmethod
    def decision(self) -> Decision:
        """The plain last op, which gives the most probable answer."""

    @property
    def largest_decision(self) -> Decision:
        """A placeholder that is as large as any of `decisions_to_try`."""
        return self.decision

    @abstractmethod
    def decisions_to_try(
        self, y: np.ndarray, weights: np.ndarray, outputs: np.ndarray, measure: str, /
    ) -> list[Decision]:
        """Candidates for a `measure` that the plain decision may not suit, and that one first.

        `outputs` are the plain one's probabilities, or else its predictions. Each candidate has one
        free number, since a threshold fitted to a rare class alone is mostly luck.
        """

    def suits_plain_decision(self, scoring: Any) -> bool:
        """Whether no other decision can do better on this measure of predictions."""
        return False

    def _boosting_settings(self, y: np.ndarray, n_features: int) -> dict[str, Any]:
        """For the baseline. It stops early if each class has enough rows for a validation set."""
        stops_early = len(y) >= _ROWS_TO_STOP_EARLY and (self.counts(y) >= _ROWS_TO_SPARE).all()
        # On many features, coarser bins and longer steps halve its time and leave its error alone.
        is_wide = n_features >= _MANY_FEATURES
        n_rounds, rate = ((120, 0.2) if is_wide else (300, 0.1)) if stops_early else (100, 0.1)
        return {
            "max_iter": n_rounds,
            "learning_rate": rate,
            "max_bins": 63 if is_wide else 255,
            "max_leaf_nodes": 12,
            "min_samples_leaf": int(np.clip(len(y) // 50, 2, 20)),
            "l2_regularization": 1.0,
            "max_features": 0.6,
            "early_stopping": bool(stops_early),
        }
