"""Scores of fitted models on held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from paretolearn.data.dataset import Dataset
from paretolearn.data.table import listed
from paretolearn.estimators.run import Score
from paretolearn.evaluation.scoring import Scorer
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.evaluation.uncertainty import Estimate, difference
from paretolearn.tasks import Task
from paretolearn.tasks.predictions import Predictions, joined

_FEWEST_ROWS_TO_SCORE = 5
# One-vs-one holds a margin for every row and pair of classes.
_ROWS_AT_ONCE = 2000
_MOST_KEPT_OUTPUTS = 2**23
_FEWEST_ROWS_IN_A_BIN = 40
_POINTS_OF_A_CURVE = 40


class HeldOutRows:
    """Scores models by the usual measures and by `scoring`, which `measure` names.

    `names` are the labels; or the training rows' classes, and then any others. `positive` is the
    class that was named, or is evident, or else the rarer of two.
    """

    def __init__(
        self, train: Dataset, test: Dataset, scoring: Any, groups: Any, positive: Any = None
    ) -> None:
        self.test, self._task = test, train.task.including(test.y)
        self.y = self._task.encode(test.y)
        self.names = train.schema.labels or [str(name) for name in self._task.names]
        self._positive = train.task.positive_in(train.task.encode(train.y), positive)
        self._scorer = Scorer(scoring, self.y, self._task, groups=groups)
        self.measure = self._task.held_out_measure if scoring is None else self._scorer.title

    @property
    def positive(self) -> Any:
        return None if self._positive is None else self._task.names[self._positive]

    @property
    def notices(self) -> list[str]:
        counts = self._task.counts(self.y)
        if not (rare := [self.names[i] for i in np.flatnonzero(counts < _FEWEST_ROWS_TO_SCORE)]):
            return []
        return [
            f"These {self._task.plural} have fewer than {_FEWEST_ROWS_TO_SCORE} held-out rows, too "
            f"few to score them: {listed(rare)}."
        ]

    def rows_to_keep(self, n_points: int) -> np.ndarray:
        """Those whose outputs a RUN has room for, at each of its points."""
        n_outputs = self._task.n_scores
        return sample_rows(len(self.y), _MOST_KEPT_OUTPUTS // (n_points * n_outputs), 0)

    def score(
        self, model: Any, size: float | None, kept_rows: np.ndarray | None = None
    ) -> tuple[Score, Estimate]:
        """The score of a program also has curves, and its outputs for the `kept_rows`."""
        predictions = predictions_on(self._task, model, self.test)
        found = self._task.usual_measures(self.y, predictions)
        counts = self._task.outcomes(self.y, predictions.predicted)
        estimate = self._scorer.estimate(predictions)
        score = Score(size=size, measures=found | {self.measure: estimate.loss}, counts=counts)
        if kept_rows is not None:
            program = model._compact.models_[model.point_index_]
            outputs = program.scores(model._program_rows(self.test.take(kept_rows)))
            events = self._task.curve_inputs(self.y, predictions.probabilities, self._positive)  # type: ignore[arg-type]
            score = replace(
                score,
                curves={name: _CURVES[name](*events[name]) for name in events},
                outputs=outputs.astype(np.int16 if outputs.dtype.kind == "i" else np.float32),
                output_scale=program.decision.scale,
            )
        return score, estimate


def predictions_on(task: Task, model: Any, data: Dataset) -> Predictions:
    rows = np.arange(len(data.y))
    blocks = (data.take(rows[start : start + _ROWS_AT_ONCE]) for start in rows[::_ROWS_AT_ONCE])
    return joined([task.ask(model, block) for block in blocks])


def compared(score: Score, own: Estimate, baselines: dict[str, Estimate]) -> Score:
    return replace(
        score, differences={name: difference(own, baselines[name]) for name in baselines}
    )


def _calibration(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The mean probability and the true share, in narrow bins that each have enough rows."""
    ordered, edges, n_binned = np.sort(probabilities), [], 0
    # Where a class is rare, most rows lie below the first tenth.
    for edge in np.union1d(np.quantile(probabilities, [0.25, 0.5, 0.75]), np.arange(1, 10) / 10):
        n_below = int(np.searchsorted(ordered, edge, side="right"))
        if min(n_below - n_binned, len(probabilities) - n_below) >= _FEWEST_ROWS_IN_A_BIN:
            edges.append(edge)
            n_binned = n_below
    bins = np.searchsorted(edges, probabilities)
    sums = np.column_stack([np.bincount(bins, probabilities), np.bincount(bins, truth)])
    return sums / np.bincount(bins)[:, None]


def _precision(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if not truth.any():
        return np.zeros((0, 2))
    precision, recall, _ = precision_recall_curve(truth, probabilities)
    return _thinned(recall[-2::-1], precision[-2::-1])


def _errors(is_right: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The error among the surest rows, against their share."""
    levels = np.unique(-confidence, return_inverse=True)[1]
    answered, wrong = np.bincount(levels).cumsum(), np.bincount(levels, ~is_right).cumsum()
    return _thinned(answered / len(levels), wrong / answered)


def _thinned(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    kept = np.unique(np.searchsorted(rising, np.linspace(0, 1, _POINTS_OF_A_CURVE + 1)[1:]))
    return np.column_stack([rising[kept], values[kept]])


_CURVES = {"calibration": _calibration, "precision": _precision, "error": _errors}
