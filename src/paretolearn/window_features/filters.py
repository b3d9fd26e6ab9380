"""The dilated filters that join the bank, and their thresholds, which each fold draws itself."""

from dataclasses import replace
from itertools import combinations, groupby
from typing import Any

import numpy as np
from numpy.random import Generator

from paretolearn.program.ops.dilated import (
    MOST_DILATION,
    N_TAPS,
    PATTERNS,
    FilterCount,
    storable,
)
from paretolearn.program.ops.windows import Windows

_MOST_OUTPUTS, _FEWEST_OUTPUTS = 512, 6
_MOST_OUTPUTS_OF_ALL = 270_000
_SHARE_IN_PARTS, _SHARE_THINNED = 0.3, 0.5
_PAIRS_FOR_A_CHANNEL = 1
_WINDOWS_FOR_THRESHOLDS = 512


def with_filters(
    bank: Windows, count: int, n_thresholds: int, thinned: bool, rng: Generator
) -> Windows:
    """`bank` with up to `count` random filters. `thinned` adds quicker forms of some.

    Each has `n_thresholds` features, whose thresholds only hold places until `with_thresholds`.
    """
    n_channels, length = bank.shape
    if length - (N_TAPS - 1) < _FEWEST_OUTPUTS:
        return bank
    # Channels that lie side by side in a file tend to be of one sensor.
    pairs = sorted(combinations(range(n_channels), 2), key=lambda pair: pair[1] - pair[0])
    bank = replace(bank, pairs=tuple(pairs[: _PAIRS_FOR_A_CHANNEL * n_channels]))
    # A vector's magnitude is all that its turns leave alone, so it gets half of its filters.
    shares = np.repeat([1.0, 6, 1], [n_channels, len(bank.vectors), len(bank.pairs)])
    count = min(count, _MOST_OUTPUTS_OF_ALL // min(length, _MOST_OUTPUTS))
    filters: list[Any] = []
    for signal in rng.choice(len(shares), count, p=shares / shares.sum()).tolist():
        filters.append(drawn := _drawn(signal, length, rng))
        quicker = _at_step(drawn, drawn.step * int(rng.choice([2, 4, 8])))
        if rng.random() < _SHARE_THINNED and thinned and _is_worthwhile(quicker):
            filters.append(quicker)
    if bank.hop:
        filters = [*replace(bank, features=tuple(filters)).with_hop(bank.hop).features]
    places = range(n_thresholds)
    counts = (replace(each, threshold=place) for each in dict.fromkeys(filters) for place in places)
    return replace(bank, features=(*bank.features, *counts))


def _drawn(signal: int, length: int, rng: Generator) -> FilterCount:
    most = min((length - _FEWEST_OUTPUTS) // (N_TAPS - 1), MOST_DILATION)
    dilation = int((most + 1) ** rng.random())
    # With only three significant bits it has steps that divide it, which are the quick ones.
    dilation -= dilation % (1 << max(dilation.bit_length() - 3, 0))
    start, stop = (N_TAPS - 1) * dilation, length
    n_parts, n_outputs = int(rng.integers(2, 5)), stop - start
    if rng.random() < _SHARE_IN_PARTS and n_outputs >= n_parts * _FEWEST_OUTPUTS:
        part = int(rng.integers(n_parts))
        start, stop = (start + n_outputs * edge // n_parts for edge in (part, part + 1))
    doubled = PATTERNS[rng.integers(len(PATTERNS))]
    drawn = FilterCount(signal, start, stop, dilation=dilation, doubled=doubled)
    return _at_step(drawn, 1 << ((stop - start - 1) // _MOST_OUTPUTS).bit_length())


def _is_worthwhile(thinned: FilterCount) -> bool:
    """Unless the step divides the dilation, each output takes over three times as long."""
    is_quicker = thinned.dilation % thinned.step == 0 or thinned.step > 4
    return is_quicker and len(thinned.times) >= 2 * _FEWEST_OUTPUTS


def _at_step(feature: FilterCount, step: int) -> FilterCount:
    return replace(feature, start=-(-feature.start // step) * step, step=step)


def with_thresholds(bank: Windows, windows: np.ndarray, rng: Generator) -> Windows:
    """Each threshold is a quantile of its filter's outputs on one of the integer `windows`."""
    some = windows[rng.permutation(len(windows))[:_WINDOWS_FOR_THRESHOLDS]]
    plain = [feature for feature in bank.features if not isinstance(feature, FilterCount)]
    if len(plain) == bank.width:
        return bank
    signals, counts = bank.signals(some.astype(np.int32)), []
    scan: Any
    for scan, own in groupby(bank.features[len(plain) :], lambda feature: feature.scan):
        places = np.arange(len([*own]))
        outputs = np.sort(scan.outputs(signals[rng.integers(len(signals), size=len(places))]))
        ranks = (places + rng.random(len(places))) / len(places) * outputs.shape[1]
        thresholds = storable(outputs[places, ranks.astype(int)]).tolist()
        counts += [replace(scan, threshold=threshold) for threshold in thresholds]
    return replace(bank, features=(*plain, *counts))
