"""What every op has, and what it is told while a program is turned into integers and into calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import Call, Case, Work
from paretolearn.program.records import Record

Shape = tuple[int, ...]
"""Of what passes between two ops for one row: ``(n,)`` for a vector, or ``(time, channels)``."""


class State(NamedTuple):
    """An array that a stream keeps from one sample to the next.

    ``NAME_reset`` clears it if it `starts_as_zeros`. Otherwise its old contents must not matter.
    """

    name: str
    dtype: str
    shape: Shape = ()
    starts_as_zeros: bool = True

    @property
    def n_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize * int(np.prod(self.shape))


class Op(Record):
    """One operation of a program: a frozen dataclass, with its C in a template beside its file.

    An op in NAME.py has its C in NAME.c.jinja. There, the macro with the name of its class is its
    code in floats, and each of its kernels has a macro too. With ``CLASS_declarations`` and
    ``CLASS_definitions`` it adds public functions of its own to the C for a device.

    It needs only what it will be used for:

    - ``__call__`` is its definition in NumPy, and `output_shape` and `state` say what it holds.
    - `lower` gives its form in integers.
    - `calls` and `work` say how that form runs on a device, and so what it costs.
    - `cases` are what its prices are measured on.
    """

    title: ClassVar[str] = ""
    """What a message calls it, if its class's name would mean nothing to a user."""

    def __call__(self, x: Any) -> Any:
        """Its result for each row of `x`, which is dense or CSR, and is never changed."""
        raise NotImplementedError

    def output_shape(self, shape: Shape) -> Shape:
        """For an input of `shape`. By default a vector of its `width` if it has one."""
        return (self.width,) if hasattr(self, "width") else shape

    @property
    def state(self) -> tuple[State, ...]:
        """Its fields in the struct ``NAME_stream``, which its own functions are passed."""
        return ()

    @property
    def work(self) -> dict[Any, Work]:
        """What its own functions take on a device, its `state` included, besides its `calls`."""
        return {}

    def lower(self, lowering: "Lowering") -> None:
        """Add the integer ops that do its job to `lowering`."""
        raise cannot_lower(self)

    def calls(self, site: "Site") -> Iterable[Call]:
        """The kernels that compute it, if it is an op of an integer program."""
        raise cannot_lower(self)

    @classmethod
    def cases(cls, device: Device, rng: np.random.Generator) -> Iterable[Case]:
        """They must vary each count of each of its kernels, apart from the other counts."""
        return ()


class Step(Op):
    """An op between a program's readers and its decision."""

    in_place: ClassVar[bool] = False
    """Whether its C in floats may write its result over its input."""
    n_spare: ClassVar[int] = 0
    """How many entries past the end of its result that C may write to."""


class Reader(Op):
    """An op that reads a caller's row. The results of a program's readers are its first vector.

    Attributes
    ----------
    fill : ndarray or float
        What a missing value becomes: an entry for each result, or one number for all, which takes
        no bytes. NaN keeps it missing, for the ops that can test for that.
    shape : tuple of int, or None
        That of a row, if it reads a whole array and not some columns of a table.
    number_columns, string_columns, dates : tuple of str
        The columns that it takes as numbers and as strings, and those numbers that are dates.
    """

    is_whole: ClassVar[bool] = False
    """Whether its results are always whole numbers within int16."""
    gives_activations: ClassVar[bool] = False
    """Whether those are always from 0 to `TOP`, as a layer takes them."""
    computes: ClassVar[bool] = False
    """Whether its own functions take the caller's input on a device, and pass on its results."""

    fill: Any = np.nan
    shape: Any = None
    number_columns: Any = ()
    string_columns: Any = ()
    dates: Any = ()

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def row_entries(self) -> list[int]:
        """For each int16 that it takes on a device: its number of categories, or 0 for a number."""
        return [0] * self.width

    def entries(self, conversion: Any) -> Iterable[Any]:
        """An `Entry` for each of those, given the `Quantise` of its results."""
        return ()

    def for_integers(self) -> Self:
        """The reader that an integer program has in its place."""
        return self

    def calls(self, site: "Site") -> Iterable[Call]:
        return ()


@dataclass
class Lowering:
    """A float program on its way to integers. Its steps are asked in turn to `lower` themselves.

    Attributes
    ----------
    kernel : str
        The one that dense layers should use.
    whole : ndarray of bool
        Which entries of the first vector are whole numbers within int16.
    rows : ndarray or None
        Typical rows, as the next step would get them. Without rows the new ops need only their
        shapes, and the settings that take the most time: that is enough to bound their cost.
    rest : list of Step
        The float steps that are still to come. An op that does their job too removes them.
    postponed : list of Step
        Those that are left for the conversion of the inputs to do.
    steps : list of Step
        The integer steps so far.
    zeros, unit
        An entry of `rows` stands for the float ``(entry - zero) * unit``.
    has_activations : bool
        Whether the first vector is already within the range that a layer takes.
    """

    kernel: str
    whole: np.ndarray
    rows: Any
    rest: list[Step]
    postponed: list[Step] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    zeros: Any = 0
    unit: float = 1.0
    has_activations: bool = False

    def add(self, *steps: Step) -> None:
        for step in steps:
            self.steps.append(step)
            self.rows = None if self.rows is None else step(self.rows)

    def postpone(self, step: Step) -> None:
        if self.steps:
            raise cannot_lower(step)
        self.postponed.append(step)

    def require_first(self, step: Step) -> None:
        if self.steps or self.postponed:
            raise cannot_lower(step)


@dataclass
class Site:
    """Where an op stands in an integer program, as it is asked for its `calls`.

    Attributes
    ----------
    device : Device
    shape : tuple of int
        That of the op's input.
    readers : tuple of Reader
    rest : list of Op
        The ops that are still to come. One whose kernel does their job too removes them.
    positions : ndarray or None
        Where the op's inputs lie in the caller's row, if it must pick them from there itself.
    is_trained : bool
        If not, only the shapes of its tensors may be read.
    """

    device: Device
    shape: Shape = ()
    readers: tuple[Reader, ...] = ()
    rest: list[Op] = field(default_factory=list)
    positions: np.ndarray | None = None
    is_trained: bool = True


def cannot_lower(op: Op) -> ValueError:
    return ValueError(f"A device cannot compute the op {type(op).__name__} in this place.")


def dense(x: Any) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()


def as_float32(x: Any) -> np.ndarray:
    """Ops that compare their input first round it so, as an export takes it."""
    with np.errstate(over="ignore"):
        return dense(x).astype(np.float32, copy=False)
