"""Decisions that reach a precision, a recall or an error, or that make mistakes cost least.

A target counts as reached where the whole interval of the validated figure is on its good side.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.decisions.curves import Curve, quantile_for
from paretolearn.decisions.summary import Sample, Summary
from paretolearn.program.decisions import Classes, Decision, Labels, TwoClasses
from paretolearn.program.quantised import Quantised, values_of
from paretolearn.validation.positive import position_of, positive_among
from paretolearn.validation.uncertainty import of_mean

Expected = dict[tuple[Any, str], Sequence[float]]
"""For each (class or label, measure): the estimate, and the ends of its interval."""

_DIGITS = 1000
_LABELS_NAMED = 5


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

    def __post_init__(self) -> None:
        rates = {"precision": self.precision, "recall": self.recall, "max_error": self.max_error}
        if sum(value is not None for value in (*rates.values(), self.costs)) != 1:
            raise ValueError("Give exactly one of precision, recall, costs and max_error.")
        for name, rate in rates.items():
            if rate is not None and not (isinstance(rate, Real) and 0 <= rate <= 1):
                raise ValueError(f"`{name}` must be a share from 0 to 1, as 0.9 is; got {rate!r}.")

    def kept_by(
        self, summary: Summary, names: list[Any], current: Decision
    ) -> tuple[Decision, pd.DataFrame]:
        """The decision, in logits, and what to expect of it.

        `names` are the classes or labels. A label that is not `positive` stays as in `current`.
        """
        if isinstance(current, Labels):
            decision, expected = self._for_labels(summary, names, current.rescaled(1.0))
        else:
            decision, expected = self._for_classes(summary, names)
        frame = pd.DataFrame(list(expected.values()), columns=["expected", "low", "high"])
        frame.index = pd.MultiIndex.from_tuples(expected, names=["label", "measure"])
        return decision, frame if summary.multilabel else frame.droplevel("label")

    def _for_classes(self, summary: Summary, classes: list[Any]) -> tuple[Decision, Expected]:
        is_binary = len(classes) == 2
        if self.positive is not None and self.precision is None and self.recall is None:
            position_of(self.positive, classes)  # it changes nothing here, but must be no typo
        if self.costs is not None:
            costs = cost_matrix(self.costs, classes)
            if summary.sample is not None:
                return _least_cost_of_classes(summary.sample, costs)
            threshold, figures = _least_cost(summary.targets[1], costs)
            return TwoClasses(threshold=threshold), _about(None, figures)
        if self.max_error is not None:
            margin, figures = self._margin(summary.answers[0], "")
            if is_binary:
                unsure_above = -margin if margin else None
                return TwoClasses(1.0, margin, unsure_above), _about(None, figures)
            return Classes(margin=margin), _about(None, figures)
        positive = positive_among(classes, self.positive)
        lead, figures = self._threshold(summary.targets[positive], f" for {classes[positive]!r}")
        if is_binary:
            return TwoClasses(threshold=lead if positive else -lead), _about(None, figures)
        is_raised = (np.arange(len(classes)) == positive) == (lead < 0)
        return Classes(offsets=Quantised.of_levels(is_raised, 1, abs(lead))), _about(None, figures)

    def _for_labels(
        self, summary: Summary, labels: list[Any], current: Labels
    ) -> tuple[Decision, Expected]:
        named = labels if self.positive is None else self.positive
        named = named if isinstance(named, list | tuple | np.ndarray | pd.Index) else [named]
        if not len(named):
            raise ValueError("`positive` names no label.")
        high = np.zeros(len(labels), np.float32)
        high += 0 if current.thresholds is None else values_of(current.thresholds)
        low = (high if current.unsure_above is None else current.unsure_above).copy()
        expected: Expected = {}
        refusals = {}
        for i in (position_of(name, labels, "labels") for name in named):
            about = f" for the label {labels[i]!r}"
            try:
                if self.costs is not None:
                    costs = cost_matrix(self.costs, [0, 1])
                    high[i], figures = _least_cost(summary.targets[i], costs)
                elif self.max_error is not None:
                    high[i], figures = self._margin(summary.answers[i], about)
                else:
                    high[i], figures = self._threshold(summary.targets[i], about)
            except UnsupportedError as refusal:
                refusals[labels[i]] = str(refusal)
                continue
            low[i] = high[i] if self.max_error is None else -high[i]
            expected |= _about(labels[i], figures)
        if refusals:
            raise UnsupportedError(_refusal_of_labels(refusals, [label for label, _ in expected]))
        unsure_above = low if (low < high).any() else None
        return replace(current, thresholds=high, unsure_above=unsure_above), expected

    def _threshold(self, curve: Curve, about: str) -> tuple[float, dict[str, Any]]:
        """The one that keeps the precision with most recall, or the recall with fewest alarms."""
        measures = {"precision": curve.precision, "recall": curve.recall}
        name, target = ("recall", self.recall)
        if self.precision is not None:
            name, target = ("precision", self.precision)
        supported = measures[name][1].min(axis=0)
        keeping = np.flatnonzero(supported >= target)
        if not len(keeping):
            best = floor(supported.max() * _DIGITS) / _DIGITS
            evidence = f"{curve.n_positive:,} of them are positive"
            raise _unsupported(f"a {name} of {target:g}{about}", best, curve, evidence)
        if name == "precision":
            keeping = keeping[curve.found[0, keeping] == curve.found[0, keeping].max()]
        at = keeping[-1]
        return float(curve.thresholds[at]), {key: of[:, 0, at] for key, of in measures.items()}

    def _margin(self, curve: Curve, about: str) -> tuple[float, dict[str, Any]]:
        """The least lead that keeps the error. It is 0 if all rows can be answered."""
        errors = 1 - curve.precision[[0, 2, 1]]
        supported = errors[2].max(axis=0)
        keeping = np.flatnonzero(supported <= self.max_error)
        if not len(keeping):
            best = ceil(supported.min() * _DIGITS) / _DIGITS
            evidence = f"there are {curve.n_flagged[0]:,}"
            raise _unsupported(f"an error of {self.max_error:g}{about}", best, curve, evidence)
        at = keeping[0]
        answered = curve.share[:, 0, at] if at else np.ones(3)
        margin = float(curve.thresholds[at]) if at else 0.0
        return margin, {"error": errors[:, 0, at], "answered": answered}


def cost_matrix(costs: Any, classes: list[Any]) -> np.ndarray:
    """Of (true x predicted) classes. Where a mapping is silent, a mistake costs 1."""
    shape = (len(classes), len(classes))
    if isinstance(costs, pd.DataFrame):
        costs = {true: row.dropna().to_dict() for true, row in costs.iterrows()}
    if isinstance(costs, Mapping):
        given, costs = costs, (1 - np.eye(len(classes))).astype(object)
        for true, row in given.items():
            if not isinstance(row, Mapping):
                raise ValueError(
                    "`costs` maps a true class to the cost of each prediction, as in "
                    f"{{{classes[1]!r}: {{{classes[0]!r}: 10}}}}; got {row!r} for {true!r}."
                )
            for predicted, cost in row.items():
                costs[position_of(true, classes), position_of(predicted, classes)] = cost
    try:
        matrix = np.array(costs, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`costs` must hold numbers: {error}") from None
    if matrix.shape != shape or not np.isfinite(matrix).all():
        raise ValueError(
            f"`costs` must be {shape[0]} x {shape[1]} finite numbers, true by predicted."
        )
    regrets = matrix - matrix.diagonal()[:, None]
    if (odd := (regrets < 0).any(axis=1) | ~regrets.any(axis=1)).any():
        raise ValueError(
            f"In `costs`, a mistake about {classes[odd.argmax()]!r} must cost more than the right "
            "answer. Give gains as negative costs."
        )
    return matrix


def _least_cost(curve: Curve, costs: np.ndarray) -> tuple[float, dict[str, Any]]:
    """Bayes' threshold, for two classes or one label."""
    threshold = float(np.float32(np.log((costs[0, 1] - costs[0, 0]) / (costs[1, 0] - costs[1, 1]))))
    at = np.abs(curve.thresholds - threshold).argmin()
    positive, found, flagged = curve.found[0, 0], curve.found[0, at], curve.flagged[0, at]
    shares = np.array(
        [[1 - positive - flagged + found, flagged - found], [positive - found, found]]
    )
    cost = (shares * costs).sum()
    variance = max((shares * (costs - cost) ** 2).sum(), 0) * max(curve.design_effects)
    error = np.sqrt(variance / curve.n_flagged[0])
    return threshold, {"cost": _around(cost, error, curve.n_units, costs)}


def _least_cost_of_classes(sample: Sample, costs: np.ndarray) -> tuple[Decision, Expected]:
    regrets = costs - costs.diagonal()[:, None]
    worst = regrets.max(axis=1)
    decision = Classes(costs=(regrets / worst.max()).astype(np.float32))
    if (regrets + np.diag(worst) == worst[:, None]).all():  # then K offsets do for K x K costs
        offsets = np.log(worst / worst.min()).astype(np.float32)
        decision = Classes(offsets=offsets if offsets.any() else None)
    paid = of_mean(costs[sample.y, decision(sample.logits)], sample.weights, sample.units)
    n_units = len(paid.pulls)
    error = np.sqrt(np.square(paid.pulls).sum() * n_units / max(n_units - 1, 1))
    return decision, {(None, "cost"): _around(paid.loss, error, n_units, costs)}


def _around(cost: float, error: float, n_units: int, costs: np.ndarray) -> list[float]:
    reach = quantile_for(n_units) * error if n_units > 1 else np.inf
    return np.clip([cost, cost - reach, cost + reach], costs.min(), costs.max()).tolist()


def _about(name: Any, figures: dict[str, Any]) -> Expected:
    return {(name, measure): figure for measure, figure in figures.items()}


def _unsupported(target: str, best: float, curve: Curve, evidence: str) -> UnsupportedError:
    if curve.n_units < curve.n_flagged[0]:
        evidence += f", and they come from {curve.n_units:,} group" + "s" * (curve.n_units > 1)
    return UnsupportedError(
        f"The validated rows cannot support {target} ({evidence}). The best that they support is "
        f"{best:g}."
    )


def _refusal_of_labels(refusals: dict[Any, str], others: list[Any]) -> str:
    said = list(refusals.values())[:_LABELS_NAMED]
    if len(refusals) > len(said):
        said.append(f"Nor can they for {len(refusals) - len(said)} more labels.")
    if others:
        said.append(
            f"To bind only the others, name them as `positive`: {[*dict.fromkeys(others)]}."
        )
    return "\n".join(said)
