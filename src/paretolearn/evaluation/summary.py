"""What is kept of a point's validated predictions, so that it can decide without data.

All of it is in logits, which mean the same to the folds' models and to the stored one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from paretolearn.evaluation.curves import Curve, Rows, thresholds_for
from paretolearn.evaluation.event_curves import EventCurve
from paretolearn.evaluation.residuals import Residuals
from paretolearn.evaluation.scoring import Scorer
from paretolearn.program.records import Record, as_json, from_json
from paretolearn.tasks.losses import SOFTMAX

_THRESHOLDS_IN_ALL, _FEWEST_THRESHOLDS, _MOST_THRESHOLDS = 1024, 32, 128
_SAMPLED_NUMBERS, _FEWEST_SAMPLED_ROWS = 4096, 256
_LEVELS_PER_NAT = 16
_MOST_UNITS = 256


@dataclass(frozen=True, eq=False)
class Sample(Record):
    """Some rows, with as many of each class as can be had, and weights that undo that."""

    levels: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    units: np.ndarray

    @property
    def logits(self) -> np.ndarray:
        return self.levels / -_LEVELS_PER_NAT


@dataclass(frozen=True, eq=False)
class Summary(Record):
    """Curves that tell what any threshold would have done on the validated rows.

    Attributes
    ----------
    targets : tuple of Curve
        For each class, by its lead over the best other one; or for each label, by its logit.
    answers : tuple of Curve
        Of right answers, by how sure they are: one for the classes, or one for each label.
    sample : Sample or None
        For more than two classes, whose costs no curve can tell.
    stored_sample : Sample or None
        The same, by the stored model.
    events : EventCurve or None
        For a model that detects: its trigger, and what that did on the validated streams.
    """

    targets: tuple[Curve, ...]
    answers: tuple[Curve, ...]
    sample: Sample | None
    stored_sample: Sample | None = None
    events: EventCurve | None = None

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Summary":
        return from_json(state)


def summary_of(logits: np.ndarray, scorer: Scorer, like: Summary | None = None) -> Summary:
    """From the `logits` of the scorer's rows, by models that were not fitted on them.

    It has the thresholds of the summary that it is `like`, and so tells what a promise made from
    that one did on these rows.
    """
    task: Any = scorer.task
    counted = scorer.weights > 0
    y, logits = scorer.y[counted], logits[counted].astype(float)
    rows = Rows(scorer.weights[counted], np.unique(scorer.units[counted], return_inverse=True)[1])
    sureness, is_right = task.answers(logits, y)
    return Summary(
        _curves(task.leads(logits), task.indicators(y), rows, like.targets if like else None),
        _curves(sureness, is_right, rows, like.answers if like else None),
        _sample(logits, y, rows) if task.loss == SOFTMAX else None,
    )


def kept_of(logits: np.ndarray, stored: np.ndarray, decision: Any, scorer: Scorer) -> Any:
    """All that a point keeps of its validated `logits`, and of its `stored` model's on those rows.

    Where no rule can change its `decision`, that is only the `Residuals`.
    """
    if scorer.task.takes_rules:
        return with_stored_model(summary_of(logits, scorer), stored, scorer)
    return Residuals.of(scorer.y, decision(logits), scorer.weights, decision)


def with_stored_model(validated: Summary, logits: np.ndarray, scorer: Scorer) -> Summary:
    """`validated`, and what the stored model does at its thresholds on the scorer's rows.

    It was trained on those, which flatters it. But they show where a threshold does not carry
    over to it, as when that falls on the wrong side of a leaf.
    """
    if not scorer.task.takes_rules:
        return validated
    stored = summary_of(logits, scorer, validated)
    return Summary(
        tuple(map(Curve.beside, validated.targets, stored.targets)),
        tuple(map(Curve.beside, validated.answers, stored.answers)),
        validated.sample,
        stored.sample,
        validated.events,
    )


def _curves(
    scores: np.ndarray, positive: np.ndarray, rows: Rows, like: tuple[Curve, ...] | None
) -> tuple[Curve, ...]:
    n_curves = scores.shape[1]
    most = min(max(_THRESHOLDS_IN_ALL // n_curves, _FEWEST_THRESHOLDS), _MOST_THRESHOLDS)

    def curve(i: int) -> Curve:
        own = scores[:, i], positive[:, i]
        return Curve.of(*own, rows, like[i].thresholds if like else thresholds_for(*own, most))

    return tuple(map(curve, range(n_curves)))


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
        y[taken].astype(np.min_scalar_type(y.max())),
        (weights * totals[y[taken]]).astype(np.float32),
        (np.unique(rows.units[taken], return_inverse=True)[1] % _MOST_UNITS).astype(np.uint8),
    )
