"""What `WindowClassifier` does on a stream: `detect`, and the figures and promises about that."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils.validation import check_is_fitted

from paretolearn.compact.deciding import Decided, DecidingMixin
from paretolearn.compact.explaining import Limits
from paretolearn.data.signals.loading import Recordings
from paretolearn.estimators.window_inputs import takes_like
from paretolearn.evaluation.event_curves import EventCurve, place_of
from paretolearn.evaluation.promises import Promise
from paretolearn.events.sliding import firings_of, unbroken
from paretolearn.pareto.front import Front, cycles_of
from paretolearn.program.program import Program

_NO_STREAM = (
    "This model did not learn from a stream. For events, fit with `background`. For states, fit "
    "with a `window` on longer recordings that have one class at a time."
)


class DetectingMixin(DecidingMixin):
    """For an estimator of windows whose programs may have a firing rule."""

    search_: Any
    sample_rate_: Any
    _selected: Any
    _warn_of_drift: Any

    def detect(self, recording: Any) -> pd.DataFrame:
        """The events in a recording, as the export's ``NAME_detect`` fires them.

        Without a `background`, they are the changes of state. An event fires a little after its
        peak, so one at the very end of a recording may not fire at all.

        Parameters
        ----------
        recording : array-like of shape (n_channels, n_samples)
            At the model's sample rate. After a missing sample, NaN, the stream starts anew. What
            `load_recordings` gives is taken too: its channels are matched by name, it is
            resampled, and each of its recordings is a new stream.

        Returns
        -------
        DataFrame
            A row for each event: the `sample` at which it fires, from 0, and its class as `event`.
            For what `load_recordings` gives, the position of its `recording` comes first.
        """
        check_is_fitted(self)
        program, reader = self._detector, self._selected[1]
        are_many = isinstance(recording, Recordings)
        takes = takes_like(recording if are_many else [_one(recording, reader)], reader)
        windows = [
            sliding_window_view(take.samples[:, stretch], reader.length, 1)[:, :: reader.length]
            for take in takes
            for stretch in unbroken(take.samples, reader.length)
        ]
        if windows:
            self._warn_of_drift(np.hstack(windows).swapaxes(0, 1))
        times, labels = zip(*(firings_of(program, take.samples) for take in takes), strict=True)
        events = pd.DataFrame(
            {"sample": np.concatenate(times), "event": self.classes_[np.concatenate(labels)]}
        )
        if are_many:
            events.insert(0, "recording", np.repeat(np.arange(len(times)), [*map(len, times)]))
        return events

    @property
    def hop_(self) -> int:
        if not (hop := self._selected[1].hop):
            raise AttributeError(_NO_STREAM)
        return hop

    @property
    def _detector(self) -> Program:
        if (program := self._selected[0].model_).firing is None:
            raise ValueError(_NO_STREAM)
        return program

    @property
    def _has_background(self) -> bool:
        firing = self.search_.models_[0].firing
        return firing is not None and not all(firing.is_event)

    def _with_event_figures(self, front: Front) -> Front:
        if not self._has_background:
            return front
        rate = self.sample_rate_
        table = pd.DataFrame([_figures(each.events, rate) for each in self.search_._summaries])
        if rate and (cycles := cycles_of(front)) is not None:
            hops = np.array([program.readers[0].hop for program in self.search_.models_])
            table["cycles_per_second"] = np.ceil(cycles * rate / hops).astype(int)
        return replace(front, details={name: table[name].to_numpy() for name in table})

    def _decided(self, promise: Promise, point: int, limits: Limits, move: bool = True) -> Decided:
        """With a background, every rule is about events. No setting of the firing has a cost."""
        program = self.search_.models_[point]
        if promise.false_alarms_per_hour is None and not self._has_background:
            return super()._decided(promise, point, limits, move)
        if program.firing is None:
            raise ValueError(f"`false_alarms_per_hour` counts what `detect` fires. {_NO_STREAM}")
        curve = self.search_._summaries[point].events
        trigger, expected = promise.kept_on_stream(curve, self.sample_rate_)
        return Decided(point, trigger.set_in(program), expected)


def _figures(curve: EventCurve, rate: float | None) -> dict[str, float]:
    at = place_of(curve.trigger.threshold)
    missed = {"missed": 1 - curve.found[at] / max(curve.n_events, 1)}
    if not rate:
        return missed | {"n_false_alarms": curve.false[at], "delay_samples": curve.delays[at]}
    per_hour = curve.false[at] / curve.hours(rate)
    return missed | {"false_alarms_per_hour": per_hour, "delay_seconds": curve.delays[at] / rate}


def _one(recording: Any, reader: Any) -> np.ndarray:
    """As channels x samples. A table has a row for each sample, as a file does."""
    if isinstance(recording, pd.DataFrame):
        is_named = set(reader.channels).issubset(recording.columns)
        recording = (recording[list(reader.channels)] if is_named else recording).T
    samples = np.asarray(recording, dtype=object if isinstance(recording, list) else None)
    n_channels = len(reader.channels)
    if samples.ndim == 1 and n_channels == 1 and not (len(samples) and np.ndim(samples[0])):
        samples = samples[None]
    if samples.ndim != 2 or len(samples) != n_channels:
        is_swapped = samples.ndim == 2 and samples.shape[1] == n_channels
        raise ValueError(
            f"`detect` takes one recording of {n_channels} x samples; got the shape "
            f"{samples.shape}." + " Transpose it." * is_swapped
        )
    return samples.astype(np.float32)
