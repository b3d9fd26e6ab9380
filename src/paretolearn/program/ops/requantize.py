"""A network's inputs as activations. This one op does the job of its centring and its scaling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import (
    ANY_INPUTS,
    BYTE,
    LARGEST,
    MISSING,
    TOP,
    Call,
    Case,
    Kernel,
    shift_steps,
    words,
)
from paretolearn.program.ops.clip import Clip
from paretolearn.program.ops.elementwise import Centre, Scale
from paretolearn.program.ops.normalise import IntegerNormalise, Normalise
from paretolearn.program.ops.op import Lowering, Site, Step, dense
from paretolearn.program.ops.quantise import NO_CONVERSION, Quantise

LARGEST_SHIFT = 15
HEADROOM = 1.5
"""How much wider the range of an activation is than that of the rows which it was set by."""

_LARGEST_MULTIPLIER = 2**12 - 1


@dataclass(frozen=True, eq=False)
class Requantize(Step, stored_as="Gain"):
    """Inputs as activations: ``((x - centres) * multipliers >> shifts) + zero``, clamped.

    `multipliers` and `shifts` have an entry for each input, or one for all. Without them, the
    inputs are only clamped.
    """

    multipliers: np.ndarray | None = None
    shifts: np.ndarray | None = None
    centres: np.ndarray | None = None
    zero: int = 0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = np.where(np.isnan(x), MISSING, x).astype(np.int32)
        if self.centres is not None:
            x -= self.centres
        if self.multipliers is not None:
            x = (x * self.multipliers >> self.shifts) + self.zero
        return np.clip(x, 0, TOP)

    def calls(self, site: Site) -> Iterator[Call]:
        """The table has, for each input, those of its position, centre and gain that vary."""
        (n_inputs,), positions = site.shape, site.positions
        is_listed, is_wide = positions is not None, positions is not None and positions[-1] > BYTE
        n_gains = 0 if self.shifts is None else len(self.shifts)
        is_scaled, is_centred = n_gains == n_inputs, self.centres is not None
        is_shared = bool(n_gains) and not is_scaled

        def table() -> np.ndarray:
            gains: Any = self.multipliers.astype("<u2") << 4 | self.shifts if n_gains else None  # type: ignore[union-attr, operator]
            fields = [np.zeros((n_inputs, 0), np.uint8)]
            for values, dtype in [
                (positions, "<u2" if is_wide else "u1"),
                (self.centres, "<i2"),
                (gains if is_scaled else None, "<u2"),
            ]:
                if values is not None:
                    fields.append(values.astype(dtype)[:, None].view(np.uint8))
            head = [n_inputs, *[self.zero] * bool(n_gains), *(gains if is_shared else ())]
            return words(head, np.hstack(fields))

        options = {"listed": is_listed, "wide": bool(is_wide), "centred": is_centred}
        kernel = Kernel.of(Requantize, "take_inputs", **options, scaled=is_scaled, alike=is_shared)
        n_steps = shift_steps(self.shifts).mean() * n_inputs if n_gains else 0
        n_bytes = n_inputs * (is_listed + int(is_wide) + 2 * is_centred + 2 * is_scaled)
        n_words = 1 + bool(n_gains) + is_shared + -(-n_bytes // 2)
        yield Call(kernel, {"input": n_inputs, "shift": n_steps}, n_words, table, n_inputs)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        for end, count in product((None, 40, 264), (2, 3, 9, 20, 40)):
            steps, centres = [cls()], np.full(count, -5)
            for shift in (0, 7, 15):
                shifts, gains = np.full(count, shift, np.uint8), np.full(count, shift + 5, np.int16)
                steps += [cls(gains[:1], shifts[:1], None, 9), cls(gains, shifts, None, 9)]
                steps += [cls(gains, shifts, centres, 9)]
            site = Site(device, (count,), positions=np.arange(end - count, end) if end else None)
            yield from (Case(next(step.calls(site)), ANY_INPUTS[:4]) for step in steps)


def require_activations(lowering: Lowering) -> None:
    """For an op that takes activations: convert the inputs to those, unless that has been done."""
    if lowering.steps:
        return
    # The other kernels pad their input, and so need a copy of it.
    if lowering.has_activations and lowering.kernel == "small" and not lowering.postponed:
        ones = np.ones(len(lowering.whole), np.float32)
        lowering.add(Quantise(0 * ones, ones))
        return
    preparation, lowering.postponed = _Preparation.of(lowering.postponed), []
    if lowering.rows is None:
        steps = preparation.shapes(lowering.whole)
    else:
        steps, lowering.zeros, lowering.unit = preparation.calibrated(lowering.whole, lowering.rows)
    lowering.add(*steps)


@dataclass(frozen=True)
class _Preparation:
    """The steps before a network's first layer, each of which it may lack."""

    clip: Clip | None = None
    centre: Centre | None = None
    scale: Scale | None = None
    normalise: Normalise | None = None

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "_Preparation":
        order = [Clip, Centre, Scale, Normalise]
        if [kind for kind in order if kind in map(type, steps)] != [*map(type, steps)]:
            names = ", ".join(type(step).__name__ for step in steps)
            raise ValueError(f"A device cannot compute a network that starts with {names}.")
        return cls(**{type(step).__name__.lower(): step for step in steps})  # type: ignore[arg-type]

    def shapes(self, whole: np.ndarray) -> list[Step]:
        """The integer steps, with no numbers in them yet."""
        steps: list[Step] = [NO_CONVERSION, Requantize()]
        if whole.any():
            is_centred = self.centre is not None and whole[self.centre.positions].any()
            is_shared = whole.all() and not (self.scale or self.normalise or is_centred)
            shifts = np.full(1 if is_shared else len(whole), LARGEST_SHIFT)
            steps[1] = Requantize(shifts, shifts, shifts if is_centred else None)
        if self.clip:
            steps.append(self.clip)
        if self.normalise:
            steps.append(IntegerNormalise(self.normalise.last, 0, 0))
        return steps

    def calibrated(self, whole: np.ndarray, vectors: np.ndarray) -> tuple[list[Step], Any, float]:
        """The steps, and the zeros and the unit of their results.

        Whole columns share one zero. The conversion of each other one centres it for free.
        """
        n_inputs = len(whole)
        factors = self.scale.factors if self.scale else np.ones(n_inputs)
        centres = np.zeros(n_inputs)
        if self.centre:
            centres[self.centre.positions] = self.centre.centres
        is_term = np.arange(n_inputs) >= n_inputs - (self.normalise.last if self.normalise else 0)
        clipped = dense(self.clip(vectors)) if self.clip else vectors
        low, high = np.fmin.reduce(clipped).astype(float), np.fmax.reduce(clipped).astype(float)
        origins = np.where(whole, np.clip(np.rint(centres), -LARGEST, LARGEST), (low + high) / 2)
        low = np.where(is_term, 0, (low - origins) * factors)
        high = np.where(is_term, 1, (high - origins) * factors)
        least, most = (low[whole].min(), high[whole].max()) if whole.any() else (0, 0)
        span = max(most - least, (high - low).max()) or 1.0
        unit = span * HEADROOM / TOP
        unit = max(unit, factors[whole & ~is_term].max(initial=0) / _LARGEST_MULTIPLIER)
        zero = int(np.clip(TOP / 2 - (least + most) / 2 / unit, -LARGEST, LARGEST)) * whole.any()

        scales = np.where(whole, 1, np.clip(factors / unit, 1e-37, 1e37)).astype(np.float32)
        offsets = np.where(whole, 0, origins - (TOP / 2 - zero) / scales).astype(np.float32)
        gains = np.where(whole, factors / unit, 1)
        if is_term.any():
            gains[is_term] = np.rint(factors[is_term] / factors[is_term].max() * BYTE)
        gain = self.shapes(whole)[1]
        assert isinstance(gain, Requantize)
        zeros = zero + np.where(whole, (centres - origins) * gains, (centres - offsets) * scales)
        if gain.shifts is not None:
            multipliers, shifts = fixed_point(gains[: len(gain.shifts)])
            kept = None if gain.centres is None else (origins * whole).astype(np.int16)
            gain = Requantize(multipliers, shifts, kept, int(zero))
        quantise = Quantise(offsets, scales)

        steps: list[Step] = [quantise, gain]
        if self.clip:
            limits = np.zeros((2, n_inputs))
            limits[:, self.clip.positions] = self.clip.low, self.clip.high
            limits = gain(quantise(limits))[:, self.clip.positions].astype(np.int16)
            steps.append(Clip(self.clip.positions, *limits))
        if self.normalise:
            steps.append(IntegerNormalise(self.normalise.last, int(zero), round(1 / unit)))
        return steps, zeros, unit


def fixed_point(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Multipliers and shifts. A shift is as short as it can be, since AVR pays for each bit."""
    room = np.floor(np.log2(_LARGEST_MULTIPLIER / np.maximum(gains, 1e-9)))
    shifts = np.clip(room, 0, LARGEST_SHIFT).astype(np.uint8)
    multipliers = np.rint(gains * 2.0**shifts).astype(np.int16)
    lowest_bit = np.log2(np.maximum(multipliers & -multipliers, 1)).astype(np.uint8)
    spare = np.minimum(lowest_bit, shifts)
    return multipliers >> spare, shifts - spare
