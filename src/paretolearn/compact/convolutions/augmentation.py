"""Batches of training windows, each changed in ways that should not change its target.

A spectrogram is computed once, and changed as a picture: that is far quicker than changing the
samples and transforming them again.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.raw_channels import MIDDLE
from paretolearn.program.ops.spectrum import STEPS_PER_DOUBLING
from paretolearn.runtime.compiled import compiled

_DECIBEL = STEPS_PER_DOUBLING / 6.02  # in a spectrogram's steps
_LARGEST_FIXED_SHIFT = 1 / 16
_N_RIPPLES, _N_HISSES = 4, 64
_STEADY_DECIBELS, _SHARE_WITH_NOISE = 6, 0.8
_FADE = 30  # in steps a frame
_WOBBLE_FRAMES = 3  # for each radian
_ZERO, _ONE = np.float32(0), np.float32(1)
_fast = compiled(fastmath=True, error_model="numpy")


@dataclass(frozen=True)
class Changes:
    """The most of each kind of change. Each window gets a random amount of each.

    Attributes
    ----------
    shift, stretch : float
        In time, as shares of the window.
    wobble : float
        The share by which the pace varies within a window.
    pitch : float
        A shift along the bands, as a share of them.
    colour : float
        The decibels of a smooth filter, such as another microphone or room would be.
    contrast : float
        The share by which all distances from the peak grow or shrink.
    noise : pair of float
        The fewest and the most decibels by which background noise lies below the peak.
    masks : float
        The share of the frames, and of the bands, that a mask hides (Park et al., 2019).
    """

    shift: float = 0.2
    stretch: float = 0.15
    wobble: float = 0.3
    pitch: float = 0.06
    colour: float = 8.0
    contrast: float = 0.15
    noise: tuple[float, float] = (18.0, 60.0)
    masks: float = 0.15


SLIGHT = Changes(stretch=0, wobble=0, pitch=0, colour=1, contrast=0, noise=(30, 70), masks=0)
"""For sounds that differ in just their pitch, their pace or their colour."""


@dataclass(frozen=True, eq=False)
class Spectrograms:
    """`Batches` of the absolute `logs` of some windows, as the network behind `front` sees them."""

    logs: np.ndarray
    front: LogMel
    changes: Changes
    may_shift: bool = True

    unit = 1 / (2 * STEPS_PER_DOUBLING)

    @property
    def zero(self) -> float:
        return 0.4 * self.front.depth

    def __call__(self, rows: np.ndarray, rng: Generator) -> np.ndarray:
        x = self.changed(rows, rng)
        _level(x, self.front.lookahead, *map(np.float32, (self.front.depth, self.zero, self.unit)))
        return x

    def changed(self, rows: np.ndarray, rng: Generator) -> np.ndarray:
        """Absolute logs still."""
        changes, n_rows, (n_frames, n_bands) = self.changes, len(rows), self.logs.shape[1:]
        times = _times(n_rows, n_frames, changes, self.may_shift, rng)
        bands = np.arange(n_bands, dtype=np.float32)
        # A change of pitch moves the high bands further, since the low ones are evenly spaced.
        bands = bands + _within(changes.pitch, rng, n_rows, 1) * (0.3 * n_bands + bands)
        colours = _within(_DECIBEL * changes.colour, rng, 2, n_rows, _N_RIPPLES) @ self._ripples
        below = _DECIBEL * rng.uniform(*changes.noise, n_rows)
        below[rng.random(n_rows) > _SHARE_WITH_NOISE] = 255
        colours[1] += (self._peaks[rows] - below)[:, None]
        x = np.empty((n_rows, n_frames, n_bands), np.float32)
        fades = np.float32(_FADE) * (rng.random(n_rows) < 0.5)
        _resample(self.logs, rows, times, bands.clip(0, n_bands - 1), fades, x)
        contrasts = _within(changes.contrast, rng, n_rows, 1)
        x *= 1 + contrasts[:, :, None]
        colours[0] -= contrasts * self._peaks[rows, None]
        _add_noise(x, colours, self._noises, rng.integers(len(self._noises), size=n_rows))
        sizes = np.array([n_frames, n_bands])
        widths = np.rint(changes.masks * sizes * rng.random((n_rows, 2))).astype(int)
        starts = rng.integers(sizes - widths + 1)
        _mask(x, starts, starts + widths)
        return x

    @cached_property
    def backgrounds(self) -> np.ndarray:
        """The positions of the windows of a steady and quiet sound, if most others hold an event.

        They are recordings of the user's own surroundings, whatever their class is called.
        """
        peaks = self.logs.max(axis=2)
        is_steady = self._peaks - np.median(peaks, axis=1) < _STEADY_DECIBELS * _DECIBEL
        is_quiet = (self._peaks > 0) & (self._peaks < np.median(self._peaks))
        return np.flatnonzero(is_steady & is_quiet & (is_steady.mean() < 0.5))

    @cached_property
    def _peaks(self) -> np.ndarray:
        return self.logs.max(axis=(1, 2)).astype(np.float32)

    @cached_property
    def _noises(self) -> np.ndarray:
        """The backgrounds and some white noise, each with its peak at 0."""
        n_samples = self.front.span + (self.logs.shape[1] - 1) * self.front.hop
        shape = _N_HISSES, self.front.channel + 1, n_samples
        hisses = self.front.logs(np.random.default_rng(0).integers(-2048, 2048, shape, np.int32))
        noises = np.concatenate([self.logs[self.backgrounds], hisses], dtype=np.float32)
        return noises - noises.max(axis=(1, 2), keepdims=True)

    @cached_property
    def _ripples(self) -> np.ndarray:
        """Cosines along the bands, of which the quicker ones are smaller."""
        n_bands, orders = self.logs.shape[2], np.arange(1, _N_RIPPLES + 1)[:, None]
        ripples = np.cos(np.pi * orders * (np.arange(n_bands) + 0.5) / n_bands) / np.sqrt(orders)
        return ripples.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Channels:
    """`Batches` of the `columns` that `RawChannels` gives for some windows."""

    columns: np.ndarray
    changes: Changes
    may_shift: bool = True

    zero, unit = MIDDLE, 4 / MIDDLE

    def __call__(self, rows: np.ndarray, rng: Generator) -> np.ndarray:
        n_frames, n_channels = self.columns.shape[1:]
        times = _times(len(rows), n_frames, self.changes, self.may_shift, rng)
        channels = np.tile(np.arange(n_channels, dtype=np.float32), (len(rows), 1))
        x = np.empty((len(rows), n_frames, n_channels), np.float32)
        _resample(self.columns, rows, times, channels, np.zeros(len(rows), np.float32), x)
        means = x.mean(axis=1, keepdims=True)
        gains = 1 + _within(self.changes.contrast, rng, len(rows), 1, n_channels)
        return (means - self.zero + gains * (x - means)) * np.float32(self.unit)


def _within(most: float, rng: Generator, *shape: int) -> np.ndarray:
    return np.float32(most) * (2 * rng.random(shape, np.float32) - 1)


def _times(
    n_rows: int, n_frames: int, changes: Changes, may_shift: bool, rng: Generator
) -> np.ndarray:
    """Where each new frame lies among the old ones. A stretch is about the window's middle."""
    shift = changes.shift if may_shift else min(changes.shift, _LARGEST_FIXED_SHIFT)
    middle = (n_frames - 1) / 2
    paces = np.exp(_within(changes.stretch, rng, n_rows, 1))
    offsets = np.arange(n_frames, dtype=np.float32) - middle
    waves = np.sin(offsets / _WOBBLE_FRAMES + _within(np.pi, rng, n_rows, 1))
    offsets = offsets + _within(changes.wobble * _WOBBLE_FRAMES, rng, n_rows, 1) * waves
    return middle + paces * offsets + _within(shift * n_frames, rng, n_rows, 1)


@_fast
def _resample(
    source: np.ndarray,
    rows: np.ndarray,
    times: np.ndarray,
    bands: np.ndarray,
    fades: np.ndarray,
    x: np.ndarray,
) -> None:
    """Interpolate at `times` and `bands`. Past its ends, a window fades from its outer frame."""
    n_frames, n_bands = source.shape[1:]
    lower, shares = np.empty(n_bands, np.uint32), np.empty(n_bands, np.float32)
    column = np.zeros(n_bands + 1, np.float32)
    for i in range(len(rows)):
        row = rows[i]
        for b in range(n_bands):
            lower[b] = bands[i, b]
            shares[b] = bands[i, b] - np.float32(lower[b])
        for t in range(n_frames):
            time = min(max(times[i, t], _ZERO), np.float32(n_frames - 1))
            before = min(int(time), n_frames - 2)
            share, faded = time - np.float32(before), fades[i] * abs(time - times[i, t])
            for b in range(n_bands):
                first = np.float32(source[row, before, b])
                column[b] = first + share * (np.float32(source[row, before + 1, b]) - first) - faded
            for b in range(n_bands):
                low = column[lower[b]]
                x[i, t, b] = low + shares[b] * (column[lower[b] + np.uint32(1)] - low)


@_fast
def _add_noise(x: np.ndarray, colours: np.ndarray, noises: np.ndarray, chosen: np.ndarray) -> None:
    """Add the powers of each window and its noise, each through its own filter."""
    # In logs, a sum is the larger term and up to 3 dB more. A parabola is within 0.2 dB of that.
    most, reach = np.float32(3 * _DECIBEL), np.float32(1 / (14 * _DECIBEL))
    for i in range(len(x)):
        noise = noises[chosen[i]]
        for t in range(x.shape[1]):
            for b in range(x.shape[2]):
                own, other = x[i, t, b] + colours[0, i, b], noise[t, b] + colours[1, i, b]
                nearness = max(_ONE - reach * abs(own - other), _ZERO)
                x[i, t, b] = max(max(own, other) + most * nearness * nearness, _ZERO)


@_fast
def _mask(x: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    """Hide some frames behind each band's mean, and then some bands behind each frame's."""
    n_frames, n_bands = x.shape[1:]
    means = np.empty(n_bands, np.float32)
    for i in range(len(x)):
        means.fill(0)
        for t in range(n_frames):
            for b in range(n_bands):
                means[b] += x[i, t, b]
        for t in range(starts[i, 0], stops[i, 0]):
            for b in range(n_bands):
                x[i, t, b] = means[b] / np.float32(n_frames)
        for t in range(n_frames):
            total = _ZERO
            for b in range(n_bands):
                total += x[i, t, b]
            for b in range(starts[i, 1], stops[i, 1]):
                x[i, t, b] = total / np.float32(n_bands)


@_fast
def _level(x: np.ndarray, lookahead: int, depth: float, zero: float, unit: float) -> None:
    """``(LogMel.levelled(x) - zero) * unit``, in place and several times as quickly."""
    n_frames, n_bands = x.shape[1:]
    floors = np.empty(n_frames, np.float32)
    for i in range(len(x)):
        floors.fill(0)
        for t in range(n_frames):
            peak = _ZERO
            for b in range(n_bands):
                peak = max(peak, x[i, t, b])
            near = floors[max(t - lookahead, 0) : t + lookahead + 1]
            for j in range(len(near)):
                near[j] = max(near[j], peak - depth)
        for t in range(n_frames):
            for b in range(n_bands):
                x[i, t, b] = (max(x[i, t, b] - floors[t], _ZERO) - zero) * unit
