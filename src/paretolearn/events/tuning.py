"""Choosing a model's smoothing, threshold, peak and pause, from its scores along some streams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from paretolearn.evaluation.event_curves import THRESHOLDS, EventCurve, Trigger
from paretolearn.events.counting import Firings, Outcome, Truth
from paretolearn.events.sliding import Stretch
from paretolearn.program.ops.firing import NO_EVENT, fire

_COARSE = slice(0, 25, 3)  # of the thresholds, for comparing the other settings
# Few events make the error jump between thresholds, so each is judged with its neighbours.
_BLUR = 0.75  # logits
# A setting must gain this much to replace the usual one, or to delay the events by a window.
_LEAST_GAIN, _PRICE_OF_DELAY = 0.002, 0.02
# A wrong change of state is as bad as being in the wrong state for this share of a window more.
_PRICE_OF_A_WRONG_CHANGE = 0.25
_HEADROOMS = (1.0, 2.0, 4.0, 8.0)
# In windows.
_LONGEST_AVERAGE, _WAITS, _PAUSES = 1, (0, 0.1, 0.2, 0.35), (0, 0.25, 0.5, 1)


@dataclass(frozen=True, eq=False)
class Replay:
    """One point's scores along each of the streams of `truth`, to try any trigger on.

    Its reader gives a window's scores `latency` samples after the window's end.
    """

    truth: Truth
    heard: Sequence[Sequence[Stretch]]
    hop: int
    latency: int = 0

    @cached_property
    def _stretches(self) -> list[Stretch]:
        return [stretch for own in self.heard for stretch in own]

    @cached_property
    def _all_times(self) -> np.ndarray:
        pairs = zip(self.truth.offsets, self.heard, strict=True)
        return np.concatenate([np.zeros(0, int), *(at + s.ends for at, own in pairs for s in own)])

    def outcome(self, trigger: Trigger) -> Outcome:
        is_event, settings = np.array(trigger.is_event), cache(trigger.settings)
        return self._judged(
            [fire(s.scores, is_event, **settings(s.steps_per_logit)) for s in self._stretches]
        )

    def plain_outcome(self) -> Outcome:
        """That of the plain loop, which fires whenever a class passes a probability of 1/2."""
        logits = (each.scores / each.steps_per_logit for each in self._stretches)
        return self._judged([_plain_firings(each, self.truth.is_event) for each in logits])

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
        # With few events, a shorter delay alone is no reason to give up the usual settings.
        least_gain = max(_LEAST_GAIN, 0.5 / max(len(self.truth.events), 1))
        for name, values in options.items():
            others = [replace(best, **{name: v}) for v in sorted({*values} - {getattr(best, name)})]
            losses = [self._losses(other, THRESHOLDS[_COARSE]).min() for other in others]
            if others and min(losses) < lowest - least_gain:
                best, lowest = others[int(np.argmin(losses))], min(losses)
        thresholds = THRESHOLDS[: _COARSE.stop]
        blurred = self._losses(best, thresholds)
        # With few events many thresholds are flawless, and the middle one has room on both sides.
        good = thresholds[blurred <= blurred.min() + _LEAST_GAIN]
        return replace(best, threshold=float(good[(len(good) - 1) // 2]))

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


def _plain_firings(logits: np.ndarray, is_event: np.ndarray) -> np.ndarray:
    """For each window of a stretch, the class that has just passed 1/2, or `NO_EVENT`."""
    is_sure = np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1) < 2
    sure = np.flatnonzero(is_sure)
    answers, classes = np.full(len(logits), NO_EVENT), logits[sure].argmax(axis=1)
    is_new = np.diff(classes, prepend=NO_EVENT) != 0
    if not is_event.all():  # a state lasts through windows that are unsure, and an event does not
        is_new |= np.diff(sure, prepend=-1) > 1
    fires = is_new & is_event[classes]
    answers[sure[fires]] = classes[fires]
    return answers


def _dispersion(counts: Any, exposures: Any) -> float:
    """The variance of their total between units, over that of a Poisson count; and at least 1."""
    n_units, total = np.count_nonzero(exposures), counts.sum()
    if n_units < 2 or not total:
        return 1.0
    residuals = counts - total * exposures / exposures.sum()
    return max(float(np.square(residuals).sum() * n_units / (n_units - 1) / total), 1.0)
