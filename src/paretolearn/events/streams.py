"""Labelled streams: long recordings as they are, and short takes joined into long ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from paretolearn.data.signals.cutting import runs_of, start_about
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import listed

NO_CLASS = -1

RUN = np.dtype([(name, int) for name in ("start", "stop", "label", "take", "middle", "slack")])
"""Samples of one class, from one take. A window shows an event best if its own middle is within
`slack` of the event's `middle`. Only an event that is longer than a window has any slack."""

# These are in windows.
_LONGEST_JOINED_BACKGROUND = 4
_GAPS = (0.25, 1.5)

_TAKES_IN_A_STREAM = 64
_LOUDEST_NOISE = 0.25  # the usual deviation of the noise, over that of an event
_SHARE_IN_ONE_WINDOW = 0.6
_SHARE_OF_VERY_SHORT_EVENTS = 0.1


@dataclass(frozen=True, eq=False)
class Stream:
    """`samples` are channels x time, and `runs` of the type `RUN` cover them in order."""

    samples: np.ndarray
    runs: np.ndarray

    def __len__(self) -> int:
        return self.samples.shape[1]

    def runs_at(self, times: np.ndarray) -> np.ndarray:
        return self.runs[np.searchsorted(self.runs["start"], times, "right") - 1]


@dataclass(frozen=True, eq=False)
class Source:
    """Labelled takes, from any of which it makes streams.

    Attributes
    ----------
    runs : list of ndarray
        Those of each take, whose labels are positions in `classes`.
    is_event : ndarray of bool
        For each class. Without a background, all are.
    length : int
        The samples in a window.
    """

    takes: Sequence[Take]
    runs: list[np.ndarray]
    classes: np.ndarray
    is_event: np.ndarray
    length: int

    @classmethod
    def of(
        cls, takes: Sequence[Take], background: Sequence[Any], length: int, known: Any = ()
    ) -> Self:
        """The `known` classes come first, in their order, and then any others."""
        found = [runs_of(take) for take in takes]
        names = {target for own in found for *_, target in own if target is not None}
        known = np.asarray(known).tolist()
        classes = [*known, *sorted(names.difference(known))]
        labels = {name: label for label, name in enumerate(classes)} | {None: NO_CLASS}
        runs = [
            np.array([_run(start, stop, labels[y], number, length) for start, stop, y in own], RUN)
            for number, own in enumerate(found)
        ]
        is_event = np.array([name not in background for name in classes], bool)
        return cls(takes, runs, np.array(classes), is_event, length)

    def streams(self, numbers: np.ndarray, rng: Generator) -> Iterator[Stream]:
        """Of the takes with these `numbers`, and of no sample of any other."""
        yield from (self.recorded(number) for number in numbers[~self.is_joined[numbers]])
        yield from self.joined(numbers, rng)

    def recorded(self, number: int) -> Stream:
        return Stream(self.takes[number].samples, self.runs[number])

    def joined(
        self, numbers: np.ndarray, rng: Generator, *, is_clean: bool = False
    ) -> Iterator[Stream]:
        """Those of the takes that are no stream by themselves, in a random order.

        If the streams are to be clean, noise is added only between the takes.
        """
        order = rng.permutation(numbers[self.is_joined[numbers]])
        noise = self._noise(numbers) if len(order) else []
        for first in range(0, len(order), _TAKES_IN_A_STREAM):
            some = order[first : first + _TAKES_IN_A_STREAM]
            yield (
                self._with_gaps(some, noise, is_clean, rng)
                if self.background
                else self._abutted(some)
            )

    @property
    def background(self) -> list[Any]:
        return self.classes[~self.is_event].tolist()

    @cached_property
    def holds(self) -> np.ndarray:
        """Whether each take holds each class."""
        return np.array([np.isin(np.arange(len(self.classes)), own["label"]) for own in self.runs])

    @property
    def n_events(self) -> int:
        return len(self._event_sizes)

    @cached_property
    def shortest_event(self) -> float:
        """In samples, leaving out a few very short ones."""
        sizes = self._event_sizes
        return float(np.quantile(sizes, _SHARE_OF_VERY_SHORT_EVENTS)) if len(sizes) else 0

    @cached_property
    def _event_sizes(self) -> np.ndarray:
        events = events_among(np.concatenate(self.runs), self.is_event)
        return events["stop"] - events["start"]

    @cached_property
    def is_joined(self) -> np.ndarray:
        """For each take, whether it shows nothing of what comes before and after its one class."""
        longest = _LONGEST_JOINED_BACKGROUND * self.length
        return np.array(
            [
                len(runs) == 1
                and (label := runs["label"][0]) != NO_CLASS
                and (self.is_event[label] or runs["stop"][0] < longest)
                for runs in self.runs
            ],
            bool,
        )

    @cached_property
    def quiet(self) -> int:
        """The class of background in which least happens. It fills the gaps between takes."""
        return int(self._background_deviations.idxmin())

    @cached_property
    def busy(self) -> int:
        """That in which most happens. The edges of events count as this one."""
        return int(self._background_deviations.idxmax())

    @cached_property
    def _pieces(self) -> pd.DataFrame:
        """Up to a window from the middle of each run with a class, and its relative deviation."""
        runs = np.concatenate(self.runs)
        pieces = pd.DataFrame(runs[runs["label"] != NO_CLASS])
        pieces["start"] = np.maximum(pieces["start"], pieces["middle"] - self.length // 2)
        pieces["stop"] = np.minimum(pieces["stop"], pieces["start"] + self.length)
        deviations = np.array([self._centred(each).std(axis=1) for each in pieces.itertuples()])
        pieces["deviation"] = (deviations / deviations.mean(axis=0).clip(1e-30)).mean(axis=1)
        return pieces

    @property
    def _background_deviations(self) -> pd.Series:
        medians = self._pieces.groupby("label")["deviation"].median()
        return medians.reindex(np.flatnonzero(~self.is_event), fill_value=0)

    def _centred(self, piece: Any) -> np.ndarray:
        samples = _filled(self.takes[piece.take].samples[:, piece.start : piece.stop])
        return samples - samples.mean(axis=1, keepdims=True)

    def _noise(self, numbers: np.ndarray) -> list[np.ndarray]:
        """What the sensor adds while nothing happens: the quiet class, less its levels."""
        if not self.background:
            return []
        pieces = self._pieces[self._pieces["take"].isin(numbers)]
        loudest = _LOUDEST_NOISE * pieces["deviation"][self.is_event[pieces["label"]]].median()
        quiet = pieces[(pieces["label"] == self.quiet) & (pieces["deviation"] > 0)]
        gain = np.float32(np.fmin(loudest / quiet["deviation"].median(), 1))
        return [gain * self._centred(piece) for piece in quiet.itertuples()]

    def _abutted(self, numbers: np.ndarray) -> Stream:
        return _concatenated([self.recorded(number) for number in numbers])

    def _with_gaps(
        self, numbers: np.ndarray, noise: list[np.ndarray], is_clean: bool, rng: Generator
    ) -> Stream:
        """In a gap, each channel goes from one take's last level to the next one's first.

        A step at a take's end would give the events away, so that happens about the gap's middle.
        It may be slow or sudden, as when a sensor is turned or put down. The runs are gaps and
        takes in turn.
        """
        takes = [self._located(number) for number in numbers]
        firsts, lasts = zip(*(_levels_at_ends(t.samples, self.length) for t in takes), strict=True)
        sizes = np.ceil(self.length * rng.uniform(*_GAPS, len(takes) + 1)).astype(int)
        sizes[[0, -1]] = self.length, 2 * self.length  # room to fill a window, and to fire
        parts = []
        for place, (size, before, after) in enumerate(
            zip(sizes, [firsts[0], *lasts], [*firsts, lasts[-1]], strict=True)
        ):
            run = _run(0, size, self.quiet, numbers[min(place, len(takes) - 1)], self.length)
            reach = (size * rng.random() ** 2 + 1) / 2
            shares = np.interp(np.arange(size), [size / 2 - reach, size / 2 + reach], [0, 1])
            glide = before[:, None] + np.outer(after - before, shares)
            parts += [Stream(glide, np.array([run], RUN)), *takes[place : place + 1]]
        stream, time = _concatenated(parts), 0
        while noise and time < len(stream):
            piece = noise[rng.integers(len(noise))][:, : len(stream) - time]
            stream.samples[:, time : time + piece.shape[1]] += piece
            time += piece.shape[1]
        for take, run in zip(takes, stream.runs[1::2], strict=True) if is_clean else ():
            stream.samples[:, run["start"] : run["stop"]] = take.samples
        stream.samples[self._is_whole] = stream.samples[self._is_whole].round()
        return stream

    def _located(self, number: int) -> Stream:
        """A take, with its event where most happens in it."""
        stream = self.recorded(number)
        runs, middle = stream.runs.copy(), _middle_of_activity(stream.samples, self.length)
        if middle is not None:
            runs["middle"], runs["slack"] = middle, 0
        return Stream(stream.samples, runs)

    @cached_property
    def _is_whole(self) -> np.ndarray:
        """A channel of whole numbers must stay one, or the model would convert it."""
        are_whole = [~(take.samples % 1 > 0).any(axis=1) for take in self.takes]
        return np.all(are_whole, axis=0)


def events_among(runs: np.ndarray, is_event: np.ndarray) -> np.ndarray:
    return runs[(runs["label"] != NO_CLASS) & is_event[runs["label"]]]


def background_among(background: Any, classes: np.ndarray) -> list[Any]:
    """The classes that `background` names, which may be as text, as on a command line."""
    named = list(background) if pd.api.types.is_list_like(background) else [background]
    names = classes.tolist()
    known = {str(name): name for name in names} | {name: name for name in names}
    named = [part for name in named for part in ([name] if name in known else _parts_of(name))]
    if unknown := [name for name in named if name not in known]:
        raise ValueError(
            f"`background` names {listed(unknown)}, but the classes are {listed(names)}. It takes "
            "those that are no event, such as recordings in which nothing happens."
        )
    if len(found := {known[name] for name in named}) == len(names):
        raise ValueError("`background` names every class, so there is no event to detect.")
    return [name for name in names if name in found]


def _parts_of(name: Any) -> list[Any]:
    return [part.strip() for part in name.split(",")] if isinstance(name, str) else [name]


def window_about_event(samples: np.ndarray, length: int) -> np.ndarray:
    """Of a take. Past its ends, the take holds its first and its last level."""
    middle = _middle_of_activity(samples, length)
    start = (samples.shape[1] // 2 if middle is None else middle) - length // 2
    first, last = _levels_at_ends(samples, length)
    held = np.column_stack([first, samples, last])
    return held.take(1 + start + np.arange(length), axis=1, mode="clip")


def _levels_at_ends(samples: np.ndarray, length: int) -> list[np.ndarray]:
    count = max(length // 32, 1)
    return [np.median(_filled(end), axis=1) for end in (samples[:, :count], samples[:, -count:])]


def _middle_of_activity(samples: np.ndarray, length: int) -> int | None:
    """In the window of a take in which most happens; or None if much happens outside that too."""
    samples = _filled(samples)
    start = start_about(samples, 0, samples.shape[1], min(length, samples.shape[1]))
    squares = np.square(samples - np.median(samples, axis=1, keepdims=True), dtype=float)
    activity = (squares / squares.sum(axis=1, keepdims=True).clip(1e-300)).sum(axis=0) + 1e-12
    held = activity[start : start + length]
    if held.sum() < _SHARE_IN_ONE_WINDOW * activity.sum():
        return None
    return start + round(np.average(np.arange(len(held)), weights=held))


def _run(start: int, stop: int, label: int, take: int, length: int) -> tuple[int, ...]:
    return start, stop, label, take, (start + stop) // 2, max(stop - start - length, 0) // 2


def _concatenated(streams: Sequence[Stream]) -> Stream:
    samples = np.hstack([stream.samples for stream in streams], dtype=np.float32)
    return Stream(samples, runs_in_turn(streams, np.cumsum([0, *map(len, streams)])))


def runs_in_turn(streams: Sequence[Stream], offsets: np.ndarray) -> np.ndarray:
    """The runs of all `streams`, if each starts at its offset."""
    runs = np.concatenate([stream.runs for stream in streams])
    shifts = np.repeat(offsets[: len(streams)], [len(stream.runs) for stream in streams])
    for name in ("start", "stop", "middle"):
        runs[name] += shifts
    return runs


def _filled(samples: np.ndarray) -> np.ndarray:
    """With each channel's mean in the place of its missing samples."""
    is_known = np.isfinite(samples)
    if is_known.all():
        return samples
    known = np.where(is_known, samples, 0)
    means = known.sum(axis=1, keepdims=True) / is_known.sum(axis=1, keepdims=True).clip(1)
    return np.where(is_known, samples, means)
