"""A fit on windows, scored on recordings that it never saw."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import joblib
import numpy as np

from paretolearn.model.holdout import Holdout
from paretolearn.model.run import Run
from paretolearn.model.sides import Sides
from paretolearn.model.window import WindowClassifier
from paretolearn.signals.folds import GAP, N_PARTS, Units
from paretolearn.signals.recordings import Recordings, WindowSet
from paretolearn.validation.splitting import folds_of

_BASELINES = (
    "The baselines learned from each channel's usual statistics and eight bands of its spectrum. "
    "Their sizes leave out the code for those."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class WindowHoldout(Holdout):
    """Without `test`, a third of the groups are held out, or of a class's time if it has one."""

    data: WindowSet
    test: WindowSet | None = None

    @cached_property
    def notices(self) -> list[str]:
        of_test = (
            [f"In the test file: {notice}" for notice in self.test.notices] if self.test else []
        )
        of_unlabelled = self._unlabelled.notices if self._unlabelled else []
        return [*self.data.notices, *of_test, *self._sides.notices, *of_unlabelled]

    @cached_property
    def settings(self) -> dict[str, Any]:
        cutting, sets = self.data.cutting, filter(None, (self.data, self.test))
        own = {"window": cutting.length, "hop": cutting.hop, "recording": cutting.recording}
        own["samples"] = joblib.hash([(each.windows, each.levels) for each in sets])
        return super().settings | {name: value for name, value in own.items() if value}

    def fit(self, **running: Any) -> Run:
        run = super().fit(**running)
        recordings = Recordings.of(self._sides.train, self.seed)  # type: ignore[arg-type]
        return replace(run, recordings=recordings, notices=[*run.notices, _BASELINES])

    def _model_of(self, search: Any) -> WindowClassifier:
        return WindowClassifier(search)

    @cached_property
    def _sides(self) -> Sides:
        train, test, notices = self.data, self.test, []
        if test is None:
            units = _units_of(train)
            is_held, notices = units.parts == N_PARTS - 1, units.notes
            grouped = np.flatnonzero(units.parts < 0)
            if len(np.unique(units.numbers[grouped])) > 1:
                y, groups = train.y[grouped], units.numbers[grouped]
                is_held[grouped[folds_of(N_PARTS, y, y, groups, self.seed)[0][1]]] = True
            if not is_held.any():
                raise ValueError(
                    f"{len(train.y)} windows are too few to hold some out. Add recordings, give "
                    "more with `test`, or give a shorter `window`."
                )
            train, test = train.take(~is_held), train.take(is_held & (units.numbers != GAP))
            train = train.take(units.numbers[~is_held] != GAP)
        units = _units_of(train)
        train = replace(train, groups=units.numbers).take(units.numbers != GAP)
        return Sides(train, replace(test, groups=_units_of(test).numbers), notices or units.notes)


def _units_of(windows: WindowSet) -> Units:
    return Units.of(windows.y, [*windows.levels.T], windows.starts, windows.cutting.length)
