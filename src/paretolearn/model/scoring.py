"""Scores of fitted models on held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.data.dataset import Dataset
from paretolearn.model.run import Score
from paretolearn.validation import measures
from paretolearn.validation.predictions import Predictions, ask, joined
from paretolearn.validation.scoring import Scorer
from paretolearn.validation.uncertainty import Estimate, difference

# One-vs-one holds a margin for every row and pair of classes.
_ROWS_AT_ONCE = 2000


class HeldOutRows:
    """Scores models by the usual measures and by `scoring`, which `measure` names.

    `names` are the labels; or the training rows' classes, and then any others.
    """

    def __init__(self, train: Dataset, test: Dataset, scoring: Any, groups: Any) -> None:
        self.test, self.y, self.names, self._classes = test, test.y, train.target_names, None
        if not train.is_multilabel:
            self._classes = pd.unique(np.concatenate([np.unique(train.y), np.unique(test.y)]))
            self.y = pd.Index(self._classes).get_indexer(test.y)
            self.names = [str(name) for name in self._classes]
        self._scorer = Scorer(scoring, self.y, self._classes, groups=groups)
        self.measure = "error" if scoring is None else self._scorer.title

    def score(self, model: Any, size: float | None) -> tuple[Score, Estimate]:
        starts = range(0, len(self.y), _ROWS_AT_ONCE)
        blocks = (self.test.take(np.arange(len(self.y))[i : i + _ROWS_AT_ONCE]) for i in starts)
        predictions = joined([ask(model, rows, self._classes) for rows in blocks])
        found, counts = (
            self._of_labels(predictions) if self.y.ndim == 2 else self._of_classes(predictions)
        )
        estimate = self._scorer.estimate(predictions)
        return Score(
            size=size, measures=found | {self.measure: estimate.loss}, counts=counts
        ), estimate

    def _of_classes(self, predictions: Predictions) -> tuple[dict[str, float], np.ndarray]:
        pairs = np.column_stack([self.y, predictions.predicted])
        names = {"error": "accuracy", "balanced_error": "balanced_accuracy"}
        found = {
            name: Scorer(names[name], self.y, self._classes).loss(predictions) for name in names
        }
        return found, np.column_stack(np.unique(pairs, axis=0, return_counts=True))

    def _of_labels(self, predictions: Predictions) -> tuple[dict[str, float], np.ndarray]:
        counts = measures.label_counts(
            self.y, predictions.predicted, np.ones(len(self.y), dtype=int)
        )
        found = {"error": float(measures.hamming_loss(self.y, predictions).mean())}
        if self.y.any():
            found["micro_f1"] = float(measures.f1(counts.sum(axis=0)))
            found["average_precision"] = measures.average_precision(self.y, predictions.ranks)
        return found, counts


def compared(score: Score, own: Estimate, baselines: dict[str, Estimate]) -> Score:
    return replace(
        score, differences={name: difference(own, baselines[name]) for name in baselines}
    )
