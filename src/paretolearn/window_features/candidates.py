"""From a whole bank to the problems that the search solves: which features, and which rows count.

A quick draft of a set shows both. The features that explain most by themselves are much alike, so
further candidates are those that would add most to the draft. And rows that the draft tells apart
with ease need no more features, so those that it confuses count more.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from paretolearn.compact.examples import Examples
from paretolearn.compact.networks.training import OptimiserSettings, Weights, rate_for, train
from paretolearn.window_features.reconstruction import Reconstruction, Standard
from paretolearn.window_features.selection import Chosen, SharedCosts, Subproblem

_SHARE_FOR_THE_DRAFT = 0.4  # of the candidates
_N_STEPS, _DECAY = 600, 0.1  # of the linear model that judges a set
_WEIGHT_OF_AN_EASY_ROW = 0.4
_LEAST_MEAN_DOUBT = 0.02  # with less, a few rows would take all the weight
_CAUTION = 5


@dataclass(frozen=True, eq=False)
class Imitation:
    """Reconstructing a teacher's `scores`. `rows` has the bank's values, and the targets."""

    rows: Examples
    scores: np.ndarray
    costs: SharedCosts

    def subproblems(self, limits: np.ndarray, most: int, rng: Generator) -> list[Subproblem]:
        """One for each row of `limits`, of which the first is the widest, with at most `most`
        candidates. Each of those fits by itself, if any feature does."""
        ample, evenly = limits[0], self._loss()
        first = self._best_beside([], evenly, ample)[: math.ceil(_SHARE_FOR_THE_DRAFT * most)]
        drafted = Subproblem(evenly.gram(first), self.costs.only(first), ample)
        draft = first[drafted.start]

        def widened(loss: Reconstruction) -> Subproblem:
            others = self._best_beside(draft, loss, ample)
            both = np.union1d(first, others[~np.isin(others, first)][: most - len(first)])
            return Subproblem(loss.gram(both), self.costs.only(both), ample)

        if not self.rows.loss.has_dispersion:  # for a number, squares are already the right loss
            losses = self._linear_losses(draft, rng)
            if (doubts := -np.expm1(-losses)).mean() > _LEAST_MEAN_DOUBT:
                emphasis = _WEIGHT_OF_AN_EASY_ROW + doubts / doubts.mean()
                problem = widened(self._loss(emphasis.astype(np.float32)))
                # A very small set may win the hard rows only by giving up the easy ones.
                own = self._linear_losses(problem.gram.features[problem.start], rng)
                if self.rows.weights @ own < self.rows.weights @ losses:
                    return [problem, *(replace(drafted, limits=each) for each in limits[1:])]
        problem = widened(evenly)
        return [replace(problem, limits=each) for each in limits]

    def ranked(self, problem: Subproblem, chosen: np.ndarray) -> np.ndarray:
        """The positions in the bank, best first. No row is easy for a model of only the first few,
        so for the order of the better half all rows count alike."""
        order = problem.gram.features[problem.ranked(chosen)]
        head, tail = np.array_split(order, 2)
        evenly = Reconstruction.of(self.rows.rows[:, head], self.scores, self.rows.weights)
        of_head = Subproblem(evenly.gram(), self.costs.only(head), problem.limits)
        return np.append(head[of_head.ranked(np.arange(len(head)))], tail)

    def _loss(self, emphasis: np.ndarray | int = 1) -> Reconstruction:
        return Reconstruction.of(self.rows.rows, self.scores, self.rows.weights * emphasis)

    def _best_beside(self, chosen: Chosen, loss: Reconstruction, limits: np.ndarray) -> np.ndarray:
        fits = (self.costs.to_add([]) <= limits).all(axis=1)
        fitting = np.flatnonzero(fits if fits.any() else ~fits)
        prices = (self.costs.amortised(limits).to_add(chosen) / limits).max(axis=1).clip(1e-9)
        worth = loss.gains(np.array(chosen, int)) / prices
        return fitting[np.argsort(-worth[fitting], kind="stable")]

    def _linear_losses(self, features: np.ndarray, rng: Generator) -> np.ndarray:
        """Each row's, under a linear model that is trained briefly on those features."""
        values = self.rows.rows.take(features, axis=1)
        rows = replace(self.rows, rows=Standard.of(values)(values))
        start = Weights.random([len(features), rows.n_scores], -1, rng, rows.prior_scores)
        settings = OptimiserSettings(_N_STEPS, rate=rate_for(len(features)), decay=_DECAY)
        return rows.losses(train(start, rows, settings, rng).scores(rows.rows))


def exaggerate_groups(rows: Examples, groups: np.ndarray) -> None:
    """Move each group's rows further from the mean of their class, in place.

    A feature that differs between the groups of one class will differ for a new group too, and a
    few groups understate by how much. So that variance counts ``_CAUTION / (n_groups - 1)`` times
    more, much as in anchor regression (Rothenhäusler et al., 2021). A number has no classes.
    """
    if rows.loss.has_dispersion:
        return
    values, classes = rows.rows, np.unique(rows.targets, axis=0, return_inverse=True)[1].ravel()
    for of_class in pd.Series(classes).groupby(classes).indices.values():
        of_groups = pd.Series(of_class).groupby(groups[of_class]).indices.values()
        if len(of_groups) > 1:
            centre = values[of_class].mean(axis=0)
            stretch = (1 + _CAUTION / (len(of_groups) - 1)) ** 0.5 - 1
            for own in (of_class[places] for places in of_groups):
                values[own] += stretch * (values[own].mean(axis=0) - centre)
