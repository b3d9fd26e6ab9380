"""What is kept of a point's validated predictions, so that it can decide without data.

All of it is in logits, which mean the same to the folds' models and to the final one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from paretolearn.decisions.curves import Curve, Rows
from paretolearn.program.decisions import Decision, Labels
from paretolearn.program.part import Part, as_json, from_json
from paretolearn.validation.scoring import Scorer

_THRESHOLDS_IN_ALL, _FEWEST_THRESHOLDS, _MOST_THRESHOLDS = 1024, 32, 128
_SAMPLED_NUMBERS, _FEWEST_SAMPLED_ROWS = 4096, 256
_LEVELS_PER_NAT = 16
_MOST_UNITS = 256


@dataclass(frozen=True, eq=False)
class Sample(Part):
    """Some rows, with as many of each class as can be had, and weights that undo that."""

    levels: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    units: np.ndarray

    @property
    def logits(self) -> np.ndarray:
        return self.levels / -_LEVELS_PER_NAT


@dataclass(frozen=True, eq=False)
class Summary(Part):
    """Curves that tell what any threshold would have done on the validated rows.

    Attributes
    ----------
    targets : tuple of Curve
        For each class, by its lead over the best other one; or for each label, by its logit.
    answers : tuple of Curve
        Of right answers, by how sure they are: one for the classes, or one for each label.
    sample : Sample or None
        For more than two classes, whose costs no curve can tell.
    """

    multilabel: bool
    targets: tuple[Curve, ...]
    answers: tuple[Curve, ...]
    sample: Sample | None

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Summary":
        return from_json(state)


def summary_of(
    decision: Decision, scores: np.ndarray, scorer: Scorer, final: np.ndarray | None = None
) -> Summary:
    """From the out-of-fold `scores` of the scorer's rows.

    `final` has the final model's scores of the same rows, in the same units. They flatter it, but
    show where a threshold does not carry over to it, as when it falls on the wrong side of a leaf.
    """
    counted = scorer.weights > 0
    y, multilabel = scorer.y[counted], isinstance(decision, Labels)
    rows = Rows(scorer.weights[counted], np.unique(scorer.units[counted], return_inverse=True)[1])
    logits = [decision.scale * s[counted].astype(float) for s in (scores, final) if s is not None]
    if multilabel:
        truth = y.astype(bool)
        targets = [(of_model, truth) for of_model in logits]
        answers = [(np.abs(of_model), (of_model > 0) == truth) for of_model in logits]
    else:
        leads = [_leads(of_model) for of_model in logits]
        truth = y[:, None] == np.arange(leads[0].shape[1])
        targets = [(of_model, truth) for of_model in leads]
        answers = [(s.max(axis=1)[:, None], (s.argmax(axis=1) == y)[:, None]) for s in leads]
    has_sample = not multilabel and truth.shape[1] > 2
    sample = _sample(logits[0], y, rows) if has_sample else None
    return Summary(multilabel, _curves(targets, rows), _curves(answers, rows), sample)


def _leads(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 1:
        return np.hstack([-logits, logits])
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
    return logits - np.where(logits == first, second, first)


def _curves(models: list[tuple[np.ndarray, np.ndarray]], rows: Rows) -> tuple[Curve, ...]:
    n_curves = models[0][0].shape[1]
    most = min(max(_THRESHOLDS_IN_ALL // n_curves, _FEWEST_THRESHOLDS), _MOST_THRESHOLDS)
    return tuple(
        Curve.of([(scores[:, i], positive[:, i]) for scores, positive in models], rows, most)
        for i in range(n_curves)
    )


def _sample(logits: np.ndarray, y: np.ndarray, rows: Rows) -> Sample:
    n_classes = logits.shape[1]
    shuffled = np.random.default_rng(0).permutation(len(y))
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    turns = np.arange(len(y)) - np.searchsorted(y[by_class], y[by_class])
    size = max(_SAMPLED_NUMBERS // n_classes, _FEWEST_SAMPLED_ROWS, n_classes)
    taken = by_class[np.argsort(turns, kind="stable")[:size]]
    totals = np.bincount(y, rows.weights) / rows.weights.sum()
    weights = rows.weights[taken] / np.bincount(y[taken], rows.weights[taken])[y[taken]]
    levels = np.rint(-_LEVELS_PER_NAT * log_softmax(logits[taken], axis=1))
    return Sample(
        np.minimum(levels, 255).astype(np.uint8),
        y[taken].astype(np.min_scalar_type(n_classes)),
        (weights * totals[y[taken]]).astype(np.float32),
        (np.unique(rows.units[taken], return_inverse=True)[1] % _MOST_UNITS).astype(np.uint8),
    )
