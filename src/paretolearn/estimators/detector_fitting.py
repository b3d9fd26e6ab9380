"""The fit of a detector: from checked rows to a `Problem`, and from its front to the estimator."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from paretolearn.compact import arguments
from paretolearn.compact.detectors.alarms import with_threshold
from paretolearn.compact.detectors.mixtures import Columns
from paretolearn.compact.detectors.screening import screened
from paretolearn.compact.detectors.search import (
    Candidate,
    Point,
    Problem,
    candidates_within,
    front_of,
    points_of,
)
from paretolearn.compact.detectors.synthetic import Synthetic, strange_rows
from paretolearn.compact.detectors.thresholds import check_rate
from paretolearn.compact.distillation.scaling import require_storable
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.compact.front import with_programs
from paretolearn.compact.inputs import Inputs
from paretolearn.data.given_targets import target_of
from paretolearn.data.table import counted, listed
from paretolearn.devices import device_named
from paretolearn.evaluation.drift import summary_of_array
from paretolearn.evaluation.splitting import Fold, checked_weights, folds_of
from paretolearn.explanation.strangeness import profile_of
from paretolearn.program.costs import OnDevice, Platform
from paretolearn.program.kernels import LARGEST
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import dense
from paretolearn.program.ops.quantise import whole_columns
from paretolearn.runtime.memory import require_memory
from paretolearn.search.driver import Driver, driving, refitting
from paretolearn.tasks.anomaly import ANOMALY, NORMAL, Anomaly, marked, values_marked

_N_FOLDS, _N_FOLDS_OF_MANY_ROWS, _MANY_ROWS = 5, 3, 3000
_N_BLOCKS_OF_ROWS, _N_BLOCKS_OF_WINDOWS = 50, 20
_MOST_ROWS = 100_000
# A whole column is passed as it is if int16 leaves this many deviations beyond its values.
_ROOM_IN_INT16 = 16


@dataclass(frozen=True, eq=False)
class OfWindows:
    """What a fit on the features of windows knows beyond its rows.

    Attributes
    ----------
    feature_sets : list of ndarray
        Each candidate reads one of them.
    synthetic : Synthetic
        The features of windows with a fault.
    recordings : ndarray or None
        That of each row, if the rate of false alarms counts those.
    """

    feature_sets: list[np.ndarray]
    synthetic: Synthetic
    recordings: np.ndarray | None


class DetectorSearch(CompactEstimator):
    """`CompactDetector` describes its parameters. It has no teachers, and no choice of family."""

    _task_name = Anomaly.name
    false_alarm_rate: Any
    families = monotonic_cst = teacher = scoring = None

    def _fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        inputs: Inputs | None = None,
        windows: OfWindows | None = None,
        began: float | None = None,
    ) -> Self:
        spent = time.time() - began if began else 0
        self._check_choice_of_point()
        check_rate(self.false_alarm_rate)
        limits = arguments.limits_of(self)
        X, marks, weights = self._checked_rows(X, y, sample_weight, groups, inputs)
        recordings = windows and windows.recordings
        given = {"sample_weight": weights, "groups": groups, "recordings": recordings}
        with driving(self, X=X, y=Anomaly().encode(marks), **given) as driver:
            driver.clock.charge(spent)
            problem = self._problem(X, marks, weights, groups, inputs, windows, driver)
            driver.depend_on("cv", tuple(problem.splits))
            points = points_of(problem, candidates_within(problem, limits), driver)
        front, kept = front_of(points, problem)
        self._store(kept, problem)
        if inputs is None:  # otherwise the caller summarises its own columns
            names = getattr(self, "feature_names_in_", None)
            self._training_summary = summary_of_array(problem.X, np.arange(X.shape[1]), names)
        driver.notes += _notes(marks, problem, kept[0], self.false_alarm_rate)
        return self._conclude(driver, len(points), front)

    def _refit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        inputs: Inputs | None = None,
        windows: OfWindows | None = None,
    ) -> Self:
        """Fit the same shapes on these rows, with new thresholds. One that would grow stays."""
        X, marks, weights = self._checked_rows(X, y, None, groups, inputs)
        shapes = [uncompiled(program).steps[-1].centres.shape for program in self.models_]  # type: ignore[attr-defined]
        with refitting(self.seed_, self.n_jobs) as driver:
            problem = self._problem(X, marks, weights, groups, inputs, windows, driver, _N_FOLDS)
            problem = replace(problem, feature_sets=[program.inputs for program in self.models_])
            candidates = [Candidate(place, shape[0]) for place, shape in enumerate(shapes)]
            points = points_of(problem, candidates, driver)
        platform = problem.platform
        for place, (old, summary) in enumerate(zip(self.models_, self._summaries, strict=True)):
            if np.greater(platform.of(points[place].program), platform.of(old)).any():
                points[place] = Point(old, summary, [])  # type: ignore[arg-type]
        self._store(points, problem)
        self.front_ = with_programs(self.front_, self.models_, platform, X.shape[1])
        self._select(self.point_index_)
        return self

    def _checked_rows(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, inputs: Inputs | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows as dense floats, their marks, and their weights."""
        finite = True if inputs is None else "allow-nan"
        X = validate_data(
            self, X, accept_sparse="csr", ensure_min_samples=2, ensure_all_finite=finite
        )
        require_storable(X := X.astype(float), "X")
        require_memory(64.0 * np.prod(X.shape), "Fitting a detector", "Use fewer rows or columns.")
        marks = marks_of(y, X.shape[0])
        check_consistent_length(X, marks, groups)
        weights = checked_weights(sample_weight, len(marks))
        weights = np.ones(len(marks)) if weights is None else weights
        Anomaly().check(marks[weights > 0])
        return dense(X), marks, weights

    def _problem(
        self,
        X: np.ndarray,
        marks: np.ndarray,
        weights: np.ndarray,
        groups: Any,
        inputs: Inputs | None,
        windows: OfWindows | None,
        driver: Driver,
        cv: Any = None,
    ) -> Problem:
        rng, is_anomaly = np.random.default_rng(driver.seed), Anomaly().encode(marks) == 1
        anomalies = np.flatnonzero(is_anomaly & (weights > 0))
        normal = np.flatnonzero(~is_anomaly & (weights > 0))
        normal = np.sort(rng.permutation(normal)[:_MOST_ROWS])
        units = np.arange(len(X))
        if groups is not None:
            units = pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        if (cv := cv or self._splitter()) is None or isinstance(cv, Integral):
            n_blocks = _N_BLOCKS_OF_WINDOWS if windows else _N_BLOCKS_OF_ROWS
            splits = _in_blocks(cv, marks[normal], units[normal], n_blocks, driver.seed)
        else:
            splits = _among(normal, folds_of(cv, X, is_anomaly.astype(int), groups, driver.seed))
        # A value that no normal row lacks stays missing, which raises an alarm.
        fill = pd.DataFrame(X[normal]).quantile(interpolation="lower").fillna(0).to_numpy()
        fill = np.where(np.isnan(X[normal]).any(axis=0), fill.astype(np.float32), np.nan)
        rows = np.where(np.isnan(X[normal]), fill, X[normal])
        found = screened(rows, rng)
        if windows is None:
            synthetic = strange_rows(rows, np.flatnonzero(~found.is_outlier), rng)
        else:
            is_kept = np.isin(windows.synthetic.sources, normal)
            faulty, sources = (part[is_kept] for part in windows.synthetic)
            synthetic = Synthetic(faulty, np.searchsorted(normal, sources))
        recordings = None if windows is None else windows.recordings
        return Problem(
            X=rows,
            weights=weights[normal],
            groups=units[normal],
            recordings=None if recordings is None else recordings[normal],
            anomalies=X[anomalies],
            anomaly_groups=units[anomalies],
            anomaly_recordings=None if recordings is None else recordings[anomalies],
            noun="row" if windows is None else "window",
            screened=found,
            columns=Columns.of(rows[~found.is_outlier], rows[~found.is_isolated]),
            synthetic=synthetic,
            splits=splits,
            inputs=inputs or Inputs.of_numbers(X.shape[1]),
            fill=fill,
            feature_sets=windows.feature_sets if windows else [np.arange(X.shape[1])],
            platform=_platform(self.device, rows[~found.is_outlier], windows is not None),
            seed=driver.seed,
        )

    def _store(self, points: Sequence[Point], problem: Problem) -> None:
        self._summaries, self.models_ = [point.calibration for point in points], []  # type: ignore[misc]
        for program, calibration, _ in points:
            thresholds = calibration.for_rate()[0]
            threshold = thresholds.values[thresholds.position_for(self.false_alarm_rate)]
            self.models_.append(with_threshold(program, threshold))
        strange = next(filter(len, (problem.anomalies, problem.synthetic.rows, problem.X)))
        self._profiles = [profile_of(program, strange) for program in self.models_]
        self.__dict__.pop("_expected", None)

    @property
    def descriptions_(self) -> list[str]:
        shapes = (uncompiled(program).steps[-1].centres.shape for program in self.models_)  # type: ignore[attr-defined]
        return [f"{counted(n, 'input')}, {counted(k, 'prototype')}" for k, n in shapes]


def marks_of(y: Any, n_rows: int) -> np.ndarray:
    """The user's `y` as `marked` gives it. Without one, every row is normal."""
    return np.full(n_rows, NORMAL) if y is None else marked(target_of(y)[0])


def _in_blocks(
    n_folds: Any, marks: np.ndarray, units: np.ndarray, n_blocks: int, seed: int
) -> list[Fold]:
    """Neighbours in a log are alike, so they are held out together, in short blocks."""
    if n_folds is None:
        n_folds = _N_FOLDS if len(marks) < _MANY_ROWS else _N_FOLDS_OF_MANY_ROWS
    units = pd.factorize(units)[0] if np.ptp(units) else np.arange(len(units))
    blocks = units * max(n_blocks, n_folds) // (units.max() + 1)
    return [*folds_of(n_folds, marks, pd.factorize(marks)[0], blocks, seed)]


def _among(normal: np.ndarray, folds: Sequence[Fold]) -> list[Fold]:
    """The user's `folds` of all rows, as positions among the `normal` ones."""
    sides = [[np.flatnonzero(np.isin(normal, side)) for side in fold] for fold in folds]
    if not (splits := [(train, test) for train, test in sides if len(train) and len(test)]):
        raise ValueError("cv must give at least one split with normal rows on both sides.")
    return splits


def _platform(device: str | None, X: np.ndarray, are_features: bool) -> Platform:
    """A column that never varied, or that int16 would clamp near its values, is converted."""
    if device is None:
        return Platform()
    deviations = X.std(axis=0)
    has_room = np.abs(X).max(axis=0) + _ROOM_IN_INT16 * deviations < LARGEST
    whole = whole_columns(X) & has_room & (deviations > 0)
    return OnDevice(device_named(device), whole | are_features)


def _notes(marks: np.ndarray, problem: Problem, point: Point, rate: float) -> list[str]:
    notes, noun = [], problem.noun
    if n_labelled := len(problem.anomalies):
        notes.append(
            f"Anomalies are labelled by {listed(values_marked(marks, ANOMALY))}, in "
            f"{counted(n_labelled, noun)}. They score the points, and are not learned."
        )
    elif len(states := values_marked(marks, NORMAL)) > 1:
        notes.append(
            f"All of the target's values {listed(states)} are learned as normal. If some are "
            "anomalies, mark those with 1 and the others with 0, or read the file with `normal`."
        )
    if n_outliers := int(problem.screened.is_outlier.sum()):
        notes.append(
            f"Took {n_outliers:,} of the {counted(len(problem.X), noun)} for unmarked anomalies, "
            "since a clear gap lies between them and all others. They are not learned, and their "
            "like will raise an alarm. If they are normal, add more of them."
        )
    thresholds, counted_as = point.calibration.for_rate()
    return notes + thresholds.notices(rate, counted_as)
