"""The features of a shape in time: how often a dilated filter's output is above a threshold.

The filters are those of MiniRocket (Dempster, Schmidt and Webb, 2021). They are never padded, so an
output depends on nine samples alone, and windows that overlap can share it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from paretolearn.program.ops.feature import Feature, Samples
from paretolearn.program.ops.op import Shape

N_TAPS = 9
PATTERNS = tuple(combinations(range(N_TAPS), 3))
"""The 84 ways to choose the taps that are doubled."""

# A filter's entry in C has just enough bits for these.
MOST_DILATION, MOST_OUTPUTS, LONGEST_STEP, MOST_THRESHOLDS = 127, 1023, 128, 8
FILTER_BYTES, THRESHOLD_BYTES = 6, 2
_LARGEST_MANTISSA, _LARGEST_EXPONENT = 2**12 - 1, 7


@dataclass(frozen=True)
class FilterCount(Feature):
    """How many of a filter's outputs are above `threshold`.

    The output at time t weighs the nine samples from ``t - 8 * dilation`` to t. Those
    at the positions `doubled` count twice, and the other six are subtracted. So the weights add up
    to 0, and the channel's level does not matter.

    Attributes
    ----------
    dilation : int
        At most `MOST_DILATION`. The filter is quickest if `step` divides it.
    doubled : tuple of int
        One of `PATTERNS`. Position 0 is the oldest sample.
    threshold : int
        One that `storable` gives.
    """

    dilation: int = 1
    doubled: tuple[int, ...] = PATTERNS[0]
    threshold: int = 0

    wording = "shape {shape} in {channel} over {span} samples, above {threshold}"

    @cached_property
    def scan(self) -> Self:
        return replace(self, threshold=0)

    @property
    def reach(self) -> int:
        return (N_TAPS - 1) * self.dilation

    @property
    def weights(self) -> np.ndarray:
        """Of the nine samples, the oldest first."""
        return np.array([2 if tap in self.doubled else -1 for tap in range(N_TAPS)], np.int32)

    @property
    def words(self) -> dict[str, Any]:
        shape = "".join("+" if weight > 0 else "-" for weight in self.weights)
        return super().words | {"shape": shape, "span": self.reach + 1}

    def formula(self, x: Samples) -> Any:
        outputs = x(through=self.weights[::-1], dilation=self.dilation)
        return np.sum(outputs > self.threshold, axis=-1)

    def outputs(self, windows: np.ndarray) -> np.ndarray:
        """The filter's (windows x `times`), of (windows x channels x samples) in int32."""
        samples, lags = windows[:, self.channel], range(self.reach, -1, -self.dilation)
        taps: Any = [samples[:, self.start - lag : self.stop - lag : self.step] for lag in lags]
        return np.asarray(3 * sum(taps[tap] for tap in self.doubled) - sum(taps))

    def together(self, features: Sequence[Any], windows: np.ndarray) -> Iterable[np.ndarray]:
        outputs = self.outputs(windows)
        return (np.count_nonzero(outputs > each.threshold, axis=1) for each in features)

    def n_chains(self, n_outputs: int) -> int:
        """How often the sum of nine samples is added up afresh, for that many outputs in a row.

        Outputs that are a dilation apart have eight samples in common, and so they form a chain.
        """
        n_phases, rest = divmod(self.dilation, self.step)
        return n_outputs if rest else min(n_outputs, n_phases)

    def packed(self, thresholds: Sequence[int]) -> list[int]:
        """Its words in C with these `thresholds`, as dilated.c.jinja describes them."""
        n_outputs, log_step = len(self.times), self.step.bit_length() - 1
        fits = (
            self.dilation <= MOST_DILATION
            and n_outputs <= MOST_OUTPUTS
            and self.step <= LONGEST_STEP
        )
        if not fits or storable(thresholds).tolist() != [*thresholds]:
            raise ValueError(f"C has too few bits for the filter {self}.")
        sizes = n_outputs - 1 | log_step << 10 | len(thresholds) - 1 << 13
        taps = (
            sum(N_TAPS - 3 + i - tap << 3 * i for i, tap in enumerate(self.doubled))
            | self.dilation << 9
        )
        exponents = _exponents(np.array(thresholds))
        return [sizes, taps, *((thresholds >> exponents << 3 | exponents) & 0xFFFF).tolist()]

    @classmethod
    def example(cls, shape: Shape, rng: np.random.Generator) -> Self:
        most = min(max((shape[1] - 1) // (N_TAPS - 1), 1), MOST_DILATION)
        return replace(
            super().example(shape, rng),
            dilation=int(most ** rng.random()),
            doubled=PATTERNS[rng.integers(len(PATTERNS))],
            threshold=int(storable(rng.normal() * 10 ** rng.uniform(0, 5))),
        )


def storable(thresholds: ArrayLike) -> np.ndarray:
    """Each rounded down to what C keeps: 12 bits and a sign, shifted left by up to 7 bits."""
    largest = _LARGEST_MANTISSA << _LARGEST_EXPONENT
    whole = np.clip(np.floor(thresholds), -largest, largest).astype(np.int32)
    return whole >> _exponents(whole) << _exponents(whole)


def _exponents(thresholds: Any) -> Any:
    magnitudes = np.where(thresholds < 0, ~thresholds, thresholds)
    return np.maximum(np.frexp(magnitudes)[1] - _LARGEST_MANTISSA.bit_length(), 0)
