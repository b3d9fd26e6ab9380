"""The features against their definitions, written plainly in Python's own integers."""

from dataclasses import replace
from math import isqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn.program.ops.band_energy import FILTER_SHIFT, MOST_FILTER_GAIN, MOST_FILTER_OUTPUTS
from paretolearn.program.ops.dilated import storable
from paretolearn.program.ops.feature import LONGEST_WINDOW, integer_log
from paretolearn.window_features.bank import bank_for, notes_on_wild_samples
from tests.signals.samples import random_reader, trying_windows, with_filters


def plain_log(value):
    return value if value < 128 else 64 + plain_log(value // 2)


def plain_signals(reader, window):
    samples = [*zip(*window, strict=True)]
    lengths = [
        [min(isqrt(sum(x[c] ** 2 for c in v)), 32767) for x in samples] for v in reader.vectors
    ]
    return window + lengths + [[(x[a] + x[b]) // 2 for x in samples] for a, b in reader.pairs]


def plain_feature(f, window):
    x, times, lag = window[f.channel], range(f.start, f.stop, f.step), f.lag
    assert times[0] - f.reach >= 0

    def rose(channel, t):
        return window[channel][t] > window[channel][t - lag]

    def filtered(t):
        return sum(tap * (x[t - k] - x[t - lag + k]) for k, tap in enumerate(f.taps))

    def dilated(t):
        nine = x[t - 8 * f.dilation : t + 1 : f.dilation]
        return sum(2 * each if tap in f.doubled else -each for tap, each in enumerate(nine))

    own = [x[t] for t in times]
    definitions = {
        "mean": lambda: sum(own) // 2 ** int(np.ceil(np.log2(len(own)))),
        "least": lambda: min(own),
        "greatest": lambda: max(own),
        "range": lambda: plain_log(max(own) - min(own)),
        "change": lambda: plain_log(sum(abs(x[t] - x[t - lag]) for t in times)),
        "size": lambda: plain_log(sum(abs(x[t] + x[t - lag]) for t in times)),
        "rises": lambda: sum(rose(f.channel, t) for t in times),
        "crossings": lambda: sum((x[t] > f.level) != (x[t - lag] > f.level) for t in times),
        "turns": lambda: sum(rose(f.channel, t) != rose(f.channel, t - 1) for t in times),
        "disagreement": lambda: sum(rose(f.channel, t) != rose(f.partner, t) for t in times),
        "band": lambda: plain_log(sum(abs(filtered(t)) // 16 for t in times)),
        "FilterCount": lambda: sum(dilated(t) > f.threshold for t in times),
    }
    return max(definitions[f.stored_name](), -32767)


@given(st.sampled_from([(1, 2), (2, 5), (3, 33), (2, 130)]), st.integers(0, 999))
def test_each_feature_is_its_definition(shape, seed):
    rng = np.random.default_rng(seed)
    reader, windows = random_reader(shape, 4, rng, True), trying_windows(shape, rng)
    reader = with_filters(reader, 3, rng)
    signals = [plain_signals(reader, window) for window in windows.tolist()]
    assert reader(windows).tolist() == [
        [plain_feature(f, w) for f in reader.features] for w in signals
    ]


def test_a_threshold_keeps_twelve_bits_and_its_order():
    wanted = np.sort(np.random.default_rng(0).normal(size=999) * np.geomspace(1, 1e5, 999)).round()
    kept = storable(wanted)
    assert (np.diff(kept) >= 0).all()
    assert (storable(kept) == kept).all()
    assert (np.abs(wanted - kept) <= np.abs(wanted) // 2**11).all()


@given(st.integers(1, 40), st.integers(0, 999))
def test_for_a_hop_a_feature_stays_within_its_samples_and_has_no_more_to_do(hop, seed):
    rng = np.random.default_rng(seed)
    reader = with_filters(random_reader((2, 160), 20, rng), 9, rng)
    for old, new in zip(reader.features, reader.with_hop(hop).features, strict=True):
        assert old.start <= new.start < old.start + hop
        assert new.start % new.step == 0
        assert new.times[-1] == old.times[-1]
        assert len(new.times) / new.n_hops(hop) <= len(old.times)
        if old.step == 1 and 2 * hop <= len(old.times) <= 128 * hop:
            assert len(new.times) == hop * new.n_hops(hop)


def test_the_log_rises_and_is_near_the_true_one():
    values = np.unique(np.geomspace(1, 2**31 - 1, 3000).astype(int))
    logs, large = integer_log(values), values >= 64
    assert logs.tolist() == [*map(plain_log, values.tolist())]
    assert (np.diff(logs) >= 0).all()
    assert np.abs(logs / 64 + 5 - np.log2(values))[large].max() < 0.11


@pytest.mark.parametrize("length", [40, 2049, LONGEST_WINDOW])
@pytest.mark.parametrize("thinned", [False, True])
def test_no_filter_can_overflow_and_all_names_differ(length, thinned):
    bank = bank_for(np.zeros((1, 1, length)), ["x"], thinned)
    assert (MOST_FILTER_GAIN * 65535 >> FILTER_SHIFT) * MOST_FILTER_OUTPUTS < 2**31
    for band in (feature for feature in bank.features if feature.taps):
        assert sum(map(abs, band.taps)) <= MOST_FILTER_GAIN
        assert max(map(abs, band.taps)) <= 127
        assert len(band.times) <= MOST_FILTER_OUTPUTS
    assert len(set(bank.names)) == bank.width


def test_a_band_passes_its_own_frequency_best():
    bank = bank_for(np.zeros((1, 1, 256)), ["x"], thinned=False)
    bands = bank.only(i for i, feature in enumerate(bank.features) if len(feature.taps) == 16)
    frequencies = np.array([feature.frequency for feature in bands.features])
    windows = 9000 + 2000 * np.sin(2 * np.pi * frequencies[:, None, None] * np.arange(256) + 0.7)
    assert bands(windows).argmax(axis=1).tolist() == [*range(16)]


@pytest.mark.parametrize(
    ("level", "size"), [(0, 1e-9), (0, 9.81), (101_325, 20), (0, 8e6), (-3, 1e-3), (0, 1e30)]
)
def test_physical_units_fill_the_integers_and_leave_room(level, size):
    windows = level + size * np.random.default_rng(0).uniform(-1, 1, (20, 1, 16))
    reader = bank_for(windows, ["x"], thinned=False)
    assert 2**13 - 9 <= np.abs(reader.integers(windows)).max() <= 2**14 + 9
    assert reader.integers(np.array([[[-3e38, 3e38]]])).tolist() == [[[-32768, 32767]]]


def test_whole_numbers_stay_as_they_are():
    windows = np.array([[[-32768.0, 0, 5, 32767]]])
    reader = bank_for(windows, ["x"], thinned=False)
    assert not reader.converts
    assert (reader.integers(windows) == windows).all()


@pytest.mark.parametrize("glitch", [65535, -1e30])
def test_a_wild_sample_does_not_set_the_scale(glitch):
    windows = np.random.default_rng(0).normal(0, 0.2, (40, 1, 50))
    clean = bank_for(windows, ["x"], thinned=False)
    assert not notes_on_wild_samples(clean, windows)
    windows[2, 0, 3] = glitch
    bank = bank_for(windows, ["x"], thinned=False)
    assert (bank.scales, bank.offsets) == (clean.scales, clean.offsets)
    assert "'x' has a few wild samples" in notes_on_wild_samples(bank, windows)[0]


def test_with_a_sample_rate_bands_are_named_in_hertz():
    bank = bank_for(np.zeros((1, 1, 32)), ["x"], thinned=False)
    assert any("at 6.2% of the sample rate" in name for name in bank.names)
    assert any(
        "band energy of x at 100 Hz" in name for name in replace(bank, sample_rate=1600).names
    )
