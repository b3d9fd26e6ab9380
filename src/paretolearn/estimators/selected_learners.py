"""Fitting a selector's classifier for each of its points, and validating their probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from paretolearn.compact.fitting import splits_of
from paretolearn.estimators.learner_programs import logits_of
from paretolearn.evaluation.scoring import Scorer
from paretolearn.evaluation.splitting import Fold, checked_weights, sample_rows
from paretolearn.evaluation.summary import Summary, summary_of, with_stored_model
from paretolearn.features.learners import fitted_on, learner_for, take
from paretolearn.runtime.progress import Progress
from paretolearn.runtime.workers import Workers
from paretolearn.tasks import task_of

_MOST_ROWS_TO_CHECK = 20_000


def learner_of(selector: Any, y: np.ndarray) -> Any:
    """The unfitted classifier that a fitted selector chose its columns for."""
    return learner_for(getattr(selector, "estimator", None), y, getattr(selector, "seed_", 0))


@dataclass(frozen=True, eq=False)
class SelectedLearners:
    """A fitted selector's unfitted classifier, and the training rows."""

    learner: Any
    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None

    @classmethod
    def of(cls, selector: Any, X: Any, y: np.ndarray, metadata: dict[str, Any]) -> Self:
        weights = checked_weights(metadata.get("sample_weight"), len(y))
        return cls(learner_of(selector, y), X, y, weights, metadata.get("groups"))

    def classifiers(self, selector: Any, subsets: list[np.ndarray]) -> list[Any]:
        return _mapped(selector, SelectedLearners._fitted, self, subsets, "Fitting the points")

    def summaries(self, selector: Any, subsets: list[np.ndarray]) -> list[Summary]:
        """Of predictions on held-out rows. After a search that was cut short, on one fold's."""
        cv = None if getattr(selector, "cv", None) is None else selector._splitter()
        folds = splits_of(cv, self.X, self.y, self.groups, selector.seed_)
        folds = folds[:1] if selector.stop_reason_ in ("max_time", "interrupted") else folds
        return _mapped(selector, _summary, (self, folds), subsets, "Validating the points")

    def with_stored(self, summary: Summary, classifier: Any, subset: np.ndarray) -> Summary:
        """`summary`, and what the stored `classifier` does on its own training rows."""
        rows = np.arange(len(self.y))[sample_rows(len(self.y), _MOST_ROWS_TO_CHECK, 0)]
        return with_stored_model(
            summary, self._logits(classifier, rows, subset), self._scorer(rows)
        )

    @cached_property
    def _task(self) -> Any:
        return task_of(self.y)

    def _fitted(self, subset: np.ndarray, rows: Any = slice(None)) -> Any:
        return fitted_on(self.learner, self.X, self.y, self.weights, subset, rows)

    def _logits(self, classifier: Any, rows: np.ndarray, subset: np.ndarray) -> np.ndarray:
        said = self._task.ask(classifier, take(self.X, rows, subset))
        return logits_of(classifier, self._task, said)

    def _scorer(self, rows: np.ndarray) -> Scorer:
        weights = None if self.weights is None else self.weights[rows]
        groups = rows if self.groups is None else self.groups[rows]
        y = self._task.encode(self.y)[rows]
        return Scorer(None, y, self._task, weights=weights, groups=groups)


def _summary(shared: tuple[SelectedLearners, Sequence[Fold]], subset: np.ndarray) -> Summary:
    own, folds = shared
    logits = [own._logits(own._fitted(subset, train), test, subset) for train, test in folds]
    return summary_of(np.vstack(logits), own._scorer(np.concatenate([test for _, test in folds])))


def _mapped(
    selector: Any, job: Callable[..., Any], shared: Any, subsets: list[np.ndarray], phase: str
) -> list[Any]:
    with Workers(shared, selector.n_jobs, progress=Progress(selector.verbose)) as workers:
        return [*workers.map(job, subsets, phase)]
