"""What all readers of a window of samples share: the window's shape, and its samples as int16."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paretolearn.program.kernels import Counts, Work
from paretolearn.program.ops.op import Reader


class WindowReader(Reader):
    """Turns a window of `length` samples, each of which has all `channels`, into whole numbers.

    Calling it on (windows x channels x samples), in the user's units, gives (windows x `width`).
    It computes in integers with or without a device, so every export gives the same numbers.

    Attributes
    ----------
    offsets, scales : tuple of float
        For each channel, its conversion to int16: see `integers`. Scales are powers of 2, and
        offsets are exactly float32.
    streaming : bool
        Whether it is costed as taking a sample at a time, or else a whole window.
    sample_rate : float or None
        In Hz, if it is known. It changes no value.
    hop : int
        The samples from the end of one window of a stream to that of the next, if it can slide, and
        otherwise 0. If it is `streaming` too, its `work` is that of ``NAME_slide`` over one hop.
    """

    channels: tuple[str, ...]
    length: int
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    streaming: bool
    sample_rate: float | None
    hop: int = 0

    is_whole = computes = True
    derived: ClassVar[tuple[str, ...]] = ("read_channels",)
    margins: ClassVar[Mapping[str, Counts]] = {}
    """What calibration adds to the "flash" and "cycles" of its own row of prices, by count."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.channels), self.length

    @property
    def read_channels(self) -> list[int]:
        """The positions of the channels that it reads, in order."""
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """What each of its results is, in words."""
        raise NotImplementedError

    @property
    def converts(self) -> bool:
        return any(self.offsets[c] or self.scales[c] != 1 for c in self.read_channels)

    @property
    def short_names(self) -> list[str]:
        return [channel.removeprefix("channel ") for channel in self.channels]

    @cached_property
    def streamed(self) -> Self:
        """Itself, costed as a stream."""
        return self if self.streaming else replace(self, streaming=True)  # type: ignore[call-arg]

    @property
    def longest_call(self) -> dict[Any, Work]:
        """At least the work of any one call of ``NAME_slide``. That of a whole hop always is."""
        return self.work

    @property
    def delay(self) -> int:
        """The samples from the end of a window until a stream that slides has its results."""
        return 0

    @staticmethod
    def hop_near(wanted: float) -> int:
        """A hop within a quarter of `wanted`, at which its windows can share most of their work."""
        unit = 1 << max(int(wanted).bit_length() - 2, 0)
        return max(round(wanted / unit), 1) * unit

    def with_hop(self, hop: int) -> Self:
        """The reader for windows that are `hop` samples apart. Its results may differ a little."""
        return replace(self, hop=hop)  # type: ignore[call-arg]

    def slide(self, recording: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a new stream gives for (channels x samples): the position of each sample at which a
        window's results are ready, and those (windows x `width`)."""
        ends = np.arange(self.length - 1, recording.shape[1], self.hop)
        if not len(ends):
            return ends, np.empty((0, self.width), np.float32)
        windows = sliding_window_view(recording, self.length, axis=1)[:, :: self.hop]
        return ends, self(windows.swapaxes(0, 1))

    def integers(self, windows: np.ndarray) -> np.ndarray:
        """``(x - offset) * scale``, rounded and clipped to int16 in float32, as an export does."""
        offsets, scales = np.float32([self.offsets, self.scales])[:, :, None]  # type: ignore[arg-type,index]
        with np.errstate(over="ignore"):
            raised = (windows.astype(np.float32) - offsets) * scales + np.float32(32768.5)
        return np.fmin(np.fmax(raised, 0), 65535).astype(np.int32, order="C") - 32768

    def converted(self, values: np.ndarray) -> np.ndarray:
        """Interleaved rows of float32 as int16, just as ``NAME_convert`` makes them."""
        windows = values.reshape(len(values), self.length, -1).swapaxes(1, 2)
        return self.integers(windows).swapaxes(1, 2).reshape(values.shape).astype(np.int16)
