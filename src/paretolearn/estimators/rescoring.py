"""A stored RUN on new labelled rows: its measures, what its promise gives, and the rows' drift."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.data.dataset import Dataset
from paretolearn.data.loading import blaming
from paretolearn.data.matching import load_test_dataset
from paretolearn.data.signals.loading import Recordings, load_recordings_like
from paretolearn.data.signals.windows import WindowSet
from paretolearn.data.table import counted, listed
from paretolearn.estimators.event_scores import count_events
from paretolearn.estimators.run import Run
from paretolearn.estimators.scoring import predictions_on
from paretolearn.evaluation.drift import DriftWarning
from paretolearn.evaluation.event_curves import FALSE_ALARMS
from paretolearn.evaluation.intervals import FEWEST_UNITS, Measured, jackknives, ratio_of
from paretolearn.evaluation.promises import row_outcomes
from paretolearn.evaluation.residuals import USUAL_COVERAGE
from paretolearn.evaluation.scoring import Scorer
from paretolearn.evaluation.uncertainty import Difference, difference
from paretolearn.events.counting import EVENT_ERROR, estimate_of
from paretolearn.tasks import Task

COVERAGE = "coverage"

Gaps = dict[str, tuple[float, float, Difference]]
"""For each measure: its values for two RUNs, and their paired difference."""

_N_STRETCHES = 10
_SHARES = ("error", "balanced_error", "false_alarms", "missed_anomalies", "1 - roc_auc")


def rescored(run: Run, path: Path, reading: dict[str, Any]) -> "Rescored":
    """Read `path` as the training data was read. Only the picked point's inputs are needed."""
    model: Any = run.picked
    if run.recordings is None:
        if "sample_rate" in reading:
            raise ValueError("`sample_rate` is for recordings, and this RUN takes a table's rows.")
        return OnRows(
            run, load_test_dataset(path, model.schema_, model.required_columns_, **reading)
        )
    like = model.schema_, run.recordings.cutting, [*model._selected[1].channels]
    recordings = load_recordings_like(
        path, *like, required=model.required_channels_, needs_target=True, **reading
    )
    if run.events is not None:
        return OnEvents(run, recordings)
    with blaming(path):
        return OnRows(run, WindowSet.of(recordings, run.recordings.cutting))


@dataclass(frozen=True, eq=False)
class Rescored(ABC):
    """The picked point of `run` on new `data`."""

    run: Run
    data: Any

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of rows, windows or events."""

    @property
    def extent(self) -> str:
        """Such as "2,000 rows"."""
        run = self.run
        return counted(self.size, "event" if run.events else "window" if run.recordings else "row")

    @property
    def notices(self) -> list[str]:
        return self.data.notices

    @cached_property
    def measures(self) -> dict[str, Measured]:
        """Those of the RUN's held-out scores, and like those, without any rule."""
        return self._measures(self.run.model._on_point(self.run.point), self)

    @property
    @abstractmethod
    def promised(self) -> dict[tuple[str, ...], Measured]:
        """The figures that the point's rule, threshold or intervals were validated for.

        Each is under its measure, after its label if there are several.
        """

    def drift(self) -> pd.DataFrame:
        return self.run.picked.drift(self.data)

    def against(self, other: "Rescored") -> Gaps:
        """Each RUN answers by its rule, if it has one, and an unsure answer is wrong."""
        kinds = [(type(each), type(each.run.task), type(each.data)) for each in (self, other)]
        if kinds[0] != kinds[1] or not self._is_paired_with(other):
            raise ValueError(
                "The two RUNs cannot be compared on the same rows, since they predict different "
                "things, or read the data as different rows or recordings. Score each by itself."
            )
        own, theirs = (each._measures(each.run.picked, self) for each in (self, other))
        return {
            name: (own[name].value, rival.value, difference(own[name].estimate, rival.estimate))
            for name, rival in theirs.items()
            if name in own
        }

    @abstractmethod
    def _measures(self, model: Any, first: Any) -> dict[str, Measured]:
        """In a comparison, the `first` RUN says what is measured, and on which units."""

    @abstractmethod
    def _is_paired_with(self, other: Any) -> bool: ...


class OnRows(Rescored):
    """For a table's rows, or for windows."""

    data: Dataset

    @property
    def size(self) -> int:
        return len(self._y)

    @property
    def notices(self) -> list[str]:
        return [*self.data.notices, *self._units_and_notices[1]]

    @cached_property
    def promised(self) -> dict[tuple[str, ...], Measured]:
        model: Any = self.run.picked
        with warnings.catch_warnings(action="ignore", category=DriftWarning):
            if hasattr(model, "predict_interval"):
                low, high = model.predict_interval(self.data, USUAL_COVERAGE).T
                is_inside = (low <= self._y) & (self._y <= high)
                return {(COVERAGE,): self._share(is_inside, np.ones(self.size, bool))}
            if not hasattr(model, "expected_"):
                return {}
            said = predictions_on(self._task, model, self.data).predicted
        names = [key if isinstance(key, tuple) else (key,) for key in model.expected_.index]
        return {name: self._promised(name, said) for name in names}

    def _promised(self, name: tuple[str, ...], said: np.ndarray) -> Measured:
        run: Any = self.run
        outcomes, counts = row_outcomes(name, self._y, said, run.model._targets, run.decision or {})
        if name[-1] == FALSE_ALARMS:
            hours = self._totals(counts) / run.model._rows_an_hour()
            return Measured.of_rate(self._totals(outcomes * counts), hours)
        if name[-1] == "cost":
            return Measured.of(ratio_of(self._totals(outcomes * counts), self._totals(counts)))
        return self._share(outcomes, counts)

    def _share(self, hits: np.ndarray, counts: np.ndarray) -> Measured:
        return Measured.of_hits(self._totals(hits & counts), self._totals(counts))

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._units_and_notices[0], values)

    def _measures(self, model: Any, first: "OnRows") -> dict[str, Measured]:
        task, y = self._task, self._y
        units = (first if len(first._y) == len(y) else self)._units_and_notices[0]
        with warnings.catch_warnings(action="ignore", category=DriftWarning):
            predictions = predictions_on(task, model, self.data)
        with warnings.catch_warnings(action="ignore"):  # about a part that lacks a class
            found = jackknives(lambda rows: task.usual_measures(y[rows], predictions[rows]), units)
        found = {
            name: replace(own, whole_mistake=task.whole_mistake) for name, own in found.items()
        }
        if (scoring := getattr(first.run.model.search_, "scoring", None)) is not None:
            scorer = Scorer(scoring, y, task, groups=units)
            try:
                found[scorer.title] = scorer.estimate(predictions)
            except ValueError as error:
                warnings.warn(f"{error} The other measures are given.", stacklevel=2)
        n_rarest = min(
            len(np.unique(units[rows])) for rows in task.subsets(y).values() if rows.any()
        )
        return {
            name: Measured.of_share(own, units.max() + 1 if name == "error" else n_rarest)
            if name in _SHARES
            else Measured.of(own)
            for name, own in found.items()
        }

    def _is_paired_with(self, other: "OnRows") -> bool:
        """Windows of two lengths are paired by their recordings."""
        if isinstance(self.data, WindowSet) and len(self._y) != len(other._y):
            units = (each._units_and_notices[0].max() for each in (self, other))
            return len({*units}) == 1 and self.run.target_names == other.run.target_names
        return np.array_equal(self.data.y, other.data.y)

    @cached_property
    def _task(self) -> Task:
        return self.run.task.including(self.data.y)

    @cached_property
    def _y(self) -> np.ndarray:
        return self._task.encode(self.data.y)

    @cached_property
    def _units_and_notices(self) -> tuple[np.ndarray, list[str]]:
        """The coarsest grouping that has enough groups. A row without one is its own."""
        data = self.data
        if isinstance(data, WindowSet):
            stretches = _N_STRETCHES * data.starts // (data.starts.max() + 1)
            levels, finest = [*data.levels.T, stretches], "their recordings or stretches of time"
        else:
            levels, finest = [np.arange(len(data.y))], "the rows"
            if data.group_names is not None:
                codes = pd.factorize(data.group_names)[0]
                levels.insert(0, np.where(codes < 0, -1 - levels[0], codes))
        numbered = [np.unique(level, return_inverse=True)[1] for level in levels]
        units = next((each for each in numbered if each.max() >= FEWEST_UNITS - 1), numbered[-1])
        if units is numbered[0]:
            return units, []
        return units, [
            f"The data has too few groups for an interval, so the intervals count {finest} as "
            "independent. They do not tell how the model does on another group."
        ]


class OnEvents(Rescored):
    """For a model that detects events on a stream."""

    data: Recordings

    @property
    def size(self) -> int:
        return int(self._counts[["found", "missed"]].to_numpy().sum())

    @property
    def notices(self) -> list[str]:
        known = [*self.run.model.classes_.tolist(), None]
        classes = {name for take in self.data.takes for name in pd.unique(np.ravel(take.target))}
        unseen = sorted(map(str, classes.difference(known)))
        about = f"The model has no class {listed(unseen)}, so those count as missed events."
        return [*self.data.notices, *[about] * bool(unseen)]

    @cached_property
    def promised(self) -> dict[tuple[str, ...], Measured]:
        if self.run.decision is None:
            return {}
        found, missed, false = (self._counts[n].to_numpy() for n in ("found", "missed", "false"))
        figures = self._per_hour(self._counts) | {
            "recall": Measured.of_share(ratio_of(found, found + missed), (found + missed).sum()),
            "precision": Measured.of_share(ratio_of(found, found + false), (found + false).sum()),
        }
        return {(name,): figure for name, figure in figures.items()}

    def _measures(self, model: Any, first: Any) -> dict[str, Measured]:
        counts = self._counts if model is self.run.picked else count_events(model, self.data)
        missed, n_events = (
            counts["missed"].to_numpy(),
            (counts["found"] + counts["missed"]).to_numpy(),
        )
        error = estimate_of(counts)
        return {
            EVENT_ERROR: Measured.of_share(error, n_events.sum()),
            "missed": Measured.of_share(ratio_of(missed, n_events), n_events.sum()),
        } | self._per_hour(counts)

    def _is_paired_with(self, other: "OnEvents") -> bool:
        return len(self._counts) == len(other._counts) and self.size == other.size

    @cached_property
    def _counts(self) -> pd.DataFrame:
        return count_events(self.run.picked, self.data)

    @staticmethod
    def _per_hour(counts: pd.DataFrame) -> dict[str, Measured]:
        if "hours" not in counts:
            return {}
        return {
            FALSE_ALARMS: Measured.of_rate(counts["false"].to_numpy(), counts["hours"].to_numpy())
        }
