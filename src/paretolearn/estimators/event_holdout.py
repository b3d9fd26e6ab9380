"""`paretolearn fit --background`: recordings are held out whole, and scored in events."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from sklearn import clone

from paretolearn.data.loading import blaming
from paretolearn.data.signals.cutting import Cutting, Duration, copies_linked
from paretolearn.data.signals.loading import Recordings
from paretolearn.data.signals.takes import Take
from paretolearn.data.signals.windows import WindowSet, load_sides
from paretolearn.estimators.event_inputs import cutting_for_events, event_windows
from paretolearn.estimators.event_scores import PLAIN_LOOP, HeldOutEvents, PlainLoop
from paretolearn.estimators.holdout import Holdout
from paretolearn.estimators.run import Run
from paretolearn.estimators.splits import Split
from paretolearn.estimators.window import WindowClassifier
from paretolearn.estimators.window_inputs import GivenRecordings
from paretolearn.events.folds import Grouped
from paretolearn.events.streams import Source


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EventSet(WindowSet):
    """Recordings of events. Its windows, which do not overlap, serve only to show them."""

    recordings: Recordings

    @classmethod
    def of(cls, recordings: Recordings, cutting: Cutting) -> Self:
        shown = WindowSet.of(recordings, replace(cutting, hop=cutting.length))
        fields: dict[str, Any] = vars(shown) | {"cutting": cutting, "notices": recordings.notices}
        return cls(**fields, recordings=recordings)

    def of_takes(self, takes: list[Take]) -> Self:
        return self.of(replace(self.recordings, takes=takes), self.cutting)


def load_events(
    path: Path,
    background: list[str],
    window: Duration | None = None,
    hop: Duration | None = None,
    **reading: Any,
) -> tuple[EventSet, EventSet | None, list[Any]]:
    """As `load_windows`; and the classes that `background` names."""
    if reading["task"] != "classification":
        raise ValueError(f"`background` is for classes, and not for `task={reading['task']}`.")
    train, test = load_sides(path, window, reading)
    with blaming(path):
        cutting, named = cutting_for_events(train.takes, train.layout, window, hop, background)
        return EventSet.of(train, cutting), EventSet.of(test, cutting) if test else None, named


@dataclass(frozen=True, kw_only=True, eq=False)
class EventHoldout(Holdout):
    """Without `test`, a third of the groups are held out, or a third of a single recording."""

    data: EventSet
    test: EventSet | None = None

    def __post_init__(self) -> None:
        for name in ("scoring", "positive"):
            if getattr(self, name) is not None:
                raise ValueError(f"With `background` a fit counts all events: leave out `{name}`.")
        super().__post_init__()

    @cached_property
    def settings(self) -> dict[str, Any]:
        sides = [side.recordings for side in (self.data, self.test) if side]
        return super().settings | {"samples": joblib.hash([(r.X, r.y) for r in sides])}

    def fit(self, **running: Any) -> Run:
        run, held_out = super().fit(**running), self._held_out([])
        return replace(
            run,
            n_training_rows=self._source(self._takes[0]).n_events,
            n_held_out_rows=held_out.n_events,
            events=held_out.outline,
        )

    @cached_property
    def _split(self) -> Split:
        takes, notices = self.data.recordings.takes, []
        if self.test:
            train, test = takes, self.test.recordings.takes
            originals = copies_linked([*train, *test], np.arange(len(train) + len(test)))
            is_seen = np.isin(originals[len(train) :], originals[: len(train)])
            if is_seen.any():
                notices.append(
                    f"{is_seen.sum():,} of the {len(test):,} held-out recordings repeat a training "
                    "recording, so the scores are too good to hold for new ones."
                )
        else:
            grouped = Grouped.of(self._source(takes))
            takes, notices = [*grouped.source.takes], grouped.notes
            is_held = np.isin(np.arange(len(takes)), grouped.folds(None, self.seed)[0][1])
            holds = grouped.source.holds  # a class that is too rare for both sides is learned
            is_held &= ~holds[:, ~holds[~is_held].any(axis=0)].any(axis=1)
            train, test = ([takes[n] for n in np.flatnonzero(s)] for s in (~is_held, is_held))
            if not (test and self._source(test).n_events):
                raise ValueError(
                    "The events are too few to hold some out. Add recordings, or give more with "
                    "`test`."
                )
        return Split(self.data.of_takes(train), self.data.of_takes(test), notices)

    @property
    def _takes(self) -> list[list[Take]]:
        """Those to train on, and those held out."""
        sides: Any = self._split.train, self._split.test
        return [side.recordings.takes for side in sides]

    def _source(self, takes: list[Take], known: Any = ()) -> Source:
        return Source.of(takes, self.background or [], self.data.cutting.length, known)

    @cached_property
    def _held_out_events(self) -> HeldOutEvents:
        train, test = self._takes
        source = self._source(test, self._source(train).classes)
        return HeldOutEvents(source, self.data.cutting.sample_rate, self.seed)

    def _held_out(self, notices: list[str]) -> Any:
        return self._held_out_events

    def _baselines(self, model: Any, n_jobs: int | None) -> tuple[dict[str, Any], list[str]]:
        return {PLAIN_LOOP: PlainLoop(model)}, []

    def _fit_model(self, search: Any) -> WindowClassifier:
        cutting = self.data.cutting
        model = WindowClassifier(
            search, window=cutting.length, hop=cutting.hop, background=self.background
        )
        train = replace(self.data.recordings, takes=self._takes[0])
        return model.fit(train, train.y, unlabelled=self._unlabelled)

    def _refitted(self, run: Run) -> Run:
        model: Any = run.model
        train, test = self._takes
        # A model has no score for a class that only the held-out recordings have.
        is_new = self._source(test, model.classes_).holds[:, len(model.classes_) :].any(axis=1)
        takes = [*train, *(test[number] for number in np.flatnonzero(~is_new))]
        every = replace(self.data.recordings, takes=takes)
        given = GivenRecordings.of(model, every, every.y, None, None)
        data = event_windows(given, model, clone(model.search))
        model._refit([data], data.y, data.groups, self.unlabelled, data.detection)
        return replace(run, n_refitted_rows=self._source(takes).n_events)
