"""A strided convolution over time with a ReLU: as it is trained, and as it runs in integers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paretolearn.program.kernels import LARGEST, Work
from paretolearn.program.quantised import Quantised
from paretolearn.program.records import Record

CEILING = 2**9 - 1
"""An activation lies between 0 and this. So eight products with 4-bit levels fit in 16 bits."""

# How much wider the range of an activation is than that of the examples which it was set by.
_HEADROOM = 1.25


@dataclass(frozen=True, eq=False)
class Convolution(Record):
    """``(patch @ weights * multipliers >> 16) + bias``, clamped to an activation.

    A patch is the channels of `taps` neighbouring positions, and never reaches past the input.

    Attributes
    ----------
    weights : Quantised of shape (taps, inputs, units)
        Of 4 bits with a scale of 2, so they are the odd integers from -15 to 15.
    multipliers, bias : ndarray of int16, of shape (units,)
    stride : int
        The positions from one patch to the next.
    """

    weights: Quantised
    multipliers: np.ndarray
    bias: np.ndarray
    stride: int

    def __post_init__(self) -> None:
        if self.width % 2 or not 1 <= self.stride <= self.taps:
            raise ValueError("A convolution needs an even number of units, and stride <= taps.")

    @classmethod
    def empty(cls, taps: int, n_inputs: int, n_units: int, stride: int) -> Self:
        """A placeholder of the right size, by which a model is costed before it is trained."""
        zeros = np.zeros(n_units, np.int16)
        return cls(Quantised.empty((taps, n_inputs, n_units), 4), zeros, zeros, stride)

    @classmethod
    def example(cls, n_inputs: int, rng: np.random.Generator) -> Self:
        """Of random sizes. Its units are mostly 0, or at the ceiling, or in between."""
        taps, n_units = int(rng.integers(1, 6)), int(rng.choice([2, 2, 6, 16, 40]))
        weights = Quantised.of_levels(rng.integers(16, size=(taps, n_inputs, n_units)), 4, 2.0)
        multipliers = rng.integers(1, 2**13 // (taps * n_inputs) + 2, n_units, np.int16)
        bias = np.full(n_units, rng.choice([-CEILING, 200, 200, 2 * CEILING]), np.int16)
        return cls(weights, multipliers, bias, int(rng.integers(1, min(taps, 2) + 1)))

    @property
    def taps(self) -> int:
        return self.weights.shape[0]

    @property
    def n_inputs(self) -> int:
        return self.weights.shape[1]

    @property
    def width(self) -> int:
        return self.weights.shape[2]

    @property
    def n_groups(self) -> int:
        """The kernel takes a patch in groups of eight activations."""
        return -(-self.taps * self.n_inputs // 8)

    @property
    def table(self) -> np.ndarray:
        """For each unit, a word of levels for each group, and then its multiplier and its bias.

        In a word, the levels of two neighbouring activations are 16 bits apart, as those are, but
        the other way round: the first one's is the upper one.
        """
        levels = self.weights.levels.reshape(-1, self.width).T
        levels = np.pad(levels, [(0, 0), (0, -levels.shape[1] % 8)])
        crossed = levels.reshape(self.width, self.n_groups, 4, 2)[..., ::-1].swapaxes(2, 3)
        rows = Quantised.of_levels(crossed, 4).data.view("<i2").reshape(self.width, -1)
        return np.column_stack([rows, self.multipliers, self.bias]).ravel()

    def work(self, n_positions: int) -> Work:
        n_groups, n_units = self.n_groups, self.width
        loops = {"call": 1, "inputs": n_groups, "unit": n_units, "weights": n_groups * n_units}
        loops = {name: n_positions * count for name, count in loops.items()}
        return Work("convolution", {}, loops, 4 * n_units * (n_groups + 1))

    def n_positions(self, length: int) -> int:
        return max((length - self.taps) // self.stride + 1, 0)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """From (windows x time x inputs) to (windows x positions x units)."""
        sums = _convolved(x, self.weights.values, self.stride).astype(np.int32)
        return np.clip((sums * self.multipliers >> 16) + self.bias, 0, CEILING).astype(np.int16)


class FloatConvolution(NamedTuple):
    """``relu(patch @ ((levels - 7.5) * scales) + bias)``, which is what training gives.

    `levels` of (taps x inputs x units) are from 0 to 15. `scales` and `bias` are for each unit.
    """

    levels: np.ndarray
    scales: np.ndarray
    bias: np.ndarray
    stride: int

    def __call__(self, x: np.ndarray) -> np.ndarray:
        sums = _convolved(x, (self.levels - 7.5) * self.scales, self.stride)
        return np.maximum(sums + self.bias, 0)

    def lowered(self, x: np.ndarray, zero: float, unit: float) -> tuple[Convolution, float]:
        """In integers, with a range that suits the activations `x`; and the unit of its results.

        An activation stands for the float ``(x - zero) * unit``. `zero` may vary by input.
        """
        weights = Quantised.of_levels(self.levels, 4, 2.0)
        odd, gains = weights.values, np.asarray(self.scales, float) * unit / 2
        offsets = self.bias - gains * (np.reshape(zero, (-1, 1)) * odd).sum(axis=(0, 1))
        highest = (_convolved(x, odd, self.stride).max(axis=(0, 1)) * gains + offsets).max()
        # Whatever the input, a sum times its multiplier must fit in 32 bits.
        reach = CEILING * np.maximum(odd.clip(min=0).sum((0, 1)), -odd.clip(max=0).sum((0, 1)))
        largest_multipliers = np.minimum((2**31 - 1) // reach, LARGEST)
        new_unit = max(
            _HEADROOM * highest / CEILING,
            (np.abs(gains) * 2**16 / largest_multipliers).max(),
            np.abs(offsets).max() / (LARGEST - 1),
            np.finfo(np.float32).tiny,
        )
        multipliers = np.rint(gains / new_unit * 2**16).astype(np.int16)
        bias = np.rint(offsets / new_unit + 0.5).astype(np.int16)  # the shift rounds down
        return Convolution(weights, multipliers, bias, self.stride), float(new_unit)


def _convolved(x: np.ndarray, weights: np.ndarray, stride: int) -> np.ndarray:
    taps, n_inputs, n_units = weights.shape
    # Sums of integers are exact in float32 up to 2**24.
    dtype = np.float32 if taps * n_inputs * CEILING * 15 < 2**24 else np.float64
    patches = sliding_window_view(x, taps, axis=1)[:, ::stride].swapaxes(2, 3)
    rows = patches.astype(dtype, order="C").reshape(-1, taps * n_inputs)
    sums = rows @ weights.reshape(-1, n_units).astype(dtype)
    return sums.reshape(*patches.shape[:2], n_units)
