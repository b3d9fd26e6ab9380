"""From the scores of a stream's windows to its events: once for each, and none in between."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import ANY_INPUTS, LARGEST, Call, Case, Kernel, Work, words
from paretolearn.program.ops.op import Op, Site, State
from paretolearn.runtime.compiled import compiled

NO_EVENT = -1
LARGEST_SHIFT = 4
LARGEST_SCORE = 2**29
"""A float score is clipped to this, so that the difference of two fits in 32 bits."""


@dataclass(frozen=True, eq=False)
class Firing(Op):
    """Takes the scores of one stream's windows, in order, and gives each a class or `NO_EVENT`.

    For each class it keeps a running average of how far its score is behind the highest one. The
    class that is least behind leads, by its distance to the next. An event fires when its lead has
    passed `threshold`, and has not risen for `wait` windows. The same class fires again only after
    background has led. So without background, each change of state fires once.

    It computes in integers, so every export fires on the same windows. No setting changes its cost.

    Attributes
    ----------
    is_event : tuple of bool
        For each class; the others are background. A single score s stands for the two (0, s).
    cap : int
        A class counts as at most this far behind, so that one window cannot outweigh many.
    shift : int
        Each window has a weight of ``2**-shift`` in the averages. At most `LARGEST_SHIFT`.
    threshold, wait : int
    pause : int
        How many windows after an event cannot start another.
    gain : float
        Scores are multiplied by it and rounded down. `cap` and `threshold` are in those units. It
        is 1 on a device, where scores are integers already.
    is_costed : bool
        If not, its program costs what it would without it: ``NAME_detect`` is merely offered.
    """

    is_event: tuple[bool, ...]
    cap: int = LARGEST
    shift: int = 0
    threshold: int = 0
    wait: int = 0
    pause: int = 0
    gain: float = 1.0
    is_costed: bool = True

    def __post_init__(self) -> None:
        if self.shift > LARGEST_SHIFT or not all(0 <= each <= LARGEST for each in self.settings):
            raise ValueError(f"A setting of the firing rule is out of its range: {self}.")

    @property
    def settings(self) -> tuple[int, ...]:
        """The arguments of `fire` after `is_event`."""
        return self.cap, self.shift, self.threshold, self.wait, self.pause

    def integers(self, scores: np.ndarray) -> np.ndarray:
        """The (windows x classes) that `fire` takes."""
        whole = np.clip(np.floor(scores * self.gain), -LARGEST_SCORE, LARGEST_SCORE)
        n_implied = len(self.is_event) - scores.shape[1]
        return np.pad(whole.astype(np.int32, order="C"), [(0, 0), (n_implied, 0)])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return fire(self.integers(scores), np.array(self.is_event), *self.settings)

    @property
    def state(self) -> tuple[State, ...]:
        """The peak; the class that had it, the last event, and two countdowns; and the averages."""
        return (State("firing", "int32", (3 + len(self.is_event),)),)

    @property
    def work(self) -> dict[Any, Work]:
        """``NAME_detect`` and ``NAME_reset`` are measured with the reader, which pays for them."""
        return {"state": Work("fire", ram=self.state[0].n_bytes)}

    @property
    def table(self) -> np.ndarray:
        """What its kernel reads."""
        return words(len(self.is_event), *self.settings, self.is_event)

    def calls(self, site: Site) -> Iterator[Call]:
        count, table = len(self.is_event), self.table
        kernel = Kernel.of(Firing, "fire", of_one_score=site.shape == (1,))
        yield Call(
            kernel, {"class": count}, len(table), lambda: table, returns=True, output="state"
        )

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        # The state carries over from one input to the next, so the lead keeps changing hands.
        inputs = [each for each in ANY_INPUTS for _ in range(2)] * 2 + [(0, 99), (0, -99)] * 3
        for n_scores in (1, 2, 3, 6, 14):
            for cap, shift, wait in [(LARGEST, LARGEST_SHIFT, 0), (LARGEST, 0, 1), (50, 0, 0)]:
                firing = cls((True,) * max(n_scores, 2), cap, shift, wait=wait)
                yield Case(next(firing.calls(Site(device, (n_scores,)))), inputs)


@compiled()
def fire(
    scores: np.ndarray,
    is_event: np.ndarray,
    cap: int,
    shift: int,
    threshold: int,
    wait: int,
    pause: int,
) -> np.ndarray:
    """What a `Firing` with these settings gives for (windows x classes) of int32."""
    events, totals = np.full(len(scores), NO_EVENT), np.zeros(len(is_event), np.int64)
    held = last = NO_EVENT
    peak = countdown = paused = 0
    for window in range(len(scores)):
        top, best, first, second = scores[window].max(), 0, 2**31, 2**31
        for k in range(len(totals)):
            totals[k] += min(top - scores[window, k], cap) - (totals[k] >> shift)
            if totals[k] < first:
                best, first, second = k, totals[k], first
            elif totals[k] < second:
                second = totals[k]
        if not is_event[best]:
            last = NO_EVENT
        if paused:
            paused -= 1
            continue
        lead = second - first
        if is_event[best] and best != last and lead >= threshold << shift and lead > peak:
            peak, held, countdown = lead, best, wait
        if countdown:
            countdown -= 1
        elif held != NO_EVENT:
            events[window] = last = held
            held, peak, paused = NO_EVENT, 0, pause
    return events
