"""The front among the finalists, by what their stored forms say about held-out rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from paretolearn.compact.finishing import Finalist
from paretolearn.compact.lesson import THRESHOLD_BITS
from paretolearn.compact.packing import Packed
from paretolearn.compact.stored import CompactModel, probabilities
from paretolearn.pareto.front import Front, front_order
from paretolearn.validation.decisions import label_thresholds
from paretolearn.validation.predictions import Predictions
from paretolearn.validation.scoring import Scorer
from paretolearn.validation.uncertainty import standard_errors

_FARTHEST_THRESHOLD = 12


def front_of(
    finalists: list[Finalist], held_out: list[Any], scorer: Scorer, max_bytes: int | None
) -> tuple[Front, list[Finalist]]:
    """`held_out` has the rows of each fold. The finalists of the front come with thresholds."""
    judged = [_judged(finalist, held_out, scorer) for finalist in finalists]
    judged = [pair for pair in judged if pair[0].model.n_bytes <= (max_bytes or math.inf)]
    sizes = np.array([finalist.model.n_bytes for finalist, _ in judged])
    objectives = np.column_stack([[scorer.loss(predictions) for _, predictions in judged], sizes])
    order = front_order(objectives, sizes)
    points = [judged[point][0] for point in order]
    front = Front(
        objectives[order],
        (scorer.name, "n_bytes"),
        masks_of([point.model for point in points], held_out[0].shape[1]),
        sizes[order],
        validated=True,
        cost="bytes",
        loss=scorer.title,
        standard_errors=standard_errors([scorer.estimate(judged[point][1]) for point in order]),
    )
    return front, points


def masks_of(models: list[CompactModel], n_features: int) -> np.ndarray:
    masks = np.zeros((len(models), n_features), bool)
    for mask, model in zip(masks, models, strict=True):
        mask[model.inputs] = True
    return masks


def _judged(
    finalist: Finalist, held_out: list[Any], scorer: Scorer
) -> tuple[Finalist, Predictions]:
    model = finalist.model
    pairs = zip(finalist.of_folds, held_out, strict=False)
    scores = np.vstack([of_fold.scores(rows) for of_fold, rows in pairs])
    chances = probabilities(scores, model.multilabel)
    if model.multilabel and (edges := logit(label_thresholds(scorer, chances))).any():
        edges = np.clip(edges, -_FARTHEST_THRESHOLD, _FARTHEST_THRESHOLD)
        model = replace(model, thresholds=Packed.of(edges, THRESHOLD_BITS))
    return replace(finalist, model=model), Predictions(model.decide(scores), chances)
