"""Counting firings as their user does: events that are found or missed, and false alarms.

An event is found by the first firing of its class between its start and a window and a third after
its end. Every other firing is false, unless its sample has no class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from paretolearn.evaluation.uncertainty import Estimate
from paretolearn.events.streams import NO_CLASS, Stream, events_among, runs_in_turn
from paretolearn.runtime.compiled import compiled

EVENT_ERROR = "1 - event F1"

_N_BLOCKS = 10


class Firings(NamedTuple):
    """Rising times, and the position of the class that fired at each."""

    times: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Truth:
    """The runs of some streams on one line of time, too far apart to affect each other.

    Attributes
    ----------
    offsets : ndarray
        The time of each stream's first sample.
    is_event : ndarray of bool
        For each class.
    length : int
        The samples in a window.
    """

    runs: np.ndarray
    offsets: np.ndarray
    is_event: np.ndarray
    length: int

    @classmethod
    def of(cls, streams: Sequence[Stream], is_event: np.ndarray, length: int) -> Self:
        offsets = np.cumsum([0, *(len(stream) + 2 * length for stream in streams[:-1])])
        return cls(runs_in_turn(streams, offsets), offsets, is_event, length)

    @cached_property
    def events(self) -> np.ndarray:
        return events_among(self.runs, self.is_event)

    @cached_property
    def _columns(self) -> tuple[np.ndarray, ...]:
        deadlines = self.events["stop"] + 4 * self.length // 3
        return self.events["start"].copy(), deadlines, self.events["label"].copy()

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.runs["start"].copy()

    def runs_at(self, times: np.ndarray) -> np.ndarray:
        return self.runs[np.searchsorted(self._starts, times, "right") - 1]

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each run, its samples that have a class."""
        return (self.runs["stop"] - self.runs["start"]) * (self.runs["label"] != NO_CLASS)

    def judged(self, firings: Firings) -> "Outcome":
        finders = _finders(*self._columns, firings.times, firings.labels)
        is_false = self.runs_at(firings.times)["label"] != NO_CLASS
        is_false[finders[finders >= 0]] = False
        return Outcome(self, firings, finders, is_false)


@dataclass(frozen=True, eq=False)
class Outcome:
    """`finders` has, for each event, the position of the firing that found it, or -1."""

    truth: Truth
    firings: Firings
    finders: np.ndarray
    is_false: np.ndarray

    @property
    def is_found(self) -> np.ndarray:
        return self.finders >= 0

    @property
    def n_found(self) -> int:
        return int(np.count_nonzero(self.is_found))

    @property
    def n_missed(self) -> int:
        return len(self.finders) - self.n_found

    @property
    def n_false(self) -> int:
        return int(np.count_nonzero(self.is_false))

    @property
    def error(self) -> float:
        """One minus the F1."""
        n_mistakes = self.n_missed + self.n_false
        return n_mistakes / max(2 * self.n_found + n_mistakes, 1)

    @property
    def delays(self) -> np.ndarray:
        """In samples, from the end of each event that was found, or from the start of a state."""
        end = "start" if self.truth.is_event.all() else "stop"
        return (
            self.firings.times[self.finders[self.is_found]] - self.truth.events[end][self.is_found]
        )

    @property
    def delay(self) -> float:
        return float(np.median(self.delays)) if self.n_found else np.nan

    @property
    def sample_error(self) -> float:
        """For states: the share of the samples at which the last one fired is not the true one."""
        truth, (times, labels) = self.truth, self.firings
        changes = np.concatenate([truth.offsets, times])
        order = changes.argsort(kind="stable")
        states = np.concatenate([np.full(len(truth.offsets), NO_CLASS), labels])[order]
        edges = np.union1d(changes, truth.runs["start"])
        runs, said = (
            truth.runs_at(edges),
            states[np.searchsorted(changes[order], edges, "right") - 1],
        )
        sizes = np.minimum(np.append(edges[1:], runs["stop"][-1]), runs["stop"]) - edges
        is_wrong = (said != runs["label"]) & (runs["label"] != NO_CLASS)
        return float(sizes[is_wrong].sum() / max(truth.sizes.sum(), 1))

    def counts(self, units: np.ndarray) -> pd.DataFrame:
        """A row for each unit, such as a subject. `units` numbers those from 0, for each take."""
        return self._counts(lambda runs: units[runs["take"]], int(units.max()) + 1)

    def _counts(self, unit_of: Callable[[np.ndarray], np.ndarray], n_units: int) -> pd.DataFrame:
        truth = self.truth
        of_events = unit_of(truth.events)
        # A false alarm is the fault of what was in its window, and not of what came next.
        causes = self.firings.times[self.is_false] - truth.length // 2
        totals = {
            "found": np.bincount(of_events[self.is_found], minlength=n_units),
            "missed": np.bincount(of_events[~self.is_found], minlength=n_units),
            "false": np.bincount(unit_of(truth.runs_at(causes)), minlength=n_units),
            "samples": np.bincount(unit_of(truth.runs), truth.sizes, n_units).astype(int),
        }
        return pd.DataFrame(totals)

    def estimate(self, units: np.ndarray) -> Estimate:
        """With only one unit, stretches of time stand in for independent parts."""
        return estimate_of(self.counts(units) if units.any() else self.counts_by_stretch())

    def counts_by_stretch(self) -> pd.DataFrame:
        end = self.truth.runs["stop"][-1]
        return self._counts(lambda runs: _N_BLOCKS * runs["start"] // end, _N_BLOCKS)

    def counts_by_class(self) -> np.ndarray:
        """A row of (found, false, missed) for each class."""
        true, n_classes = self.truth.events["label"], len(self.truth.is_event)
        labels = true[self.is_found], self.firings.labels[self.is_false], true[~self.is_found]
        return np.column_stack([np.bincount(each, minlength=n_classes) for each in labels])


def estimate_of(counts: pd.DataFrame) -> Estimate:
    """One minus the F1 of `Outcome.counts`, with the influence of each row on it."""
    counts = counts[counts["samples"] > 0]
    mistakes = (counts["missed"] + counts["false"]).to_numpy()
    wholes = 2 * counts["found"].to_numpy() + mistakes
    total = max(int(wholes.sum()), 1)
    error = float(mistakes.sum() / total)
    return Estimate(error, (mistakes - error * wholes) / total, total)


@compiled()
def _finders(
    starts: np.ndarray, ends: np.ndarray, classes: np.ndarray, times: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    finders, is_used = np.full(len(starts), -1), np.zeros(len(times), np.bool_)
    for event in range(len(starts)):
        firing = np.searchsorted(times, starts[event])
        while firing < len(times) and times[firing] < ends[event]:
            if labels[firing] == classes[event] and not is_used[firing]:
                finders[event], is_used[firing] = firing, True
                break
            firing += 1
    return finders
