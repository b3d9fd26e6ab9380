"""What a convolutional network reads: a window's samples, turned into time x channels."""

from typing import Any

import numpy as np

from paretolearn.program.kernels import Work
from paretolearn.program.ops.op import State
from paretolearn.program.records import Record


class FrontEnd(Record):
    """Turns each frame of `span` samples into a column of `width` activations.

    Frames are `hop` samples apart, and the last one ends where the window does. Calling it on
    integers of (windows x channels x samples) gives (windows x frames x `width`). In C, its
    macro `front_end` defines the function ``next_column``.

    Attributes
    ----------
    channels : tuple of int
        Those that it reads, in order.
    lookahead : int
        How many later frames it must see before it gives a frame's column.
    """

    hop: int
    channels: Any
    lookahead: int = 0

    @property
    def span(self) -> int:
        raise NotImplementedError

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def state(self) -> tuple[State, ...]:
        """Its own fields in a stream. Each is a whole number of words."""
        return ()

    def n_frames(self, length: int) -> int:
        return max((length - self.span) // self.hop + 1, 0)

    def n_skipped(self, length: int) -> int:
        """The samples before a window's first frame."""
        return (length - self.span) % self.hop

    def __call__(self, integers: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def work(self, n_frames: int, n_columns: int) -> dict[Any, Work]:
        """What it takes to read so many frames, and to be asked for so many columns."""
        raise NotImplementedError
