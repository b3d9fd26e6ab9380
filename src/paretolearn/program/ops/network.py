"""The reader of a convolutional model: a front end, convolutions over time, and pooling."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, product
from math import ceil, gcd, prod
from operator import floordiv
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paretolearn.devices import Device
from paretolearn.program.kernels import LARGEST, MISSING, TOP, Case, Work
from paretolearn.program.ops.convolution import CEILING, Convolution, FloatConvolution
from paretolearn.program.ops.front_end import FrontEnd
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.op import State
from paretolearn.program.ops.raw_channels import RawChannels
from paretolearn.program.ops.window_reader import WindowReader

_SAMPLES_AT_ONCE = 2**20
_LAYER_BYTES = 12
_LARGEST_CASE = 7000  # bytes in a window, so that it fits in an AVR beside a stream
_FORMS = ("window", "copied window", "stream", "slide")
# A frame's length, or 0 for raw channels; and the positions in a part. 130 may need wide totals.
_CASES = (
    *((0, n_pooled) for n_pooled in (1, 130, 2, 6, 130, 12, 6, 12, 130, 4)),
    *((64, 1), (128, 2), (256, 1), (256, 2), (512, 1), (1024, 1), (128, 4), (64, 6)),
)


@dataclass(frozen=True, eq=False)
class Network(WindowReader):
    """Its features are the last layer's units, pooled over time. A program's steps are its head.

    Attributes
    ----------
    front : FrontEnd
    layers : tuple of Convolution
    pooling : {"mean", "max"}
    parts : int
        It pools each of this many equal stretches of time, the oldest first. The newest positions
        are left out if they do not divide evenly.
    """

    channels: tuple[str, ...]
    length: int
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    front: FrontEnd
    layers: tuple[Convolution, ...] = ()
    pooling: str = "mean"
    parts: int = 1
    streaming: bool = False
    sample_rate: float | None = None
    hop: int = 0

    title, gives_activations = "convolutional network", True
    derived = ("read_channels", "part_length", "shift", "n_held", "stride")
    # Its sizes are constants in the C, so other sizes than its cases' compile a little differently.
    margins = MappingProxyType({"flash": dict.fromkeys(_FORMS, 24), "cycles": {"value": 2}})

    @property
    def width(self) -> int:
        return self.parts * self.layers[-1].width

    @property
    def read_channels(self) -> list[int]:
        return list(self.front.channels)

    @property
    def names(self) -> list[str]:
        units, parts = range(1, self.layers[-1].width + 1), range(1, self.parts + 1)
        places = [f" in part {part} of {self.parts}" * (self.parts > 1) for part in parts]
        return [f"{self.pooling} of filter {unit}{place}" for place in places for unit in units]

    @cached_property
    def lengths(self) -> list[int]:
        """A window's frames, and then its positions after each layer."""
        first = self.front.n_frames(self.length)
        return [*accumulate(self.layers, lambda n, layer: layer.n_positions(n), initial=first)]

    @property
    def part_length(self) -> int:
        return self.lengths[-1] // self.parts

    @property
    def shift(self) -> int:
        """A mean is a sum, shifted right by this much to be an activation of the head."""
        return (self.part_length * CEILING // (TOP + 1)).bit_length() * (self.pooling == "mean")

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        X = np.empty((len(windows), self.width), np.float32)
        size = max(_SAMPLES_AT_ONCE // self.length, 1)
        for start in range(0, len(windows), size):
            columns = self.front(self.integers(windows[start : start + size]))
            X[start : start + size] = self.pooled(columns)
        return X

    def pooled(self, x: np.ndarray) -> np.ndarray:
        """The features of windows, given what the front end makes of them."""
        for layer in self.layers:
            x = layer(x)
        return self._pooled(x[:, : self.parts * self.part_length])

    def _pooled(self, x: np.ndarray) -> np.ndarray:
        x = x.reshape(len(x), self.parts, self.part_length, -1)
        pooled = x.sum(axis=2, dtype=int) if self.pooling == "mean" else x.max(axis=2)
        return (pooled >> self.shift).reshape(len(x), -1).astype(np.float32)

    def with_layers(
        self, layers: Sequence[FloatConvolution], x: np.ndarray, zero: Any = 0, unit: float = 1
    ) -> tuple[Self, float]:
        """With trained `layers` in integers; and the float that one unit of a feature stands for.

        `x` is the front end's result for typical windows. The layers took ``(x - zero) * unit``.
        """
        lowered = []
        for layer in layers:
            integer, unit = layer.lowered(x, zero, unit)
            lowered.append(integer)
            x, zero = integer(x), 0
        network = replace(self, layers=tuple(lowered))
        n_summed = network.part_length if self.pooling == "mean" else 1
        return network, unit * 2**network.shift / n_summed

    @cached_property
    def n_bytes(self) -> int:  # type: ignore[override]
        """Its tables, as C holds them."""
        return sum(work.table_bytes for work in self.work.values())

    def with_hop(self, hop: int) -> Self:
        """It is rounded to the last layer's positions, and to long blocks, which take less RAM."""
        exact, possible = hop / self.stride, range(1, self.parts * self.part_length + 1)
        if exact in possible:
            return replace(self, hop=hop)
        near = [n for n in possible if abs(n - exact) <= exact / 4]
        near = near or [int(np.clip(round(exact), 1, possible[-1]))]
        best = max(near, key=lambda n: (gcd(n, self.part_length), -abs(n - exact)))
        return replace(self, hop=best * self.stride)

    def slide(self, recording: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame passes through each layer once, whatever the number of its windows."""
        ends = np.arange(self.length - 1 + self.delay, recording.shape[1], self.hop)
        if not len(ends):
            return ends, np.empty((0, self.width), np.float32)
        x = self.front(self.integers(recording[None, :, : ends[-1] + 1]))
        for layer in self.layers:
            x = layer(x)
        windows = sliding_window_view(x[0], self.parts * self.part_length, axis=0)
        return ends, self._pooled(windows[:: self.hop // self.stride][: len(ends)].swapaxes(1, 2))

    @property
    def stride(self) -> int:
        """The samples from one position of the last layer to the next."""
        return self.front.hop * prod(layer.stride for layer in self.layers)

    @property
    def delay(self) -> int:
        n_needed = self.parts * self.part_length
        for layer in self.layers[::-1]:
            n_needed = (n_needed - 1) * layer.stride + layer.taps
        return (n_needed + self.front.lookahead - self.lengths[0]) * self.front.hop

    @property
    def block(self) -> int:
        """The positions that a stream pools as they come: all windows have each block whole."""
        return gcd(self.part_length, self.hop // self.stride)

    @property
    def n_totals(self) -> int:
        """A stream keeps a total for each unit in each block of a window."""
        return self.width * self.part_length // self.block

    @property
    def n_totals_in_hop(self) -> int:
        return self.layers[-1].width * self.hop // self.stride // self.block

    @property
    def total_type(self) -> str:
        return "uint32" if self.pooling == "mean" and self.block * CEILING >= 2**16 else "uint16"

    @property
    def n_held(self) -> int:
        """The samples that a stream gathers before it computes a window's first frame."""
        return self.front.n_skipped(self.length) + self.front.span

    @property
    def reads_in_place(self) -> bool:
        """Whether a frame is a stretch of the caller's window, which then need not be copied."""
        return len(self.read_channels) == len(self.channels)

    @cached_property
    def state(self) -> tuple[State, ...]:  # type: ignore[override]
        """`time` aligns the struct, and the arrays are whole words. A first frame clears them."""
        n_samples = self.n_held * len(self.read_channels)
        n_lines = sum(8 * layer.n_groups for layer in self.layers) + self.layers[-1].width
        rest = (
            *(State(name, "uint16") for name in ("n_pooled", "n_totals")),
            State("filled", "uint16", ((len(self.layers) | 1) + 1,)),
            State("samples", "int16", (n_samples + n_samples % 2,)),
            State("lines", "int16", (n_lines,)),
            State("totals", self.total_type, (self.n_totals,)),
            *self.front.state,
            State("features", "int16", (self.width,)),
        )
        return State("time", "uint32"), *(each._replace(starts_as_zeros=False) for each in rest)

    @property
    def state_bytes(self) -> int:
        return sum(state.n_bytes for state in self.state)

    @property
    def form(self) -> str:
        """The function of its C that is costed."""
        if self.streaming:
            return "slide" if self.hop else "stream"
        return "window" if self.reads_in_place else "copied window"

    @cached_property
    def work(self) -> dict[Any, Work]:  # type: ignore[override]
        """A stream's includes the caller's sample, and a plain loop that fills and pushes it."""
        if self.form != "slide":
            return self._work(self.form, self.length, self.lengths)
        strides = [layer.stride for layer in self.layers]
        lengths = [*accumulate(strides, floordiv, initial=self.hop // self.front.hop)]
        return self._work("slide", self.hop, lengths)

    @property
    def longest_call(self) -> dict[Any, Work]:
        return self._work("slide", 1, [1] * len(self.lengths))

    def _work(self, form: str, n_samples: int, lengths: list[int]) -> dict[Any, Work]:
        """For so many samples, which give `lengths` frames and positions."""
        front, n_frames, n_read = self.front, lengths[0], len(self.read_channels)
        n_columns = n_frames + front.lookahead * (form != "slide")
        total_words = np.dtype(self.total_type).itemsize / 4
        code = {form: 1, "layer": len(self.layers)}
        code |= {"max": self.pooling == "max", "wide totals": total_words == 1}
        loops: Counter[str] = Counter({form: 1, "column": n_columns, "layer": sum(lengths[:-1])})
        loops |= {"position": lengths[-1], self.pooling: lengths[-1] * self.layers[-1].width}
        loops |= {"feature": self.width, "total": self.n_totals}

        def drop(n_times: int, step: int, n_kept: float) -> None:
            loops["drop"] += n_times
            if step % 2:
                loops["half moved"] += n_times * ceil(n_kept)
            else:
                loops["word moved"] += n_times * ceil(n_kept / 2)

        for layer, n in zip(self.layers, lengths[1:], strict=True):
            drop(n, layer.stride * layer.n_inputs, (layer.taps - layer.stride) * layer.n_inputs)
        loops["word cleared"] = self.state_bytes // 4 - self.n_held * n_read // 2
        if form == "slide":
            drop(1, 2, 2 * total_words * (self.n_totals - self.n_totals_in_hop))
            loops["word cleared"] += ceil(total_words * self.n_totals_in_hop)
        if form != "window":
            # Instructions reach only the first entries of an array directly.
            n_far = sum(channel >= 16 for channel in self.read_channels)
            code |= {"channel": n_read, "far channel": n_far, "overlap": front.span > front.hop}
            loops |= {f"{form} sample": n_samples, "frame": n_frames}
            loops |= {"store": n_samples * n_read, "far store": n_samples * n_far}
            drop(n_frames, front.hop * n_read, front.span - front.hop + (front.span > front.hop))
        if self.streaming and len(self.channels) > 1:
            code["loop over channels"], loops["value"] = 1, n_samples * len(self.channels)
        # A caller's sample is on the stack, which grows by 8 bytes at a time.
        ram = self.state_bytes + 8 * ceil(len(self.channels) / 4) * self.streaming
        work = {"own": Work("network", code, loops, _LAYER_BYTES * len(self.layers), ram)}
        for i, (layer, n) in enumerate(zip(self.layers, lengths[1:], strict=True)):
            work[f"layer {i}"] = layer.work(n)
        own = front.work(n_frames, n_columns)
        return work | own | {"front": own["front"]._replace(frame=form)}

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        """Each form, at random sizes; and at sizes where one loop takes most of the time."""
        readers = []
        for (frame, n_pooled), form in product(_CASES, _FORMS):
            while True:
                reader = replace(cls.example(frame, rng, n_pooled), streaming=form in _FORMS[2:])
                if form == "slide" or (not reader.streaming and rng.random() < 0.3):
                    reader = reader.with_hop(int(rng.integers(reader.length // 8, reader.length)))
                if reader.form == form and 2 * prod(reader.shape) <= _LARGEST_CASE:
                    break
            readers.append(reader)

        def lopsided(front: FrontEnd, n_channels: int, n_units: int = 2) -> list[Network]:
            names, zeros, ones = ((value,) * n_channels for value in ("", 0.0, 1.0))
            layers = (Convolution.empty(1, front.width, n_units, 1),)
            reader = cls(names, front.span + 5 * front.hop, zeros, ones, front, layers)  # type: ignore[arg-type]
            return [reader, reader.streamed, reader.streamed.with_hop(front.hop)]

        for n_channels, n_read, hop in [
            (1, 1, 127),
            (3, 3, 64),
            (9, 9, 32),
            (9, 1, 32),
            (20, 20, 16),
        ]:
            noise = rng.integers(MISSING, LARGEST, (9, n_channels, hop))
            readers += lopsided(RawChannels.of(noise, range(n_read), hop), n_channels)
        readers += lopsided(RawChannels.example(1, rng), 1, n_units=150)
        readers += lopsided(LogMel.of(64, 64, 4, None, lookahead=120), 1)
        readers += lopsided(LogMel.of(128, 8, 32, None, lookahead=60), 1)
        for reader in readers:
            noise = rng.integers(MISSING, LARGEST, reader.shape[::-1])
            yield Case(reader, np.array([noise, noise >> 14], np.int16))

    @classmethod
    def example(cls, frame: int, rng: np.random.Generator, n_pooled: int = 4) -> Self:
        """A small network of random sizes, on spectra of such frames, or on raw channels for 0."""
        n_channels = int(rng.choice([1, 1, 1, 2] if frame else [1, 2, 3, 6, 24]))
        front = (
            LogMel.example(frame, n_channels, rng)
            if frame
            else RawChannels.example(n_channels, rng)
        )
        layers: list[Convolution] = []
        for _ in range(rng.integers(1, 4) if n_pooled < 100 else 1):
            layers.append(Convolution.example(layers[-1].width if layers else front.width, rng))
        parts = int(rng.choice([1, 1, 2, 3]))
        n_frames, pooling = parts * n_pooled, str(rng.choice(["mean", "mean", "max"]))
        for layer in layers[::-1]:
            n_frames = (n_frames - 1) * layer.stride + layer.taps
        length = front.span + (n_frames - 1) * front.hop + int(rng.integers(front.hop))
        names, zeros, ones = ((value,) * n_channels for value in ("", 0.0, 1.0))
        return cls(names, length, zeros, ones, front, tuple(layers), pooling, parts)  # type: ignore[arg-type]
