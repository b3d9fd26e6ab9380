"""Channels of raw samples as the input of a convolutional network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paretolearn.program.kernels import Work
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
    def of(cls, integers: np.ndarray, channels: Sequence[int], hop: int = 1) -> Self:
        """With ranges that suit these (windows x channels x samples)."""
        if not 1 <= hop <= min(LONGEST_BLOCK, integers.shape[2]):
            raise ValueError(f"A block has 1 to {LONGEST_BLOCK} of a window's samples; got {hop}.")
        sums = _block_sums(integers, channels, hop)
        low, high = np.quantile(sums, [_SHARE_CLIPPED, 1 - _SHARE_CLIPPED], axis=(0, 1))
        gains = np.minimum(CEILING / np.maximum(high - low, 1), MIDDLE / 4)
        shifts = np.floor(np.log2(_LARGEST_MULTIPLIER / gains))
        multipliers = np.rint(gains * 2**shifts).astype(np.uint8)
        centres = np.rint((low + high) / 2 / hop).astype(np.int16)
        return cls(tuple(map(int, channels)), centres, multipliers, shifts.astype(np.uint8), hop)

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
        return {
            "front": Work("network", {"raw": 1}, {"raw": n_frames * self.width}, 4 * self.width)
        }


def _block_sums(integers: np.ndarray, channels: Sequence[int], hop: int) -> np.ndarray:
    """(windows x blocks x channels)."""
    samples = integers[:, list(channels), integers.shape[2] % hop :]
    return samples.reshape(*samples.shape[:2], -1, hop).sum(axis=3, dtype=int).swapaxes(1, 2)
