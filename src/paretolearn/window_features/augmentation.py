"""Synthetic windows: copies of real ones that are shifted, stretched, scaled, mixed and rotated."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from paretolearn.program.kernels import LARGEST
from paretolearn.window_features.vectors import Vectors, turned

STRENGTHS = {
    "shift": (0.0, 0.03, 0.08),
    "stretch": (0.0, 0.05, 0.12),
    "scale": (0.0, 0.1, 0.3),
    "mix": (0.0, 0.5),
}
"""What validation chooses among for each kind. It starts from the second."""

# The pace also varies within a window, by this many slow waves and this share of the stretch.
_N_WAVES, _WAVINESS = 4, 0.4


@dataclass(frozen=True)
class Augmentation:
    """How far copies stray from their sources.

    Attributes
    ----------
    shift : float
        The standard deviation of the shift, as a share of the window.
    stretch : float
        That of the logarithm of the pace, about the window's middle.
    scale : float
        That of the logarithm of each channel's gain, about its mean in the window.
    mix : float
        The largest share of another window, of any class. Only a teacher can label such a copy.
    vectors : tuple of tuple of int
        The channels that turn together.
    """

    shift: float = 0.0
    stretch: float = 0.0
    scale: float = 0.0
    mix: float = 0.0
    vectors: Vectors = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def copies(self, windows: np.ndarray, count: int, rng: Generator) -> tuple[np.ndarray, ...]:
        """`count` copies of int16 `windows`, and the source of each. All are used about as often.

        The draws do not depend on the strengths, so that two strengths can be compared closely.
        """
        sources = np.resize(rng.permutation(len(windows)), count)
        made = self._resampled(windows[sources].astype(np.float32), rng)
        common, own = rng.normal(size=(count, 1, 1)), rng.normal(size=(*made.shape[:2], 1))
        for vector in self.vectors:
            own[:, vector] = own[:, vector[:1]]
        gains = np.exp(self.scale * (common + own) / 2**0.5).astype(np.float32)
        made += (gains - 1) * (made - made.mean(axis=2, keepdims=True))
        others, shares = rng.integers(len(windows), size=count), rng.random(count, np.float32)
        if self.mix:
            made += self.mix * shares[:, None, None] * (windows[others] - made)
        return as_samples(turned(made, self.vectors, rng)), sources

    def _resampled(self, windows: np.ndarray, rng: Generator) -> np.ndarray:
        """At other times. What lies past an end is mirrored, which suits vibrations and shapes."""
        last = windows.shape[2] - 1
        shifts, paces, *waves = rng.normal(size=(2 + _N_WAVES, len(windows), 1)).astype(np.float32)
        if not (self.shift or self.stretch):
            return windows
        along = np.linspace(0, 1, last + 1, dtype=np.float32)
        moved = (along - 0.5) * np.expm1(self.stretch * paces)
        for k, wave in enumerate(waves, start=1):
            moved += _WAVINESS * self.stretch * wave / k * np.sin(np.pi * k * along)
        # A shift is by whole samples, since interpolation dulls the highest frequencies.
        times = np.arange(last + 1, dtype=np.float32) + last * moved
        times += np.rint(self.shift * last * shifts)
        times = np.abs(last - np.abs(last - np.abs(times))).clip(0, last)
        earlier = np.minimum(times.astype(np.intp), last - 1)
        before, after = (np.take_along_axis(windows, earlier[:, None] + i, 2) for i in (0, 1))
        return before + (times - earlier).astype(np.float32)[:, None] * (after - before)


def as_samples(windows: np.ndarray) -> np.ndarray:
    return np.rint(windows).clip(-LARGEST - 1, LARGEST).astype(np.int16)
