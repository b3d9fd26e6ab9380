"""The reader of a model on windows. It runs its features on a whole window, or on a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from math import prod
from typing import Any, Self

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import LARGEST, MISSING, Case, Work
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.feature import Feature
from paretolearn.program.ops.levels import Mean
from paretolearn.program.ops.op import State
from paretolearn.program.ops.window_forms import Form
from paretolearn.program.ops.window_layout import Layout
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.records import stored_classes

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
        form, filters = self._form, self.layout(self._form.name).filters
        work: dict[Any, Work] = {"own": form.own_work}
        for position, feature in enumerate(self.features):
            work |= form.work_for(feature)
            work["feature", position] = work.pop(("feature", feature))  # two may be equal
        # Only here is it known whether a filter has several thresholds, and how often it runs.
        for number, (first, *others) in enumerate(filters):
            work.pop(("scan", first.scan), None)
            work["filter", number] = form.filter_work(first.scan, stores=bool(others))
        return work

    def work_for(self, feature: Feature) -> dict[Any, Work]:
        """The most that one of its features needs. Features share the pieces with the same key."""
        return self._form.work_for(feature)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        """Each kind of feature alone, in long and in short loops; and then all kinds together."""
        kinds: list[Any] = [kind for kind in stored_classes(Feature) if hasattr(kind, "kernel")]
        # The window's shape, and each feature's step. 3 and 7 features leave the most padding.
        sizes = [((1, 256), [1, 4, 64]), ((9, 32), [4, 8, 16]), ((5, 50), [1, 4, 16] * 2 + [16])]
        sets = [([kind], *size, 0, 0) for kind in kinds for size in sizes]
        shapes = [(1, 400), (2, 32), (4, 50), (9, 20), (9, 64)]
        sets += [(kinds, shape, [1, 4, 16, 64] * n, 0, 0) for shape in shapes for n in (1, 8)]
        sets += [(kinds, (1, 400), [64] * 15, 0, 0)]  # most blocks of a stream pass these by
        for shape, steps in [((1, 200), [1]), ((3, 100), [1, 2, 4] * 2), ((2, 90), [8] * 9)]:
            sets += [([FilterCount], shape, steps, 0, 0)] * 2
            sets += [([FilterCount, Mean], shape, steps * 3, 0, 0)]
        derived = [
            ((9, 24), 3, 0),
            ((9, 20), 0, 7),
            ((6, 30), 2, 3),
            ((3, 99), 1, 0),
            ((2, 40), 0, 1),
        ]
        sets += [([Mean, FilterCount], shape, [4] * 12, *counts) for shape, *counts in derived]
        for number, (some, shape, steps, n_vectors, n_pairs) in enumerate(sets):
            reader = cls._example(some, shape, steps, n_vectors, n_pairs, rng)
            hop = [8, 16, 4, shape[1] // 2, 12, shape[1] + 5, 32][number % 7]
            forms = [reader, reader.streamed, reader.streamed.with_hop(hop)]
            if len(some) == 1 and shape in ((1, 256), (9, 32)):  # one size of each kind slides
                del forms[-1]
            for form in forms:
                ram = sum(work.ram for work in form.work.values())
                ram += 2 * prod(shape) * (not form.streaming)
                if not device.capacity or ram <= device.capacity[1]:
                    yield Case(form, _slowest_windows(shape, rng))

    @classmethod
    def _example(
        cls,
        kinds: list[type[Feature]],
        shape: tuple[int, int],
        steps: list[int],
        n_vectors: int,
        n_pairs: int,
        rng: np.random.Generator,
    ) -> Self:
        """With a random feature at each of `steps`. Some filters get more thresholds."""
        n_channels, length = shape
        vectors, pairs = (
            tuple(tuple(rng.permutation(n_channels)[:size].tolist()) for _ in range(count))
            for size, count in ((3, n_vectors), (2, n_pairs))
        )
        features: list[Feature] = []
        for step in steps:
            kind = kinds[rng.integers(len(kinds))]
            features.append(
                kind.example((n_channels + n_vectors + n_pairs, length), rng).every(step)
            )
            if isinstance(last := features[-1], FilterCount) and len(steps) > 1:
                features += [replace(last, threshold=i) for i in range(rng.choice([0, 0, 1, 3]))]
        usable = dict.fromkeys(feature for feature in features if feature.times)
        ordered = tuple(sorted(usable, key=lambda feature: isinstance(feature, FilterCount)))
        names, zeros, ones = ((value,) * n_channels for value in ("", 0.0, 1.0))
        return cls(names, length, ordered, zeros, ones, vectors=vectors, pairs=pairs)  # type: ignore[arg-type]


def _slowest_windows(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Each takes the slower branch of some kernel at every sample, or makes a large total."""
    n_channels, length = shape
    ramp, times = np.linspace(-LARGEST, LARGEST, length), np.arange(length)
    squares = [np.where(times // half % 2, LARGEST, MISSING) for half in (1, 4)]
    rows = [ramp, ramp[::-1], *squares, np.full(length, MISSING)]
    windows = [np.tile(row, (n_channels, 1)) for row in rows]
    opposed = windows[0] * (-1) ** np.arange(n_channels)[:, None]
    windows += [opposed, rng.integers(MISSING, LARGEST, shape)]
    return np.array(windows).astype(np.int16).swapaxes(1, 2)
