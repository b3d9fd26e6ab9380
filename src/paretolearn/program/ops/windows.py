"""The reader of a model on windows. It runs its features on a whole window, or on a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, product, takewhile
from typing import Any, Self

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import LARGEST, MISSING, Case, Work
from paretolearn.program.ops.dilated import FILTER_BYTES, THRESHOLD_BYTES, FilterCount
from paretolearn.program.ops.feature import STEPS_PER_OCTAVE, Feature
from paretolearn.program.ops.op import State
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.records import stored_classes

MOST_VALUES = 2**16
"""In a window, over all channels. C holds their positions in 16 bits."""
BLOCK = 16
"""A stream gathers this many samples, and then runs each scan over them."""

_SAMPLES_AT_ONCE = 2**18
_SCAN_BYTES, _FEATURE_BYTES = 12, 2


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
    def scans(self) -> list[Feature]:
        return list(dict.fromkeys(feature.scan for feature in self.features))

    @cached_property
    def filters(self) -> list[tuple[int, ...]]:
        return list(dict.fromkeys(scan.taps for scan in self.scans if scan.taps))

    @cached_property
    def delays(self) -> dict[int, int]:
        """The `signals` that it reads, in order, and how far it looks back in each."""
        reaches = sorted((channel, scan.reach) for scan in self.scans for channel in scan.channels)
        return dict(reaches)

    @cached_property
    def sources(self) -> list[tuple[int, ...]]:
        """For each of `signals`, the channels that it is made of."""
        return [*((channel,) for channel in range(len(self.channels))), *self.vectors, *self.pairs]

    @cached_property
    def read_channels(self) -> list[int]:
        """The caller's channels that any feature depends on, in order."""
        return sorted({channel for signal in self.delays for channel in self.sources[signal]})

    @property
    def signal_names(self) -> list[str]:
        wordings = {1: "{}", 2: "the mean of {} and {}", 3: "the vector ({}, {}, {})"}
        named = ([self.channels[channel] for channel in source] for source in self.sources)
        return [wordings[len(names)].format(*names) for names in named]

    @property
    def lines(self) -> dict[int, int]:
        """A stream holds, for each channel in turn, its delay and then its block, which is here."""
        ends = accumulate(delay + BLOCK for delay in self.delays.values())
        return {channel: end - BLOCK for channel, end in zip(self.delays, ends, strict=True)}

    @property
    def line_length(self) -> int:
        return sum(self.delays.values()) + BLOCK * len(self.delays)

    @property
    def state(self) -> tuple[State, ...]:
        return (
            State("time", "uint16"),
            State("lines", "int16", (self.line_length,)),
            State("features", "int16", (self.width,)),
            State("totals", "uint32", (len(self.scans),)),
        )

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
        """If windows overlap by much, features lose less than a hop of their oldest samples, so
        that they can share their work. Their number and their order stay."""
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

    def scan_fields(self, scan: Feature, streaming: bool) -> tuple[int, ...]:
        """Those of its ``struct scan`` in C. A window is interleaved, and a stream has `lines`."""
        places = self.lines if streaming else {channel: channel for channel in self.delays}
        spacing, origin = (1, 0) if streaming else (len(self.channels), scan.channel)
        first_tap = sum(map(len, takewhile(lambda taps: taps != scan.taps, self.filters)))
        other = scan.argument(
            lambda c, lag: places[c] - places[scan.channel] - lag * spacing, first_tap
        )
        first, last = (origin + time * spacing for time in (scan.times[0], scan.times[-1]))
        return first, last, scan.step * spacing, scan.lag * spacing, spacing, other

    @cached_property
    def work(self) -> dict[Any, Work]:  # type: ignore[override]
        """A stream's includes the caller's sample, and a plain loop that fills and pushes it."""
        n_channels, length = self.shape
        own = Work("windows", {"window": 1}, {"window": 1})
        if self.streaming:
            code = {"stream": 1, "loop over channels": int(n_channels > 1)}
            loops = {"stream": 1, "block": -(-length // BLOCK), "sample": length}
            loops |= {"value": n_channels * length} if n_channels > 1 else {"only value": length}
            own = Work("windows", code, loops, ram=2 * n_channels)
        return {"own": own} | {k: w for f in self.features for k, w in self.work_for(f).items()}

    def work_for(self, feature: Feature) -> dict[Any, Work]:
        """What one of its features needs. Features share the pieces that have the same key."""
        return _work_for(feature, self.length, self.streaming)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        """Each kind of feature alone, in long and in short loops; and then all kinds together."""
        kinds = [kind for kind in stored_classes(Feature) if hasattr(kind, "kernel")]
        # The window's shape, and each feature's step. 3 and 7 features leave the most padding.
        sizes = [((1, 256), [1, 4, 64]), ((9, 32), [4, 8, 16]), ((5, 50), [1, 4, 16] * 2 + [16])]
        sets = [([kind], *size) for kind in kinds for size in sizes]
        shapes = [(1, 400), (2, 32), (4, 50), (9, 20), (9, 64)]
        sets += [(kinds, shape, [1, 4, 16, 64] * n) for shape in shapes for n in (1, 8)]
        sets += [(kinds, (1, 400), [64] * 15)]  # most blocks of a stream pass these by
        for (some, shape, steps), streaming in product(sets, (False, True)):
            examples = (some[rng.integers(len(some))].example(shape, rng).every(s) for s in steps)
            names, zeros, ones = ((value,) * shape[0] for value in ("", 0.0, 1.0))
            features = tuple(dict.fromkeys(feature for feature in examples if feature.times))
            reader = cls(names, shape[1], features, zeros, ones, streaming)  # type: ignore[arg-type]
            yield Case(reader, _slowest_windows(shape, rng))


@lru_cache(maxsize=2**13)
def _work_for(feature: Feature, length: int, streaming: bool) -> dict[Any, Work]:
    scan, times, n_blocks = feature.scan, feature.times, -(-length // BLOCK)
    form = "stream" if streaming else "window"
    if isinstance(scan, FilterCount):
        n, n_chains = len(times), scan.n_chains(len(times))
        loops = {"call": 1, "sample": n, "chain": n_chains}
        return {
            ("feature", feature): Work("filter", {}, {"compared": n}, THRESHOLD_BYTES, ram=2),
            ("scan", scan): Work("filter", {}, loops, FILTER_BYTES),
            ("code", "filter"): Work("filter", {"code": 1}),
        }
    n_calls = len({time // BLOCK for time in times}) if streaming else 1
    loops = {"call": n_calls, "sample": len(times), "tap": len(times) * len(scan.taps)}
    n_halvings = max(feature.largest_logged.bit_length() - STEPS_PER_OCTAVE.bit_length(), 0)
    finishing = {feature.finish: 1, "bit": feature.shift, "halving": n_halvings}
    listed, total = {f"{form} scan": 1}, sum(state.n_bytes for state in scan.state)
    visits = {"visit": n_blocks * streaming}
    work = {
        ("feature", feature): Work("windows", {}, finishing, _FEATURE_BYTES, ram=2),
        ("listed", scan): Work("windows", listed, listed | visits, _SCAN_BYTES, total),
        ("scan", scan): Work(scan.kernel, {}, loops),
        ("code", scan.kernel): Work(scan.kernel, {"code": 1}, frame=form),
        ("taps", scan.taps): Work("windows", table_bytes=len(scan.taps)),
    }
    # A channel's block, and each sample of its delay: a long line also serves short lags.
    line = Work("windows", {"line": 1}, {"store": length, "move": BLOCK * n_blocks}, ram=2 * BLOCK)
    delay = Work("windows", {}, {"move": n_blocks}, ram=2)
    for channel in scan.channels if streaming else ():
        work |= {(channel, lag): delay if lag else line for lag in range(scan.reach + 1)}  # type: ignore[misc]
    return work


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
