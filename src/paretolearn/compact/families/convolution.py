"""Convolutions over time, on a spectrogram or on raw channels, with 4 bits a weight."""

from bisect import bisect_right
from typing import Any

import numpy as np
from numpy.random import Generator

from paretolearn.compact.budget import Budget
from paretolearn.compact.convolutions.augmentation import SLIGHT, Changes, Channels, Spectrograms
from paretolearn.compact.convolutions.gradients import Architecture
from paretolearn.compact.convolutions.shape import Shape, first_shapes
from paretolearn.compact.convolutions.signals import Signals
from paretolearn.compact.convolutions.training import (
    HEAD_BITS,
    Schedule,
    levels_of,
    random_weights,
    train,
)
from paretolearn.compact.distillation.distillation_set import DistillationSet
from paretolearn.compact.families.family import Student, counted
from paretolearn.program.ops import Affine
from paretolearn.program.ops.convolution import Convolution, FloatConvolution
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.network import Network
from paretolearn.program.ops.raw_channels import RawChannels
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised

_BIAS_BITS = 12
_DEPTH = 72  # in a spectrogram's steps
# In frames. Noise that lies further from a word is taken to be as loud as the word, but a stream
# answers this much later.
_LOOKAHEAD, _LOOKAHEAD_IF_SLIDING = 64, 24
_ROWS_FOR_RANGES = 500
_FEWEST_STEPS, _MOST_STEPS = 400, 8000
_SHARE_OF_A_TRIAL, _SHARE_OF_A_CONTINUATION = 0.06, 0.5
_MOST_UNITS, _LEAST_GROWTH, _N_SIZES, _NEARLY_ALL = 128, 0.05, 128, 0.8


class Convolutions:
    """A student's state is the number of steps that it took, and then its exact weights."""

    shape = Shape
    is_nested = False
    is_monotonic = False

    def smallest(self, data: DistillationSet, budget: Budget) -> Program:
        shape = _grown(first_shapes(_signals(data))[0], _LEAST_GROWTH, data)
        return _untrained(_quicker(shape, data)[-1], data)

    def candidates(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        shapes = (self.varied(shape, 1, data, budget) for shape in first_shapes(_signals(data)))
        return [*dict.fromkeys(s for s in shapes if budget.admits(_untrained(s, data)))]

    def plain(self, data: DistillationSet, budget: Budget) -> list[Shape]:
        return []

    def varied(
        self, shape: Shape, growth: float, data: DistillationSet, budget: Budget, rng: Any = None
    ) -> Shape:
        """With `growth` times the weights, as far as the budget allows."""
        growths = np.geomspace(_LEAST_GROWTH, growth, _N_SIZES)

        def largest(base: Shape) -> Shape:
            def program_of(count: int) -> Program:
                return _untrained(_grown(base, growths[count - 1], data), data)

            return _grown(base, growths[budget.largest(program_of, _N_SIZES) - 1], data)

        # It gives up resolution in time only where that leaves it clearly more weights.
        options = [*map(largest, _quicker(shape, data))]
        options = [each for each in options if budget.admits(_untrained(each, data))] or options
        most = max(weights_of(each, data) for each in options)
        return next(each for each in options if weights_of(each, data) >= _NEARLY_ALL * most)

    def fit(
        self,
        shape: Shape,
        data: DistillationSet,
        budget: Budget,
        rng: Generator,
        warm_start: Student | None,
        final: bool,
    ) -> Student:
        """On the true targets. A network is continued if no rows are held out."""
        signals = _signals(data)
        architecture = shape.architecture(signals, data.n_scores)
        if warm_start and not len(data.test):
            (n_steps,), *start = warm_start.state
            front = warm_start.program.readers[0].front  # type: ignore[attr-defined]
            schedule = Schedule(int(_SHARE_OF_A_CONTINUATION * n_steps), filter_rate=0.02)
        else:
            n_steps = np.clip(25 * data.n_rows**0.7, _FEWEST_STEPS, _MOST_STEPS)
            n_steps = int(n_steps * (1 if final else _SHARE_OF_A_TRIAL))
            front, schedule = _front_of(shape, data), Schedule(n_steps)
            start = random_weights(architecture, data.truth.prior_scores, rng)
        changes = SLIGHT if shape.is_slight else Changes()
        batches: Spectrograms | Channels
        if isinstance(front, LogMel):
            logs = signals.logs(front)[data.rows]
            batches = Spectrograms(logs, front, changes, signals.may_shift)
        else:
            batches = Channels(signals.columns(front, data.rows), changes, signals.may_shift)
        weights = train(architecture, start, batches, data.truth, schedule, rng)
        program = _trained(architecture, weights, front, batches, data)
        return Student(program, [np.array([n_steps]), *weights])

    def lineage(self, shape: Shape) -> None:
        """All are of one, so they are trained in turn, and a deadline loses only the last."""

    def describe(self, program: Program) -> str | None:
        if not isinstance(reader := program.readers[0], Network):
            return None
        front, layers = reader.front, reader.layers
        read = counted(front.width, "raw channel")
        if isinstance(front, LogMel):
            read = f"{front.width} mel bands of {front.span - 1} samples, every {front.hop}"
        return f"{read}; {len(layers)} convolutions of {layers[-1].width} filters"


def weights_of(shape: Shape, data: DistillationSet) -> int:
    return shape.architecture(_signals(data), data.n_scores).n_weights


def _signals(data: DistillationSet) -> Signals:
    signals = data.data.inputs.signals
    assert signals is not None
    return signals


def _quicker(shape: Shape, data: DistillationSet) -> list[Shape]:
    return [each for each in shape.quicker if each.has_room(_signals(data))]


def _grown(shape: Shape, growth: float, data: DistillationSet) -> Shape:
    """With at most `growth` times the weights. A larger network also gets more bands."""
    n_weights = growth * weights_of(shape, data)
    shape = shape.with_bands(shape.n_bands * growth**0.15)
    shapes = [shape._replace(width=width) for width in range(2, _MOST_UNITS + 1, 2)]
    n_within = bisect_right(shapes, n_weights, key=lambda each: weights_of(each, data))
    return shapes[max(n_within - 1, 0)]


def _front_of(shape: Shape, data: DistillationSet) -> LogMel | RawChannels:
    """Of several channels, a spectrogram takes the one that changes most."""
    signals = _signals(data)
    if (key := ("front end", *shape[:3])) not in data.cache:
        some = signals.like.integers(signals.windows[_sample_of(data)])
        if shape.frame:
            channel = int(np.abs(np.diff(some[:50])).sum(axis=(0, 2)).argmax())
            n_frames = shape.architecture(signals, 1).n_frames
            most = _LOOKAHEAD_IF_SLIDING if signals.like.hop else _LOOKAHEAD
            settings = {"lookahead": min(most, n_frames - 1), "depth": _DEPTH}
            rate = signals.like.sample_rate
            data.cache[key] = LogMel.of(*shape[:3], rate, channel=channel, **settings)
        else:
            data.cache[key] = RawChannels.of(some, range(some.shape[1]), shape.hop)
    return data.cache[key]


def _sample_of(data: DistillationSet) -> np.ndarray:
    return data.rows[:: 1 + data.n_rows // _ROWS_FOR_RANGES]


def _reader(
    architecture: Architecture, front: LogMel | RawChannels, data: DistillationSet
) -> Network:
    """With placeholders for its layers."""
    like, pairs = _signals(data).like, zip(architecture.layers, architecture.activations)  # noqa: B905
    reader = Network(
        like.channels,
        like.length,
        like.offsets,
        like.scales,
        front,
        tuple(Convolution.empty(taps, n_in, n, stride) for (taps, stride, n), (_, n_in) in pairs),
        architecture.pooling,
        architecture.parts,
        like.streaming,
        like.sample_rate,
    )
    return reader.with_hop(like.hop) if like.hop else reader


def _untrained(shape: Shape, data: DistillationSet) -> Program:
    architecture = shape.architecture(_signals(data), data.n_scores)
    weights = Quantised.empty(architecture.matrices[-1], HEAD_BITS)
    head = Affine(weights, Quantised.empty((data.n_scores,), _BIAS_BITS))
    reader = _reader(architecture, _front_of(shape, data), data)
    return Program((reader,), (head,), data.data.task.decision)


def _trained(
    architecture: Architecture,
    weights: list[np.ndarray],
    front: LogMel | RawChannels,
    batches: Spectrograms | Channels,
    data: DistillationSet,
) -> Program:
    """The convolutions in integers, and a head that takes in the scale of their results."""
    layers = []
    for layer, matrix in zip(architecture.layers, weights, strict=False):
        levels, scales = levels_of(matrix, is_head=False)
        levels = levels.astype(int).reshape(layer.taps, -1, layer.n_units)
        layers.append(FloatConvolution(levels, scales, matrix[-1], layer.stride))
    typical = _signals(data).columns(front, _sample_of(data))
    reader = _reader(architecture, front, data)
    reader, unit = reader.with_layers(layers, typical, batches.zero, batches.unit)
    levels, (scale,) = levels_of(weights[-1], is_head=True)
    head = Quantised.of_levels(levels, HEAD_BITS, float(np.float32(scale * unit)))
    bias = Quantised.of(data.truth.loss.symmetric(weights[-1][-1]), _BIAS_BITS)
    return Program((reader,), (Affine(head, bias),), data.data.task.decision)
