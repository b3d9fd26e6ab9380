"""The windows of samples behind the rows of a fit, for the models that read them whole."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.network import Network
from paretolearn.program.ops.window_reader import WindowReader

LONG_WINDOW = 2048
"""A window with more samples than this is likely to be sound."""

_SAMPLES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class Signals:
    """A window for each labelled row.

    Attributes
    ----------
    windows : ndarray of shape (n_rows, n_channels, n_samples)
    like : WindowReader
        A network takes over its channels, its conversion to int16, its rate and its streaming.
    may_shift : bool
        Whether a window keeps its target when its contents come earlier or later.
    cache : dict
        For what is derived from the windows.
    """

    windows: np.ndarray
    like: WindowReader
    may_shift: bool = True
    cache: dict[Any, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}

    @property
    def are_long(self) -> bool:
        return self.like.length > LONG_WINDOW

    def statistics(self) -> np.ndarray:
        """For a quick model: each channel's level in two halves, and the logs of how it varies."""
        x = self.windows.astype(np.float32)
        levels = [half.mean(axis=2) for half in np.array_split(x, 2, axis=2)]
        sizes = x.std(axis=2), np.abs(np.diff(x)).mean(axis=2)
        return np.hstack(
            [*levels, *(np.log(size + size.mean(axis=0) / 100 + 1e-30) for size in sizes)]
        )

    def logs(self, front: LogMel) -> np.ndarray:
        """The absolute spectrogram of every window. It is computed once."""
        key = "logs", front.span, front.hop, front.width, front.channel
        if key not in self.cache:
            parts = np.array_split(self.windows, 1 + self.windows.size // _SAMPLES_AT_ONCE)
            self.cache[key] = np.concatenate([front.logs(self.like.integers(p)) for p in parts])
        return self.cache[key]

    def columns(self, front: Any, rows: np.ndarray) -> np.ndarray:
        """What a front end gives for the windows at `rows`."""
        if isinstance(front, LogMel):
            return front.levelled(self.logs(front)[rows])
        return front(self.like.integers(self.windows[rows]))

    def features(self, reader: Network, rows: np.ndarray) -> np.ndarray:
        """The same as ``reader(windows[rows])``."""
        parts = np.array_split(rows, 1 + len(rows) * reader.length // _SAMPLES_AT_ONCE)
        return np.concatenate([reader.pooled(self.columns(reader.front, part)) for part in parts])
