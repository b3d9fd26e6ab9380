"""The integer ops of a convolutional model, against plain references in floats."""

import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from paretolearn.program.ops import Affine, Classes
from paretolearn.program.ops.convolution import CEILING, Convolution, FloatConvolution
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.network import Network
from paretolearn.program.ops.raw_channels import MIDDLE, RawChannels
from paretolearn.program.ops.spectrum import FRAMES, STEPS_PER_DOUBLING, Spectrum
from paretolearn.program.program import Program
from paretolearn.runtime.serialization import from_bytes, to_bytes


def sounds(count, shape, rng):
    """Coloured noise that swells and fades, at many gains; then silence, and two clipped waves."""
    poles, times = rng.uniform(-0.9, 0.9, count), np.arange(shape[1])
    noise = np.array([lfilter([1], [1, -pole], rng.normal(size=shape)) for pole in poles])
    swell = np.sin(rng.uniform(0, 9, (count, 1, 1)) * (1 + times / shape[1]))
    windows = noise * 2 ** (np.linspace(12, 3, count)[:, None, None] + 2 * swell)
    windows[1:4] = np.array([0 * times, (-1) ** times, (-1) ** (times // 2)])[:, None] * 1e5
    return np.clip(np.rint(windows), -32768, 32767).astype(np.int32)


def trained(reader, windows, rng):
    """With random layers of the same sizes; the unit of its features; and the layers in floats."""
    x, layers = reader.front(windows), []
    for layer in reader.layers:
        shape = layer.weights.shape
        scales = rng.uniform(0.1, 0.3, layer.width) / np.sqrt(layer.taps * layer.n_inputs)
        bias = rng.uniform(0, 1, layer.width)
        layers.append(FloatConvolution(rng.integers(16, size=shape), scales, bias, layer.stride))
    return *reader.with_layers(layers, x, x.mean(), 1 / x.std()), layers


def plain_logs(spectrum, frames):
    times, bins = np.arange(spectrum.frame), np.arange(spectrum.frame // 2)
    tapered = np.diff(frames) * np.sin(np.pi * (times + 0.5) / spectrum.frame) ** 2
    powers = np.abs(np.fft.fft(tapered, 2 * spectrum.frame)[:, 2 * bins + 1]) ** 2
    triangles = np.zeros((len(bins), spectrum.n_bands + 2))
    for i, (first, end) in enumerate(pairwise(spectrum.edges)):
        falling = (end - 1 - bins[first:end]) * (256 // (end - first)) / 256
        triangles[first:end, i], triangles[first:end, i + 1] = falling, 1 - falling
    return STEPS_PER_DOUBLING / 2 * np.log2(powers @ triangles[:, 1:-1])


@pytest.mark.parametrize("frame", FRAMES)
def test_the_spectrum_is_that_of_a_plain_fft_at_any_gain(frame):
    rng, spectrum = np.random.default_rng(frame), Spectrum.of(frame, 16, 16000)
    frames = sounds(200, (1, frame + 1), rng)[4:, 0]
    expected = plain_logs(spectrum, frames)
    errors = spectrum(frames) - expected
    doublings_below = (expected.max(axis=1, keepdims=True) - expected) / STEPS_PER_DOUBLING
    errors -= errors[doublings_below == 0].mean()
    assert np.abs(errors[doublings_below < 3]).max() < 1.5
    # Further below a frame's strongest band, the FFT's rounding to 16 bits begins to show.
    assert np.sqrt(np.mean(errors[doublings_below < 5] ** 2)) < 0.45


@pytest.mark.parametrize("frame", FRAMES)
def test_nothing_overflows_on_the_loudest_waves(frame):
    spectrum, times = Spectrum.of(frame, 6, 8000), np.arange(frame + 1)
    phases = np.linspace(0.05, 0.5, 150)[:, None] * 2 * np.pi * times + 0.7
    frames = np.clip(
        np.rint(np.vstack([np.cos(phases), 9 * np.cos(phases)]) * 32767), -32768, 32767
    )
    errors = spectrum(frames).max(axis=1) - plain_logs(spectrum, frames).max(axis=1)
    assert np.ptp(errors) < 2


def test_a_tone_lies_in_the_band_of_its_pitch():
    spectrum = Spectrum.of(256, 16, 8000)
    cycles = np.array(spectrum.edges[1:-1]) - 0.5
    tones = np.rint(900 * np.sin(2 * np.pi * np.outer(cycles, np.arange(257)) / 256))
    assert spectrum(tones).argmax(axis=1).tolist() == [*range(16)]


def test_gain_and_offset_do_not_change_the_spectrogram():
    front = LogMel.of(256, 160, 16, 8000)
    quiet = sounds(9, (1, 4000), np.random.default_rng(0))[6:]
    assert front(quiet).max() == front.depth
    assert (front(quiet + 2048) == front(quiet)).all()
    assert np.abs(front(4 * quiet) - front(quiet)).mean() < 0.01
    assert np.abs(front(3 * quiet) - front(quiet)).mean() < 0.6
    assert not front(0 * quiet + 7).any()


@given(st.integers(0, 99), st.integers(1, 12))
def test_the_level_is_the_peak_within_the_lookahead(seed, lookahead):
    logs = np.random.default_rng(seed).integers(0, 90 + seed, (2, 9, 4), np.uint8)
    found = LogMel.of(64, 32, 4, None, lookahead=lookahead).levelled(logs)
    for i, time in np.ndindex(2, 9):
        level = max(int(logs[i, max(time - lookahead, 0) : time + lookahead + 1].max()), 64)
        assert found[i, time].tolist() == [max(int(log) - level + 64, 0) for log in logs[i, time]]


@pytest.mark.parametrize("hop", [1, 7, 128])
def test_raw_channels_fill_the_range_whatever_their_own(hop):
    rng = np.random.default_rng(hop)
    slow = rng.uniform(-1, 1, (50, 4, 4)).repeat(hop, axis=2)
    windows = np.rint(slow * [[32767], [20], [9], [0]] + [[0], [-30000], [0], [5]]).astype(np.int32)
    x = RawChannels.of(windows, [3, 1, 0], hop)(windows)
    expected = slow[:, :2, ::hop].swapaxes(1, 2) * MIDDLE + MIDDLE
    assert np.abs(x[:, :, :2] - expected).max() < 0.06 * CEILING
    assert (x[:, :, 2] == MIDDLE).all()


@given(st.integers(0, 999))
def test_a_convolution_is_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    layer, x = Convolution.example(3, rng), rng.integers(CEILING + 1, size=(1, 9, 3))
    weights = 2 * layer.weights.levels.astype(int) - 15
    starts = range(0, 10 - layer.taps, layer.stride)
    sums = np.array([np.einsum("ti,tiu", x[0, t : t + layer.taps], weights) for t in starts])
    assert (layer(x)[0] == np.clip(sums * layer.multipliers // 2**16 + layer.bias, 0, 511)).all()


@pytest.mark.parametrize("frame", [0, 64])
@pytest.mark.parametrize("seed", range(6))
def test_the_integer_layers_give_what_the_float_ones_do(frame, seed):
    rng = np.random.default_rng(seed)
    reader = Network.example(frame, rng)
    windows = sounds(12, reader.shape, rng)
    reader, unit, layers = trained(reader, windows, rng)
    x = reader.front(windows)
    x = (x - x.mean()) / x.std()
    for layer in layers:
        x = layer(x)
    parts = np.split(x[:, : x.shape[1] - x.shape[1] % reader.parts], reader.parts, axis=1)
    expected = np.hstack([getattr(part, reader.pooling)(axis=1) for part in parts])
    assert np.abs(reader(windows) * unit - expected).max() < 0.02 * x.max()
    assert len(reader.names) == reader.width == expected.shape[1]


@pytest.mark.parametrize("scale", [0, 1e-9, 1, 1e9])
def test_no_input_can_overflow_a_layer(scale):
    floats = FloatConvolution(np.full((5, 200, 2), 15), np.full(2, scale), np.zeros(2), 1)
    layer, _ = floats.lowered(np.eye(5, 200)[None], 0, 1)
    assert 1000 * 15 * CEILING * int(layer.multipliers.max()) < 2**31


@pytest.mark.parametrize("frame", [0, 64])
@pytest.mark.parametrize("seed", range(6))
def test_a_stream_gives_its_windows_features_if_the_level_is_steady(frame, seed):
    rng = np.random.default_rng(seed)
    reader = Network.example(frame, rng)
    windows = sounds(8, reader.shape, rng)
    if frame:  # nothing is above this depth, so the level never moves
        reader = replace(reader, front=replace(reader.front, depth=255))
    reader = trained(reader, windows, rng)[0].with_hop(int(rng.integers(1, 2 * reader.length)))
    recording = np.tile(np.hstack([*windows]), 3)
    ends, features = reader.slide(recording)
    starts = np.arange(0, recording.shape[1] - reader.length + 1, reader.hop)[: len(ends)]
    assert len(starts) > 3
    assert (ends[: len(starts)] == starts + reader.length - 1 + reader.delay).all()
    cut = np.array([recording[:, start : start + reader.length] for start in starts])
    assert (features[: len(starts)] == reader(cut)).all()
    assert reader.slide(recording[:, : ends[0]])[1].shape == (0, reader.width)


@pytest.mark.parametrize("frame", [0, 128])
def test_it_is_stored_and_pickled(frame):
    rng = np.random.default_rng(0)
    reader = Network.example(frame, rng)
    windows = sounds(5, reader.shape, rng)
    reader = trained(reader, windows, rng)[0]
    program = Program((reader,), (Affine(np.ones((reader.width, 3)), None),), Classes())
    for copy in (from_bytes(to_bytes(program)), pickle.loads(pickle.dumps(program))):
        assert (copy.readers[0](windows) == reader(windows)).all()
        assert copy.n_bytes == program.n_bytes


def test_sizes_that_the_kernels_cannot_take_are_refused():
    with pytest.raises(ValueError, match="one of the lengths"):
        LogMel.of(200, 100, 16, 8000)
    with pytest.raises(ValueError, match="4 to 16 bands"):
        LogMel.of(64, 32, 17, 8000)
    with pytest.raises(ValueError, match="at most a frame apart"):
        LogMel.of(64, 65, 8, 8000)
    with pytest.raises(ValueError, match="even number of units"):
        Convolution.empty(3, 4, 5, 1)
