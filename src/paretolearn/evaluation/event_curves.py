"""What a detector finds and falsely fires at each threshold, and how sure that is."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from scipy import stats

from paretolearn.evaluation.curves import Figures
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops.firing import Firing
from paretolearn.program.program import Program
from paretolearn.program.records import Record

STEPS_PER_LOGIT = 64
THRESHOLDS = np.arange(0, 12.1, 0.25)
"""In logits, by which the class of an event must lead all others."""

FALSE_ALARMS = "false_alarms_per_hour"

_TAIL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True, eq=False)
class Trigger(Record):
    """The settings of a `Firing` in logits, which mean the same to every model.

    Its `cap` is `headroom` above its `threshold`, so that any threshold can be reached. `hop` is
    that of the stream.
    """

    is_event: tuple[bool, ...]
    hop: int
    is_costed: bool = True
    threshold: float = 0.0
    headroom: float = 4.0
    shift: int = 0
    wait: int = 0
    pause: int = 0

    def settings(self, steps_per_logit: float) -> dict[str, int]:
        """For scores that are so many times the logits."""
        threshold = min(ceil(self.threshold * steps_per_logit), LARGEST - 1)
        cap = min(threshold + ceil(self.headroom * steps_per_logit), LARGEST)
        counts = {"shift": self.shift, "wait": self.wait, "pause": self.pause}
        return {"cap": cap, "threshold": threshold} | counts

    def set_in(self, program: Program) -> Program:
        scale = program.decision.scale
        gain = 1.0 if program.device else float(np.float32(STEPS_PER_LOGIT * scale))
        settings = self.settings(gain / scale)
        firing = Firing(self.is_event, gain=gain, is_costed=self.is_costed, **settings)
        reader: Any = program.readers[0]
        if not reader.hop:  # it was trained without one, so its results must stay as they are
            reader = replace(reader, hop=reader.with_hop(self.hop).hop)
        return replace(program, readers=(reader,), firing=firing)


@dataclass(frozen=True, eq=False)
class EventCurve(Record):
    """What `trigger` did on some streams, at each of the `THRESHOLDS` in the place of its own.

    Attributes
    ----------
    found, false : ndarray of int
    delays : ndarray
        The median, in samples.
    n_events, n_samples : int
        Samples with no class do not count.
    dispersions : tuple of float
        By what factor groups raise the variance of the false alarms, and of the events found.
    """

    trigger: Trigger
    found: np.ndarray
    false: np.ndarray
    delays: np.ndarray
    n_events: int
    n_samples: int
    dispersions: tuple[float, float] = (1.0, 1.0)

    def hours(self, sample_rate: float) -> float:
        return self.n_samples / sample_rate / 3600

    def figures(self, sample_rate: float | None) -> Figures:
        """Each of shape (3, n_thresholds): the estimate, and the ends of its exact interval."""
        of_false, of_found = self.dispersions
        figures = {}
        if sample_rate:
            count = self.false / of_false
            low = np.nan_to_num(stats.gamma.ppf(_TAIL, count))
            counts = np.array([count, low, stats.gamma.ppf(1 - _TAIL, count + 1)])
            figures[FALSE_ALARMS] = counts * of_false / self.hours(sample_rate)
        worst = max(self.dispersions)
        return figures | {
            "recall": _share(self.found / of_found, (self.n_events - self.found) / of_found),
            "precision": _share(self.found / worst, self.false / worst),
        }

    def hours_to_support(self, false_alarms_per_hour: float) -> float:
        """The fewest in which even no false alarm at all would keep that promise."""
        return -np.log(_TAIL) * self.dispersions[0] / false_alarms_per_hour


def place_of(threshold: float) -> int:
    """The nearest of the `THRESHOLDS`."""
    return int(np.abs(THRESHOLDS - threshold).argmin())


def _share(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """With Clopper and Pearson's interval."""
    low = np.nan_to_num(stats.beta.ppf(_TAIL, hits, misses + 1))
    high = np.nan_to_num(stats.beta.ppf(1 - _TAIL, hits + 1, misses), nan=1)
    return np.array([hits / np.maximum(hits + misses, 1e-9), low, high])
