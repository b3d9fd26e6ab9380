"""What a model does with one row: read it into a vector, take some steps, and decide."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from paretolearn.program.ops import Decision, Op, Reader, Step
from paretolearn.program.ops.firing import NO_EVENT, Firing
from paretolearn.program.ops.op import Shape
from paretolearn.program.records import Record, as_json, bytes_of, from_json

# Each step then finds its input in the processor's cache.
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Program(Record):
    """A whole model. It is evaluated on the matrix X that a search saw: an array, or a table's
    encoded columns. An export starts from the caller's own cells, as the readers say.

    Attributes
    ----------
    readers : tuple of Reader
    steps : tuple of Step
    decision : Decision
    inputs : ndarray of int, or None
        The rising positions of the columns of X that the readers give. None stands for all.
    dtype : str
        What an export computes in: "float32" or "float64".
    device : str or None
        The device that it was compiled for, if its steps are in integers.
    firing : Firing or None
        How it detects events in a stream of windows, which are its reader's `hop` apart.
    """

    readers: tuple[Reader, ...]
    steps: tuple[Step, ...]
    decision: Decision
    inputs: Any = None
    dtype: str = "float32"
    device: str | None = None
    firing: Firing | None = None

    @cached_property
    def n_bytes(self) -> int:  # type: ignore[override]
        """The exact size of every array that a prediction reads."""
        return bytes_of(self.ops)

    @property
    def ops(self) -> tuple[Op, ...]:
        return (*self.readers, *self.steps, self.decision)

    @property
    def output_shape(self) -> Shape:
        """That of one row's prediction: empty for a class, and with a length for labels."""
        return self.decision.output_shape(self.shapes[-1])

    @cached_property
    def width(self) -> int:
        """The length of the first vector."""
        return sum(reader.width for reader in self.readers)

    @cached_property
    def shapes(self) -> list[Shape]:
        """What each step takes for one row, and then what the decision takes."""
        first: Shape = (self.width,)
        return [*accumulate(self.steps, lambda shape, op: op.output_shape(shape), initial=first)]

    @property
    def takes_array(self) -> bool:
        """Whether a row is a plain vector, and so neither a table's row nor a window."""
        return len(self.readers[0].shape or ()) == 1

    @property
    def number_columns(self) -> list[str]:
        """The columns of a table that an export takes as numbers, dates among them."""
        return list(dict.fromkeys(name for r in self.readers for name in r.number_columns))

    @property
    def string_columns(self) -> list[str]:
        return [name for reader in self.readers for name in reader.string_columns]

    @property
    def dates(self) -> list[str]:
        dates = {name for reader in self.readers for name in reader.dates}
        return [name for name in self.number_columns if name in dates]

    def vectors(self, X: Any) -> Any:
        """The first vector of each row of X, which is dense or CSR. NaN is a missing value."""
        if self.inputs is not None and X.shape[1] != len(self.inputs):
            X = X[:, self.inputs]
        if self._fill is None:
            return X
        if isinstance(X, np.ndarray):
            is_missing = np.isnan(X)
            return np.where(is_missing, self._fill, X) if is_missing.any() else X
        data = np.where(np.isnan(X.data), self._fill[X.indices], X.data)
        return sparse.csr_array((data, X.indices, X.indptr), shape=X.shape)

    def scores(self, X: Any) -> np.ndarray:
        if X.shape[0] > _ROWS_AT_ONCE:
            starts = range(0, X.shape[0], _ROWS_AT_ONCE)
            return np.vstack([self.scores(X[start : start + _ROWS_AT_ONCE]) for start in starts])
        x = self.vectors(X)
        for step in self.steps:
            x = step(x)
        return x

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.decision.probabilities(self.scores(X))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's 0/1 labels, or the position of its class."""
        return self.decision(self.scores(X))

    @property
    def streamed(self) -> "Program":
        """A program on windows, costed as a stream with its `firing`, if it has one."""
        firing = self.firing
        if firing and not firing.is_costed:
            firing = replace(firing, is_costed=True)
        return replace(self, readers=(self.readers[0].streamed,), firing=firing)  # type: ignore[attr-defined]

    @property
    def without_firing(self) -> "Program":
        """A program on windows, whose stream takes one window after another."""
        return replace(self, readers=(replace(self.readers[0], hop=0),), firing=None)  # type: ignore[call-arg]

    @property
    def exported(self) -> "Program":
        """Without its `firing`, if it is costed as a stream that leaves no room for that."""
        if self.device and self.firing and not self.firing.is_costed and self.readers[0].streaming:  # type: ignore[attr-defined]
            return self.without_firing
        return self

    def detect(self, recording: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The samples at which a new stream of (channels x samples) fires, and their classes."""
        assert self.firing is not None
        ends, features = self.readers[0].slide(recording)  # type: ignore[attr-defined]
        events = self.firing(self.scores(features)) if len(ends) else ends
        return ends[events != NO_EVENT], events[events != NO_EVENT]

    @cached_property
    def _fill(self) -> np.ndarray | None:
        fills = [np.broadcast_to(r.fill, r.width) for r in self.readers]
        fill = np.concatenate(fills)
        return None if np.isnan(fill).all() else fill

    def to_dict(self) -> dict[str, Any]:
        return as_json(self)

    @staticmethod
    def from_dict(state: dict[str, Any]) -> "Program":
        return from_json(state)
