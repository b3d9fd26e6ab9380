"""From normal rows to a front of detectors.

A candidate is a set of features and a number of prototypes. It is fitted in each fold, where it
scores the held-out rows and the anomalies. Its loss is the share of pairs in which a held-out
normal row looks stranger than an anomaly: one minus the AUC. The stored model is the best fold's,
trained further on all rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paretolearn.compact.budget import Budget, nothing_fits
from paretolearn.compact.detectors.mixtures import (
    Columns,
    clusters_by,
    empty_mixture,
    first_clusters,
    fitted_mixture,
)
from paretolearn.compact.detectors.screening import Screened
from paretolearn.compact.detectors.synthetic import Synthetic
from paretolearn.compact.detectors.thresholds import Calibration, Thresholds
from paretolearn.compact.front import with_programs
from paretolearn.compact.inputs import Inputs
from paretolearn.evaluation.splitting import Fold, sample_rows
from paretolearn.evaluation.uncertainty import Estimate, of_mean, standard_errors, validated
from paretolearn.pareto.front import Front, front_order
from paretolearn.program.costs import Platform
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import Alarm, Step
from paretolearn.program.program import Program
from paretolearn.runtime.ordering import coarse_to_fine
from paretolearn.search.driver import Driver

_MOST_PROTOTYPES, _ROWS_FOR_A_PROTOTYPE = 181, 10
# Learning takes a sample of at least so many rows, and of so many for each prototype.
_LEAST_SAMPLE, _SAMPLE_FOR_A_PROTOTYPE = 4000, 50
_ROWS_TO_SET_RANGES, _ROWS_TO_COMPARE_ON = 2000, 1000
# In the criterion, the synthetic anomalies weigh as much as this many labelled ones.
_WORTH_OF_SYNTHETIC = 5


class Candidate(NamedTuple):
    """`features` is a position in `Problem.feature_sets`."""

    features: int
    n_prototypes: int


class Point(NamedTuple):
    """The stored program, without its threshold yet; and its synthetic and any labelled loss."""

    program: Program
    calibration: Calibration
    estimates: list[Estimate]


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """The rows of one fit, which the workers hold.

    Attributes
    ----------
    X : ndarray
        The unlabelled rows, with each missing value replaced by its column's entry of `fill`.
    anomalies : ndarray
        The labelled ones.
    groups, anomaly_groups : ndarray
        Each numbers the independent parts of its rows from 0.
    recordings, anomaly_recordings : ndarray or None
        The recording of each row, if the rate of false alarms counts those.
    noun : str
        What a row is called.
    feature_sets : list of ndarray
        The rising positions of the features that a candidate may read.
    """

    X: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    recordings: np.ndarray | None
    anomalies: np.ndarray
    anomaly_groups: np.ndarray
    anomaly_recordings: np.ndarray | None
    noun: str
    screened: Screened
    columns: Columns
    synthetic: Synthetic
    splits: Sequence[Fold]
    inputs: Inputs
    fill: np.ndarray
    feature_sets: list[np.ndarray]
    platform: Platform
    seed: int

    def program(self, features: np.ndarray, steps: tuple[Step, ...]) -> Program:
        return Program(self.inputs.readers(features, self.fill[features]), steps, Alarm(), features)

    def fitted(
        self, candidate: Candidate, fold: int, train: np.ndarray, start: Program | None = None
    ) -> Program:
        """As it will run on the platform. It may continue from the prototypes of `start`."""
        learned = train[~self.screened.is_isolated[train]]
        rng = np.random.default_rng([self.seed, fold, *candidate])
        features, count = self.feature_sets[candidate.features], candidate.n_prototypes
        most = max(_LEAST_SAMPLE, _SAMPLE_FOR_A_PROTOTYPE * count)
        rows = rng.permutation(learned if len(learned) else train)[:most]
        X, columns = self.X[np.ix_(rows, features)], self.columns.only(features)
        weights = self.weights[rows] / self.weights[rows].mean()
        if start is None:
            owners = first_clusters(X, weights, columns, count, rng)
        else:
            owners = clusters_by(uncompiled(start).steps, X)
        steps = fitted_mixture(X, weights, self.screened.isolation[rows], columns, owners)
        return self.platform.built(self.program(features, steps), X[:_ROWS_TO_SET_RANGES], "")


def candidates_within(problem: Problem, limits: tuple[int, ...]) -> list[Candidate]:
    """For each set of features, ever more prototypes, up to the most that the limits admit."""
    budget, sets = Budget(problem.platform, limits, Alarm()), problem.feature_sets
    most = int(np.clip(len(problem.X) // _ROWS_FOR_A_PROTOTYPE, 1, _MOST_PROTOTYPES))
    growth = 2 if len(sets) > 1 else 2**0.5
    counts = (growth ** np.arange(np.log(most) / np.log(growth))).round().astype(int)

    def empty(features: np.ndarray, n_prototypes: int) -> Program:
        return problem.program(features, empty_mixture(n_prototypes, len(features)))

    found = []
    for position, features in enumerate(sets):
        if budget.admits(empty(features, 1)):
            largest = budget.largest(partial(empty, features), most)
            own = np.union1d(counts[counts < largest], largest).tolist()
            found += [Candidate(position, n_prototypes) for n_prototypes in own]
    if not found:
        error = nothing_fits(problem.platform, limits, [budget.costs(empty(f, 1)) for f in sets])
        raise ValueError(f"{error} A detector reads all of its input, since a fault may be in any.")
    return found


def points_of(problem: Problem, candidates: Sequence[Candidate], driver: Driver) -> list[Point]:
    """One for each candidate or, if time runs out, for some of all sizes."""
    workers, memo = driver.workers(problem), driver.memo("detectors")
    keys = {candidate: repr(tuple(candidate)).encode() for candidate in candidates}

    def known(some: Sequence[Candidate]) -> list[tuple]:
        return memo.mapped(workers, _validated, some, "Fitting detectors", [keys[c] for c in some])

    with driver.unhurried():
        known(candidates[:1])
    with driver.stoppable(note="The fit was stopped early, so the front lacks some sizes."):
        known([candidates[place] for place in coarse_to_fine(len(candidates))])
    return [
        Point(program, Calibration.from_dict(calibration), [Estimate(*each) for each in estimates])
        for program, calibration, estimates in known([c for c in candidates if keys[c] in memo])
    ]


def front_of(points: Sequence[Point], problem: Problem) -> tuple[Front, list[Point]]:
    """The non-dominated points, smallest first.

    With labelled anomalies the front shows the loss on those. A few of them cannot tell points
    apart, or show what else would be missed, so the criterion has the synthetic ones in it too.
    """
    platform, shown = problem.platform, [point.estimates[-1] for point in points]
    criteria = [_blended(*point.estimates) for point in points]
    costs = np.array([platform.of(point.program)[:2] for point in points])
    losses = np.array([[each.loss for each in estimates] for estimates in (shown, criteria)]).T
    kept = front_order(np.column_stack([losses[:, 1], costs]), costs[:, 0]).tolist()
    names = tuple(cost.column for cost in platform.costs[:2])
    objectives = np.column_stack([losses[:, 0], costs, losses[:, 1]])[kept]
    front = Front(
        objectives[:, :-1],
        ("synthetic_loss", *names),
        (),
        np.zeros(0),
        cost=platform.costs[0].name,
        loss="1 - roc_auc on synthetic anomalies",
    )
    if len(problem.anomalies):
        front = replace(
            front,
            objectives=objectives,
            objective_names=("loss", *names, "1 - blended_roc_auc"),
            loss="1 - roc_auc",
            criterion=len(names) + 1,
            criterion_errors=standard_errors([criteria[place] for place in kept]),
        )
    front = validated(front, [shown[place] for place in kept])
    points = [points[place] for place in kept]
    programs = [point.program for point in points]
    return with_programs(front, programs, platform, len(problem.inputs)), points


def anomaly_scores(program: Program, X: Any) -> np.ndarray:
    return program.decision.scale * program.scores(X)[:, 0].astype(float)


def _validated(problem: Problem, candidate: Candidate) -> tuple:
    """A `Point` as plain data, which a checkpoint can hold."""
    X, synthetic, is_outlier = problem.X, problem.synthetic, problem.screened.is_outlier
    splits = enumerate(problem.splits)
    programs = [problem.fitted(candidate, fold, train) for fold, (train, _) in splits]
    best = min(programs, key=partial(_loss_on_a_sample, problem))
    stored = problem.fitted(candidate, len(programs), np.arange(len(X)), best)
    own = anomaly_scores(stored, X)
    rows, held_out, of_synthetic, sources, of_labelled = [], [], [], [], []
    for program, (train, test) in zip(programs, problem.splits, strict=True):
        rows.append(test := test if is_outlier[test].all() else test[~is_outlier[test]])
        scores = anomaly_scores(program, X[test])
        # Two fits' scores differ by a constant, which their own training rows show.
        seen = train[sample_rows(len(train), _ROWS_TO_SET_RANGES, 0)]
        held_out.append(scores + np.median(own[seen]) - np.median(anomaly_scores(program, X[seen])))
        made_here = np.isin(synthetic.sources, test)
        of_synthetic.append(_shares_above(scores, program, synthetic.rows[made_here]))
        sources.append(synthetic.sources[made_here])
        of_labelled.append(_shares_above(scores, program, problem.anomalies))
    estimates = [_mean(np.concatenate(of_synthetic), problem.groups[np.concatenate(sources)])]
    if len(problem.anomalies):
        estimates.append(_mean(np.mean(of_labelled, axis=0), problem.anomaly_groups))
    calibration = _calibration(problem, np.concatenate(rows), np.concatenate(held_out), own, stored)
    return stored, calibration.to_dict(), [(e.loss, e.influences, e.n_rows) for e in estimates]


def _loss_on_a_sample(problem: Problem, program: Program) -> float:
    """On the same rows for every fold's model, of which each has seen as many."""
    normal, strange = (
        rows[sample_rows(len(rows), _ROWS_TO_COMPARE_ON, 0)]
        for rows in (problem.X, problem.synthetic.rows)
    )
    return _shares_above(anomaly_scores(program, normal), program, strange).sum()


def _calibration(
    problem: Problem, rows: np.ndarray, held_out: np.ndarray, own: np.ndarray, stored: Program
) -> Calibration:
    """From the `held_out` scores of `rows`, and the stored model's `own` scores of all rows."""
    is_outlier = problem.screened.is_outlier
    found = anomaly_scores(stored, problem.anomalies) if len(problem.anomalies) else np.zeros(0)

    def by(units: np.ndarray, anomaly_units: Any) -> Thresholds:
        both = pd.DataFrame({"held out": held_out, "stored": own[rows]}).groupby(units[rows]).max()
        by_folds, by_stored = both.to_numpy().T
        highest = pd.Series(found).groupby(anomaly_units).max().to_numpy()
        return Thresholds.of(by_folds, by_stored, highest, len(np.unique(units[is_outlier])))

    by_row, recordings = by(np.arange(len(own)), np.arange(len(found))), problem.recordings
    by_recording = None if recordings is None else by(recordings, problem.anomaly_recordings)
    return Calibration(by_row, by_recording, problem.noun)


def _shares_above(normal: np.ndarray, program: Program, anomalies: np.ndarray) -> np.ndarray:
    """For each anomaly, the share of the `normal` scores that exceed its own. A tie counts half."""
    if not len(anomalies):
        return np.zeros(0)
    scores, rising = anomaly_scores(program, anomalies), np.sort(normal)
    below = np.searchsorted(rising, scores) + np.searchsorted(rising, scores, side="right")
    return 1 - below / (2 * len(rising))


def _mean(losses: np.ndarray, groups: np.ndarray) -> Estimate:
    if not len(losses):
        return Estimate(0.5, np.zeros(1), 1)
    return of_mean(losses, np.ones(len(losses)), np.unique(groups, return_inverse=True)[1])


def _blended(synthetic: Estimate, labelled: Estimate | None = None) -> Estimate:
    if labelled is None:
        return synthetic
    share = 1 - _WORTH_OF_SYNTHETIC / (_WORTH_OF_SYNTHETIC + len(labelled.influences))
    influences = np.append(share * labelled.influences, (1 - share) * synthetic.influences)
    loss = share * labelled.loss + (1 - share) * synthetic.loss
    return Estimate(loss, influences, labelled.n_rows + synthetic.n_rows)
