"""How strange a row is to a small mixture of Gaussians, in floats and in integers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import LARGEST, TOP, Call, Case, Kernel, shift_steps, words
from paretolearn.program.ops.elementwise import Centre, Scale
from paretolearn.program.ops.op import Lowering, Site, Step, cannot_lower, dense
from paretolearn.program.ops.quantise import NO_CONVERSION, Quantise
from paretolearn.program.ops.requantize import LARGEST_SHIFT, Requantize, fixed_point
from paretolearn.program.quantised import Quantised

CENTRE_BITS, WIDTH_BITS = 6, 2
"""Together they make a byte for each prototype and input."""
FAR = 10_000
"""In floats, no input counts as further from 0 than this, and a missing one counts as this far."""

_FINE = 8  # activations in one step of the centres' grid
_MIDDLE = (TOP + 1) // 2
_LOWEST_CENTRE = _MIDDLE - _FINE * (2**CENTRE_BITS - 1) // 2
REACH = _MIDDLE // _FINE
"""In integers, an input this far from 0 gives the highest score, and so does a missing one."""

_MOST_INPUTS = 1300  # the sum of their squares then fits in int32
_SCORES_HEADROOM = 8
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Mixture(Step):
    """The minimum over prototypes of ``sum(((x - centres) / widths) ** 2) + offsets``.

    Up to a constant, that is -2 log of the density of the likeliest Gaussian. No input can lower
    another's term, so a wild value in any of them raises the score.

    Attributes
    ----------
    centres : Quantised of shape (n_prototypes, n_inputs)
        Their scale is 1: the inputs are scaled to this grid.
    doublings : Quantised of the same shape
        A width is 2 to the power of its level.
    offsets : Quantised of shape (n_prototypes,)
    """

    centres: Quantised
    doublings: Quantised
    offsets: Quantised

    title, width, far = "mixture of a detector", 1, FAR

    @property
    def widths(self) -> np.ndarray:
        return 2.0**self.doublings.levels

    @property
    def n_bytes(self) -> int:
        return self.centres.data.nbytes + self.doublings.data.nbytes + self.offsets.n_bytes

    def __call__(self, x: Any) -> np.ndarray:
        return self._by_prototype(self.bounded(x)).min(axis=1, keepdims=True)

    @staticmethod
    def bounded(x: Any) -> np.ndarray:
        return np.fmax(np.fmin(dense(x), FAR), -FAR, dtype=float)

    def nearest(self, x: Any) -> np.ndarray:
        return self._by_prototype(self.bounded(x)).argmin(axis=1)

    def terms(self, x: Any) -> np.ndarray:
        """For each row, the offset of its nearest prototype and then each input's term."""
        nearest = self.nearest(x := self.bounded(x))
        squares = np.square((x - self.centres.values[nearest]) / self.widths[nearest])
        return np.column_stack([self.offsets.values[nearest], squares])

    def _by_prototype(self, x: np.ndarray) -> np.ndarray:
        return squared_distances(x, self.centres.values, self.widths) + self.offsets.values

    def lower(self, lowering: Lowering) -> None:
        """It converts the inputs itself, since it needs room for values far outside the usual."""
        n_inputs = self.centres.shape[1]
        if lowering.steps or [*map(type, lowering.postponed)] != [Centre, Scale]:
            raise cannot_lower(self)
        if n_inputs > _MOST_INPUTS:
            raise ValueError(
                f"On a device, a detector reads at most {_MOST_INPUTS:,} columns, and X has "
                f"{n_inputs:,}."
            )
        (centre, scale), lowering.postponed = lowering.postponed, []
        entries = (self.centres.levels << WIDTH_BITS | self.doublings.levels).astype(np.uint8)
        if lowering.rows is None:
            shifts = np.full(n_inputs, LARGEST_SHIFT)
            gain = Requantize(shifts, shifts, shifts) if lowering.whole.any() else Requantize()
            return lowering.add(NO_CONVERSION, gain, IntegerMixture(entries, entries[:, 0], 7))
        usual = np.quantile(self(scale(centre(lowering.rows))), 0.99)
        reach = max(_SCORES_HEADROOM * usual, 2 * np.abs(self.offsets.values).max(), 2**11)
        shift = int(min(np.ceil(np.log2(reach * _FINE**2 / (LARGEST + 1))), LARGEST_SHIFT))
        lowering.unit = 2**shift / _FINE**2
        offsets = np.rint(self.offsets.values / lowering.unit).astype(np.int16)
        conversion = _conversion(centre.centres, _FINE * scale.factors, lowering.whole)  # type: ignore[attr-defined]
        return lowering.add(*conversion, IntegerMixture(entries, offsets, shift))


@dataclass(frozen=True, eq=False)
class IntegerMixture(Step):
    """A `Mixture` of activations. If one of them was clamped, the score is the highest there is.

    Each of `entries` has the level of a centre above the doublings of its width. A prototype's
    sum of squares is shifted right by `shift`, and then gets its entry of `offsets`.
    """

    entries: np.ndarray
    offsets: np.ndarray
    shift: int

    width = 1

    def __call__(self, x: np.ndarray) -> np.ndarray:
        levels, doublings = np.divmod(self.entries.astype(np.int32), 2**WIDTH_BITS)
        centres, scores = _LOWEST_CENTRE + _FINE * levels, np.empty((len(x), 1), np.int64)
        size = _CELLS_AT_ONCE // self.entries.size + 1
        for start in range(0, len(x), size):
            gaps = x[start : start + size, None].astype(np.int32) - centres
            sums = (gaps * gaps >> 2 * doublings).sum(axis=2)
            scores[start : start + size, 0] = ((sums >> self.shift) + self.offsets).min(axis=1)
        is_clamped = ((x == 0) | (x == TOP)).any(axis=1, keepdims=True)
        return np.where(is_clamped, LARGEST, np.minimum(scores, LARGEST))

    def calls(self, site: Site) -> Iterator[Call]:
        n_prototypes, n_inputs = self.entries.shape

        def table() -> np.ndarray:
            head = n_inputs, n_prototypes, self.shift, _LOWEST_CENTRE
            return words(head, self.offsets.astype(np.int16), self.entries)

        loops = {"input": n_inputs, "prototype": n_prototypes, "entry": self.entries.size}
        loops["shift"] = n_prototypes * shift_steps(self.shift)
        n_words = 4 + n_prototypes + -(-self.entries.size // 2)
        yield Call(Kernel(IntegerMixture, "nearest_prototype"), loops, n_words, table, 1)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        """The widths take the longest shift, and each prototype is nearer than the last."""
        shapes = [*product((1, 2, 9), (1, 3, 20)), (3, 250), (60, 4)]
        for (n_prototypes, n_inputs), shift in product(shapes, (2, 7)):
            entries = np.full((n_prototypes, n_inputs), 2**7 + 2**WIDTH_BITS - 1, np.uint8)
            step = cls(entries, -np.arange(n_prototypes), shift)
            yield Case(next(step.calls(Site(device))), ((1000, 0), (1100, 0), (1, 0)))


def squared_distances(x: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """From each row to each centre, in units of that centre's widths."""
    weights = widths**-2
    found = np.hstack([x * x, x]) @ np.hstack([weights, -2 * centres * weights]).T
    found += (centres * centres * weights).sum(axis=1)
    return found


def _conversion(centres: np.ndarray, gains: np.ndarray, whole: np.ndarray) -> list[Step]:
    """To activations. The caller passes `whole` inputs as they are, and converts the others."""
    if not whole.any():
        scales = gains.astype(np.float32)
        return [Quantise((centres - _MIDDLE / scales).astype(np.float32), scales), Requantize()]
    offsets, scales = np.where(whole, 0, centres), np.where(whole, 1, gains)
    multipliers, shifts = fixed_point(np.where(whole, np.minimum(gains, TOP), 1))
    origins = np.where(whole, np.rint(centres), 0).astype(np.int16)
    return [
        Quantise(offsets.astype(np.float32), scales.astype(np.float32)),
        Requantize(multipliers, shifts, origins, _MIDDLE),
    ]
