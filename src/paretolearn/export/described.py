"""All that a target knows of a model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from paretolearn.program.part import Part
from paretolearn.program.program import Program
from paretolearn.program.readers import Row
from paretolearn.program.steps import Step


@dataclass(frozen=True, eq=False)
class Described:
    """A model's program, and the `names` of its classes or labels."""

    program: Program
    names: np.ndarray

    @property
    def array_shape(self) -> tuple[int, ...] | None:
        """That of one row, if the model takes an array and not a table."""
        reader = self.program.readers[0]
        return (reader.n_features,) if isinstance(reader, Row) else getattr(reader, "shape", None)

    @property
    def steps(self) -> tuple[Step, ...]:
        """The program's, after any selection that its `Row` makes."""
        reader = self.program.readers[0]
        selects = isinstance(reader, Row) and reader.select is not None
        return (reader.select, *self.program.steps) if selects else self.program.steps  # type: ignore[attr-defined]

    @property
    def first_width(self) -> int:
        """The length of the vector that the first of `steps` takes."""
        reader = self.program.readers[0]
        return reader.n_features if isinstance(reader, Row) else self.program.width

    @property
    def parts(self) -> Iterator[Part]:
        yield from (*self.program.readers, *self.steps, self.program.decision)
