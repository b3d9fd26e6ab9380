"""Channels of raw samples as the input of a convolutional network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paretolearn.program.kernels import LARGEST, MISSING, Work
from paretolearn.program.ops.convolution import CEILING
from paretolearn.program.ops.front_end import FrontEnd

MIDDLE = (CEILING + 1) // 2

_LARGEST_MULTIPLIER = 2**8 - 1
LONGEST_BLOCK = 2**7  # so that a sum times a multiplier fits in 32 bits
_SHARE_CLIPPED = 0.001


@dataclass(frozen=True, eq=False)
class RawChannels(FrontEnd):
    """The mean of each block of `hop` samples, for each of `channels`, centred and scaled.

    That is ``(sum(samples - centre) * multiplier >> shift) + MIDDLE``, clamped to an activation.
    """

    channels: tuple[int, ...]
    centres: np.ndarray
    multipliers: np.ndarray
    shifts: np.ndarray
    hop: int = 1

    @classmethod
    def of(cls, integers: np.ndarray, channels: Iterable[int], hop: int = 1) -> Self:
        """With ranges that suit these (windows x channels x samples)."""
        if not 1 <= hop <= min(LONGEST_BLOCK, integers.shape[2]):
            raise ValueError(f"A block has 1 to {LONGEST_BLOCK} of a window's samples; got {hop}.")
        channels = tuple(sorted(map(int, channels)))
        sums = _block_sums(integers, channels, hop)
        low, high = np.quantile(sums, [_SHARE_CLIPPED, 1 - _SHARE_CLIPPED], axis=(0, 1))
        gains = np.minimum(CEILING / np.maximum(high - low, 1), MIDDLE / 4)
        shifts = np.floor(np.log2(_LARGEST_MULTIPLIER / gains))
        multipliers = np.rint(gains * 2**shifts).astype(np.uint8)
        centres = np.rint((low + high) / 2 / hop).astype(np.int16)
        return cls(channels, centres, multipliers, shifts.astype(np.uint8), hop)

    @classmethod
    def example(cls, n_channels: int, rng: np.random.Generator) -> Self:
        """Of random sizes, with the longest shifts that a block of its length can need."""
        channels = np.sort(
            rng.permutation(n_channels)[: rng.choice([-(-n_channels // 2), n_channels])]
        )
        hop = int(rng.choice([1, 1, 2, 5, 24]))
        return cls.of(
            np.tile(np.repeat([MISSING, LARGEST], hop), (9, n_channels, 1)), channels, hop
        )

    @property
    def span(self) -> int:
        return self.hop

    @property
    def width(self) -> int:
        return len(self.channels)

    def __call__(self, integers: np.ndarray) -> np.ndarray:
        sums = _block_sums(integers, self.channels, self.hop) - self.hop * self.centres.astype(int)
        scaled = sums * self.multipliers >> self.shifts
        return np.clip(scaled + MIDDLE, 0, CEILING).astype(np.int16)

    def work(self, n_frames: int, n_columns: int) -> dict[Any, Work]:
        n_values = n_frames * self.width
        loops = {"column": n_frames, "value": n_values, "sample": n_values * self.hop}
        loops["bit"] = n_values * (14 + self.hop.bit_length())  # AVR shifts by one at a time
        return {"front": Work("raw_channels", {"code": 1}, loops, 4 * self.width)}


def _block_sums(integers: np.ndarray, channels: Sequence[int], hop: int) -> np.ndarray:
    """(windows x blocks x channels)."""
    samples = integers[:, list(channels), integers.shape[2] % hop :]
    return samples.reshape(*samples.shape[:2], -1, hop).sum(axis=3, dtype=int).swapaxes(1, 2)
