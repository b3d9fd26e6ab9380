"""The last op of a regressor: from its one score to a number in the user's units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, exp, floor, log2, log10
from typing import NamedTuple, Self

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import ANY_INPUTS, LARGEST, Call, Case, Kernel, shift_steps, words
from paretolearn.program.ops.decision import Decision
from paretolearn.program.ops.op import Site

LARGEST_EXPONENT = 40
"""Its exponential times any `spread` is finite, or else above `high`."""
FRACTION_BITS = 12
"""Of an exponent on a device."""
CUBIC = (22777, 7458, 2533)
"""Times 2**-15, the coefficients of a polynomial that is within 0.02% of 2**x - 1 from 0 to 1."""

# A product of two int16 and a number within this sum to an int32.
_REACH = 2**30 - 1
_STEPS_IN_A_SPREAD, _STEPS_IN_A_MEAN = 1000, 10_000
_SLOWEST_SHIFT = 23


class _Line(NamedTuple):
    """``base + (score * factor >> shift)``, kept between `low` and `high`."""

    factor: int
    shift: int
    base: int
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class Value(Decision):
    """Predicts ``centre + spread * logit`` or, if it `is_exponential`, ``spread * exp(logit)``.

    The result is kept between `low` and `high`, where it has those. An exponential needs `high`.
    On a device it is a whole number of `step`, a power of ten, counted from `origin`.
    `shift` says by how many logits it was `shifted`, which the other fields already reflect.
    """

    scale: float = 1.0
    centre: float = 0.0
    spread: float = 1.0
    low: float | None = None
    high: float | None = None
    is_exponential: bool = False
    step: float | None = None
    shift: float = 0.0

    has_probabilities = False

    def answer_type(self, real: str = "") -> str:
        return real or "int32_t"

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        if self.step is not None:
            return self.from_answers(self._steps(scores[:, 0].astype(np.int64)))
        logits = self.scale * scores[:, 0].astype(float)
        if self.is_exponential:
            logits = np.exp(np.minimum(logits, LARGEST_EXPONENT))
        return self.bounded(self.centre + self.spread * logits)

    def bounded(self, values: np.ndarray) -> np.ndarray:
        low, high = (np.nan if bound is None else bound for bound in (self.low, self.high))
        return np.where(values < low, low, np.where(values > high, high, values))

    def shifted(self, logits: float) -> Self:
        """It predicts as if each logit were that much higher."""
        if self.is_exponential:
            return replace(self, spread=self.spread * exp(logits), shift=self.shift + logits)
        return replace(self, centre=self.centre + self.spread * logits, shift=self.shift + logits)

    def from_answers(self, answers: np.ndarray) -> np.ndarray:
        if self.step is None:
            return answers.astype(float)
        # A division gives 0.3 for three tenths, and a product would not.
        is_fraction = self.step < 1
        return self.origin + (
            answers / np.rint(1 / self.step) if is_fraction else answers * self.step
        )

    def differences(self, found: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """As a share of the target's spread, or of a value's distance from the centre if more."""
        return np.abs(found - expected) / np.maximum(np.abs(expected - self.centre), self.spread)

    def rescaled(self, scale: float, *, integer: bool = False) -> Self:
        if not integer:
            return replace(self, scale=scale, step=None)
        if self.is_exponential:
            fine, least = self.spread / _STEPS_IN_A_MEAN, (self.high or 0) / (_REACH / 2)
        else:
            fine, least = self.spread / _STEPS_IN_A_SPREAD, scale * self.spread / LARGEST
        power = max(floor(log10(fine)), ceil(log10(least)))
        return replace(self, scale=scale, step=float(f"1e{power}"))

    @property
    def origin(self) -> float:
        """0, unless the values lie so close together that int32 has too few digits for them."""
        if self.step is None or abs(self.centre) < _REACH * self.step:
            return 0.0
        return round(self.centre, -round(log10(self.step)) - 3)

    @property
    def _line(self) -> _Line:
        """It gives the number of steps or, for an exponential, the logarithm of that to base 2."""
        if self.step is None:  # then it is only costed
            return _Line(0, _SLOWEST_SHIFT, 0, 0, 0)
        if self.is_exponential:
            slope = 2**FRACTION_BITS * self.scale / np.log(2)
            base, high = (
                2**FRACTION_BITS * log2(x / self.step) for x in (self.spread, self.high or 0)
            )
            low = 0.0
        else:
            slope, base = (
                self.scale * self.spread / self.step,
                (self.centre - self.origin) / self.step,
            )
            low, high = (
                sign * np.inf if bound is None else (bound - self.origin) / self.step
                for bound, sign in ((self.low, -1), (self.high, 1))
            )
        shift = int(np.clip(floor(log2(LARGEST / slope)), 0, _SLOWEST_SHIFT))
        lost_by_shifting = (1 - 2.0**-shift) / 2
        bounds = (round(np.clip(bound, -2 * _REACH, 2 * _REACH)) for bound in (low, high))
        factor = min(round(slope * 2**shift), LARGEST)
        return _Line(factor, shift, round(base + lost_by_shifting), *bounds)

    def _steps(self, scores: np.ndarray) -> np.ndarray:
        """What the kernel gives."""
        factor, shift, base, low, high = self._line
        found = np.clip(base + (scores * factor >> shift), low, high)
        if not self.is_exponential:
            return found
        doublings, fraction = np.divmod(found, 2**FRACTION_BITS)
        growth = 0
        for coefficient in reversed(CUBIC):
            growth = (growth + coefficient) * fraction >> FRACTION_BITS
        return (2**15 + growth) << 14 >> (29 - doublings)

    def calls(self, site: Site) -> Iterator[Call]:
        yield self._call(self._line)

    def _call(self, line: _Line) -> Call:
        halves = [(whole & 0xFFFF, whole >> 16) for whole in line[2:]]
        kernel = Kernel.of(Value, "to_value", exponential=self.is_exponential)
        loops = {"shift": shift_steps(line.shift)}
        return Call(kernel, loops, 8, lambda: words(*line[:2], halves), returns=True)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterator[Case]:
        slowest = (29 - _SLOWEST_SHIFT + 1 << FRACTION_BITS) - 1
        for op in cls(), cls(is_exponential=True):
            for shift in (0, 7, _SLOWEST_SHIFT):
                for base in (0, slowest, 2 * slowest):
                    yield Case(op._call(_Line(LARGEST, shift, base, slowest, slowest)), ANY_INPUTS)
