"""What fitted detectors find and falsely fire in labelled recordings."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from paretolearn.data.signals.loading import Recordings
from paretolearn.data.signals.windows import EventOutline
from paretolearn.estimators.run import Score
from paretolearn.estimators.window_inputs import takes_like
from paretolearn.evaluation.event_curves import FALSE_ALARMS, THRESHOLDS
from paretolearn.evaluation.intervals import FEWEST_UNITS
from paretolearn.evaluation.uncertainty import Estimate
from paretolearn.events.counting import EVENT_ERROR, Firings, Outcome, Truth
from paretolearn.events.folds import Grouped
from paretolearn.events.sliding import firings_of, scores_along
from paretolearn.events.streams import NO_CLASS, Source, Stream
from paretolearn.events.tuning import Replay

PLAIN_LOOP = "the plain loop"

_EVENTS_DRAWN, _FEWEST_WINDOWS_DRAWN, _MOST_WINDOWS_DRAWN = 8, 12, 40


def count_events(model: Any, recordings: Recordings) -> pd.DataFrame:
    """What `detect` makes of labelled recordings. Short takes are first joined into streams.

    Returns
    -------
    DataFrame
        A row for each group, or if those are few each recording, or else each stretch of time. It
        has its events that were ``found`` and ``missed``, its ``false`` alarms, and its
        ``samples`` that have a class; and their ``hours`` if the rate is known.
    """
    program = model._detector
    takes = [
        replace(take, samples=own.samples)
        for take, own in zip(
            recordings.at_rate(model.sample_rate_).takes,
            takes_like(recordings, program.readers[0]),
            strict=True,
        )
    ]
    background = model.classes_[~np.array(program.firing.is_event)].tolist()
    source = Source.of(takes, background, model.window_, model.classes_)
    streams, truth = _streams_of(source, 0)
    fired = [firings_of(program, stream.samples) for stream in streams]
    times = [offset + own.times for offset, own in zip(truth.offsets, fired, strict=True)]
    firings = Firings(np.concatenate(times), np.concatenate([own.labels for own in fired]))
    outcome = truth.judged(firings)
    levels = pd.factorize(np.array([take.group for take in takes]))[0], np.arange(len(takes))
    units = next((own for own in levels if own.min() == 0 and own.max() + 1 >= FEWEST_UNITS), None)
    counts = outcome.counts_by_stretch() if units is None else outcome.counts(units)
    counts = counts[counts["samples"] > 0]
    rate = model.sample_rate_
    return counts.assign(hours=counts["samples"] / rate / 3600) if rate else counts


@dataclass(frozen=True, eq=False)
class PlainLoop:
    """As a baseline: the same model, which fires whenever an event passes a probability of 1/2."""

    model: Any

    def fitted(self, seed: int) -> Self:
        return self

    def tuned(self, fitted: Self, seed: int) -> Self:
        return self

    def size_of(self, fitted: Self) -> None:
        return None


class HeldOutEvents:
    """Scores detectors as `HeldOutRows` scores classifiers. `source` has the held-out takes."""

    measure, positive = EVENT_ERROR, None

    def __init__(self, source: Source, rate: float | None, seed: int) -> None:
        self.names = [str(name) for name in source.classes]
        self._rate, self._units = rate, Grouped.of(source, may_split=False).groups
        self._streams, self._truth = _streams_of(source, seed)
        self._drawn = self._stretch_to_draw()
        self.outline = self._outline(bool(source.is_joined.any()))

    @property
    def n_events(self) -> int:
        return len(self._truth.events)

    def rows_to_keep(self, n_points: int) -> None:
        return None

    def score(self, model: Any, size: float | None, _: None = None) -> tuple[Score, Estimate]:
        """A point's ``curves`` say what any rule would do, by the position of its threshold.

        ``"counts"`` has `Score.counts` at each. ``"firings"`` has rows of (threshold, sample,
        class, whether it is false), for those in the stretch that is drawn.
        """
        if isinstance(model, PlainLoop):
            outcome = self._replay(model.model).plain_outcome()
            return self._score(outcome, size), outcome.estimate(self._units)
        replay = self._replay(model)
        trigger = model.search_._summaries[model.point_index_].events.trigger
        outcomes = [replay.outcome(replace(trigger, threshold=each)) for each in THRESHOLDS]
        firings = [
            (place, time - self._drawn.start, label, is_false)
            for place, each in enumerate(outcomes)
            for time, label, is_false in zip(*each.firings, each.is_false, strict=True)
            if self._drawn.start <= time < self._drawn.stop
        ]
        curves = {
            "counts": np.array([each.counts_by_class() for each in outcomes], np.int32),
            "firings": np.array(firings, np.int32).reshape(-1, 4),
        }
        outcome = replay.outcome(trigger)
        return replace(self._score(outcome, size), curves=curves), outcome.estimate(self._units)

    def _replay(self, model: Any) -> Replay:
        heard = [scores_along([model._detector], each.samples)[0] for each in self._streams]
        return Replay(self._truth, heard, model.hop_)

    def _score(self, outcome: Outcome, size: float | None) -> Score:
        measures = {EVENT_ERROR: outcome.error, "missed": outcome.n_missed / max(self.n_events, 1)}
        if self._rate:
            hours = self.outline.n_samples / self._rate / 3600
            measures[FALSE_ALARMS] = outcome.n_false / hours
            measures["delay_seconds"] = outcome.delay / self._rate
        else:
            measures |= {"n_false_alarms": outcome.n_false, "delay_samples": outcome.delay}
        return Score(size=size, measures=measures, counts=outcome.counts_by_class())

    def _stretch_to_draw(self) -> slice:
        """From just before the first event, whatever any model makes of it."""
        truth, length = self._truth, self._truth.length
        first = truth.events["start"][0] if self.n_events else 0
        position = np.searchsorted(truth.offsets, first, "right") - 1
        offset = truth.offsets[position]
        start = max(first - length, offset)
        wanted = truth.events["stop"][:_EVENTS_DRAWN].max(initial=0) + 2 * length - start
        size = np.clip(wanted, _FEWEST_WINDOWS_DRAWN * length, _MOST_WINDOWS_DRAWN * length)
        return slice(int(start), int(min(start + size, offset + len(self._streams[position]))))

    def _outline(self, is_joined: bool) -> EventOutline:
        truth, start, stop = self._truth, self._drawn.start, self._drawn.stop
        position = np.searchsorted(truth.offsets, start, "right") - 1
        offset = truth.offsets[position]
        runs = truth.runs[(truth.runs["stop"] > start) & (truth.runs["start"] < stop)]
        runs = runs[(runs["label"] == NO_CLASS) | truth.is_event[runs["label"]]]
        ends = [runs[end].clip(start, stop) - start for end in ("start", "stop")]
        return EventOutline.of(
            self._streams[position].samples[:, start - offset : stop - offset],
            np.column_stack([*ends, runs["label"]]),
            int(truth.sizes.sum()),
            is_joined,
        )


def _streams_of(source: Source, seed: int) -> tuple[list[Stream], Truth]:
    streams = list(source.streams(np.arange(len(source.takes)), np.random.default_rng(seed)))
    return streams, Truth.of(streams, source.is_event, source.length)
