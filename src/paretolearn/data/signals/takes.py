"""One unbroken recording, whatever the format that it came in."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
import pandas as pd

from paretolearn.runtime.memory import require_memory

# Rates that differ by less are the same rate, as two boards' oscillators give it.
_RATE_TOLERANCE = 0.05
_LARGE_TAKE = 10**7


@dataclass(frozen=True, eq=False, slots=True)
class Take:
    """Samples that follow each other with no gap.

    Attributes
    ----------
    samples : ndarray of shape (n_channels, n_samples)
    target : optional
        Its class or its labels; or, if `is_by_sample`, an array of those, with None for no class.
    is_numeric : bool
        Whether the target is a number, or one for each sample. A window then takes its last one's.
    rate : float or None
        In Hz, if its file tells.
    file, recording, group : str or None
        Where it came from. `recording` tells it from the others in its file.
    rows : tuple of int, optional
        The rows of its first and last sample in its file, from 1. By default all rows.
    follows_gap : bool
        Whether it goes on from the take before it, after some lost samples.
    start_seconds : float
        Then the time since its recording began, by the clock; otherwise 0.
    """

    samples: np.ndarray
    target: Any = None
    is_by_sample: bool = False
    rate: float | None = None
    file: str | None = None
    recording: str | None = None
    group: str | None = None
    rows: tuple[int, int] | None = None
    follows_gap: bool = False
    start_seconds: float = 0.0
    is_test: bool = False
    is_numeric: bool = False

    def __len__(self) -> int:
        return self.samples.shape[1]

    def numbers_at(self, positions: np.ndarray) -> np.ndarray:
        """The numeric target of some samples, or NaN. Past its end, that is the last sample's."""
        target = np.asarray(self.target)
        own = (
            target.take(positions, mode="clip")
            if self.is_by_sample
            else target[None].repeat(len(positions))
        )
        return np.where(pd.isna(own), np.nan, own).astype(float)

    def rows_at(self, positions: np.ndarray) -> np.ndarray:
        """The rows of the file that some samples came from, also after resampling."""
        first, last = self.rows or (1, len(self))
        return np.rint(np.interp(positions, [0, len(self) - 1], [first, last])).astype(int)

    def has_other_rate(self, rate: float | None) -> bool:
        return bool(rate and self.rate and abs(self.rate / rate - 1) > _RATE_TOLERANCE)

    def resampled(self, rate: float | None) -> Self:
        """At `rate`, through a low-pass filter. A channel of whole numbers stays one."""
        if not (rate and self.rate and self.has_other_rate(rate)):
            return self
        from scipy.signal import resample_poly  # slow to import, and seldom needed

        ratio = rate / self.rate
        if (size := self.samples.size * ratio) > _LARGE_TAKE:
            purpose = f"Resampling from {self.rate:g} Hz to {rate:g} Hz"
            require_memory(32 * size, purpose, "Check `sample_rate`.")
        exact = Fraction(ratio).limit_denominator(max(1000, round(2 / ratio)))
        samples = self.samples.astype(float)
        # The filter's ripple would turn a large offset, such as gravity, into a tone.
        offsets = np.median(np.nan_to_num(samples), axis=1, keepdims=True)
        new = offsets + resample_poly(
            samples - offsets, *exact.as_integer_ratio(), 1, padtype="edge"
        )
        is_whole = ~((samples != samples.round()) & ~np.isnan(samples)).any(axis=1)
        is_int16 = is_whole & ~((samples < -(2**15)) | (samples >= 2**15)).any(axis=1)
        new[is_whole] = new[is_whole].round()
        new[is_int16] = new[is_int16].clip(-(2**15), 2**15 - 1)
        nearest = (
            (np.arange(new.shape[1]) / exact.numerator * exact.denominator).round().astype(int)
        )
        target = self.target[nearest.clip(max=len(self) - 1)] if self.is_by_sample else self.target
        rows = self.rows or (1, len(self))
        return replace(self, samples=new.astype(np.float32), target=target, rate=rate, rows=rows)
