"""Choosing a model's smoothing, threshold, peak and pause, from its logits along some streams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from paretolearn.evaluation.event_curves import STEPS_PER_LOGIT, THRESHOLDS, EventCurve, Trigger
from paretolearn.events.counting import Firings, Outcome, Truth
from paretolearn.events.sliding import Stretches
from paretolearn.program.ops.firing import LARGEST_SCORE, NO_EVENT, fire
from paretolearn.program.program import Program

_COARSE = slice(0, 25, 3)  # of the thresholds, for comparing the other settings
# Few events make the error jump between thresholds, so each is judged with its neighbours.
_BLUR = 0.75  # logits
# A setting must gain this much to replace the usual one, or to delay the events by a window.
_LEAST_GAIN, _PRICE_OF_DELAY = 0.002, 0.02
# A wrong change of state is as bad as being in the wrong state for this share of a window more.
_PRICE_OF_A_WRONG_CHANGE = 1.0
_HEADROOMS = (1.0, 2.0, 4.0, 8.0)
# In windows.
_LONGEST_AVERAGE, _WAITS, _PAUSES = 1, (0, 0.1, 0.2, 0.35), (0, 0.25, 0.5, 1)


@dataclass(frozen=True, eq=False)
class Replay:
    """One model's logits for each unbroken stretch of some streams, to try any trigger on.

    Attributes
    ----------
    times : list of ndarray
        For each stretch, the last sample of each window on the line of `truth`.
    """

    truth: Truth
    times: Sequence[np.ndarray]
    logits: Sequence[np.ndarray]
    hop: int

    @classmethod
    def of(cls, truth: Truth, heard: Sequence[Stretches], program: Program) -> Self:
        """From what `program` gave along each of the streams of `truth`."""
        times = [at + ends for at, own in zip(truth.offsets, heard, strict=True) for ends, _ in own]
        logits = [logits for own in heard for _, logits in own]
        return cls(truth, times, logits, program.readers[0].hop)  # type: ignore[attr-defined]

    @cached_property
    def _levels(self) -> list[np.ndarray]:
        levels = (np.clip(STEPS_PER_LOGIT * x, -LARGEST_SCORE, LARGEST_SCORE) for x in self.logits)
        return [np.floor(_of_each_class(each)).astype(np.int32, order="C") for each in levels]

    @cached_property
    def _all_times(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, int), *self.times])

    def outcome(self, trigger: Trigger) -> Outcome:
        settings = trigger.settings(STEPS_PER_LOGIT)
        is_event = self.truth.is_event
        return self._judged(
            [fire(each, is_event[: each.shape[1]], **settings) for each in self._levels]
        )

    def plain_outcome(self) -> Outcome:
        """That of the plain loop, which fires whenever a class passes a probability of 1/2."""
        return self._judged([plain_firings(each, self.truth.is_event) for each in self.logits])

    def _judged(self, answers: list[np.ndarray]) -> Outcome:
        labels = np.concatenate([np.zeros(0, int), *answers])
        fired = np.flatnonzero(labels != NO_EVENT)
        return self.truth.judged(Firings(self._all_times[fired], labels[fired]))

    def tuned(self, plain: Trigger) -> Trigger:
        """From the usual settings, it tries the other values of each in turn."""
        per_window = self.truth.length / self.hop
        options: dict[str, Any] = {
            "shift": [s for s in range(5) if 2**s <= max(_LONGEST_AVERAGE * per_window, 2)],
            "wait": [round(share * per_window) for share in _WAITS],
            "pause": [round(share * per_window) for share in _PAUSES],
            "headroom": _HEADROOMS,
        }
        best = plain
        if not self.truth.is_event.all():
            shift = options["shift"][(len(options["shift"]) - 1) // 2]
            best = replace(plain, shift=shift, wait=options["wait"][2], pause=options["pause"][2])
        lowest = self._losses(best, THRESHOLDS[_COARSE]).min()
        for name, values in options.items():
            others = [replace(best, **{name: v}) for v in sorted({*values} - {getattr(best, name)})]
            losses = [self._losses(other, THRESHOLDS[_COARSE]).min() for other in others]
            if others and min(losses) < lowest - _LEAST_GAIN:
                best, lowest = others[int(np.argmin(losses))], min(losses)
        thresholds = THRESHOLDS[: _COARSE.stop]
        return replace(best, threshold=float(thresholds[self._losses(best, thresholds).argmin()]))

    def curve(self, trigger: Trigger, units: np.ndarray) -> EventCurve:
        """`units` numbers the independent parts of the streams, for each take."""
        outcomes = [self.outcome(replace(trigger, threshold=each)) for each in THRESHOLDS]
        counts = self.outcome(trigger).counts(units)
        n_events = counts["found"] + counts["missed"]
        return EventCurve(
            trigger,
            np.array([each.n_found for each in outcomes], np.int32),
            np.array([each.n_false for each in outcomes], np.int32),
            np.array([each.delay for each in outcomes], np.float32),
            len(self.truth.events),
            int(self.truth.sizes.sum()),
            (
                _dispersion(counts["false"], counts["samples"]),
                _dispersion(counts["missed"], n_events),
            ),
        )

    def _losses(self, trigger: Trigger, thresholds: np.ndarray) -> np.ndarray:
        losses = [self._loss(self.outcome(replace(trigger, threshold=t))) for t in thresholds]
        return gaussian_filter1d(losses, _BLUR / (thresholds[1] - thresholds[0]), mode="nearest")

    def _loss(self, outcome: Outcome) -> float:
        truth = self.truth
        if truth.is_event.all():
            share_of_a_window = truth.length / max(truth.sizes.sum(), 1)
            return (
                outcome.sample_error
                + _PRICE_OF_A_WRONG_CHANGE * share_of_a_window * outcome.n_false
            )
        delay = outcome.delays.mean() / truth.length if outcome.n_found else 0
        return outcome.error + _PRICE_OF_DELAY * delay


def plain_firings(logits: np.ndarray, is_event: np.ndarray) -> np.ndarray:
    """For each window of a stretch, the class that has just passed 1/2, or `NO_EVENT`."""
    logits = _of_each_class(logits)
    is_sure = np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1) < 2
    sure = np.flatnonzero(is_sure)
    answers, classes = np.full(len(logits), NO_EVENT), logits[sure].argmax(axis=1)
    is_new = np.diff(classes, prepend=NO_EVENT) != 0
    if not is_event.all():  # a state lasts through windows that are unsure, and an event does not
        is_new |= np.diff(sure, prepend=-1) > 1
    fires = is_new & is_event[classes]
    answers[sure[fires]] = classes[fires]
    return answers


def _of_each_class(logits: np.ndarray) -> np.ndarray:
    """Two classes have one logit between them."""
    return np.pad(logits, [(0, 0), (int(logits.shape[1] == 1), 0)])


def _dispersion(counts: Any, exposures: Any) -> float:
    """The variance of their total between units, over that of a Poisson count; and at least 1."""
    n_units, total = np.count_nonzero(exposures), counts.sum()
    if n_units < 2 or not total:
        return 1.0
    residuals = counts - total * exposures / exposures.sum()
    return max(float(np.square(residuals).sum() * n_units / (n_units - 1) / total), 1.0)
