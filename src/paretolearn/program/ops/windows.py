"""The reader of a model on windows. It runs its features on a whole window, or on a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import LARGEST, Case, Work
from paretolearn.program.ops.feature import Feature
from paretolearn.program.ops.op import State
from paretolearn.program.ops.window_cases import window_cases
from paretolearn.program.ops.window_forms import Form
from paretolearn.program.ops.window_layout import Layout
from paretolearn.program.ops.window_reader import WindowReader

MOST_VALUES = 2**16
"""In a window, over all channels. C holds their positions in 16 bits."""

_SAMPLES_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Windows(WindowReader):
    """The `features` of a window of `length` samples, each of which has all `channels`.

    Attributes
    ----------
    vectors, pairs : tuple of tuple of int
        Features may also read the magnitude of three channels, and the mean of two: see `signals`.
    """

    channels: tuple[str, ...]
    length: int
    features: tuple[Feature, ...]
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    streaming: bool = False
    sample_rate: float | None = None
    vectors: tuple[tuple[int, ...], ...] = ()
    pairs: tuple[tuple[int, ...], ...] = ()
    hop: int = 0

    title = "features of a window"

    @property
    def width(self) -> int:
        return len(self.features)

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        """For each of `signals`, the channels that it is made of."""
        return [*((channel,) for channel in range(len(self.channels))), *self.vectors, *self.pairs]

    @cached_property
    def read_channels(self) -> list[int]:
        """The caller's channels that any feature depends on, in order."""
        signals = {signal for feature in self.features for signal in feature.channels}
        return sorted({channel for signal in signals for channel in self.sources[signal]})

    @property
    def signal_names(self) -> list[str]:
        wordings = {1: "{}", 2: "the mean of {} and {}", 3: "the vector ({}, {}, {})"}
        named = ([self.channels[channel] for channel in source] for source in self.sources)
        return [wordings[len(names)].format(*names) for names in named]

    @property
    def state(self) -> tuple[State, ...]:
        return self.layout("slide" if self.hop else "stream").state

    @property
    def names(self) -> list[str]:
        signals = self.signal_names
        return [each.name(signals, self.length, self.sample_rate) for each in self.features]

    @cached_property
    def n_bytes(self) -> int:  # type: ignore[override]
        """Its tables of scans, features and taps."""
        return sum(work.table_bytes for work in self.work.values())

    def only(self, positions: Iterable[int]) -> Self:
        return replace(self, features=tuple(self.features[i] for i in positions))

    def with_hop(self, hop: int) -> Self:
        """If windows overlap by much, features are changed a little so that they can share their
        work: see `Feature.in_whole_hops`. Their number and their order stay."""
        is_short = hop <= self.length // 4
        features = tuple(each.in_whole_hops(hop) if is_short else each for each in self.features)
        return replace(self, features=features, hop=hop)

    def signals(self, integers: np.ndarray) -> np.ndarray:
        """What features read, as (windows x signals x samples), given the channels' `integers`.

        The channels come first, then the magnitudes of `vectors`, and then the means of `pairs`.
        Those are rounded down, and a magnitude is clipped to int16.
        """
        squares = (np.square(integers[:, vector], dtype=float) for vector in self.vectors)
        derived = [np.minimum(np.sqrt(each.sum(axis=1)), LARGEST) for each in squares]
        derived += [integers[:, first] + integers[:, second] >> 1 for first, second in self.pairs]
        return np.hstack([integers, *(each[:, None].astype(np.int32) for each in derived)])

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """The (windows x features) of (windows x channels x samples), in the user's units."""
        X = np.empty((len(windows), self.width), np.float32)
        size = max(_SAMPLES_AT_ONCE // self.length, 1)
        for start in range(0, len(windows), size):
            signals = self.signals(self.integers(windows[start : start + size]))
            groups = groupby(self.features, lambda feature: feature.scan)
            columns = (each for scan, own in groups for each in scan.together([*own], signals))
            for column, values in enumerate(columns):
                X[start : start + size, column] = values
        return X

    def layout(self, form: str) -> Layout:
        """Its features in the `Form` of that name."""
        return Layout(self.features, self._form._replace(name=form))

    @cached_property
    def _form(self) -> Form:
        """The one that is costed."""
        name = "window" if not self.streaming else "slide" if self.hop else "stream"
        return Form(name, self.length, len(self.channels), len(self.vectors), self.hop)

    @property
    def scratch_bytes(self) -> int:
        """The arrays on the stack of a call on a whole window."""
        return sum(work.ram for work in replace(self, streaming=False).work.values())

    @cached_property
    def work(self) -> dict[Any, Work]:  # type: ignore[override]
        form, layout = self._form, self.layout(self._form.name)
        work: dict[Any, Work] = {"own": form.own_work}
        for position, feature in enumerate(self.features):
            work |= form.work_for(feature)
            work["feature", position] = work.pop(("feature", feature))  # two may be equal
        # Only here is it known whether a filter has several thresholds, and how often it runs.
        for number, (first, *others) in enumerate(layout.filters):
            work.pop(("scan", first.scan), None)
            work["filter", number] = form.filter_work(first.scan, stores=bool(others))
        ram = sum(piece.ram for piece in work.values())
        return work | form.far_work(ram, len(layout.delays))

    def work_for(self, feature: Feature) -> dict[Any, Work]:
        """The most that one of its features needs. Features share the pieces with the same key."""
        return self._form.work_for(feature)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        return window_cases(cls, device, rng)
