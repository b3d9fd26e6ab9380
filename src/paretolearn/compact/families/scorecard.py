"""A scorecard: a few bins for each of some columns, with whole points that add up."""

from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.families.binned import binned, directions_of, reading
from paretolearn.compact.families.family import Student, counted
from paretolearn.compact.trees.additive import Terms
from paretolearn.compact.trees.binning import MISSING, OTHER, Binning
from paretolearn.program.ops import Scorecard, TwoClasses
from paretolearn.program.program import Program
from paretolearn.program.quantised import narrowed

# The logits of a point: 20 points double the odds, or 10 if a bin would else outgrow its byte.
_UNIT, _MOST_POINTS = log(2) / 20, 127
_MOST_GROUPS = 6
_LOSS_OF_A_MERGE = 0.3  # in nats, summed over the rows


class Shape(NamedTuple):
    """The budget alone decides what a scorecard has."""


class Scorecards:
    shape = Shape
    is_nested = True
    is_monotonic = True

    def smallest(self, data: DistillationSet, budget: Budget) -> Program:
        """One column, which gives no points."""
        base = round(data.truth.prior_scores[0] / _UNIT)
        card = Scorecard(np.zeros(1, np.int8), np.zeros(0, np.float32), np.zeros(2, np.int8), base)
        return _reading(card, data.ranked_features(budget.order)[:1], data)

    def candidates(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        return [Shape()]

    def plain(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        return []

    def varied(
        self, shape: Shape, growth: float, data: DistillationSet, budget: Budget, rng: Generator
    ) -> Shape:
        return shape

    def fit(
        self,
        shape: Shape,
        data: DistillationSet,
        budget: Budget,
        rng: Generator,
        warm_start: Student | None,
        final: bool,
    ) -> Student:
        binning, examples = binned(data, budget, Binning.at_round_numbers)
        if (key := ("terms", binning)) not in data.cache:
            taught = replace(data.taught, rows=examples.rows)  # the true targets only add noise
            data.cache[key] = Terms.of(taught, binning, directions_of(binning, data))
        every: Terms = data.cache[key]

        def fits(terms: list[int]) -> bool:
            effects = np.zeros(binning.starts[-1])
            return budget.admits(_program(terms, effects, 0, every, binning, data))

        # A term is known by its column of cells and its bin, which other budgets share.
        names = np.column_stack([binning.columns[every.columns], every.bins])
        known = {*map(tuple, warm_start.state[0])} if warm_start and warm_start.state else ()
        terms = [term for term, name in enumerate(names.tolist()) if tuple(name) in known]
        terms, weights = every.chosen(terms if terms and fits(terms) else [], fits)
        if not terms:
            return Student(self.smallest(data, budget), [])
        effects = _grouped(terms, weights, every, binning)
        program = _program(terms, effects, weights[0], every, binning, data)
        return Student(program, [names[terms]])

    def lineage(self, shape: Shape) -> None:
        return None

    def describe(self, program: Program) -> str | None:
        card = program.steps[-1]
        if not isinstance(card, Scorecard):
            return None
        return (
            f"a scorecard of {counted(card.n_bins, 'bin')} in {counted(len(card.sizes), 'column')}"
        )


def _grouped(terms: list[int], weights: np.ndarray, every: Terms, binning: Binning) -> np.ndarray:
    """What each bin adds to the score, once categories with nearly the same have been merged."""
    effects = weights[1:] @ every.values[terms]
    hessians = every.derivatives(weights[0] + every.examples.rows @ effects)[1]
    hessians = hessians @ every.examples.rows + 1e-9
    for column in np.unique(every.columns[terms]):
        if binning.is_categorical[column]:
            bins = slice(binning.starts[column] + OTHER, binning.starts[column + 1])
            effects[bins] = _merged(effects[bins], hessians[bins])
    return effects


def _merged(effects: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """By Ward's method, while that loses little or there are too many distinct `effects`."""
    while len(levels := np.unique(effects)) > 2:
        groups = np.searchsorted(levels, effects)
        sizes = np.bincount(groups, hessians)
        losses = np.diff(levels) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1]) / 2
        if losses.min() > _LOSS_OF_A_MERGE and len(levels) <= _MOST_GROUPS:
            break
        pair = np.isin(groups, losses.argmin() + np.arange(2))
        effects = np.where(pair, np.average(effects[pair], weights=hessians[pair]), effects)
    return effects


def _program(
    terms: list[int],
    effects: np.ndarray,
    base: float,
    every: Terms,
    binning: Binning,
    data: DistillationSet,
) -> Program:
    """`effects` has the logits that each of the binning's bins adds to `base`."""
    sizes, thresholds, parts, features = [], [], [], []
    columns, all_bins = every.columns[terms], every.bins[terms]
    for column in np.unique(columns):
        bins = np.sort(all_bins[(columns == column) & (all_bins != MISSING)])
        if binning.is_categorical[column] and len(bins):
            sizes.append(-len(bins))
            features += [*binning.features[column][bins]]
        else:
            sizes.append(len(bins))
            features.append(binning.features[column][MISSING])
            thresholds += [binning.thresholds[column][b - 2] for b in bins]
        parts.append(effects[binning.starts[column] + np.array([MISSING, OTHER, *bins])])
    logits = np.concatenate(parts)
    unit = _UNIT if np.abs(logits).max(initial=0) <= _MOST_POINTS * _UNIT else 2 * _UNIT
    points = np.clip(np.rint(logits / unit), -_MOST_POINTS, _MOST_POINTS).astype(np.int8)
    card = Scorecard(narrowed(sizes), np.array(thresholds, np.float32), points, round(base / unit))
    return _reading(card, np.array(features), data, unit)


def _reading(
    card: Scorecard, features: np.ndarray, data: DistillationSet, unit: float = _UNIT
) -> Program:
    program = reading(data, features, tested_as_missing=features)
    return replace(program, steps=(card,), decision=TwoClasses(unit))
