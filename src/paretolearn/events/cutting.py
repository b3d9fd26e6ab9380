"""The windows that a detector learns from: events at every offset, and their edges."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from paretolearn.events.streams import NO_CLASS, Source, Stream, events_among

# In windows, from the middle of an event to that of a window. Between the first two, either
# answer will do: a model that had to tell such near windows apart would spend its bytes on that.
_NEAR, _EDGE, _FAR = 1 / 6, 1 / 3, 1.0

_MOST_WINDOWS, _MOST_VALUES = 9000, 2**26
_USUAL_EVENT_WINDOWS, _FEWEST_FOR_AN_EVENT, _MOST_FOR_AN_EVENT = 1800, 2, 16
_MOST_JOINS = 3
_BACKGROUND_IN_A_WINDOW = 4


@dataclass(frozen=True, eq=False)
class Labelled:
    """Windows, and for each its class as a position and the take that its middle is of."""

    windows: np.ndarray
    labels: np.ndarray
    takes: np.ndarray

    @classmethod
    def of(cls, source: Source, stream: Stream, middles: np.ndarray) -> Self:
        """Those of the windows about `middles` that are whole, and have a class."""
        starts = middles - source.length // 2
        starts = starts[(starts >= 0) & (starts + source.length <= len(stream))]
        labels = _labels_at(source, stream, starts + source.length // 2)
        starts, labels = starts[labels != NO_CLASS], labels[labels != NO_CLASS]
        windows = stream.samples[:, starts[:, None] + np.arange(source.length)].swapaxes(0, 1)
        takes = stream.runs_at(starts + source.length // 2)["take"]
        is_kept = np.isfinite(windows).all(axis=(1, 2))
        return cls(windows[is_kept].astype(np.float32), labels[is_kept], takes[is_kept])

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        columns = zip(*((part.windows, part.labels, part.takes) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def training_windows(source: Source, parts: Iterable[np.ndarray], rng: Generator) -> Labelled:
    """From the streams of each of the `parts`, which hold the numbers of takes.

    About a third show events, a third their edges, and the rest other background.
    """
    runs = np.concatenate(source.runs)
    runs = runs[runs["label"] != NO_CLASS]
    is_event, sizes = source.is_event[runs["label"]], runs["stop"] - runs["start"]
    most = most_windows(source) / 3
    n_events = (1 + 2 * runs["slack"][is_event] / source.length).sum()
    for_an_event = np.clip(
        _USUAL_EVENT_WINDOWS / n_events, _FEWEST_FOR_AN_EVENT, _MOST_FOR_AN_EVENT
    )
    n_edges = min(for_an_event, most / n_events)
    for_an_event = max(n_edges, _FEWEST_FOR_AN_EVENT)
    n_gaps = source.is_joined.sum()
    n_samples = sizes[~is_event].sum() + n_gaps * source.length / 2
    spacing = max(source.length / _BACKGROUND_IN_A_WINDOW, n_samples / most)
    # Each time that takes are joined, they get other neighbours and another noise.
    n_joins = int(min(for_an_event, _MOST_JOINS))

    def cut(stream: Stream, share: float) -> Labelled:
        middles = _middles(
            source, stream, share * for_an_event, share * n_edges, spacing / share, rng
        )
        return Labelled.of(source, stream, middles)

    found = []
    for numbers in parts:
        found += [cut(source.recorded(n), 1) for n in numbers[~source.is_joined[numbers]]]
        for turn in range(n_joins):
            joined = source.joined(numbers, rng, is_clean=turn == 1)
            found += [cut(stream, 1 / n_joins) for stream in joined]
    return Labelled.joined(found)


def most_windows(source: Source) -> int:
    return min(_MOST_WINDOWS, _MOST_VALUES // (len(source.takes[0].samples) * source.length))


def _middles(
    source: Source,
    stream: Stream,
    for_an_event: float,
    n_edges: float,
    spacing: float,
    rng: Generator,
) -> np.ndarray:
    def spread(low: float, high: float, count: float) -> np.ndarray:
        """About `count` times between the two: one at random in each equal stretch."""
        n_times = int(count + rng.random())
        return low + (high - low) * (np.arange(n_times) + rng.random(n_times)) / max(n_times, 1)

    length = source.length
    plain = spread(0, len(stream), len(stream) / spacing).astype(int)
    found = [plain[_nearest_events(source, stream, plain)[1] > _FAR * length]]
    # A take of background, such as another word, is often the most like an event.
    takes = stream.runs[1::2] if source.is_joined[stream.runs["take"][0]] else stream.runs[:0]
    for take in takes[takes["label"] == source.busy]:
        found.append(take["middle"] + spread(-_EDGE * length, _EDGE * length, 2 * n_edges))
    for event in events_among(stream.runs, source.is_event):
        middle, slack = event["middle"], event["slack"]
        reach = slack + _NEAR * length
        found.append(middle + spread(-reach, reach, for_an_event * (1 + 2 * slack / length)))
        sides = spread(-1, 1, n_edges)  # squared below, since the nearest edges are hardest
        found.append(
            middle + np.sign(sides) * (slack + length * (_EDGE + (_FAR - _EDGE) * sides**2))
        )
    return np.unique(np.concatenate(found).round().astype(int))


def _labels_at(source: Source, stream: Stream, middles: np.ndarray) -> np.ndarray:
    """The class of the window about each of `middles`, or `NO_CLASS` to leave it out."""
    length, labels = source.length, stream.runs_at(middles)["label"]
    events, distances = _nearest_events(source, stream, middles)
    is_edge = (labels != NO_CLASS) & (source.is_event[labels] | (distances < length / 2))
    labels = np.where(is_edge, source.busy, labels)
    # Samples with no class may hide an event, whose middle must not be near that of a background.
    unknown = stream.runs[stream.runs["label"] == NO_CLASS]
    reach = max(_EDGE * length - source.shortest_event / 2, 1)
    n_begun = np.searchsorted(unknown["start"], middles + reach)
    n_over = np.searchsorted(unknown["stop"], middles - reach, "right")
    labels[(n_begun > n_over) | (distances < _EDGE * length - 0.5)] = NO_CLASS
    return np.where(distances <= _NEAR * length + 0.5, events, labels)


def _nearest_events(
    source: Source, stream: Stream, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each time, the class of the nearest event, and the distance to its middle and slack."""
    if not len(events := events_among(stream.runs, source.is_event)):
        return np.full(len(times), NO_CLASS), np.full(len(times), np.inf)
    after = np.searchsorted(events["middle"], times)
    both = events[np.clip([after - 1, after], 0, len(events) - 1)]
    distances = np.abs(times - both["middle"]) - both["slack"]
    return np.choose(distances.argmin(axis=0), both["label"]), distances.min(axis=0)
