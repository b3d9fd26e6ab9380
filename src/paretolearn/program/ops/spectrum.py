"""The power in each mel band of one frame of samples, on a logarithmic scale, in integers.

Every step here is exactly that of spectrum.c.jinja, rounding included:

1. Differences of neighbouring samples remove any offset, and lift the weaker high frequencies.
2. They are scaled by a power of 2 to fill 16 bits, so a quiet frame is as precise as a loud one.
3. A Hann window tapers them.
4. A complex FFT of half the frame's length gives the spectrum at 0.5, 1.5, 2.5... cycles a frame.
   At those frequencies a real signal needs no further step to separate its two halves.
5. Overlapping triangles sum the power into bands, and the logarithm undoes the scaling.

A complex number is one word of 32 bits, with its imaginary part in the upper half. So one addition
adds both parts. A carry between them is an error of one unit, like that of rounding.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from paretolearn.program.kernels import Work
from paretolearn.program.records import Record, bytes_of

FRAMES = (64, 128, 256, 512, 1024)
"""The lengths that a frame can have."""
STEPS_PER_DOUBLING = 8
"""Of the amplitude. So a step of the logarithm is 0.75 dB."""

_SAMPLES_AT_ONCE = 2**16
_LOWEST_HZ = 60
_UPPER_HALF = np.int32(-(2**16))


@dataclass(frozen=True, eq=False)
class Spectrum(Record):
    """Takes `frame` + 1 samples, which have `frame` differences, and gives a byte for each band.

    Attributes
    ----------
    frame : int
        One of `FRAMES`.
    edges : tuple of int
        Rising bins of the FFT. Band b rises from edge b to edge b + 1, and falls to edge b + 2.
    """

    frame: int
    edges: tuple[int, ...]

    derived = ("gains", "has_radix_2", "window", "twiddle_table", "order", "segments")

    @classmethod
    def of(cls, frame: int, n_bands: int, sample_rate: float | None) -> Self:
        """With bands evenly spaced on the mel scale. Without a rate, as they would be at 8 kHz."""
        if frame not in FRAMES:
            raise ValueError(f"A frame must have one of the lengths {FRAMES}; got {frame}.")
        n_bins, rate = frame // 2, max(sample_rate or 0, 8000)
        if not 4 <= n_bands <= n_bins // 2:
            raise ValueError(f"A frame of {frame} has 4 to {n_bins // 2} bands; got {n_bands}.")
        hertz = np.geomspace(700 + _LOWEST_HZ, 700 + rate / 2, n_bands + 2) - 700
        edges = [int(hertz[0] * frame / rate)]
        for wanted in np.rint(hertz[1:] * frame / rate).astype(int).tolist():
            edges.append(min(max(wanted, edges[-1] + 1), edges[-1] + 255))
        return cls(frame, tuple(edges))

    @property
    def n_bands(self) -> int:
        return len(self.edges) - 2

    @property
    def has_radix_2(self) -> bool:
        """Whether the FFT starts with a pass of radix 2. All other passes have radix 4."""
        return self.frame.bit_length() % 2 == 1

    @property
    def gains(self) -> tuple[int, int]:
        """Of the window, in its even and its odd quarters: the most at which nothing overflows.

        The pass of radix 2 multiplies by (1 + i) / sqrt(2), and the division is done here.
        """
        return (51, 36) if self.has_radix_2 else (102, 102)

    @cached_property
    def window(self) -> np.ndarray:
        """The rising half, in 256ths. The falling half is 256 less this."""
        phases = np.pi * (np.arange(self.frame // 2) + 0.5) / self.frame
        return np.minimum(np.rint(256 * np.sin(phases) ** 2), 255).astype(np.int32)

    @cached_property
    def _angles(self) -> list[np.ndarray]:
        """In turns, for each block before each pass of radix 4, and after the last.

        A block is the frame, as a polynomial in z, modulo ``z**length - exp(2j * pi * angle)``.
        """
        angles = [np.array([1 / 8, 5 / 8] if self.has_radix_2 else [1 / 4])]
        while len(angles[-1]) < self.frame // 2:
            angles.append((angles[-1][:, None] + np.arange(4)).ravel() / 4)
        return angles

    @cached_property
    def twiddles(self) -> list[np.ndarray]:
        """For each pass of radix 4: blocks x 3 x (cosine, sine), where 2**16 stands for 4."""
        phases = [np.pi / 2 * np.outer(angles, [1, 2, 3]) for angles in self._angles[:-1]]
        pairs = [np.stack([np.cos(phase), np.sin(phase)], axis=-1) for phase in phases]
        return [np.rint(2**14 * pair).astype(np.int32) for pair in pairs]

    @cached_property
    def order(self) -> np.ndarray:
        """Where the FFT leaves each bin that the bands read."""
        turns = self._angles[-1]
        order = np.argsort(np.minimum(turns, 1 - turns))[self.edges[0] : self.edges[-1]]
        return order.astype(np.min_scalar_type(len(turns) - 1))

    @property
    def widths(self) -> np.ndarray:
        """The bins between each two edges."""
        return np.diff(self.edges)

    @property
    def slopes(self) -> np.ndarray:
        """Of the triangles between each two edges, in 256ths for each bin."""
        return np.minimum(256 // self.widths, 255)

    @property
    def twiddle_table(self) -> np.ndarray:
        return np.concatenate(self.twiddles, axis=None).astype(np.int16)

    @property
    def segments(self) -> np.ndarray:
        return np.column_stack([self.widths, self.slopes]).ravel().astype(np.uint8)

    def work(self, n_frames: int) -> dict[Any, Work]:
        kind = "radix 2" if self.has_radix_2 else "radix 4"
        loops = {kind: self.frame // 4, "butterfly": len(self.twiddles) * self.frame // 8}
        loops |= {"frame": 1, "band": self.n_bands}
        loops = {name: n_frames * count for name, count in loops.items()}
        n_bytes = self.frame // 2 + bytes_of((self.twiddle_table, self.order, self.segments))
        return {"spectrum": Work("spectrum", {kind: 1}, loops, n_bytes)}

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """The (frames x bands) of (frames x samples). Digital silence gives 0."""
        logs = np.empty((len(frames), self.n_bands), np.uint8)
        size = _SAMPLES_AT_ONCE // self.frame
        for start in range(0, len(frames), size):
            # With the frames along the last axis, each operation runs over adjacent numbers.
            samples = frames[start : start + size].T.astype(np.int32, order="C")
            changes: np.ndarray = np.diff(samples, axis=0)
            n_bits = _bit_lengths(np.bitwise_or.reduce(changes ^ changes >> 31))
            n_bits[n_bits == 15] = 16  # paired subtractions saturate, and cannot tell these apart
            powers = self._band_powers(self._transformed(changes << 16 - n_bits))
            excess = np.maximum(_bit_lengths(powers) - 3, 0)
            own = (powers >> excess) + 4 * excess + STEPS_PER_DOUBLING * n_bits
            logs[start : start + size] = own.T
        return logs

    def _transformed(self, changes: np.ndarray) -> np.ndarray:
        half, n_frames = self.frame // 2, changes.shape[1]
        gains = np.repeat(np.array(self.gains, np.int32), half // 2)[:, None]
        rising = self.window[:, None] * gains
        z = _packed(changes[:half] * rising, changes[half:] * (256 * gains - rising))
        if self.has_radix_2:
            a, b = z.reshape(2, -1, n_frames)
            b = b + _turned(b)
            z = np.stack([a + b, a - b], axis=1)
        for twiddles in self.twiddles:
            z = z.reshape(4, -1, len(twiddles), n_frames)
            real, imaginary = z << 16 >> 16, z >> 16
            cosines, sines = twiddles.T[:, :, None, :, None]
            a = _packed(real[0] << 14, imaginary[0] << 14)
            b, c, d = _packed(
                real[1:] * cosines - imaginary[1:] * sines,
                real[1:] * sines + imaginary[1:] * cosines,
            )
            a, b, c, d = a + c, b + d, a - c, _turned(b - d)
            z = np.stack([a + b, c + d, a - b, c - d], axis=2)
        return z.reshape(half, n_frames)

    def _band_powers(self, z: np.ndarray) -> np.ndarray:
        z = z[self.order]
        powers = np.square(z << 16 >> 16) + np.square(z >> 16)
        totals, falling = np.empty((2, len(self.widths), z.shape[1]), np.int64)
        for i, own in enumerate(np.split(powers, np.cumsum(self.widths)[:-1])):
            # A sum of running sums weights the bins by a falling line, with no multiplications.
            running = own.cumsum(axis=0)
            totals[i] = running[-1]
            falling[i] = (running[:-1] >> 5).sum(axis=0) * self.slopes[i] >> 3
        return (totals - falling)[:-1] + falling[1:]


def _packed(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    """The upper halves of both, in one word."""
    return imaginary & _UPPER_HALF | real >> 16 & 0xFFFF


def _turned(z: np.ndarray) -> np.ndarray:
    """Times i."""
    return (z << 16) - (z >> 16 & 0xFFFF)


def _bit_lengths(values: np.ndarray) -> np.ndarray:
    return np.frexp(values)[1]
