"""The reader of a convolutional model: a front end, convolutions over time, and pooling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np

from paretolearn.program.kernels import LARGEST, Work
from paretolearn.program.ops.convolution import CEILING, Convolution, FloatConvolution
from paretolearn.program.ops.front_end import FrontEnd
from paretolearn.program.ops.window_reader import WindowReader

_SAMPLES_AT_ONCE = 2**20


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

    title = "convolutional network"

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
        """A mean is a sum, shifted right by this much to fit in int16."""
        return (self.part_length * CEILING // (LARGEST + 1)).bit_length() * (self.pooling == "mean")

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
        x = x[:, : self.parts * self.part_length].reshape(len(x), self.parts, self.part_length, -1)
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

    @cached_property
    def work(self) -> dict[Any, Work]:  # type: ignore[override]
        n_frames = self.lengths[0]
        held = sum(state.n_bytes for state in self.front.state) + 3 * self.front.span + 200
        loops = {"sample": self.length * self.streaming}
        work = {"own": Work("network", {"own": 1}, loops, ram=held + 4 * self.width)}
        for i, (layer, n) in enumerate(zip(self.layers, self.lengths[1:], strict=True)):
            loops = {"unit": n * layer.width, "weights": n * layer.width * layer.n_groups}
            n_bytes = 12 + 4 * layer.width * (layer.n_groups + 1)
            work[f"layer {i}"] = Work("network", {}, loops, n_bytes, 16 * layer.n_groups)
        return work | self.front.work(n_frames, n_frames)
