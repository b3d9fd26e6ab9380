"""The anomaly detectors: for arrays, for raw tables, and for windows of samples."""

import os
import time
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from paretolearn.compact.detectors.alarms import AlarmMixin
from paretolearn.compact.detectors.search import anomaly_scores
from paretolearn.compact.detectors.synthetic import Synthetic
from paretolearn.compact.inputs import Inputs
from paretolearn.data.frames import table_of
from paretolearn.data.signals.windows import WindowSet
from paretolearn.data.table import Table
from paretolearn.estimators import leakage
from paretolearn.estimators.compact_points import CompactPoints
from paretolearn.estimators.detector_fitting import DetectorSearch, OfWindows, marks_of
from paretolearn.estimators.detector_inputs import (
    BankInputs,
    encoder_of,
    features_of,
    in_recordings,
)
from paretolearn.estimators.estimator import EncodingEstimator
from paretolearn.estimators.points import Points
from paretolearn.estimators.table import TableEstimator
from paretolearn.estimators.table_inputs import TableInputs
from paretolearn.estimators.window import WindowEstimator
from paretolearn.estimators.window_inputs import TrainingWindows
from paretolearn.program.ops.windows import Windows
from paretolearn.runtime.frames import as_pandas
from paretolearn.tasks.anomaly import DEFAULT_RATE, Anomaly


class CompactDetector(AlarmMixin, DetectorSearch):
    """Learn what is normal, and search the smallest anomaly detector for each quality.

    A detector is a mixture of Gaussians, with a byte for each prototype and feature. It reads all
    features, which need no scaling, and scores a row by its distance from the likeliest prototype.
    Points are compared by how well they tell held-out rows from synthetic anomalies, and from any
    labelled ones. The most isolated training rows are not learned, so a few unmarked anomalies do
    little harm.

    Parameters
    ----------
    max_bytes : int, optional
        The size limit for every point. It counts every array that a prediction reads or, with a
        `device`, the linked flash.
    false_alarm_rate : float, default=0.01
        The share of new normal rows that may raise an alarm. The threshold is set on held-out rows.
        If they are too few for the rate, it is the strictest that they allow, and a note says so.
    device, mhz, max_cycles, max_ram
        As for `CompactClassifier`. On a device, the models are in integers.
    tolerance : float, optional
        After `fit`, select the smallest point within this share of the best loss. By default, the
        smallest that a paired test cannot tell from the best.
    cv : int, splitter or iterable of splits, optional
        By default five folds, or three if there are many rows.
    max_time, checkpoint_dir, random_state, n_jobs, verbose
        As for `CompactClassifier`.

    Attributes
    ----------
    front_ : Front
        Each point's costs, and one minus its validated AUC: on the labelled anomalies if there
        are any, and otherwise on synthetic ones.
    offset_ : float
        A row whose `score_samples` is below this is an anomaly.
    expected_ : DataFrame
        The validated share of false alarms, and of labelled anomalies found, with 95% intervals.
    notes_ : list of str
        What was assumed about the rows, and what they cannot support.
    n_bytes_, flash_bytes_, ram_bytes_, cycles_, milliseconds_, model_, models_, descriptions_
        As for `CompactClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> detector = CompactDetector(max_bytes=64, random_state=0).fit(X)
    >>> detector.predict([[0, 1, 0], [0, 9, 0]]).tolist()
    [1, -1]
    >>> detector.explain([[0, 9, 0]]).idxmax(axis=1).tolist()
    ['x1']
    """

    def __init__(
        self,
        max_bytes: int | None = None,
        *,
        false_alarm_rate: float = DEFAULT_RATE,
        device: str | None = None,
        mhz: float | None = None,
        max_cycles: int | None = None,
        max_ram: int | None = None,
        tolerance: float | None = None,
        cv: Any = None,
        max_time: float | None = None,
        checkpoint_dir: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.max_bytes = max_bytes
        self.false_alarm_rate = false_alarm_rate
        self.device = device
        self.mhz = mhz
        self.max_cycles = max_cycles
        self.max_ram = max_ram
        self.tolerance = tolerance
        self.cv = cv
        self.max_time = max_time
        self.checkpoint_dir = checkpoint_dir
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(  # type: ignore[override]
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search the front.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,), optional
            Marks any known anomalies: 1 among 0s, -1 among 1s, True, or any word beside one such
            as "normal" or "ok". They score and pick the points, and are not learned.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row in learning. A row with a weight of 0 is left out altogether.
        groups : array-like of shape (n_rows,), optional
            The rows of a group stay in one fold, so that the threshold suits a new group.
        """
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for a normal row, and -1 for an anomaly."""
        return super().predict(X)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Higher for a more normal row: twice the log of its density, up to a constant."""
        rows = self._checked(X)
        return -anomaly_scores(self.model_, rows)


class EncodingDetector(AlarmMixin, EncodingEstimator):
    """For raw inputs that are nearly all normal."""

    _default_search = CompactDetector

    def predict(self, X: Any) -> np.ndarray:
        """1 for each normal row, window or recording, and -1 for an anomaly."""
        return super().predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """For each row, window or recording, a score that is higher if it is more normal."""
        return self._answers(X, lambda rows: self._selected[0].score_samples(rows))

    @property
    def _task(self) -> Anomaly:
        return Anomaly()

    def _target_of(self, y: Any, X: Any) -> tuple[np.ndarray, list[str]]:
        return marks_of(y, 0 if y is not None else len(X)), []

    def _unfitted_search(self) -> Any:
        search = super()._unfitted_search()
        if self.false_alarm_rate is not None:
            search.set_params(false_alarm_rate=self.false_alarm_rate)
        return search

    def _prediction_table(self, X: Any, *, proba: bool = False) -> pd.DataFrame:
        """1 for an alarm, as an export gives it, and the anomaly score."""
        if proba:
            raise ValueError("A detector gives no probabilities. Its score is always written.")
        said = self._task.ask(self, X)
        return pd.DataFrame({"alarm": said.predicted, "anomaly_score": said.margins}).round(4)


class TableDetector(EncodingDetector, TableEstimator):
    """Find the strange rows of a raw table, after learning from normal ones.

    It reads every column of numbers or categories, also one that never varied. A new category
    raises an alarm, and so does a missing value in a column that had none. Identifiers, dates and
    free text are left out.

    Parameters
    ----------
    search : CompactDetector, optional
        Its `device`, limits and other settings apply. Any other outlier detector of scikit-learn's
        is fitted once, with no front.
    false_alarm_rate : float, optional
        The share of new normal rows that may raise an alarm. By default the search's 0.01.
    group_copies : bool, default=True
        If many rows are copies of others and `fit` gets no `groups`, keep the copies of a row in
        one fold.

    Attributes
    ----------
    front_, point_index_, offset_, expected_, n_bytes_, notes_
        As for `CompactDetector`.
    required_columns_ : list of str
        The columns that it reads.
    search_ : estimator
        The fitted clone of `search`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"mode": rng.choice(["idle", "run"], 400), "volts": 24.0})
    >>> X["rpm"] = np.where(X["mode"] == "run", 3000, 800) + rng.normal(0, 50, 400)
    >>> detector = TableDetector(CompactDetector(random_state=0)).fit(X)
    >>> new = pd.DataFrame({"mode": ["run", "idle", "run"], "volts": [24, 24, 23], "rpm": 3000})
    >>> detector.predict(new).tolist()
    [1, -1, -1]
    """

    def __init__(
        self,
        search: Any = None,
        *,
        false_alarm_rate: float | None = None,
        group_copies: bool = True,
    ) -> None:
        self.search = search
        self.false_alarm_rate = false_alarm_rate
        self.group_copies = group_copies

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Encode the rows, and search the front. The arguments are as for `CompactDetector`."""
        search, began = self._unfitted_search(), time.time()
        table, schema = table_of(X := as_pandas(X))
        check_consistent_length(table.X, marks := marks_of(y, table.X.shape[0]))
        Anomaly().check(marks)
        normal, notes = table.take(Anomaly().encode(marks) == 0), [*table.notices]
        if isinstance(search, CompactDetector):
            encoder = encoder_of(normal)
            if groups is None and self.group_copies and search.cv is None:
                groups = leakage.many_copies_in(table)
                notes += ["Validation kept the copies of a row in one fold."] * (groups is not None)
            inputs, cells = TableInputs.of(encoder, schema, False), encoder.transform(table)
            search._fit(cells, marks, sample_weight, groups, inputs=inputs, began=began)
            points: Points = CompactPoints(search, encoder.sources_)
        else:
            points, encoder, cells = Points.fitted_to(search, normal, schema, np.zeros(1))
        self._take_over(points, encoder, cells, marks)
        self.schema_, self._notes = replace(schema, task=Anomaly.name), [*notes, *encoder.notices_]
        self._keep_columns_of(X, table)
        self._select(self._points.default_point)
        return self

    def _refit(self, tables: list[Table], y: np.ndarray, groups: Any = None, *_: Any) -> None:  # type: ignore[override]
        X = np.vstack([self.encoder_.transform(table) for table in tables])
        inputs: Inputs = TableInputs.of(self.encoder_, self.schema_, False)
        search = copy(self.search_)._refit(X, y, groups, inputs=inputs)
        self._points = replace(self._points, search=search)
        self._select(self.point_index_)


class WindowDetector(EncodingDetector, WindowEstimator):
    """Find strange windows or recordings of raw samples, after learning from normal ones.

    Its features are chosen so that a fault in any channel or band would show: normal windows are
    given synthetic faults, such as a new tone, a knock or a stuck sensor. Every point reads all
    channels. The features are computed in integers and count towards a point's cost.

    Parameters
    ----------
    search : CompactDetector, optional
        Its `device`, limits and other settings apply.
    false_alarm_rate : float, optional
        The share of new normal recordings that may raise an alarm in any of their windows. If X
        has windows, a recording is one of their `groups`. With fewer than five recordings, it is
        the share of windows. By default it is the search's, which is 0.01.
    window, hop, sample_rate
        As for `WindowClassifier`. A recording is answered and scored by its strangest window.

    Attributes
    ----------
    front_, point_index_, offset_, expected_, n_bytes_, flash_bytes_, ram_bytes_, cycles_, notes_
        As for `CompactDetector`.
    window_, sample_rate_, required_channels_, search_
        As for `WindowClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(202, 2, 32))
    >>> X[-1, 1] += 3 * np.sin(np.arange(32))
    >>> detector = WindowDetector(CompactDetector(200, random_state=0)).fit(X[:200])
    >>> detector.predict(X[200:]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        search: CompactDetector | None = None,
        *,
        false_alarm_rate: float | None = None,
        window: int | str | None = None,
        hop: int | str | None = None,
        sample_rate: float | None = None,
    ) -> None:
        self.search = search
        self.window = window
        self.hop = hop
        self.sample_rate = sample_rate
        self.false_alarm_rate = false_alarm_rate

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search the front.

        X and `groups` are as for `WindowClassifier`, and `y` marks any known anomalies as it does
        for `CompactDetector`.
        """
        return super().fit(X, y, sample_weight, groups)

    def _in_groups(self, data: TrainingWindows, X: Any) -> TrainingWindows:
        Anomaly().check(data.y)
        if isinstance(X, WindowSet):
            data = replace(data, starts=X.starts, levels=X.levels)
        return in_recordings(data)

    def _search_windows(
        self, search: Any, data: TrainingWindows, has_y: bool, unlabelled: Any, began: float
    ) -> Windows:
        Anomaly().check(data.y)
        self._hop, (inputs, windows) = data.hop, features_of(search, data)
        rows = inputs.bank(data.windows), data.y, data.weights, data.groups
        search._fit(*rows, inputs=inputs, windows=windows, began=began)
        self._bank = inputs.bank
        return inputs.bank

    def _representatives(self, rows: np.ndarray, takes: np.ndarray) -> Any:
        return pd.Series(self._selected[0].score_samples(rows)).groupby(takes).idxmin()

    def _rows_an_hour(self) -> float:
        return (
            3600 * self.sample_rate_ / self._hop if self.sample_rate_ else super()._rows_an_hour()
        )

    def _refit(self, sets: list[WindowSet], y: np.ndarray, groups: Any = None, *_: Any) -> None:  # type: ignore[override]
        windows = np.concatenate([each.windows for each in sets])
        # Each file numbers its own recordings.
        levels = [each.levels * len(sets) + number for number, each in enumerate(sets)]
        levels = [own[:, -min(map(len, (own.T for own in levels))) :] for own in levels]
        places: Any = {
            "starts": np.concatenate([s.starts for s in sets]),
            "levels": np.vstack(levels),
        }
        data = TrainingWindows.of(self, sets[0], sets[0].y, None, None)
        data = in_recordings(replace(data, windows=windows, y=y, **places))
        inputs, rows = BankInputs.of_numbers(self._bank.width, bank=self._bank), self._bank(windows)
        known = OfWindows([], Synthetic(rows[:0], np.zeros(0, int)), data.items)
        self.search_ = copy(self.search_)._refit(rows, y, data.groups, inputs=inputs, windows=known)
        self._select(self.point_index_)
