"""The features that a search may choose from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from paretolearn.program.ops.band_energy import MOST_FILTER_OUTPUTS, BandEnergy
from paretolearn.program.ops.changes import Change, Crossings, Disagreement, Magnitude, Rises, Turns
from paretolearn.program.ops.feature import Feature
from paretolearn.program.ops.levels import Maximum, Mean, Minimum, Range
from paretolearn.program.ops.windows import Windows

_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_FEW_LAGS = (1, 4, 16)
_FILTER_LENGTHS = (8, 16, 32, 64)
_PARTS = (2, 4, 8)
_FEWEST_TERMS = 12
_MOST_PAIRS = 64
# Later samples may be twice as far out as any seen, before they are clipped.
_LARGEST_SEEN = 2**14 - 1
# At most this share of samples is wild, and those lie this many ranges of the others away.
_WILD_SHARE, _WILD_DISTANCE = 0.002, 16


def bank_for(
    windows: np.ndarray,
    channels: Sequence[str],
    thinned: bool,
    vectors: tuple[tuple[int, ...], ...] = (),
) -> Windows:
    """A reader of every candidate but the filters. `thinned` adds quicker ones that skip samples.

    The magnitude of each of `vectors` gets the features of a channel.
    """
    length, conversions = windows.shape[2], [*map(_conversion, windows.swapaxes(0, 1))]
    for vector in vectors:
        for channel in vector:
            conversions[channel] = 0.0, _scale_of_vector(windows[:, vector])
    offsets, scales = zip(*conversions, strict=True)
    reader = Windows(tuple(channels), length, (), offsets, scales, vectors=vectors)
    some = reader.signals(reader.integers(windows[:: max(windows.size // 2**20, 1)]))
    levels = np.median(some, axis=(0, 2)).astype(int).tolist()
    steps = [1, *(s for s in (2, 4, 8, 16, 64) if thinned and length >= s * _FEWEST_TERMS)]
    features = [f.every(step) for f in _of_whole_window(levels, length) for step in steps]
    for channel in range(len(levels)):
        features += [*_bands(channel, length, thinned), *_of_parts(channel, length)]
    return replace(reader, features=tuple(dict.fromkeys(f for f in features if f.times)))


def _scale_of_vector(axes: np.ndarray) -> float:
    """One for all three axes, since a turn can put the whole magnitude on any of them."""
    magnitudes = np.linalg.norm(axes.astype(float), axis=1)
    largest = magnitudes[~_are_wild(magnitudes)].max()
    return 1.0 if largest < 2**15 and not (axes % 1).any() else _scale_for(largest)


def _conversion(samples: np.ndarray) -> tuple[float, float]:
    """A channel's offset and scale. Whole numbers within int16 stay as they are."""
    samples = samples[~_are_wild(samples)]
    low, high = float(samples.min()), float(samples.max())
    if low >= -(2**15) and high < 2**15 and not (samples % 1).any():
        return 0.0, 1.0
    middle = (low + high) / 2
    offset = float(np.float32(middle)) if abs(middle) > high - low else 0.0
    return offset, _scale_for(max(high - offset, offset - low))


def _scale_for(largest: float) -> float:
    exponent = np.floor(np.log2(_LARGEST_SEEN / largest)) if largest else 0
    return float(2 ** np.clip(exponent, -126, 126))


def _are_wild(samples: np.ndarray) -> np.ndarray:
    """A few samples that lie so far out that a scale for them would flatten all the others."""
    n_few = min(max(int(samples.size * _WILD_SHARE), 4), samples.size // 20)
    ranks = [n_few, samples.size - 1 - n_few]
    low, high = np.partition(samples, ranks, axis=None)[ranks].astype(float)
    margin = _WILD_DISTANCE * (high - low) or np.inf
    return (samples < low - margin) | (samples > high + margin)


def notes_on_wild_samples(bank: Windows, windows: np.ndarray) -> list[str]:
    """A note for each channel whose scale clips some of the training samples."""
    notes = []
    for position, name in enumerate(bank.channels):
        ends = np.array([windows[:, position].min(), windows[:, position].max()], float)
        scaled = np.abs((ends - bank.offsets[position]) * bank.scales[position])
        if scaled.max() > 2**15:
            notes.append(
                f"{name!r} has a few wild samples, such as {ends[scaled.argmax()]:g}. Its scale "
                "ignores them, so they are clipped."
            )
    return notes


def _of_whole_window(levels: list[int], length: int) -> Iterator[Feature]:
    lags = [lag for lag in _LAGS if lag <= max(length // 4, 1)]
    few_lags = [lag for lag in _FEW_LAGS if lag in lags]
    for channel, level in enumerate(levels):
        for kind in (Mean, Minimum, Maximum, Range, Magnitude):
            yield kind(channel, 0, length)
        yield Crossings(channel, 0, length, lag=1, level=level)
        lags_of = {Change: lags, Magnitude: lags[:6], Rises: lags[:6], Turns: few_lags}
        for lagged, its_lags in lags_of.items():
            yield from (lagged(channel, 0, length, lag=lag) for lag in its_lags)
    # Channels that lie side by side in a file tend to be of one sensor.
    pairs = sorted(combinations(range(len(levels)), 2), key=lambda pair: pair[1] - pair[0])
    for channel, partner in pairs[:_MOST_PAIRS]:
        for lag in few_lags:
            yield Disagreement(channel, 0, length, lag=lag, partner=partner)


def _of_parts(channel: int, length: int) -> Iterator[Feature]:
    """For windows that start with an event, where it matters when something happens."""
    for n_parts in _PARTS:
        for start, stop in pairwise(length * i // n_parts for i in range(n_parts + 1)):
            yield Mean(channel, start, stop)
            if n_parts == 4:
                yield Change(channel, max(start, 1), stop, lag=1)


def _bands(channel: int, length: int, thinned: bool) -> Iterator[Feature]:
    """Filters of several widths, each width covering the spectrum. A narrow band changes slowly,
    so its output is needed only now and then."""
    least_step = 1 << ((length - 1) // MOST_FILTER_OUTPUTS).bit_length()
    for n_taps in (n for n in _FILTER_LENGTHS if n <= length // 4):
        steps = [n_taps // 4, n_taps // 2, n_taps] if thinned else [n_taps // 4]
        for frequency in (np.arange(n_taps // 2) + 0.5) / n_taps:
            band = BandEnergy.at(float(frequency), n_taps, channel, length)
            yield from (band.every(max(step, least_step)) for step in steps)
