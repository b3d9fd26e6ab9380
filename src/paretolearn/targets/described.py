"""A model as an export target sees it: a program, and the names that go with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from paretolearn.evaluation.residuals import Margin
from paretolearn.program.ops import OneHot, Op, Ordinal, Row, Step
from paretolearn.program.program import Program


@dataclass(frozen=True, eq=False)
class Described:
    """A model's program, and the words that go with it.

    Attributes
    ----------
    program : Program
    names : ndarray
        Of the classes or the labels. It is empty for any other target.
    columns : tuple of str
        Every column that the model was given, whether or not it is read.
    spellings : mapping from (column, category) to tuple of str
        The strings that the model reads as the category, in any letter case, starting with the
        category itself. A category that differs from another only in case has no entry.
    date_formats : mapping from column to str
        The `strftime` format of each column whose training dates were not in ISO 8601.
    missing : tuple of str
        The user's own markers of a missing value.
    margin : Margin or None
        How far off a regressor's values were in validation.
    """

    program: Program
    names: np.ndarray
    columns: tuple[str, ...] = ()
    spellings: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)
    date_formats: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    margin: Margin | None = None

    def forgives_case(self, reader: OneHot | Ordinal) -> bool:
        return all((reader.column, value) in self.spellings for value in reader.values)

    @property
    def array_shape(self) -> tuple[int, ...] | None:
        """That of one row, if the model takes an array and not a table."""
        return self.program.readers[0].shape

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
    def ops(self) -> Iterator[Op]:
        yield from (*self.program.readers, *self.steps, self.program.decision)
