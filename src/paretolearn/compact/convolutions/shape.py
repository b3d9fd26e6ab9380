"""The shape of a convolutional network, and the shapes that suit a kind of window."""

import math
from typing import NamedTuple

import numpy as np

from paretolearn.compact.convolutions.gradients import Architecture, Layer
from paretolearn.compact.convolutions.signals import Signals
from paretolearn.program.ops.raw_channels import LONGEST_BLOCK
from paretolearn.program.ops.spectrum import FRAMES

_N_LAYERS, _TAPS = 3, 3
_SHORTEST_FOR_SPECTROGRAM = 512
_LOWEST_AUDIO_RATE, _FRAME_SECONDS = 4000, 0.032
_USUAL_FRAMES, _MOST_RAW_FRAMES = 49, 64
_SHORTEST_HOP, _USUAL_HOP = 0.375, 0.625  # as shares of a frame


class Shape(NamedTuple):
    """A front end, three convolutions of `width` units and three taps, pooling, and a head.

    With as many weights, more layers or longer filters did worse on new speakers.

    Attributes
    ----------
    frame, hop, n_bands : int
        Those of a spectrogram. With a `frame` of 0 it reads the raw channels, as the means of
        blocks of `hop` samples.
    n_halvings : int
        How many of the layers, the last ones, have a stride of 2.
    parts : int
        It pools by the mean of each of this many stretches of time; or if 0, by the maximum.
    is_slight : int
        Whether augmentation leaves pitch, pace and colour nearly as they are.
    """

    frame: int
    hop: int
    n_bands: int
    width: int = 16
    n_halvings: int = 1
    parts: int = 0
    is_slight: int = 0

    def architecture(self, signals: Signals, n_scores: int) -> Architecture:
        n_channels, length = signals.like.shape
        span = self.frame + 1 if self.frame else self.hop
        strides = [1] * (_N_LAYERS - self.n_halvings) + [2] * self.n_halvings
        return Architecture(
            (length - span) // self.hop + 1,
            self.n_bands or n_channels,
            tuple(Layer(_TAPS, stride, self.width) for stride in strides),
            "mean" if self.parts else "max",
            self.parts or 1,
            n_scores,
        )

    def has_room(self, signals: Signals) -> bool:
        """Whether the window is long enough for it."""
        return self.architecture(signals, 1).activations[-1][0] >= max(self.parts, 1)

    def with_bands(self, n_bands: float) -> "Shape":
        """With about so many, if it has a spectrogram: a multiple of 4 that its frame allows."""
        return self._replace(n_bands=min(4 * max(round(n_bands / 4), 2), self.frame // 4))

    @property
    def quicker(self) -> list["Shape"]:
        """Itself, and then shapes with as many weights that take fewer cycles, best first."""
        hops = [self.hop, *(hop for n in (6, 8) if (hop := n * self.frame // 8) > self.hop)]
        return [
            self._replace(hop=hop, n_halvings=n)
            for n in range(self.n_halvings, _N_LAYERS)
            for hop in hops
        ]


def first_shapes(signals: Signals) -> list[Shape]:
    """Small shapes that differ in how they see a window, the likeliest first."""
    length, shapes = signals.like.length, []
    if length >= _SHORTEST_FOR_SPECTROGRAM:
        usual = _spectrogram_for(signals)
        shapes += [usual, usual._replace(is_slight=1)]
        shapes += [usual._replace(parts=1 if signals.may_shift else 3)]
        if 2 * usual.frame in FRAMES:  # for tones and machines, which differ in fine detail
            finer = usual._replace(frame=2 * usual.frame, hop=2 * usual.hop, is_slight=1)
            shapes.append(finer.with_bands(2 * usual.n_bands))
    if not (signals.are_long and _is_audio(signals)):
        hop = min(math.ceil(length / _MOST_RAW_FRAMES), LONGEST_BLOCK)
        raw = Shape(0, hop, 0, n_halvings=1 + (length >= 32), parts=1)
        shapes += [raw, raw._replace(parts=4)]
    return [shape for shape in shapes if shape.has_room(signals)]


def _is_audio(signals: Signals) -> bool:
    """One channel or two, at a rate for sound or at an unknown one."""
    like = signals.like
    return len(like.channels) <= 2 and (like.sample_rate or np.inf) >= _LOWEST_AUDIO_RATE


def _spectrogram_for(signals: Signals) -> Shape:
    """About 50 frames. Those of sound last about 32 ms, in which speech hardly changes."""
    length, rate = signals.like.length, signals.like.sample_rate
    wanted = length / _USUAL_FRAMES / _USUAL_HOP
    if rate and signals.are_long and _is_audio(signals):
        wanted = _FRAME_SECONDS * rate
    frame = min(FRAMES, key=lambda frame: abs(math.log(frame / wanted)))
    hop = np.clip(length / _USUAL_FRAMES, _SHORTEST_HOP * frame, frame)
    # Bands as wide on the mel scale as 16 are at 8 kHz.
    n_bands = 16 * math.log1p(max(rate or 0, 8000) / 1400) / math.log1p(8000 / 1400)
    eighth = frame // 8
    return Shape(frame, eighth * round(hop / eighth), 0).with_bands(n_bands)
