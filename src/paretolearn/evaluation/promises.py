"""Decisions that reach a precision, a recall or an error, that cost least, or at a given threshold.

A target counts as reached where the whole interval of the validated figure is on its good side.
"""

from dataclasses import dataclass, replace
from math import ceil, floor, log10
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from paretolearn.evaluation.costs import cost_matrix, least_cost_of_classes, least_cost_threshold
from paretolearn.evaluation.curves import Curve, Figures
from paretolearn.evaluation.event_curves import (
    FALSE_ALARMS,
    THRESHOLDS,
    EventCurve,
    Trigger,
    place_of,
)
from paretolearn.evaluation.summary import Summary
from paretolearn.program.ops import UNSURE, Classes, Decision, Labels, TwoClasses
from paretolearn.program.quantised import Quantised, values_of
from paretolearn.runtime.arguments import check_number
from paretolearn.tasks.positive import position_of, positive_among

RATES = ("precision", "recall", "max_error")

_DIGITS = 1000
_LABELS_NAMED = 5
_FARTHEST_LOGIT = 1e4
# A score right on a threshold is positive, and must stay so when it is rounded.
_SLACK = 1e-6


class UnsupportedError(ValueError):
    """The validated rows do not show that the target can be reached."""


@dataclass(frozen=True, eq=False)
class Promise:
    """The arguments of `decide`."""

    precision: float | None = None
    recall: float | None = None
    costs: Any = None
    max_error: float | None = None
    positive: Any = None
    threshold: float | None = None
    false_alarms_per_hour: float | None = None

    def __post_init__(self) -> None:
        rates = {name: getattr(self, name) for name in (*RATES, "threshold")}
        per_hour = self.false_alarms_per_hour
        if sum(value is not None for value in (*rates.values(), self.costs, per_hour)) != 1:
            raise ValueError(
                "Give exactly one of precision, recall, costs, max_error, threshold and "
                "false_alarms_per_hour."
            )
        check_number("`false_alarms_per_hour`", per_hour, positive=True, optional=True)
        for name, rate in rates.items():
            if rate is not None and not (isinstance(rate, Real) and 0 <= float(rate) <= 1):
                raise ValueError(f"`{name}` must be a share from 0 to 1, as 0.9 is; got {rate!r}.")

    def kept_by(
        self,
        summary: Summary,
        names: list[Any],
        current: Decision,
        scored: Summary | None = None,
        *,
        integer: bool = False,
    ) -> tuple[Decision, pd.DataFrame]:
        """The decision, in logits, and its figures: on the validated rows, or on those `scored`.

        `names` are the classes or labels. A label that is not `positive` stays as in `current`,
        which is the decision of a program in floats or in `integer` scores.
        """
        scored = scored or summary
        if isinstance(current, Labels):
            decision, by_label = self._for_labels(summary, scored, names, current.rescaled(1.0))
            tables = {label: _table(figures) for label, figures in by_label.items()}
            return decision, pd.concat(tables, names=["label"])
        decision, figures = self._for_classes(summary, scored, names, integer * current.scale)
        return decision, _table(figures)

    def kept_on_stream(
        self, curve: EventCurve, sample_rate: float | None
    ) -> tuple[Trigger, pd.DataFrame]:
        """For a model that detects: its trigger, and its figures on the validated streams."""
        if any(each is not None for each in (self.costs, self.max_error, self.positive)):
            raise ValueError(
                "A model of events takes `false_alarms_per_hour`, `precision`, `recall` or "
                "`threshold`, for all its events together."
            )
        figures = curve.figures(sample_rate)
        if self.threshold is None:
            threshold = float(THRESHOLDS[self._place_on(curve, figures, sample_rate)])
        elif self.threshold < 0.5:
            raise ValueError("An event fires only while it leads, so `threshold` is at least 0.5.")
        else:
            threshold = max(logit_to_exceed(self.threshold), 0)
        at = place_of(threshold)
        table = _table({name: each[:, at] for name, each in figures.items()})
        return replace(curve.trigger, threshold=threshold), table

    def _place_on(self, curve: EventCurve, figures: Figures, sample_rate: float | None) -> int:
        """That of the threshold which keeps the promise, and finds most or is least often false."""
        if (per_hour := self.false_alarms_per_hour) is None:
            name = "recall" if self.precision is None else "precision"
            supported, target = figures[name][1], getattr(self, name)
            if not (keeps := supported >= target).any():
                best = floor(supported.max() * _DIGITS) / _DIGITS
                raise UnsupportedError(
                    f"The {curve.n_events:,} validated events cannot support a {name} of {target:g}"
                    f". The best that they support is {best:g}."
                )
        elif not sample_rate:
            raise ValueError("To count false alarms by the hour, fit with a `sample_rate`.")
        else:
            # A rate that dips at one threshold and rises again has dipped by luck.
            supported = np.maximum.accumulate(figures[FALSE_ALARMS][2, ::-1])[::-1]
            if not (keeps := (supported <= per_hour) & (curve.found > 0)).any():
                raise _too_few_hours(curve, per_hour, sample_rate, supported)
        order = (curve.false, -curve.found) if self.recall is None else (-curve.found, curve.false)
        ranked = np.lexsort((-THRESHOLDS, *order))
        return int(ranked[keeps[ranked]][0])

    def _for_classes(
        self, summary: Summary, scored: Summary, classes: list[Any], step: float
    ) -> tuple[Decision, Figures]:
        is_binary = len(classes) == 2
        if self.positive is not None:
            position_of(self.positive, classes)  # even where it changes nothing, it is no typo
        if self.costs is not None:
            costs = cost_matrix(self.costs, classes)
            if scored.sample is not None:
                samples = filter(None, (scored.sample, scored.stored_sample))
                found = (least_cost_of_classes(sample, costs) for sample in samples)
                return max(found, key=lambda each: each[1]["cost"][0])
            threshold, figures = least_cost_threshold(scored.targets[1], costs)
            return TwoClasses(threshold=threshold), figures
        if self.max_error is not None:
            margin, figures = self._reached(summary, scored, 0, "")
            if is_binary:
                return TwoClasses(1.0, margin, -margin if margin else None), figures
            return Classes(margin=margin), figures
        if self.threshold is not None and not is_binary:
            raise ValueError(
                f"`threshold` is for two classes or for labels, and there are {len(classes)} "
                "classes. To favour one of them, give `recall`, `precision` or `costs`."
            )
        subject = "This measure" if self.threshold is None else "A threshold"
        i = positive_among(classes, self.positive, subject)
        lead, figures = self._reached(summary, scored, i, f" for {classes[i]!r}")
        if is_binary:
            return TwoClasses(threshold=lead if i else -lead), figures
        return Classes(offsets=_offsets(len(classes), i, lead, step)), figures

    def _for_labels(
        self, summary: Summary, scored: Summary, labels: list[Any], current: Labels
    ) -> tuple[Decision, dict[Any, Figures]]:
        named = labels if self.positive is None else self.positive
        named = named if pd.api.types.is_list_like(named) else [named]
        if not len(named):
            raise ValueError("`positive` names no label.")
        high = np.zeros(len(labels), np.float32)
        high += 0 if current.thresholds is None else values_of(current.thresholds)
        low = (high if current.unsure_above is None else current.unsure_above).copy()
        by_label, refusals = {}, []
        for i in (position_of(name, labels, "labels") for name in named):
            about = f" for the label {labels[i]!r}"
            try:
                if self.costs is not None:
                    found = least_cost_threshold(scored.targets[i], cost_matrix(self.costs, [0, 1]))
                else:
                    found = self._reached(summary, scored, i, about)
            except UnsupportedError as refusal:
                refusals.append(str(refusal))
                continue
            high[i], by_label[labels[i]] = found
            low[i] = high[i] if self.max_error is None else -high[i]
        if refusals:
            raise UnsupportedError(_refusal_of_labels(refusals, list(by_label)))
        return Labels(1.0, high, low if (low < high).any() else None), by_label

    def _reached(
        self, summary: Summary, scored: Summary, position: int, about: str
    ) -> tuple[float, Figures]:
        """The threshold or the margin that keeps the promise for a class or a label."""
        if self.threshold is not None:
            lead, curve = logit_to_exceed(self.threshold), scored.targets[position]
            at = np.abs(curve.thresholds - lead).argmin(keepdims=True)
            return lead, {r: _of_worse_model(getattr(curve, r), at)[:, 0] for r in RATES[:2]}
        name = next(name for name in RATES if getattr(self, name) is not None)
        target = getattr(self, name)
        (value,), figures = offers(summary, name, position, np.array([target], float), scored)
        if not np.isnan(value):
            return float(value), {measure: own[:, 0] for measure, own in figures.items()}
        curve = _curve(summary, name, position)
        supported = _supported(curve, name)
        if name == "max_error":
            best = ceil(supported.min() * _DIGITS) / _DIGITS
            raise _unsupported(f"an error of {target:g}{about}", best, curve)
        best = floor(supported.max() * _DIGITS) / _DIGITS
        evidence = f"{curve.n_positive:,} of them are positive"
        raise _unsupported(f"a {name} of {target:g}{about}", best, curve, evidence)


def logit_to_exceed(probability: float) -> float:
    """A logit is above this if its probability is at least `probability`."""
    lead = np.clip(logit(np.clip(probability, 0, 1)), -_FARTHEST_LOGIT, _FARTHEST_LOGIT)
    return float(lead - _SLACK * max(abs(lead), 1))


def offers(
    summary: Summary, name: str, position: int, targets: np.ndarray, scored: Summary | None = None
) -> tuple[np.ndarray, Figures]:
    """For each of the `targets` of a rate: the threshold that keeps it, or NaN, and its figures.

    A precision is kept with the most recall, and a recall with the fewest alarms. An error is kept
    by the smallest margin, which is 0 if all rows can be answered.

    Parameters
    ----------
    summary : Summary
    name : {"precision", "recall", "max_error"}
    position : int
        That of the class or the label. The error of classes is about all of them, and takes 0.
    targets : ndarray of shape (n_targets,)
    scored : Summary, optional
        Other rows to take the figures from, each of shape (3, n_targets).
    """
    curve, rated = (_curve(own, name, position) for own in (summary, scored or summary))
    if name == "max_error":
        keeps = _supported(curve, name) <= targets[:, None]
        at = keeps.argmax(axis=1)
        values = np.where(at > 0, curve.thresholds[at], 0)
        error = 1 - _of_worse_model(rated.precision, at)[[0, 2, 1]]
        answered = np.where(at > 0, _of_worse_model(rated.share, at), 1)
        figures = {"error": error, "answered": answered}
    else:
        keeps = _supported(curve, name) >= targets[:, None]
        if name == "precision":
            found = np.where(keeps, curve.found.min(axis=0), -1)
            keeps &= found == found.max(axis=1, keepdims=True)
        at = keeps.shape[1] - 1 - keeps[:, ::-1].argmax(axis=1)
        values = curve.thresholds[at]
        figures = {rate: _of_worse_model(getattr(rated, rate), at) for rate in RATES[:2]}
    return np.where(keeps.any(axis=1), values, np.nan), figures


def _of_worse_model(rates: np.ndarray, at: np.ndarray) -> np.ndarray:
    """At some thresholds, the folds' rate or the stored model's, whichever is lower."""
    return rates[:, rates[0][:, at].argmin(axis=0), at]


def _offsets(n_classes: int, position: int, lead: float, step: float) -> Quantised | np.ndarray:
    """With these, the class at `position` wins where it is more than `lead` above the others.

    In integers, whose logits are multiples of `step`, scores can tie and the first class wins.
    """
    classes = np.arange(n_classes)
    if not step:
        return Quantised.of_levels((classes == position) == (lead < 0), 1, abs(lead))
    return step * np.where(classes == position, 0, floor(lead / step) + (classes > position))


def _curve(summary: Summary, name: str, position: int) -> Curve:
    return (summary.answers if name == "max_error" else summary.targets)[position]


def _supported(curve: Curve, name: str) -> np.ndarray:
    """At each threshold, the best target that both the folds and the stored model keep."""
    if name == "max_error":
        return 1 - curve.precision[1].min(axis=0)
    return getattr(curve, name)[1].min(axis=0)


def _table(figures: Figures) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(figures, "index", float, ["expected", "low", "high"])
    return table.rename_axis("measure")


def _unsupported(target: str, best: float, curve: Curve, *facts: str) -> UnsupportedError:
    if curve.n_units < curve.n_flagged[0]:
        facts += (f"they come from {curve.n_units:,} group" + "s" * (curve.n_units > 1),)
    evidence = f" ({', and '.join(facts)})" if facts else ""
    return UnsupportedError(
        f"The {curve.n_flagged[0]:,} validated rows cannot support {target}{evidence}. The best "
        f"that they support is {best:g}."
    )


def _too_few_hours(
    curve: EventCurve, per_hour: float, sample_rate: float, supported: np.ndarray
) -> UnsupportedError:
    hours, needed = curve.hours(sample_rate), curve.hours_to_support(per_hour)
    said = (
        f"The {hours:.3g} hours of validated recordings cannot support {per_hour:g} false alarms "
        "an hour."
    )
    if needed > hours:
        said += f" That takes at least {_raised(needed):g} hours, with no false alarm in them."
        said += " Add recordings of the background."
    else:
        said += " At that rate this model finds no event."
    if (curve.found > 0).any():
        said += f" The best that they support is {_raised(supported[curve.found > 0].min()):g}."
    return UnsupportedError(said)


def _raised(value: float) -> float:
    """To three digits."""
    unit = 10.0 ** (floor(log10(value)) - 2)
    return ceil(value / unit) * unit


def _refusal_of_labels(refusals: list[str], others: list[Any]) -> str:
    said = refusals[:_LABELS_NAMED]
    if len(refusals) > len(said):
        said.append(f"Nor can they for {len(refusals) - len(said)} more labels.")
    if named := ", ".join(map(repr, others)):
        said.append(f"To bind only the others, name them with `positive`: {named}.")
    return "\n".join(said)


def row_outcomes(
    figure: tuple[str, ...], y: np.ndarray, said: np.ndarray, names: list[Any], rule: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """A `figure` of `expected_` is the mean of a value over some rows: those values, and that mask.

    `y` and what was `said` are encoded, and `names` are the classes or labels.
    """
    *label, measure = figure
    if label:
        position = names.index(label[0])
        y, said, names, rule = y[:, position], said[:, position], [0, 1], rule | {"positive": 1}
    if measure == "cost":
        known = y < len(names)  # new rows may have a class that no cost is given for
        return cost_matrix(rule["costs"], names)[y * known, said], known
    if measure == "answered":
        return said != UNSURE, np.ones(y.shape, bool)
    if measure == "error":
        return said != y, said != UNSURE
    if measure.startswith("false_alarm"):
        return said == 1, y == 0
    positive = names.index(rule["positive"]) if names else 1  # a detector has no classes
    return said == y, (said if measure == "precision" else y) == positive
